"""Where each keyframe lies on the seabed, and at what scale."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from .camera import SIDE, Plan
from .logbook import Keyframe, Logbook
from .registration import Similarity

# How far the stated scale is trusted, where a change of scale measured between two keyframes has a weight of 1.
_TRUST_IN_CONSTANT, _TRUST_IN_TELEMETRY = 0.03, 0.7
_DAMPING = 0.1  # Keeps a direction in which the camera hardly travelled from explaining anything.
_HEAVE = math.log(2)  # A smaller zoom from end to end is taken for a change of height.


@dataclass(frozen=True)
class Scale:
    """At most one is given. A keyframe's own altitude, from telemetry, stands in for all."""

    mm_per_pixel: float | None = None
    frame_width: float | None = None
    altitude: float | None = None

    def metres_per_pixel(self, frame: Keyframe, plan: Plan) -> float | None:
        """For a pixel of the plan."""
        if altitude := frame.altitude or self.altitude:
            return altitude * plan.pixel
        if self.mm_per_pixel:
            return self.mm_per_pixel / 1000 / _span(plan, 1 / frame.size.width)
        return self.frame_width and self.frame_width / _span(plan, 1)


def pixels_across(metres: float, frame: Keyframe, plan: Plan, scale: Scale, width: int) -> float | None:
    """How long something on the seabed is in the middle of a keyframe that is `width` pixels wide."""
    pixel = scale.metres_per_pixel(frame, plan)
    return pixel and metres / pixel / _span(plan, 1 / width)


def _span(plan: Plan, share: float) -> float:
    """The length in the plan of a share of the picture's middle row."""
    return float(np.ptp(plan.from_picture(np.array([-share, share]) / 2 + (0.5 + 0.5j)).real))


@dataclass(frozen=True)
class Layout:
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


def lay_out(book: Logbook, scale: Scale) -> Layout:
    """Least squares over all links, first for scale and heading and then for position."""
    frames = book.keyframes()
    middles, areas, stated = np.zeros(len(frames), complex), np.zeros(len(frames)), np.zeros(len(frames))
    is_scaled = False
    for frame in frames:
        plan = book.plan(frame)
        metres = scale.metres_per_pixel(frame, plan)
        middles[frame.id], areas[frame.id], is_scaled = plan.centre, plan.area, bool(metres)
        stated[frame.id] = math.log(metres or 1 / _span(plan, 1))
    if not frames:
        return Layout([], [], np.zeros(0, int), middles, areas, False, None)
    numbers: dict[int, int] = {}
    segments = np.array([numbers.setdefault(frame.segment, len(numbers) + 1) for frame in frames])
    firsts = np.isin(np.arange(len(frames)), np.unique(segments, return_index=True)[1]).astype(float)

    links = np.fromiter(
        book.sql("select later, earlier, factor, shift, support from links"), "int, int, complex, complex, float"
    )
    later, earlier, factors, shifts, supports = (links[name] for name in links.dtype.names or ())
    graph = _Graph(later, earlier, np.sqrt(np.minimum(supports, 100) / 100), len(frames))
    travel = factors * middles[later] + shifts - middles[earlier]  # In the earlier plan.

    zooms = np.log(np.abs(factors))
    slope = _steady_zoom(travel / SIDE, zooms - (stated[later] - stated[earlier]), graph.weights)
    steady = (slope.conjugate() * travel / SIDE).real
    if np.ptp(np.cumsum([0, *steady[np.unique(later, return_index=True)[1]]])) < _HEAVE:
        slope, steady = 0j, 0 * steady
    trust = _TRUST_IN_TELEMETRY if frames[0].altitude else _TRUST_IN_CONSTANT
    sizes = graph.solve(zooms - steady, stated, np.full(len(frames), trust))

    if not frames[0].altitude:
        sizes -= _excess_height(book, sizes - stated, segments)

    # The tracker's headings are near enough to say how many whole turns lie between two keyframes.
    rough = np.angle([frame.pose.factor for frame in frames])
    headings = rough + graph.solve(np.angle(factors * np.exp(1j * (rough[earlier] - rough[later]))), 0 * rough, firsts)
    scalings = np.exp(sizes + 1j * headings)
    steps = travel * scalings[earlier] * np.sqrt(np.abs(scalings[later] / scalings[earlier] / factors))
    centres = graph.solve(steps, 0 * middles, firsts)

    poses = [Similarity(complex(a), complex(b)) for a, b in zip(scalings, centres - scalings * middles, strict=True)]
    lean = math.degrees(math.atan(abs(slope) / SIDE / book.plan(frames[0]).pixel))
    excess_tilt = lean if book.camera.field_of_view else None
    return Layout(frames, poses, segments, centres, areas * np.exp(2 * sizes), is_scaled, excess_tilt)


def _excess_height(book: Logbook, heights: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """A constant scale is the average over time. This is the logarithm by which each keyframe's segment exceeds it."""
    sums = np.zeros((segments.max(), 2))
    for number, factor, frames in book.sql("select keyframe, factor, frames from looks where keyframe not null"):
        sums[segments[number] - 1] += frames * abs(factor) * math.exp(heights[number]), frames
    return np.log(sums[:, 0] / sums[:, 1])[segments - 1]


def _steady_zoom(travel: np.ndarray, zooms: np.ndarray, weights: np.ndarray) -> complex:
    """A camera that leans more than was stated seems to zoom as it travels, which would compound without end."""
    design = np.stack([travel.real, travel.imag], axis=1) * weights[:, None]
    return complex(*np.linalg.solve(design.T @ design + _DAMPING * np.eye(2), design.T @ (zooms * weights)))


@dataclass(frozen=True)
class _Graph:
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
