"""The camera's altitude, from the log of a vehicle or an altimeter."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path, PureWindowsPath

import numpy as np
from scipy.ndimage import median_filter

from ....shared.errors import UserError
from ...data.folders import words
from ...data.names import plain
from ...data.text import find_table
from ..footage import Footage, Photos, Video

log = logging.getLogger(__name__)
_LONGEST_GAP = 5  # Seconds between two readings that are still joined.
_SPIKE = 5  # Readings whose median shows up a stray one.
_DAY = 86400
_ALTITUDE_WORDS = ("altitude", "alt", "altimeter", "height", "range")
_TIME_WORDS = ("time", "seconds", "elapsed", "timestamp", "datetime", "utc", "t")
_FILE_WORDS = ("file", "filename", "photo", "image", "video", "dive")
_METRES = {"mm": 0.001, "cm": 0.01, "ft": 0.3048, "feet": 0.3048, "inches": 0.0254, "m": 1, "metres": 1, "meters": 1}
_METRES |= {"millimetres": 0.001, "millimeters": 0.001, "centimetres": 0.01, "centimeters": 0.01}
_SECONDS = {"ms": 0.001, "milliseconds": 0.001, "us": 1e-6, "usec": 1e-6, "min": 60, "minutes": 60}
_MISSING = frozenset({"", "nan", "inf", "na", "n/a", "#n/a", "null", "none", "-", "--"})
_NUMBER = re.compile(r"([-+]?[\d.,]*\d(?:e[-+]?\d+)?)([a-z]*)")
_CLOCK = re.compile(
    r"(?P<date>.*[ T])?(?P<time>\d+:\d\d(:\d\d)?([.,]\d+)?)\s*(?P<half>[AP]M)?\s*(Z|UTC|[+-][\d:]+)?", re.I
)


@dataclass(frozen=True)
class Altitudes:
    times: np.ndarray
    metres: np.ndarray
    reach: float  # How far from a reading its value holds.

    def at(self, time: float) -> float | None:
        after = int(np.searchsorted(self.times, time))
        if np.abs(self.times[max(after - 1, 0) : after + 1] - time).min(initial=np.inf) > self.reach:
            return None
        return float(np.interp(time, self.times, self.metres))


def read_altitudes(path: Path, dive: Footage, video_start: float | None, videos: int) -> Altitudes:
    """`video_start` is the log's time at which the video begins, and `videos` how many share the log."""
    rows = find_table(path, lambda header: bool(_columns(header, _ALTITUDE_WORDS)) and len(header) > 1)
    if not rows:
        raise UserError(
            f"{path} has no readings under a header such as 'time,altitude_m'. "
            "Altitude is the camera's height above the seabed, not its depth."
        )
    log = _Log(path, rows)
    return log.of_photos(dive) if isinstance(dive, Photos) else log.of_video(dive, video_start, videos)


def _columns(header: Sequence[str], names: Sequence[str]) -> list[str]:
    """The columns that hold the first of the names that any does. The name alone, or with a unit, wins."""
    for name in names:
        if found := [column for column in header if name in words(column)]:
            bare = {name, "in", "s", "sec", "seconds", *_METRES, *_SECONDS}
            return [column for column in found if bare.issuperset(words(column))] or found
    return []


def _unit(column: str, units: Mapping[str, float]) -> float:
    return next((units[word] for word in reversed(words(column)) if word in units), 1)


