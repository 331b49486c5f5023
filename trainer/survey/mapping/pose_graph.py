"""Pose-graph optimisation: where each keyframe lies on the seabed, and at what scale."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from ....shared.errors import UserError
from ..camera.geometry import Similarity
from ..camera.rectifier import SIDE
from ..camera.scale import Scale, row_length
from ..store.dives import DiveStore, Keyframe

# How far the stated scale is trusted, where a change of scale measured between two keyframes has a weight of 1.
_TRUST_IN_CONSTANT, _TRUST_IN_TELEMETRY = 0.03, 0.7
_DAMPING = 0.1  # Keeps a direction in which the camera hardly travelled from explaining anything.
_SAME_MOMENT = 0.3  # Seconds.
_HEAVE = math.log(2)  # A smaller zoom from end to end is taken for a change of height.


@dataclass(frozen=True)
class PoseGraph:
    """Lengths are in metres, or without a scale in frame widths. Each segment has its own origin."""

    keyframes: list[Keyframe]
    poses: list[Similarity]
    segments: np.ndarray  # Of each keyframe, numbered from 1 in order of time.
    centres: np.ndarray
    footprints: np.ndarray  # Areas.
    is_scaled: bool
    excess_tilt: float | None  # Degrees by which the seabed seems to lean, beyond the tilt that was stated.

    def near(self, number: int) -> list[int]:
        """The keyframes that may overlap one, nearest first."""
        distances = np.abs(self.centres - self.centres[number])
        close = (distances < 1.6 * SIDE * abs(self.poses[number].factor)) & (self.segments == self.segments[number])
        return sorted((int(other) for other in np.flatnonzero(close) if other != number), key=distances.__getitem__)


def optimise_poses(store: DiveStore, scale: Scale) -> PoseGraph:
    """Least squares over all links, first for scale and heading and then for position."""
    frames = store.keyframes()
    middles, areas, stated = np.zeros(len(frames), complex), np.zeros(len(frames)), np.zeros(len(frames))
    is_scaled = False
    for frame in frames:
        rectifier = store.rectifier(frame)
        metres = scale.metres_per_pixel(rectifier, frame.altitude)
        middles[frame.id], areas[frame.id], is_scaled = rectifier.centre, rectifier.area, bool(metres)
        stated[frame.id] = math.log(metres or 1 / row_length(rectifier))
    if not frames:
        return PoseGraph([], [], np.zeros(0, int), middles, areas, False, None)
    numbers: dict[int, int] = {}
    segments = np.array([numbers.setdefault(frame.segment, len(numbers) + 1) for frame in frames])
    firsts = np.isin(np.arange(len(frames)), np.unique(segments, return_index=True)[1]).astype(float)

    later, earlier, factors, shifts, supports = store.links()
    edges = _Edges(later, earlier, np.sqrt(np.minimum(supports, 100) / 100), len(frames))
    travel = factors * middles[later] + shifts - middles[earlier]  # In the earlier rectified view.

    zooms = np.log(np.abs(factors))
    slope = _steady_zoom(travel / SIDE, zooms - (stated[later] - stated[earlier]), edges.weights)
    steady = (slope.conjugate() * travel / SIDE).real
    if np.ptp(np.cumsum([0, *steady[np.unique(later, return_index=True)[1]]])) < _HEAVE:
        slope, steady = 0j, 0 * steady
    trust = _TRUST_IN_TELEMETRY if frames[0].altitude else _TRUST_IN_CONSTANT
    sizes = edges.solve(zooms - steady, stated, np.full(len(frames), trust))

    if not frames[0].altitude:
        sizes -= _excess_height(store, sizes - stated, segments)
    if scale.two_points:
        sizes += _anchoring(store, sizes - stated, scale.two_points.time)

    # The tracker's headings are near enough to say how many whole turns lie between two keyframes.
    rough = np.angle([frame.pose.factor for frame in frames])
    headings = rough + edges.solve(np.angle(factors * np.exp(1j * (rough[earlier] - rough[later]))), 0 * rough, firsts)
    scalings = np.exp(sizes + 1j * headings)
    steps = travel * scalings[earlier] * np.sqrt(np.abs(scalings[later] / scalings[earlier] / factors))
    centres = edges.solve(steps, 0 * middles, firsts)

    poses = [Similarity(complex(a), complex(b)) for a, b in zip(scalings, centres - scalings * middles, strict=True)]
    lean = math.degrees(math.atan(abs(slope) / SIDE / store.rectifier(frames[0]).pixel))
    excess_tilt = lean if store.camera.has_lens else None
    return PoseGraph(frames, poses, segments, centres, areas * np.exp(2 * sizes), is_scaled, excess_tilt)


def _excess_height(store: DiveStore, heights: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """A constant scale is the average over time. This is the logarithm by which each keyframe's segment exceeds it."""
    sums = np.zeros((segments.max(), 2))
    for *_, frames, _, number, factor, _ in store.frames():
        if number is not None:
            sums[segments[number] - 1] += frames * abs(factor) * math.exp(heights[number]), frames
    return np.log(sums[:, 0] / sums[:, 1])[segments - 1]


def _anchoring(store: DiveStore, heights: np.ndarray, time: float) -> float:
    """Two points give the scale of one frame. This is the logarithm by which the average exceeds it."""
    placed = [frame for frame in store.frames() if frame.keyframe is not None]
    nearest = min(placed, key=lambda frame: abs(frame.time - time))
    if abs(nearest.time - time) > _SAME_MOMENT:
        raise UserError(
            f"--two-points are on the frame at {time:g}, which could not be tied to the seabed around it. "
            f"Give them on a sharper one, such as {nearest.name} at {nearest.time:.2f}."
        )
    return -math.log(abs(nearest.factor)) - heights[nearest.keyframe]


def _steady_zoom(travel: np.ndarray, zooms: np.ndarray, weights: np.ndarray) -> complex:
    """A camera that leans more than was stated seems to zoom as it travels, which would compound without end."""
    design = np.stack([travel.real, travel.imag], axis=1) * weights[:, None]
    return complex(*np.linalg.solve(design.T @ design + _DAMPING * np.eye(2), design.T @ (zooms * weights)))


@dataclass(frozen=True)
class _Edges:
    later: np.ndarray
    earlier: np.ndarray
    weights: np.ndarray
    count: int

    def solve(self, differences: np.ndarray, priors: np.ndarray, trusts: np.ndarray) -> np.ndarray:
        """A value for each keyframe, given the difference along each link and a prior."""
        identity = sparse.csr_array(sparse.eye_array(self.count))
        links = (identity[self.later] - identity[self.earlier]) * self.weights[:, None]
        normal = sparse.csc_array(links.T @ links + sparse.diags_array(trusts**2))
        return np.asarray(spsolve(normal, links.T @ (self.weights * differences) + trusts**2 * priors))
