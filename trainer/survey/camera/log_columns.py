"""Which column of a log holds what, by the words of its header."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ....shared.errors import UserError
from ...data.folders import words

TIME = ("time", "seconds", "elapsed", "timestamp", "datetime", "utc", "t")
FILE = ("file", "filename", "photo", "image", "video", "dive")
LATITUDE, LONGITUDE = ("latitude", "lat"), ("longitude", "lon", "lng", "long")
METRES = {"mm": 0.001, "cm": 0.01, "ft": 0.3048, "feet": 0.3048, "inches": 0.0254, "m": 1, "metres": 1, "meters": 1}
METRES |= {"millimetres": 0.001, "millimeters": 0.001, "centimetres": 0.01, "centimeters": 0.01}
SECONDS = {"ms": 0.001, "milliseconds": 0.001, "us": 1e-6, "usec": 1e-6, "min": 60, "minutes": 60}
_PLAIN = {"in", "s", "sec", "seconds", "deg", "degrees", *METRES, *SECONDS}

_CONFIDENCE = {"confidence", "conf", "quality", "valid"}
_SATELLITES = {"gps", "gnss", "fix", "hdop", "satellites", "satellite", "sats"}
_HEIGHTS = {"altitude", "alt", "height", "range"}
_DISTANCES = {"distance", "dist"}
_SOUNDERS = {"altimeter", "rangefinder", "rangefinderdistance", "sonar", "ping", "echosounder", "sounder", "dvl"}
_ABOVE_BED = {"agl", "hab", "bed", "seabed", "bottom", "seafloor", "terrain"}
_DOWNWARD_SENSOR = "distancesensor.rotationpitch270"  # QGroundControl's.
# Heights above the sea or the start, what the pilot aimed for, and other things than the camera's height.
_NOT_ABOVE_BED = {
    *_SATELLITES,
    *_CONFIDENCE,
    *("amsl", "msl", "asl", "sea", "sealevel", "ellipsoid", "ellipsoidal", "geoid", "wgs", "abs", "absolute", "navd"),
    *("relative", "rel", "baro", "barometer", "barometric", "pressure", "depth", "home", "takeoff", "surface"),
    *("target", "setpoint", "desired", "hold", "error", "accuracy", "min", "max", "start", "scan", "status"),
    *("tide", "wave", "shell", "reef", "image", "frame", "px", "pixels", "forward", "travelled", "traveled", "total"),
}


def snake_case(name: str) -> str:
    return "_".join(name.strip("# ").lower().split())


def named(header: Collection[str], names: Sequence[str]) -> list[str]:
    """The columns that hold the first of the names that any does. The name alone, or with a unit, wins."""
    for name in names:
        if found := [column for column in header if name in words(column)]:
            return [column for column in found if {name, *_PLAIN}.issuperset(words(column))] or found
    return []


def unit(column: str, units: Mapping[str, float]) -> float:
    return next((units[word] for word in reversed(words(column)) if word in units), 1)


def is_header(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and bool(named(cells, TIME + FILE)) and not any(re.search(r"\d:\d", cell) for cell in cells)


def confidence_column(header: Collection[str], of: str) -> str | None:
    """The one that says how far to trust the readings of a column."""
    found = [column for column in header if _has(column, _CONFIDENCE) and not _has(column, _SATELLITES)]
    own = {*words(of), *_CONFIDENCE, "signal", "percent", "pct"} | _HEIGHTS | _DISTANCES | _SOUNDERS
    found = [column for column in found if own.issuperset(words(column))]
    return max(found, key=lambda column: len({*words(column)} & {*words(of)}), default=None)


def altitude_column(path: Path, header: Collection[str], wanted: str | None) -> str:
    """The one that is beyond doubt the height above the bed, of a header's columns that have readings."""
    advice = "If one is the camera's height above the seabed, name it as --altitude-column."
    if wanted:
        if found := [column for column in header if words(column) == words(snake_case(wanted))]:
            return found[0]
        raise UserError(f"{path} has no readings under '{wanted}'. Its columns are: {', '.join(header):.600}.")

    possible = [column for column in header if not _has(column, _NOT_ABOVE_BED)]
    lengths = _HEIGHTS | _DISTANCES
    sounded = [
        column
        for column in possible
        if column == _DOWNWARD_SENSOR
        or (_has(column, _SOUNDERS | _ABOVE_BED) and _has(column, lengths | {"rangefinderdistance"}))
        or (_has(column, _SOUNDERS) and (_SOUNDERS | _PLAIN).issuperset(words(column)))
    ]
    # A distance may be along the transect, unless it has a sonar's confidence beside it.
    ranges = [c for c in possible if _has(c, _DISTANCES) and confidence_column(header, c)]
    heights = named(possible, ("altitude", "alt", "height", "range"))
    if heights and not (sounded or ranges or confidence_column(header, heights[0])) and _is_a_receivers(header):
        raise UserError(f"{path} is a GPS log, so '{heights[0]}' may be a height above sea level. {advice}")
    found = sounded or ranges or heights
    if len(found) > 1:
        raise UserError(f"{path} has several heights: {', '.join(found):.300}. {advice}")
    if not found:
        others = [column for column in header if re.search("alt|height|dist|depth|range", column)]
        raise UserError(
            f"{path} has no height above the seabed, which is not its depth, nor a height above sea level or above "
            f"the start. It has: {', '.join(others or header):.300}. {advice} Otherwise give another scale, and this "
            "log as --log for its positions."
        )
    return found[0]


def _is_a_receivers(header: Collection[str]) -> bool:
    """A vehicle's log has a depth too, or tells the receiver's altitude from its own."""
    from_satellites = [column for column in header if _has(column, _SATELLITES)]
    is_a_vehicles = any(_has(c, {"depth"}) for c in header) or any(_has(c, _HEIGHTS) for c in from_satellites)
    return bool(from_satellites) and not is_a_vehicles


def _has(column: str, some: Collection[str]) -> bool:
    return any(word in some for word in words(column))