class _Log:
    def __init__(self, path: Path, rows: list[dict[str, str]]) -> None:
        self.path, self.header = path, list(rows[0])
        column = self._column(_ALTITUDE_WORDS, "altitude")
        has_units = rows[0][column].strip("[]()").lower() in _METRES  # Loggers put them in a row under the header.
        self.units = rows[0] if has_units else dict.fromkeys(self.header, "")
        rows = [row for row in rows[has_units:] if plain(row[column]) not in _MISSING]
        metres = self._numbers([row[column] for row in rows], column, _METRES)
        # Altimeters log zero or less when they have lost the bottom.
        self.rows, self.metres = list(compress(rows, metres > 0)), metres[metres > 0]
        if not self.rows:
            raise UserError(f"{path} has no reading above zero under '{column}'. Export the log with its altitudes.")
        if not 0.05 <= np.median(self.metres) <= 10:
            raise UserError(
                f"{path}: '{column}' is typically {np.median(self.metres):g} m, at which no oysters show. "
                "Name the unit in the header, as altitude_m, altitude_cm, altitude_mm or altitude_ft."
            )

    def of_photos(self, dive: Photos) -> Altitudes:
        column = self._column(_FILE_WORDS, "file")
        logged: dict[str, set[float]] = {}
        for row, metres in zip(self.rows, self.metres, strict=True):
            logged.setdefault(_stem(row[column]), set()).add(metres)
        found = [logged.get(_stem(path.name), set()) for path in dive.files]
        if twice := [path.name for path, values in zip(dive.files, found, strict=True) if len(values) > 1]:
            raise UserError(f"{self.path} gives several altitudes for {twice[0]}. Give each photo a name of its own.")
        numbers = [number for number, values in enumerate(found) if values]
        altitudes = Altitudes(np.array(numbers, float), np.array([min(found[number]) for number in numbers]), 0)
        return self._checked(altitudes, dive, f"Name the photos in its '{column}' column.")

    def of_video(self, dive: Video, start: float | None, videos: int) -> Altitudes:
        column = self._column(_TIME_WORDS, "time")
        own = np.array([plain(row[column]) not in _MISSING for row in self.rows])
        naming = [name for name in _columns(self.header, _FILE_WORDS) if name != column][:1]
        if start is None and (videos > 1 or len({_stem(row[name]) for name in naming for row in self.rows}) > 1):
            (name,) = naming or [self._column(["video"], "video")]
            own &= [_stem(row[name]) in (plain(dive.name), _stem(dive.files[0].name)) for row in self.rows]
        times = self._times([row[column] for row in compress(self.rows, own)], column, start, dive.end)
        order = np.argsort(times, kind="stable")
        times, metres = times[order], self.metres[own][order]
        if len(metres) > _SPIKE:  # An echo from a fish, or a second one from the bottom.
            steady = np.abs(np.log(metres / median_filter(metres, _SPIKE, mode="mirror"))) < np.log(1.5)
            times, metres = times[steady], metres[steady]
        advice = "Its times must count from the video's start; or give the log's time at that start as --video-start."
        return self._checked(Altitudes(times, metres, _LONGEST_GAP / 2), dive, advice)

    def _checked(self, altitudes: Altitudes, dive: Footage, advice: str) -> Altitudes:
        covered = np.mean([altitudes.at(time) is not None for time in np.arange(dive.start, dive.end)])
        if not covered:
            raise UserError(f"{self.path} has no altitude for {dive.name}. {advice}")
        if covered < 0.9:
            log.warning(f"{self.path} covers {covered:.0%} of {dive.name}. The rest is skipped.")
        return altitudes

    def _column(self, names: Sequence[str], wanted: str) -> str:
        if len(found := _columns(self.header, names)) != 1:
            raise UserError(
                f"{self.path} needs one '{wanted}' column, and has: {', '.join(found or self.header):.300}."
            )
        return found[0]

    def _times(self, cells: Sequence[str], column: str, start: float | None, duration: float) -> np.ndarray:
        """Seconds into the video. Dates are only compared, so the order of day and month does not matter."""
        if not any(":" in cell for cell in cells):
            return self._numbers(cells, column, _SECONDS) - (start or 0)
        seconds, dates = zip(*map(self._clock, cells), strict=True)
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
        are_whole = are_whole and _unit(usual, units) <= 0.001 and any(cell.isdigit() for cell in cells)
        for cell in cells:
            match = _NUMBER.fullmatch(re.sub(r"[\s']", "", cell.lower().replace("−", "-")))
            if not match or match[2] not in (*units, "", "s"):
                raise UserError(f"{self.path}: '{cell:.40}' under '{column}' is no number. Correct it or delete it.")
            # Of a comma and a point, the later is the decimal sign.
            whole, *decimals = [match[1]] if are_whole else re.split(r"[.,](?=[^.,]*$)", match[1])
            values.append(float(".".join([re.sub("[.,]", "", whole), *decimals])) * _unit(match[2] or usual, units))
        return np.array(values)


def _stem(name: str) -> str:
    return plain(re.sub(r"\.[a-zA-Z][a-zA-Z0-9]{1,3}$", "", PureWindowsPath(name).name))
