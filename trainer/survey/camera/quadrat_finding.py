"""Finding a square quadrat frame in a photo: four long straight bars, of any colour, that close around a square."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from ...data.pixels import Size
from ...data.scaling import at_side
from .geometry import as_complex, grid, pairs, remapped, transformed, values_at
from .rectifier import Camera

_SIDE = 520  # Of the picture that is searched.
_ANGLES, _VOTES = 360, 16  # Steps of half a turn, and how many to either side of its own an edge pixel votes for.
_LINES, _CANDIDATES = 64, 8
_SHORTEST = 0.25  # Of the picture's side.
_LEAST_TRACED, _USUALLY_TRACED = 0.4, 0.6  # Of each side, and of all four. Weed and shells lie across a frame.
_OVERRUN = np.array([0.08, 0.26])  # The stretch beyond a corner, in lengths of the side, where no bar may be.
_UNEVEN = 1.1  # How far from square a frame may seem.
_FOCAL_LENGTHS = np.geomspace(0.35, 2, 12)  # That a camera may have, in sides of its picture.
# A candidate is redrawn as a square of this side, and each bar is looked for within the margin around its edge.
_SQUARE, _MARGIN = 400, 56
_THINNEST, _THICKEST = 3, 48
_LEAST_LIKENESS = 0.15
_CORNERS = np.array([0, 1, 1 + 1j, 1j])


class Quadrat(NamedTuple):
    corners: np.ndarray  # The inner ones, as (4, 2) shares of the picture's width and height.
    traced: float  # The share of its outline along which straight edges run.


def locate(picture: np.ndarray, camera: Camera) -> Quadrat | None:
    """None unless the frame is beyond doubt. The camera's lens straightens the bars."""
    size = Size(*picture.shape[:2])
    edges = camera.to_rays(np.array([0.5j, 0.5, 1 + 0.5j, 0.5 + 1j]), size)
    extent = 1.1 * np.array([np.ptp(edges.imag), np.ptp(edges.real)])
    pixel = np.sqrt(extent.prod()) / _SIDE / 1.1
    shape = Size(*np.ceil(extent / pixel).astype(int).tolist())
    middle = complex(shape.width - 1, shape.height - 1) / 2
    small = at_side(picture, _SIDE)
    places = pairs(camera.from_rays((grid(shape) - middle) * pixel, size)) * small.shape[1::-1] - 0.5
    straight = remapped(small, places.clip(-9, 9999).astype(np.float32), cv2.INTER_LINEAR)
    colours = cv2.GaussianBlur(cv2.cvtColor(straight, cv2.COLOR_RGB2LAB).astype(np.float32), (0, 0), 0.8)
    is_shown = np.all((places > 0) & (places < np.array(small.shape[1::-1]) - 1), axis=2)
    for outline, traced in _outlines(_edge_directions(colours) * is_shown, middle):
        corners = _inner_corners(colours, outline)
        if corners is not None and unevenness((corners - middle) / _SIDE) < _UNEVEN:
            shares = pairs(camera.from_rays((corners - middle) * pixel, size))
            if shares.min() >= 0 and shares.max() <= 1:
                return Quadrat(shares, traced)
    return None


def unevenness(corners: np.ndarray) -> float:
    """How much longer than wide a quadrilateral must be, whatever the lens. Its corners are from the optical axis."""
    axes = _from_square(corners)[:, :2] * np.stack([1 + 0 * _FOCAL_LENGTHS] * 2 + [_FOCAL_LENGTHS], 1)[..., None]
    longer, shorter = np.linalg.svd(axes, compute_uv=False).T
    return float(np.min(longer / (shorter + 1e-12)))


def clockwise(corners: np.ndarray) -> np.ndarray:
    """From the top left."""
    return corners[np.argsort(np.angle(corners - corners.mean()))]


def _from_square(corners: np.ndarray) -> np.ndarray:
    return cv2.getPerspectiveTransform(pairs(_CORNERS).astype(np.float32), pairs(corners).astype(np.float32))


