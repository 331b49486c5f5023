"""Timed poses as text: the TUM benchmark's format, and CSV with named columns."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .errors import UserError
from .mesh import rotation

OPENCV_AXES = np.diag([1.0, -1, -1])  # Between a Blender camera's axes and OpenCV's, in either direction
TUM_HEADER = "# timestamp tx ty tz qx qy qz qw"
_TUM_COLUMNS = TUM_HEADER.split()[1:]
_ANGLES = ("roll", "pitch", "yaw")
# Headers as people, ROS and the EuRoC data set write them, with their words joined by underscores
_COLUMNS = {
    "time": r"t|(.*_)?(time|timestamp|stamp|seconds)",
    **{axis: rf"[tp]?_?{axis}|(.*_)?(p|pos|position|translation)_(.*_)?{axis}" for axis in "xyz"},
    **{f"q{axis}": rf"q{axis}|(.*_)?(q|quat|quaternion|orientation|rotation)_(.*_)?{axis}" for axis in "xyzw"},
    **{"roll": "roll", "pitch": "pitch", "yaw": "yaw"},
}
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])[,;\t]")
_UNITS = {
    **{"s": 1, "sec": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
    **{"m": 1, "cm": 1e-2, "mm": 1e-3, "ft": 0.3048},
    **dict.fromkeys(("rad", "radians"), 1),
    **dict.fromkeys(("deg", "degrees", "°"), np.pi / 180),
}


class Poses(NamedTuple):
    times: np.ndarray | None  # (N,) seconds
    positions: np.ndarray  # (N, 3) metres
    turns: np.ndarray | None  # (N, 3, 3) from the file's own axes to its world


class _Column(NamedTuple):
    place: int
    unit: float | None


def read_poses(path: Path) -> Poses:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except FileNotFoundError:
        raise UserError(f"The trajectory {path} does not exist. Check the path.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    columns, line_numbers, values = _table(path, lines)

    def stacked(*names: str) -> np.ndarray:
        return np.column_stack([values[name] * (columns[name].unit or 1) for name in names])

    def refuse(rows: np.ndarray, problem: str) -> None:
        if rows.any():
            raise UserError(f"{path}, line {line_numbers[int(rows.argmax())]}: {problem}")

    times = turns = None
    if "time" in columns:
        times = stacked("time")[:, 0]
        while not columns["time"].unit and times[0] > 1e11:  # Time since 1970, in parts of a second
            times = times / 1000
        refuse(np.diff(times, prepend=-np.inf) <= 0, "time does not advance. Sort the poses, and remove repeated ones.")
    if "qw" in columns:
        quaternions = stacked("qx", "qy", "qz", "qw")
        lengths = np.linalg.norm(quaternions, axis=1)
        refuse(np.abs(lengths - 1) > 0.05, "qx, qy, qz and qw are not a unit quaternion. Check the columns' order.")
        turns = _quaternion_matrices(quaternions / lengths[:, None])
    elif angles := [name for name in _ANGLES if name in columns]:
        if unclear := [name for name in angles if not columns[name].unit and values[name].any()]:
            raise UserError(f"{path} does not give the unit of {unclear[0]}. Name it {unclear[0]}_deg or _rad.")
        roll, pitch, yaw = (stacked(name)[:, 0] if name in angles else np.zeros(len(line_numbers)) for name in _ANGLES)
        turns = rotation(2, yaw) @ rotation(1, pitch) @ rotation(0, roll)
    return Poses(times, stacked("x", "y", "z"), turns)


def tum_line(time: float, pose: np.ndarray) -> str:
    """A Blender camera's pose, with the OpenCV camera axes that TUM files have."""
    numbers = *pose[:3, 3], *_quaternion(pose[:3, :3] @ OPENCV_AXES)
    return " ".join(f"{number:.6f}" for number in (time, *numbers))


def _table(path: Path, lines: list[str]) -> tuple[dict[str, _Column], list[int], dict[str, np.ndarray]]:
    """The columns, the line number of each pose, and each column's values. Titles and comments are skipped."""
    columns: dict[str, _Column] = {}
    line_numbers, rows = [], []
    for number, line in enumerate(lines, 1):
        cells = _cells(line.lstrip("#% "))
        is_comment = line.lstrip().startswith(("#", "%")) and not _SPREADSHEET_ERROR.match(line)
        if (named := _named_columns(cells)).keys() >= {"x", "y", "z"} and not rows:
            columns = named
            if 0 < len(named.keys() & {"qx", "qy", "qz", "qw"}) < 4:
                raise UserError(f"{path}, line {number}: a quaternion needs qx, qy, qz and qw. Add the missing column.")
        elif any(cells) and not is_comment and (columns or re.fullmatch(r"[-+.\deE]+", cells[0])):
            if not columns and len(cells) != len(_TUM_COLUMNS):
                break
            columns = columns or _named_columns(_TUM_COLUMNS)
            try:
                rows.append([float(cells[column.place].replace(",", ".")) for column in columns.values()])
            except (ValueError, IndexError):
                rows.append([np.nan])
            if not np.isfinite(rows[-1]).all():
                raise UserError(f"{path}, line {number}: '{line:.60}' lacks a number. Correct or delete the line.")
            line_numbers.append(number)
    if not rows:
        raise UserError(
            f"{path} holds no poses. Write lines of `{' '.join(_TUM_COLUMNS)}`, or CSV with columns named x, y and z."
        )
    return columns, line_numbers, dict(zip(columns, np.array(rows).T, strict=True))


def _cells(line: str) -> list[str]:
    """A spreadsheet that separates by semicolons or tabs may write decimal commas."""
    separator = next((mark for mark in ";\t," if mark in line), None)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator))] if separator else line.split()


def _named_columns(cells: Sequence[str]) -> dict[str, _Column]:
    columns: dict[str, _Column] = {}
    for place, cell in enumerate(cells):
        words = re.findall(r"[a-z]+|°", cell.lower())
        unit = _UNITS[words.pop()] if len(words) > 1 and words[-1] in _UNITS else None
        if words and (name := next((n for n, form in _COLUMNS.items() if re.fullmatch(form, "_".join(words))), None)):
            columns.setdefault(name, _Column(place, unit))
    return columns


def _quaternion_matrices(quaternions: np.ndarray) -> np.ndarray:
    """(N, 3, 3) rotations of (N, 4) unit quaternions, whose w is last."""
    vector, w = quaternions[:, None, :3], quaternions[:, None, 3:]
    twice = 2 * np.cross(vector, np.eye(3))
    return (np.eye(3) + w * twice + np.cross(vector, twice)).transpose(0, 2, 1)


def _quaternion(turn: np.ndarray) -> np.ndarray:
    """x, y, z and w, as the leading eigenvector of Bar-Itzhack's matrix, which is stable at every angle."""
    skew = turn - turn.T
    matrix = np.empty((4, 4))
    matrix[:3, :3] = turn + turn.T - np.trace(turn) * np.eye(3)
    matrix[3] = matrix[:, 3] = skew[2, 1], skew[0, 2], skew[1, 0], np.trace(turn)
    quaternion = np.linalg.eigh(matrix)[1][:, -1]
    return quaternion if quaternion[3] >= 0 else -quaternion
