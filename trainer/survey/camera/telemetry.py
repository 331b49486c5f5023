"""The camera's altitude and position, from the log of a vehicle or an altimeter."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import compress
from pathlib import Path, PureWindowsPath

import numpy as np
from scipy.ndimage import median_filter

from ....shared.errors import UserError
from ...data.names import plain
from ...data.text import find_table
from ..footage import Footage, Photos
from . import log_columns as columns
from . import mavlink
from .exif import position_of, seconds_from_first

log = logging.getLogger(__name__)
Track = list[tuple[float, float, float]]  # A time in the dive, with the latitude and longitude.
Rows = list[dict[str, str]]
_LONGEST_GAP = 5  # Seconds between two readings that are still joined.
_SPIKE = 5  # Readings whose median shows up a stray one.
_DAY, _YEAR_2000 = 86400, 946684800
_MISSING = frozenset({"", "nan", "inf", "na", "n/a", "#n/a", "null", "none", "-", "--", "--.--", "--:--:--"})
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_NUMBER = re.compile(r"([-+]?[\d.,]*\d(?:e[-+]?\d+)?)([a-z]*)")
_DEGREES = re.compile(r"([-+]?\d+\.?\d*)[° ]*([NSEW]?)")
_CLOCK = re.compile(
    r"(?P<date>.*[ T])?(?P<time>\d+:\d\d(:\d\d)?([.,]\d+)?)\s*(?P<half>[AP]M)?\s*(Z|UTC|[+-][\d:]+)?", re.I
)


@dataclass(frozen=True)
class Altitudes:
    times: np.ndarray
    metres: np.ndarray
    reach: float  # How far from a reading its value holds.
    column: str
    dropped: int = 0  # Readings of the dive that had no confidence.

    def at(self, time: float) -> float | None:
        after = int(np.searchsorted(self.times, time))
        if np.abs(self.times[max(after - 1, 0) : after + 1] - time).min(initial=np.inf) > self.reach:
            return None
        return float(np.interp(time, self.times, self.metres))


def read_altitudes(
    path: Path, dive: Footage, video_start: float | None, videos: int, column: str | None = None
) -> Altitudes:
    """`video_start` is the log's time at which the dive begins, and `videos` how many share the log."""
    table = _Log(path)
    column = columns.altitude_column(path, table.filled, column)
    rows = table.with_values(column)
    metres = table.numbers(rows, column, columns.METRES)
    # Altimeters log zero or less when they have lost the bottom.
    is_sure = table.is_confident(rows, column) & (metres > 0)
    if not is_sure.any():
        raise UserError(f"{path} has no confident reading above zero under '{column}'. Give another scale.")
    if not 0.05 <= (typical := np.median(metres[is_sure])) <= 10:
        raise UserError(
            f"{path}: '{column}' is typically {typical:g} m, at which no oysters show. "
            "Name the unit in the header, as altitude_m, altitude_cm, altitude_mm or altitude_ft."
        )
    times, advice = table.times_in(dive, rows, video_start, videos)
    dropped = int(np.sum(~is_sure & (times >= 0) & (times <= table.duration(dive))))
    kept = np.flatnonzero(is_sure & np.isfinite(times))
    kept = kept[np.argsort(times[kept], kind="stable")]
    times, metres = times[kept], metres[kept]
    is_by_name = isinstance(dive, Photos) and table.names_photos
    if is_by_name and (clashes := (np.diff(times) == 0) & (np.diff(metres) != 0)).any():
        photo = dive.files[int(times[clashes.argmax()])].name
        raise UserError(f"{path} gives several altitudes for {photo}. Give each photo a name of its own.")
    if not is_by_name and len(metres) > _SPIKE:  # An echo from a fish, or a second one from the bottom.
        steady = np.abs(np.log(metres / median_filter(metres, _SPIKE, mode="mirror"))) < np.log(1.5)
        times, metres = times[steady], metres[steady]
    if isinstance(dive, Photos) and not is_by_name:
        times, metres = _at_photos(dive, times, metres)
    altitudes = Altitudes(times, metres, 0 if isinstance(dive, Photos) else _LONGEST_GAP / 2, column, dropped)

    covered = np.mean([altitudes.at(time) is not None for time in np.arange(dive.start, dive.end)])
    if not covered:
        advice = "The altimeter had lost the bottom: check the times, or give another scale." if dropped else advice
        raise UserError(f"{path} has no altitude for {dive.name}. {advice}")
    if covered < 0.9:
        log.warning(f"{path} covers {covered:.0%} of {dive.name}. The rest is skipped.")
    return altitudes