def _edge_directions(colours: np.ndarray) -> np.ndarray:
    """On edges, the normal with its angle doubled, so that it is the same from dark to light as back. Elsewhere 0."""
    across, down = (cv2.Sobel(colours, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    threshold = max(float(np.median(np.hypot(across, down).max(axis=2))), 6)
    edges = cv2.Canny(across.astype(np.int16), down.astype(np.int16), threshold, 1.5 * threshold, L2gradient=True)
    tensor = as_complex(cv2.blur(pairs(((across + 1j * down) ** 2).sum(axis=2)), (3, 3)))
    return tensor / (np.abs(tensor) + 1e-6) * (edges > 0)


def _lines(directions: np.ndarray, middle: complex, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The unit normals of the longest lines and their distances from the middle, by a Hough transform."""
    on_edge = directions != 0
    points, own = (grid(directions.shape) - middle)[on_edge], np.angle(directions[on_edge]) / 2 / np.pi * _ANGLES
    normals = np.exp(1j * np.pi * np.arange(_ANGLES) / _ANGLES).astype(np.complex64)
    angles = (own.round().astype(np.int32)[:, None] + np.arange(-_VOTES, _VOTES + 1, dtype=np.int32)) % _ANGLES
    distances = ((points[:, None] * normals.conj()[angles]).real + (reach + 0.5)).astype(np.int32)
    votes = np.bincount((angles * 2 * reach + distances).ravel(), minlength=_ANGLES * 2 * reach)
    votes = cv2.GaussianBlur(votes.reshape(_ANGLES, -1).astype(np.float32), (3, 1), 0)
    peaks = np.flatnonzero((votes == cv2.dilate(votes, np.ones((9, 5)))) & (votes > _SHORTEST * _SIDE / 8))
    angles, distances = np.divmod(peaks[np.argsort(-votes.ravel()[peaks])[:_LINES]], 2 * reach)
    return normals[angles].astype(complex), distances - reach


def _outlines(directions: np.ndarray, middle: complex) -> Iterator[tuple[np.ndarray, float]]:
    """Quadrilaterals along whose sides edges run, the longest first, each with the share of it that is traced."""
    reach = int(abs(middle)) + 2
    normals, distances = _lines(directions, middle, reach)
    along = middle + normals[:, None] * (distances[:, None] + 1j * np.arange(-reach, reach))
    beside = (values_at(directions, along + offset * normals[:, None]) for offset in (-1, 0, 1))
    is_traced = np.any([(found / normals[:, None] ** 2).real > np.cos(np.radians(36)) for found in beside], axis=0)
    traced_so_far = np.cumsum(is_traced, axis=1)

    turns = normals / normals[:, None]
    # How far along each line each other one crosses it.
    crossings = (distances - distances[:, None] * turns.real) / np.where(turns.imag == 0, 1e-9, turns.imag)
    totals = np.take_along_axis(traced_so_far, (crossings + reach).clip(0, 2 * reach - 1).astype(int), axis=1)
    apart = np.abs(distances - distances[:, None] * np.sign(turns.real)) > 0.7 * _SHORTEST * _SIDE
    first, second = np.nonzero(np.triu(apart & (np.abs(turns.imag) < 0.6)))  # Opposite sides.
    one, other = np.nonzero(np.triu(np.abs(turns.real[np.ix_(first, first)]) < 0.6))
    sides = np.stack([first[one], first[other], second[one], second[other]])
    before, after = np.roll(sides, 1, axis=0), np.roll(sides, -1, axis=0)
    lengths = np.abs(crossings[sides, after] - crossings[sides, before])
    traced = np.abs(totals[sides, after] - totals[sides, before])
    shares = traced.sum(axis=0) / (lengths.sum(axis=0) + 1e-9)
    is_whole = np.all((lengths > _SHORTEST * _SIDE) & (traced > _LEAST_TRACED * lengths), axis=0)
    whole = np.flatnonzero(is_whole & (shares > _USUALLY_TRACED))
    # Strings across a frame make smaller squares, whose sides run on beyond their corners.
    ends = np.sort([crossings[sides[:, whole], others[:, whole]] for others in (before, after)], axis=0)
    beyond = ends + np.array([-1, 1])[:, None, None] * _OVERRUN[:, None, None, None] * lengths[:, whole]
    near, far = traced_so_far[sides[:, whole], (beyond + reach).clip(0, 2 * reach - 1).astype(int)]
    overrunning = np.abs(far - near) > _USUALLY_TRACED * np.ptp(_OVERRUN) * lengths[:, whole]
    whole = whole[~overrunning.any(axis=(0, 1))]
    merits = (traced - lengths / 2).sum(axis=0)[whole]

    tried = 0
    for number in whole[np.argsort(-merits)[: 50 * _CANDIDATES]]:
        lines = sides[:, number]
        corners = clockwise(normals[lines] * (distances[lines] + 1j * crossings[lines, after[:, number]]))
        if tried < _CANDIDATES and unevenness(corners / _SIDE) < _UNEVEN**2:
            tried += 1
            yield corners + middle, float(shares[number])


class _Bar(NamedTuple):
    inner: int  # Its edge's row in a side's strip.
    width: int
    colour: np.ndarray
    merit: float

    def likeness(self, other: "_Bar") -> float:
        differences = np.log(self.width / other.width) / 0.3, np.linalg.norm(self.colour - other.colour) / 25
        return float(np.exp(-(differences[0] ** 2) / 2) / (1 + differences[1] ** 2))


class _Side:
    """The strip along one side of a candidate, with the rows running inwards."""

    def __init__(self, colours: np.ndarray, homography: np.ndarray, number: int) -> None:
        self._homography, self._number = homography, number
        places = pairs(self.in_picture(grid((2 * _MARGIN, _SQUARE - 2 * _MARGIN))))
        strip = remapped(colours, places.astype(np.float32), cv2.INTER_LINEAR)
        self._across, along = (np.linalg.norm(np.gradient(strip, axis=axis), axis=2) for axis in (0, 1))
        self.colours, along = strip.mean(axis=1), np.median(along, axis=1)
        self._roughness = along / (self.colours[:, 0] + 20)  # A shadow is as rough as the seabed around it.
        self._ground = float(np.median(self._roughness[-_MARGIN // 3 :])) + 1e-9
        self.strengths = np.median(self._across, axis=1) - along
        is_peak = self.strengths == cv2.dilate(self.strengths, np.ones((_THINNEST, 1)))[:, 0]
        self.edges = np.flatnonzero(is_peak & (self.strengths > max(0.12 * self.strengths.max(), 0.4)))

    def in_picture(self, points: np.ndarray) -> np.ndarray:
        square = _CORNERS[self._number] + (points + _MARGIN * (1 - 1j)) / _SQUARE * 1j**self._number
        return transformed(square, self._homography)

    def bars(self) -> Iterator[_Bar]:
        """Whatever lies between two edges: the bar, but also its shadow, a highlight or a tape."""
        for outer, inner in combinations(self.edges.tolist(), 2):
            if _THINNEST <= inner - outer <= _THICKEST:
                smoothness = self._ground / (self._ground + np.mean(self._roughness[outer + 1 : inner]))
                merit = np.sqrt(self.strengths[[outer, inner]].min()) * smoothness
                yield _Bar(inner, inner - outer, self.colours[outer + 1 : inner].mean(axis=0), float(merit))

    def line_at(self, row: int) -> np.ndarray:
        """Two points of the picture on the edge that runs near a row."""
        top = max(row - 2, 0)
        near = self._across[top : row + 3] ** 4 + 1e-9
        rows = top + np.arange(len(near)) @ near / near.sum(axis=0)
        points = np.column_stack([np.arange(len(rows)), rows]).astype(np.float32)
        dx, dy, x, y = cv2.fitLine(points, cv2.DIST_L1, 0, 0.01, 0.01).ravel()
        return self.in_picture(complex(x, y) + complex(dx, dy) * np.array([-_MARGIN, _MARGIN]))


def _inner_corners(colours: np.ndarray, outline: np.ndarray) -> np.ndarray | None:
    """The outline may run along either edge of each bar. None if it runs along no bars."""
    sides = [_Side(colours, _from_square(outline), number) for number in range(4)]
    choices = [list(side.bars()) for side in sides]

    def most_like(model: _Bar) -> list[_Bar | None]:
        alike = ([bar for bar in bars if bar.likeness(model) > _LEAST_LIKENESS] for bars in choices)
        return [max(bars, key=lambda bar: bar.merit * bar.likeness(model), default=None) for bars in alike]

    def merit(model: _Bar) -> float:
        return sum(bar.merit * bar.likeness(model) for bar in most_like(model) if bar)

    # A frame is the same on all sides, and its shadow is not.
    model = max((bar for bars in choices for bar in bars), key=merit, default=None)
    bars = most_like(model) if model else []
    if not model or sum(map(bool, bars)) < 2 or not all(len(side.edges) for side in sides):
        return None
    lines, (_, width, colour, _) = [], model
    for side, bar in zip(sides, bars, strict=True):
        row = bar.inner if bar else int(side.strengths.argmax())
        if not bar:  # Its outer edge may lie beyond the photo, but the one that shows must be the inner.
            outside, inside = side.colours.take([row - width // 2, row + width // 2], axis=0, mode="clip")
            if np.linalg.norm(outside - colour) > np.linalg.norm(inside - colour):
                return None
        lines.append(side.line_at(row))
    starts, directions = np.array([(start, end - start) for start, end in lines]).T
    earlier_starts, earlier = np.roll(starts, 1), np.roll(directions, 1)
    return starts + directions * ((earlier_starts - starts) / earlier).imag / (directions / earlier).imag
