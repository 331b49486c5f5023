"""A camera's path over one reef: the user's own, or a generated transect's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from .errors import UserError
from .ground import Region
from .mesh import pose_matrix, rotation
from .noise import Waves
from .pose_files import OPENCV_AXES, read_poses
from .settings import Settings, Transect
from .view import View

_NED_TO_ENU = np.array([(0.0, 1, 0), (1, 0, 0), (0, 0, -1)])
_FARTHEST_START = 100  # Metres. Blender's 32-bit coordinates would not resolve a shell at a map grid's.
_LOWEST = 0.03  # Metres above the seabed


@dataclass(frozen=True)
class Trajectory:
    """One view for each frame."""

    times: Sequence[float]  # Seconds
    views: Sequence[View]
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)  # What was added to the positions in a file


def load_trajectory(settings: Settings, mounted: View) -> Trajectory:
    """`mounted` is the generated camera, which gives the lens, the altitude and the tilt on a vehicle."""
    transect = settings.transect
    path = Path(transect.trajectory)
    times, positions, turns = read_poses(path)
    if transect.axes == "ned":
        positions = positions @ _NED_TO_ENU.T
    if turns is None:
        turns = np.broadcast_to(mounted.pose[:3, :3], (len(positions), 3, 3))
    elif transect.axes == "opencv":
        turns = turns @ OPENCV_AXES
    elif transect.axes != "blender":
        forward_left_up = _NED_TO_ENU @ turns @ np.diag([1, -1, -1]) if transect.axes == "ned" else turns
        turns = forward_left_up @ rotation(2, -np.pi / 2) @ mounted.pose[:3, :3]
    if np.median(turns[:, 2, 2]) < -0.2:
        raise UserError(
            f"In {path} the camera looks up, away from the seabed, with transect.axes={transect.axes}. "
            "Choose the axes that the file is written in."
        )

    offset = np.zeros(3)
    if np.abs(positions[0, :2]).max() > _FARTHEST_START and not settings.seabed.surface:
        offset[:2] = -positions[0, :2]
    if any(settings.camera.altitude_m):
        offset[2] = mounted.position[2] - positions[:, 2].mean()
    positions = positions + offset
    if not settings.seabed.surface and (lowest := positions[:, 2].min()) < _LOWEST:
        raise UserError(
            f"In {path} the camera comes down to z = {lowest:.2f} m, and the seabed lies at 0. "
            "Set or raise camera.altitude_m, which moves the path to that mean height."
        )
    views = [replace(mounted, pose=pose_matrix(*pose)) for pose in zip(turns, positions, strict=True)]
    times = np.arange(len(views)) / transect.fps if times is None else times
    return Trajectory(times.tolist(), views, tuple(offset.tolist()))


def transect_view(transect: Transect, start: View, altitude: float, index: int, rng: np.random.Generator) -> View:
    """A generated transect sets out along +y. `rng` must be the same in every frame."""
    period = rng.uniform(30, 50)
    steps = index + transect.surge * period / (2 * np.pi) * np.sin(2 * np.pi * index / period)
    length = transect.length_m
    along = length - abs(steps * transect.step_mm / 1000 % (2 * length) - length)
    sway, heave, pitch, roll = (np.tanh(Waves.draw(rng, 30, 120, 1, 3)(np.array([index]))) for _ in range(4))
    drift = np.array([transect.heave * altitude * sway / 2, 0, transect.heave * altitude * heave])
    return _on_arc(transect, start, along, drift, float(pitch), float(roll))


def transect_extremes(transect: Transect, start: View) -> list[View]:
    """Views along the whole run, rocked as far as they can be."""
    stops = np.linspace(0, transect.length_m, 2 + int(abs(transect.turn) / 5))
    return [
        _on_arc(transect, start, along, np.zeros(3), *rock) for along in stops for rock in product((-1, 1), (-1, 1))
    ]


def swept_region(views: Iterable[View], level: float, margin: float) -> Region:
    """The convex hull of all the seabed that the views show."""
    points = np.concatenate([view.footprint(level, margin).corners for view in views])
    angles = np.radians(np.arange(360) + 0.5)
    outermost = (int(np.argmax(points @ (np.cos(angle), np.sin(angle)))) for angle in angles)
    return Region(points[list(dict.fromkeys(outermost))])


def _on_arc(transect: Transect, start: View, along: float, drift: np.ndarray, pitch: float, roll: float) -> View:
    """`pitch` and `roll` are shares of `transect.rock`."""
    heading, rock = np.radians(transect.turn) * along / transect.length_m, np.radians(transect.rock)
    chord = rotation(2, heading / 2) @ (0, along * np.sinc(heading / (2 * np.pi)), 0)
    turn = rotation(2, heading) @ rotation(0, rock * pitch) @ rotation(1, rock * roll) @ start.pose[:3, :3]
    return replace(start, pose=pose_matrix(turn, start.position + (chord + rotation(2, heading) @ drift)))
