"""MAVLink telemetry logs (.tlog) and ArduPilot's own (.bin), as the rows of a table."""

import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from ....shared.errors import UserError

SUFFIXES = ".tlog", ".bin"
_DOWN = 25  # MAV_SENSOR_ROTATION_PITCH_270
_GOOD = 4  # ArduPilot's status of a rangefinder.
_TYPES = ["DISTANCE_SENSOR", "RANGEFINDER", "GLOBAL_POSITION_INT", "RFND", "POS"]


def read_mavlink(path: Path) -> list[dict[str, str]]:
    """Times are Unix seconds, or seconds since start-up in an onboard log that never had the time."""
    # Not `mavlink_connection`, which takes some names for addresses or programs. Both readers print what they skip.
    from pymavlink import DFReader, mavutil

    reader = DFReader.DFReader_binary if path.suffix.lower() == ".bin" else mavutil.mavmmaplog
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), closing(reader(str(path))) as log:
            rows = _readings(iter(lambda: log.recv_match(type=_TYPES), None))
            empty = dict.fromkeys(rows[0] | rows[-1], "") if rows else {}
            rows = [empty | {name: f"{value:.7f}" for name, value in row.items()} for row in rows]
    except Exception as error:  # pymavlink raises plain ones.
        raise UserError(f"{path} cannot be read as a MAVLink log ({error}). Copy it again.") from error
    if not rows:
        raise UserError(f"{path} holds no MAVLink rangefinder readings or positions. Check that it is the dive's log.")
    return rows


def _readings(messages: Iterator[Any]) -> list[dict[str, Any]]:
    """Of several sources of the height, the one that says how sure it is stands for all."""
    heights: dict[tuple[bool, str, int], list[dict[str, Any]]] = defaultdict(list)
    positions = []
    for message in messages:
        kind, row = message.get_type(), {"time": message._timestamp}
        if kind == "GLOBAL_POSITION_INT":
            positions.append(row | {"latitude": message.lat / 1e7, "longitude": message.lon / 1e7})
        elif kind == "POS":
            positions.append(row | {"latitude": message.Lat, "longitude": message.Lng})
        elif kind == "RANGEFINDER":
            heights[False, kind, message.get_srcComponent()].append(row | {"rangefinder_m": message.distance})
        elif kind == "DISTANCE_SENSOR" and message.orientation == _DOWN:
            quality = getattr(message, "signal_quality", 0)  # 0 is unknown, and 1 is no signal.
            is_in_range = message.min_distance <= message.current_distance < (message.max_distance or 2**16)
            row |= {"rangefinder_cm": message.current_distance * is_in_range}
            heights[bool(quality), kind, message.get_srcComponent()].append(row | {"confidence_%": quality or 100})
        elif kind == "RFND" and getattr(message, "Orient", _DOWN) == _DOWN:
            quality = getattr(message, "Quality", -1)
            row |= {"rangefinder_m": message.Dist * (getattr(message, "Stat", _GOOD) == _GOOD)}
            heights[True, kind, 0].append(row | {"confidence_%": 100 if quality < 0 else quality})
    best = max(heights, key=lambda source: (source[0], len(heights[source])), default=None)
    return positions + (heights[best] if best else [])
