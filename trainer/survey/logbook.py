"""A dive's work in one SQLite file, which keeps memory level and lets a stopped survey resume."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ...shared.errors import UserError
from ..data.pixels import Size
from .camera import Camera, Plan
from .registration import Match, Sight, Similarity

# What became of a frame that was looked at.
COUNTED, REPEAT = "counted", "repeat"
BLURRED, FEATURELESS, UNPLACED, NO_ALTITUDE = SKIPPED = "blurred", "featureless", "unplaced", "no altitude"
_SCHEMA = """
begin;
create table if not exists notes (name text primary key, value text);
create table if not exists keyframes (
    id integer primary key, name text, time real, height integer, width integer, altitude real,
    segment integer, factor complex, shift complex);
create table if not exists pictures (id integer primary key, picture blob, detail blob);
create table if not exists links (
    later integer, earlier integer, factor complex, shift complex, homography blob, support integer,
    primary key (later, earlier));
create table if not exists looks (
    time real primary key, name text, frames integer, status text, keyframe integer, factor complex, shift complex);
create table if not exists found (id integer primary key, doubt real, confidences blob, instances blob);
create table if not exists tallies (id integer primary key, new_share real, cover real);
create table if not exists sightings (
    keyframe integer, label integer, oyster integer, place complex, length real, slant real, room real,
    inside integer, whole integer, confidence real, primary key (keyframe, label));
create index if not exists sightings_by_oyster on sightings (oyster);
create table if not exists oysters (
    key integer primary key, number integer, keyframe integer, place complex, length real, sightings integer,
    confidence real, counted integer);
create index if not exists oysters_by_keyframe on oysters (keyframe);
create table if not exists chances (
    keyframe integer, label integer, other integer, primary key (keyframe, label, other));
commit;
"""
sqlite3.register_adapter(complex, repr)
sqlite3.register_converter("complex", lambda text: complex(text.decode()))


@dataclass(frozen=True, slots=True)
class Keyframe:
    """A frame that oysters are counted in."""

    id: int
    name: str
    time: float
    size: Size
    altitude: float | None
    segment: int
    pose: Similarity  # From its plan to the segment's, as the tracker estimated it.


class Logbook:
    def __init__(self, connection: sqlite3.Connection, camera: Camera) -> None:
        self.sql, self.commit, self.camera = connection.execute, connection.commit, camera

    def add(self, table: str, *values: Any) -> None:
        self.sql(f"insert or replace into {table} values ({', '.join('?' * len(values))})", values)

    def note(self, name: str) -> Any:
        row = self.sql("select value from notes where name = ?", [name]).fetchone()
        return row and json.loads(row[0])

    def keep_note(self, name: str, value: object) -> None:
        """Commits, with everything that was added before."""
        self.add("notes", name, json.dumps(value))
        self.commit()

    def keyframes(self) -> list[Keyframe]:
        return [
            Keyframe(id, name, time, Size(height, width), altitude, segment, Similarity(*pose))
            for id, name, time, height, width, altitude, segment, *pose in self.sql(
                "select * from keyframes order by id"
            )
        ]

    def put_keyframe(self, frame: Keyframe) -> None:
        pose = map(complex, frame.pose)
        self.add("keyframes", frame.id, frame.name, frame.time, *frame.size, frame.altitude, frame.segment, *pose)

    def add_pictures(self, frame: Keyframe, picture: np.ndarray, sight: Sight) -> None:
        self.add("pictures", frame.id, _encoded(".jpg", picture[..., ::-1]), _encoded(".png", sight.detail))

    def add_link(self, later: int, earlier: int, match: Match) -> None:
        self.add("links", later, earlier, *match.similarity, match.homography.tobytes(), match.support)

    def add_found(self, frame: Keyframe, instances: np.ndarray, confidences: np.ndarray, doubt: float) -> None:
        stored = np.asarray(confidences, float).tobytes(), _encoded(".png", instances.astype(np.uint16))
        self.add("found", frame.id, float(doubt), *stored)

    def plan(self, frame: Keyframe) -> Plan:
        return self.camera.plan(frame.size)

    def jpeg(self, frame: Keyframe) -> bytes:
        return self._value("picture", "pictures", frame)

    def picture(self, frame: Keyframe) -> np.ndarray:
        return cv2.cvtColor(_decoded(self.jpeg(frame)), cv2.COLOR_BGR2RGB)

    def sight(self, frame: Keyframe) -> Sight:
        return Sight(self.plan(frame), _decoded(self._value("detail", "pictures", frame)))

    def instances(self, frame: Keyframe) -> np.ndarray:
        return _decoded(self._value("instances", "found", frame))

    def confidences(self, frame: Keyframe) -> np.ndarray:
        return np.frombuffer(self._value("confidences", "found", frame))

    def homographies(self, frame: Keyframe) -> dict[int, np.ndarray]:
        """From a keyframe's plan to those of the earlier ones that it was registered with."""
        rows = self.sql("select earlier, homography from links where later = ?", [frame.id])
        return {earlier: np.frombuffer(stored).reshape(3, 3) for earlier, stored in rows}

    def column(self, table: str, name: str) -> np.ndarray:
        """A number for each keyframe."""
        return np.fromiter((value for (value,) in self.sql(f"select {name} from {table} order by id")), float)

    def _value(self, column: str, table: str, frame: Keyframe) -> Any:
        return self.sql(f"select {column} from {table} where id = ?", [frame.id]).fetchone()[0]


@contextmanager
def open_logbook(path: Path, camera: Camera) -> Iterator[Logbook]:
    """What was not committed is dropped on leaving."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, detect_types=sqlite3.PARSE_DECLTYPES)) as connection:
            connection.executescript(_SCHEMA)
            yield Logbook(connection, camera)
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.OperationalError):  # The disk's doing, whichever of the open logbooks met it.
            raise OSError(f"Cannot write to {path.parent}: {error}") from error
        raise UserError(
            f"{path} is damaged ({error}). Delete it and run again, which counts that dive anew."
        ) from error


def _encoded(suffix: str, picture: np.ndarray) -> bytes:
    return cv2.imencode(suffix, picture, [cv2.IMWRITE_JPEG_QUALITY, 92] if suffix == ".jpg" else [])[1].tobytes()


def _decoded(stored: bytes) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(stored, np.uint8), cv2.IMREAD_UNCHANGED))
