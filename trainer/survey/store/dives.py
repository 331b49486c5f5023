"""A dive's work in one SQLite file, which keeps memory level and lets a stopped survey resume."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import cv2
import numpy as np

from ....shared.lens import Lens
from ...data.pixels import Size
from ...segmentation.detections import Detections
from ..camera.geometry import Similarity
from ..camera.rectifier import Camera, QuadratRectifier, Rectifier
from ..mapping.observations import Observation
from ..mapping.registration import Match, RegistrationImage
from .database import Database

# What became of a frame that was examined.
COUNTED, REPEAT = "counted", "repeat"
SKIPPED = "blurred", "featureless", "unplaced", "no altitude", "no quadrat"
BLURRED, FEATURELESS, UNPLACED, NO_ALTITUDE, NO_QUADRAT = SKIPPED
Corners = list[list[float]]  # The four inner ones of a quadrat, clockwise, in pixels of the photo as it was recorded.
MOST_LABELS = 2**16
# Each script leads to the next version, and a new file runs them all.
_SCRIPTS = (
    """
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
    create table if not exists chances (
        keyframe integer, label integer, other integer, primary key (keyframe, label, other));
    """,
    """
    alter table looks rename to frames;
    alter table found rename to detections;
    alter table detections rename column doubt to uncertainty;
    alter table detections add column classes text;
    alter table tallies rename to coverage;
    alter table sightings rename to observations;
    alter table observations add column class text default 'oyster';
    drop table if exists oysters;
    create table mask (id integer primary key, ignored blob);
    """,
    """
    create table visible_ground (id integer primary key, share real, map blob);
    create table quadrats (name text primary key, corners text);
    create table positions (time real primary key, latitude real, longitude real);
    """,
)


@dataclass(frozen=True, slots=True)
class Keyframe:
    """A frame that oysters are counted in."""

    id: int
    name: str
    time: float
    size: Size
    altitude: float | None
    segment: int
    pose: Similarity  # From its rectified view to the segment's, as the tracker estimated it.


class TrackedFrame(NamedTuple):
    """A frame that was examined, and where it lies on a keyframe."""

    time: float
    name: str
    frames: int  # That it stands for.
    status: str
    keyframe: int | None = None
    factor: complex = 1
    shift: complex = 0


class StoredObservation(NamedTuple):
    keyframe: int
    observation: Observation
    confidence: float
    class_name: str


class DiveStore(Database):
    scripts, remedy = _SCRIPTS, "Delete it and run again to count that dive anew."

    @cached_property
    def camera(self) -> Camera:
        masks = [_decoded(stored) > 0 for (stored,) in self._sql("select ignored from mask")]
        stored = self.note("camera")
        lens = Lens(**stored["lens"]) if stored.get("lens") else None
        return Camera(**stored | {"ignore": masks[0] if masks else None, "lens": lens})

    def keep_camera(self, camera: Camera) -> None:
        """With it the store opens without the footage or any other input."""
        if camera.ignore is not None:
            self._put("mask", 0, _encoded(".png", camera.ignore.astype(np.uint8)))
        self.keep_note("camera", asdict(camera) | {"ignore": None})
        self.camera = camera

    def keep_calibration(self, facts: dict[str, Any], notes: list[str], warnings: list[str]) -> None:
        self.keep_note("calibration", {"facts": facts, "notes": notes, "warnings": warnings})

    def camera_facts(self) -> dict[str, Any]:
        """For tables. What is not known is None."""
        facts = dict.fromkeys(("lens", "tilt_estimated", "altitude_column"))
        facts |= {"tilt": None if self.quadrats() else round(self.camera.slant, 1)}
        return facts | self._calibration("facts", {}) | {"unseen_share": round(self.unseen_share(), 3)}

    def camera_notes(self) -> list[str]:
        """Sentences on what was estimated, assumed and left out."""
        return self._calibration("notes", [])

    def camera_warnings(self) -> list[str]:
        return self._calibration("warnings", [])

    def _calibration(self, part: str, otherwise: Any) -> Any:
        return (self.note("calibration") or {}).get(part, otherwise)

    def keep_track(self, track: Iterable[tuple[float, float, float]]) -> None:
        self._sql("delete from positions")
        for position in track:
            self._put("positions", *position)
        self.commit()

    def track(self) -> list[tuple[float, float, float]]:
        """Times with their latitude and longitude."""
        return self._sql("select * from positions order by time")

    def position_at(self, time: float, reach: float = 0.9) -> tuple[float, float] | None:
        """The nearest within `reach`. There is one for each second or photo, so the default never takes another's."""
        query = "select latitude, longitude from positions where time between ? and ? order by abs(time - ?) limit 1"
        return next(iter(self._sql(query, [time - reach, time + reach, time])), None)

    def note(self, name: str) -> Any:
        rows = self._sql("select value from notes where name = ?", [name])
        return json.loads(rows[0][0]) if rows else None

    def keep_note(self, name: str, value: object) -> None:
        """Commits, with everything that was added before."""
        self._put("notes", name, json.dumps(value))
        self.commit()

    def keyframes(self) -> list[Keyframe]:
        rows = self._sql("select * from keyframes order by id")
        return [Keyframe(row[0], row[1], row[2], Size(*row[3:5]), row[5], row[6], Similarity(*row[7:])) for row in rows]

    def put_keyframe(self, frame: Keyframe) -> None:
        pose = map(complex, frame.pose)
        self._put("keyframes", frame.id, frame.name, frame.time, *frame.size, frame.altitude, frame.segment, *pose)

    def rectifier(self, frame: Keyframe) -> Rectifier:
        """Its counted part is the keyframe's own: inside the quadrat, or where the seabed shows."""
        if rows := self._sql("select corners from quadrats where name = ?", [frame.name]):
            return _quadrat_rectifier(self.camera, frame.size, rows[0][0])
        rows = self._sql("select map from visible_ground where id = ?", [frame.id])
        return _partly_seen(self.camera, frame.size, rows[0][0]) if rows else self.camera.rectifier(frame.size)

    def add_visible_ground(self, frame: Keyframe, visible: np.ndarray) -> None:
        whole = self.camera.rectifier(frame.size)
        if (share := whole.within(visible).area / whole.area) < 1:
            self._put("visible_ground", frame.id, share, _encoded(".png", visible.astype(np.uint8)))

    def unseen_share(self) -> float:
        """Of a keyframe on average: how much within the far field was left out for showing no seabed."""
        query = "select avg(1 - coalesce(share, 1)) from keyframes left join visible_ground using (id)"
        return self._sql(query)[0][0] or 0.0

    def quadrats(self) -> dict[str, Corners | None]:
        """By photo. Those without corners wait for someone to click them."""
        return {name: json.loads(corners) for name, corners in self._sql("select * from quadrats order by name")}

    def put_quadrat(self, name: str, corners: Corners | None) -> None:
        """What was found within its former corners is dropped."""
        self._put("quadrats", name, json.dumps(corners))
        for table, key in (("detections", "id"), ("coverage", "id"), ("observations", "keyframe")):
            self._sql(f"delete from {table} where {key} in (select id from keyframes where name = ?)", [name])

    def add_pictures(self, frame: Keyframe, picture: np.ndarray, image: RegistrationImage) -> None:
        self._put("pictures", frame.id, _encoded(".jpg", picture[..., ::-1]), _encoded(".png", image.detail))

    def jpeg(self, frame: Keyframe) -> bytes:
        return self._value("picture", "pictures", frame)

    def picture(self, frame: Keyframe) -> np.ndarray:
        return cv2.cvtColor(_decoded(self.jpeg(frame)), cv2.COLOR_BGR2RGB)

    def registration_image(self, frame: Keyframe) -> RegistrationImage:
        return RegistrationImage(self.rectifier(frame), _decoded(self._value("detail", "pictures", frame)))

    def add_link(self, later: int, earlier: int, match: Match) -> None:
        self._put("links", later, earlier, *match.similarity, match.homography.tobytes(), match.support)

    def links(self) -> list[np.ndarray]:
        """The pose graph's edges, as columns: later and earlier keyframe, factor, shift and supporting matches."""
        rows = self._sql("select later, earlier, factor, shift, support from links")
        links = np.fromiter(rows, "int, int, complex, complex, float")
        return [links[name] for name in links.dtype.names or ()]

    def homographies(self, frame: Keyframe) -> dict[int, np.ndarray]:
        """From a keyframe's rectified view to those of the earlier ones that it was registered with."""
        rows = self._sql("select earlier, homography from links where later = ?", [frame.id])
        return {earlier: np.frombuffer(stored).reshape(3, 3) for earlier, stored in rows}

    def add_frame(self, frame: TrackedFrame) -> None:
        self._put("frames", *frame)

    def place_frame(self, time: float, status: str, keyframe: int, placing: Similarity) -> None:
        values = status, keyframe, *map(complex, placing), time
        self._sql("update frames set status = ?, keyframe = ?, factor = ?, shift = ? where time = ?", values)

    def frames(self) -> Iterator[TrackedFrame]:
        return map(TrackedFrame._make, self._sql("select * from frames order by time"))

    def frames_around(self, time: float) -> list[TrackedFrame]:
        """The last before a time and the first from it on, where there is one."""
        sides = "< ? order by time desc", ">= ? order by time"
        rows = (self._sql(f"select * from frames where time {side} limit 1", [time - 1e-6]) for side in sides)
        return [TrackedFrame(*row) for found in rows for row in found]

    def frames_by_status(self) -> Counter[str]:
        return Counter(dict(self._sql("select status, sum(frames) from frames group by status")))

    def add_detections(self, frame: Keyframe, found: Detections) -> None:
        arrays = np.asarray(found.confidences, float).tobytes(), _encoded(".png", found.instances.astype(np.uint16))
        self._put("detections", frame.id, float(found.uncertainty), *arrays, json.dumps(getattr(found, "classes", [])))

    def instances(self, frame: Keyframe) -> np.ndarray:
        return _decoded(self._value("instances", "detections", frame))

    def uncertainties(self) -> dict[int, float]:
        """Of each keyframe that the model has seen."""
        return dict(self._sql("select id, uncertainty from detections order by id"))

    def add_observations(self, frame: Keyframe, observations: list[Observation]) -> None:
        """Each starts as an oyster of its own."""
        confidences = np.frombuffer(self._value("confidences", "detections", frame))
        classes = json.loads(self._value("classes", "detections", frame) or "[]") or ["oyster"] * len(confidences)
        for label, *measures in observations:
            key = frame.id * MOST_LABELS + label
            self._put("observations", frame.id, label, key, *measures, confidences[label - 1], classes[label - 1])

    def merge_oysters(self, *observations: tuple[int, int]) -> None:
        """Make one oyster of two, each given by keyframe and label, unless some keyframe shows them as two."""
        query = "select oyster from observations where keyframe = ? and label = ?"
        keys = sorted({key for observation in observations for (key,) in self._sql(query, observation)})
        query = "select count(*) - count(distinct keyframe) from observations where oyster in (?, ?)"
        if len(keys) == 2 and not self._sql(query, keys)[0][0]:
            self._sql("update observations set oyster = ? where oyster = ?", keys)

    def observations_by_oyster(self) -> Iterator[tuple[int, list[StoredObservation]]]:
        fields = ", ".join(Observation._fields)
        rows = self._sql(f"select oyster, keyframe, confidence, class, {fields} from observations order by oyster")
        for key, group in groupby(rows, lambda row: row[0]):
            yield key, [StoredObservation(row[1], Observation(*row[4:]), *row[2:4]) for row in group]

    def oyster_keys(self, frame: Keyframe) -> dict[int, int]:
        """The oyster that each of a keyframe's labels belongs to."""
        return dict(self._sql("select label, oyster from observations where keyframe = ?", [frame.id]))

    def add_chance(self, keyframe: int, label: int, other: int) -> None:
        """The other keyframe shows the place of this observation, so the model had a chance to find it there."""
        self._put("chances", keyframe, label, other)

    def chances(self, keyframe: int, label: int) -> set[int]:
        rows = self._sql("select other from chances where keyframe = ? and label = ?", [keyframe, label])
        return {other for (other,) in rows}

    def add_coverage(self, frame: Keyframe, new_share: float, cover: float) -> None:
        self._put("coverage", frame.id, new_share, cover)

    def coverage(self) -> dict[int, tuple[float, float]]:
        """Of each associated keyframe: the share that no earlier one shows, and the share inside outlines."""
        return {row[0]: row[1:] for row in self._sql("select * from coverage order by id")}

    def _value(self, column: str, table: str, frame: Keyframe) -> Any:
        return self._sql(f"select {column} from {table} where id = ?", [frame.id])[0][0]


@lru_cache(maxsize=16)
def _quadrat_rectifier(camera: Camera, size: Size, corners: str) -> Rectifier:
    return QuadratRectifier(camera, size, np.array(json.loads(corners)))


@lru_cache(maxsize=48)
def _partly_seen(camera: Camera, size: Size, visible: bytes) -> Rectifier:
    return camera.rectifier(size).within(_decoded(visible) > 0)


def _encoded(suffix: str, picture: np.ndarray) -> bytes:
    return cv2.imencode(suffix, picture, [cv2.IMWRITE_JPEG_QUALITY, 92] if suffix == ".jpg" else [])[1].tobytes()


def _decoded(stored: bytes) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(stored, np.uint8), cv2.IMREAD_UNCHANGED))