def read_track(path: Path | None, dive: Footage, video_start: float | None, videos: int) -> Track:
    """A position for each second or photo that has one: from the log if it has any, and else from the photos."""
    table = _Log(path) if path else None
    names = [columns.named(table.filled if table else (), words) for words in (columns.LATITUDE, columns.LONGITUDE)]
    if not (table and all(names)):
        photos = enumerate(dive.files) if isinstance(dive, Photos) else ()
        return [(number, *position) for number, photo in photos if (position := position_of(photo))]
    rows = table.with_values(names[0][0], names[1][0])
    north, east = (table.degrees(rows, found[0]) for found in names)
    times, _ = table.times_in(dive, rows, video_start, videos)
    # A receiver without a fix logs zeros.
    kept = np.flatnonzero(np.isfinite(times) & (np.abs(north) <= 90) & (np.abs(east) <= 180) & (north * east != 0))
    kept = kept[np.unique(np.floor(times[kept]), return_index=True)[1]]
    times, north, east = times[kept], north[kept], east[kept]
    if isinstance(dive, Photos) and not table.names_photos:
        (times, north), (_, east) = _at_photos(dive, times, north), _at_photos(dive, times, east)
    track = zip(times.round(2).tolist(), north.round(8).tolist(), east.round(8).tolist(), strict=True)
    return [fix for fix in track if dive.start - 1 < fix[0] < dive.end + 1]


def _at_photos(dive: Photos, times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the photos that were taken near a reading, and the values then."""
    readings = Altitudes(times, values, _LONGEST_GAP / 2, "")
    found = np.array([readings.at(time) for time in seconds_from_first(dive.files)], float)
    return np.flatnonzero(np.isfinite(found)).astype(float), found[np.isfinite(found)]


@lru_cache(maxsize=1)  # Many dives share a log, and each asks for its altitudes and its track.
def _read_rows(path: Path, _changed: int) -> Rows:
    if path.suffix.lower() in mavlink.SUFFIXES:
        return mavlink.read_mavlink(path)
    if not (rows := find_table(path, columns.is_header)):
        raise UserError(f"{path} has no readings under a header such as 'time,altitude_m' or 'photo,altitude_m'.")
    return rows


class _Log:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise UserError(f"The log {path} does not exist. Check the path.")
        rows = _read_rows(path, path.stat().st_mtime_ns + path.stat().st_size)
        # Loggers put them in a row under the header.
        has_units = any(cell.strip("[]()").lower() in columns.METRES for cell in rows[0].values())
        has_units = has_units and not any(re.search(r"\d", cell) for cell in rows[0].values())
        self.path, self.rows = path, rows[has_units:]
        self.units = rows[0] if has_units else dict.fromkeys(rows[0], "")
        self.filled = [name for name in rows[0] if any(plain(row[name]) not in _MISSING for row in self.rows)]
        self.names_photos = bool(columns.named(self.filled, columns.FILE[:4]))

    def with_values(self, *names: str) -> Rows:
        return [row for row in self.rows if all(plain(row[name]) not in _MISSING for name in names)]

    def is_confident(self, rows: Rows, column: str) -> np.ndarray:
        """At least half sure, on a scale of 100 or of 1. On a scale of a few grades, any but the lowest."""
        if not (name := columns.confidence_column(self.filled, column)):
            return np.ones(len(rows), bool)
        cells = [plain(row[name]).rstrip("% ") for row in rows]
        values = self._numbers(["0" if cell in _MISSING else _TRUTHS.get(cell, cell) for cell in cells], name, {})
        best = values.max(initial=0)
        return values >= (50 if best > 10 or "%" in name else 1 if best > 1 else 0.5)

    def duration(self, dive: Footage) -> float:
        return max(seconds_from_first(dive.files)) if isinstance(dive, Photos) and not self.names_photos else dive.end

    def times_in(self, dive: Footage, rows: Rows, start: float | None, videos: int) -> tuple[np.ndarray, str]:
        """Each row's seconds into the dive, or the photo that it names, or NaN. And what to do if none fits."""
        if isinstance(dive, Photos) and (self.names_photos or start is None):
            if not self.names_photos:
                raise UserError(
                    f"{self.path} does not say which rows belong to which photo of {dive.name}. Add a 'photo' column, "
                    "or give the log's time at the first photo as --video-start."
                )
            column = self._column(columns.FILE, "photo")
            numbers = {_stem(path.name): number for number, path in enumerate(dive.files)}
            times = np.array([numbers.get(_stem(row[column]), np.nan) for row in rows], float)
            return times, f"Name the photos in its '{column}' column."

        column = self._column(columns.TIME, "time")
        own = np.array([plain(row[column]) not in _MISSING for row in rows], bool)
        naming = [name for name in columns.named(self.filled, columns.FILE) if name != column][:1]
        if start is None and (videos > 1 or len({_stem(row[name]) for name in naming for row in rows}) > 1):
            (name,) = naming or [self._column(["video"], "video")]
            own &= [_stem(row[name]) in (plain(dive.name), _stem(dive.files[0].name)) for row in rows]
        cells, times = [row[column] for row in compress(rows, own)], np.full(len(rows), np.nan)
        times[own] = self._times(cells, column, start, self.duration(dive))
        span = f"It runs from {_readable(cells[0])} to {_readable(cells[-1])}. " if cells else ""
        return times, f"{span}Give the log's time at the first frame as --video-start."

    def numbers(self, rows: Rows, column: str, units: Mapping[str, float]) -> np.ndarray:
        return self._numbers([row[column] for row in rows], column, units)

    def degrees(self, rows: Rows, column: str) -> np.ndarray:
        """NaN where a cell is no decimal number. MAVLink's are whole numbers of 10⁻⁷ degrees."""
        cells = (_DEGREES.fullmatch(row[column].replace(",", ".").replace("−", "-")) for row in rows)
        values = np.array([float(cell[1]) * (-1 if cell[2] in ("S", "W") else 1) if cell else np.nan for cell in cells])
        if rows and np.isnan(values).all():
            log.warning(f"{self.path} gives no positions: '{rows[0][column]:.40}' is not in decimal degrees.")
        return np.where(np.abs(values) > 1e6, values / 1e7, values)

    def _column(self, names: Sequence[str], wanted: str) -> str:
        if len(found := columns.named(self.filled, names)) != 1:
            raise UserError(
                f"{self.path} needs one '{wanted}' column, and has: {', '.join(found or self.filled):.300}."
            )
        return found[0]

    def _times(self, cells: Sequence[str], column: str, start: float | None, duration: float) -> np.ndarray:
        """Seconds into the dive. Dates are only compared, so the order of day and month does not matter."""
        if any(":" in cell for cell in cells):
            seconds, dates = zip(*map(self._clock, cells), strict=True)
        else:
            seconds = self._numbers(cells, column, columns.SECONDS)
            if start is None or start >= _DAY or not np.any(seconds > _YEAR_2000):
                return seconds - (start or 0)
            dates = (seconds // _DAY).tolist()  # Unix seconds, and a start that is a time of day in UTC.
        times = np.array(seconds) if start is None else (np.array(seconds) - start + _DAY / 2) % _DAY - _DAY / 2
        if len(set(compress(dates, (times >= 0) & (times <= duration)))) > 1 + ((start or 0) + duration > _DAY):
            raise UserError(f"{self.path} has that time of day on several dates. Keep the rows of the dive's date.")
        return times

    def _clock(self, text: str) -> tuple[float, str]:
        clock = _CLOCK.fullmatch(text)
        parts = [float(part) for part in clock["time"].replace(",", ".").split(":")] if clock else []
        if not clock or (len(parts) == 2 and (clock["date"] or clock["half"])):
            raise UserError(f"{self.path}: the time '{text:.40}' has no seconds. Write it as hh:mm:ss, or remove it.")
        if clock["half"]:
            parts[0] = parts[0] % 12 + 12 * (clock["half"].upper() == "PM")
        return sum(part * 60**place for place, part in enumerate(reversed(parts))), clock["date"] or ""

    def _numbers(self, cells: Sequence[str], column: str, units: Mapping[str, float]) -> np.ndarray:
        """In metres or seconds. A unit in the cell wins over the header's."""
        usual, values = f"{column} {self.units[column]}", []
        # Among whole millimetres or milliseconds, 1,250 and 1.250 are over a thousand.
        are_whole = all(re.fullmatch(r"-?\d{1,3}([.,]\d{3})*", cell) for cell in cells)
        are_whole = are_whole and columns.unit(usual, units) <= 0.001 and any(cell.isdigit() for cell in cells)
        for cell in cells:
            match = _NUMBER.fullmatch(re.sub(r"[\s']", "", cell.lower().replace("−", "-")))
            if not match or match[2] not in (*units, "", "s"):
                raise UserError(f"{self.path}: '{cell:.40}' under '{column}' is no number. Correct it or delete it.")
            # Of a comma and a point, the later is the decimal sign.
            whole, *decimals = [match[1]] if are_whole else re.split(r"[.,](?=[^.,]*$)", match[1])
            values.append(
                float(".".join([re.sub("[.,]", "", whole), *decimals])) * columns.unit(match[2] or usual, units)
            )
        return np.array(values)


def _stem(name: str) -> str:
    return plain(re.sub(r"\.[a-zA-Z][a-zA-Z0-9]{1,3}$", "", PureWindowsPath(name).name))


def _readable(time: str) -> str:
    is_unix = re.fullmatch(r"[1-3]\d{9}(\.\d*)?", time)
    return f"{datetime.fromtimestamp(float(time), UTC):%H:%M:%S} UTC" if is_unix else f"{time:.40}"
