"""One labelled object, in whichever way it was drawn. Pixel (0, 0) covers the square from (0, 0) to (1, 1)."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from ..data.pixels import TURNS, Size, checked_size, turn

OYSTER = "oyster"  # The class of labels that name none.
IGNORE = "__ignore__"
_SUBPIXEL_BITS = 4
_FARTHEST = 1e6  # Pixels. OpenCV's fixed-point coordinates overflow not far beyond.


def as_points(numbers: Any) -> np.ndarray:
    """(N, 2) x and y, from pairs or a flat list."""
    points = np.array(numbers, float).reshape(-1, 2)
    if not (len(points) and np.abs(points).max() < _FARTHEST):
        raise ValueError("a shape has missing or impossible coordinates")
    return points


def ellipse(centre: Sequence[float], radii: Sequence[float], radians: float = 0) -> np.ndarray:
    centre, radii = as_points([centre, radii]).tolist()
    angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    rim = (radii[0] * np.cos(angles) + 1j * radii[1] * np.sin(angles)) * np.exp(1j * radians)
    return as_points(np.stack([rim.real, rim.imag], axis=1) + centre)


class Original(NamedTuple):
    """An object's entry in the file that it came from, for a writer of the same format to repeat."""

    format: str = ""
    notes: Mapping[str, Any] = {}
    place: Mapping[str, Any] = {}  # The fields that say where it is, and no longer hold once it is turned.

    def written_as(self, format: str) -> "Original":
        return self if self.format == format else _MADE_HERE


_MADE_HERE = Original()


@dataclass(frozen=True, eq=False)
class _Drawn:
    label: str
    parts: tuple[np.ndarray, ...]
    original: Original = _MADE_HERE
    attributes: Mapping[str, Any] | None = None  # Such as its state, visibility and size.

    @property
    def centre(self) -> np.ndarray:
        """The x and y of the middle of its bounds."""
        return self.bounds.reshape(2, 2).mean(axis=0)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Left, top, right, bottom."""
        points = np.concatenate(self.parts, dtype=float)
        return np.concatenate([points.min(axis=0), points.max(axis=0)])

    def turned(self, orientation: int, upright: Size) -> Self:
        swap, *mirrors = TURNS[orientation]
        swapped = (part[:, ::-1] if swap else part for part in self.parts)
        parts = tuple(np.where(mirrors, upright[::-1] - part, part) for part in swapped)
        return replace(self, parts=parts, original=self.original._replace(place={}))


class Mark(_Drawn):
    """Points or lines, which say where objects are but cover no area. Each part is one object."""

    @classmethod
    def at(cls, label: str, points: Any) -> "Mark":
        return cls(label, tuple(as_points(points)[:, None]))

    def paint(self, canvas: np.ndarray, value: int, reach: float) -> None:
        """All that an object may cover, if it ends within `reach` of its point. A line may run along all of it."""
        for part in self.parts:
            low, high = part.min(axis=0), part.max(axis=0)
            radius = max(reach, 0.75 * float(np.linalg.norm(high - low)))
            cv2.circle(canvas, ((low + high) // 2).astype(int).tolist(), round(min(radius, 30_000)), (value,), -1)


class Box(_Drawn):
    """Says where an object is, and not which pixels are its own."""

    @classmethod
    def between(cls, label: str, corners: Any, radians: float = 0) -> "Box | Mark":
        """The upright box around one that is turned by `radians`. Formats without points use a box of no size."""
        points = as_points(corners)
        centre, extent = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0)
        if radians:
            cosine, sine = abs(np.cos(radians)), abs(np.sin(radians))
            reach = np.array([[cosine, sine], [sine, cosine]]) @ extent / 2
            points = as_points([centre - reach, centre + reach])
        return cls(label, (points,)) if extent.all() else Mark(label, (points if extent.any() else points[:1],))

    def paint(self, canvas: np.ndarray, value: int) -> None:
        left, top, right, bottom = self.bounds.round().clip(0).astype(int)
        canvas[top:bottom, left:right] = value


class Outline(_Drawn):
    """One or more polygons: an object that something lies across has several."""

    @property
    def area(self) -> float:
        return sum(cv2.contourArea(part.astype(np.float32)) for part in self.parts)

    def paint(self, canvas: np.ndarray, value: int, left: int = 0, top: int = 0) -> None:
        """`left` and `top` say where on the image the canvas starts."""
        for part in self.parts:  # OpenCV puts whole coordinates at pixel centres.
            fixed_point = np.rint((part.astype(np.float32) - 0.5) * (1 << _SUBPIXEL_BITS)).astype(np.int32)
            fixed_point -= np.array([left, top], np.int32) << _SUBPIXEL_BITS
            cv2.fillPoly(canvas, [fixed_point], (value,), shift=_SUBPIXEL_BITS)


@dataclass(frozen=True, eq=False)
class Region:
    """Pixels, kept as the window that holds them. `id` is their value in the instance map they came from."""

    label: str
    pixels: np.ndarray
    top: int = 0
    left: int = 0
    id: int = 0
    original: Original = _MADE_HERE
    attributes: Mapping[str, Any] | None = None

    @property
    def area(self) -> float:
        return np.count_nonzero(self.pixels)

    @cached_property
    def bounds(self) -> np.ndarray:
        left, top, width, height = self._window()
        return np.array([left, top, left + width, top + height], float) + (self.left, self.top) * 2

    def _window(self) -> Sequence[int]:
        return cv2.boundingRect(np.ascontiguousarray(self.pixels, np.uint8)) if self.pixels.size else (0, 0, 0, 0)

    def cropped(self) -> "Region":
        left, top, width, height = self._window()
        window = self.pixels[top : top + height, left : left + width].astype(bool)
        return replace(self, pixels=window, top=self.top + top, left=self.left + left)

    def paint(self, canvas: np.ndarray, value: int) -> None:
        inside = self.pixels[max(-self.top, 0) :, max(-self.left, 0) :]
        window = canvas[max(self.top, 0) :, max(self.left, 0) :][: inside.shape[0], : inside.shape[1]]
        window[inside[: window.shape[0], : window.shape[1]]] = value

    def turned(self, orientation: int, upright: Size) -> "Region":
        stored = np.zeros(upright.turned(orientation), bool)
        self.paint(stored, 1)
        original = self.original._replace(place={})
        return replace(self, pixels=turn(stored, orientation), top=0, left=0, original=original).cropped()


Shape = Outline | Region | Box | Mark


def is_box(corners: np.ndarray, tolerance: float = 0.002) -> bool:
    """Whether a polygon is a rectangle at any angle, or one that was stretched with its image. No hand is so exact."""
    if len(corners) == 5 and np.array_equal(corners[0], corners[4]):
        corners = corners[:4]
    if len(corners) != 4:
        return False
    a, b, c, d = corners
    return bool(np.linalg.norm(a + c - b - d) < tolerance * min(np.linalg.norm(a - c), np.linalg.norm(b - d)))


def polygon(label: str, *parts: Any) -> Outline | Box | Mark:
    """An outline of the parts that have three corners or more, or a mark when none has. A rectangle is a box."""
    points = tuple(map(as_points, parts))
    closed = tuple(part for part in points if len(part) >= 3)
    if len(closed) == 1 and label != IGNORE and is_box(closed[0]):
        return Box(label, closed)
    return Outline(label, closed) if closed else Mark(label, points)


def polyline(label: str, numbers: Any) -> Outline | Box | Mark:
    """People also outline with the line tool, and then end near where they began."""
    points = as_points(numbers)
    gap, length = np.linalg.norm(points[-1] - points[0]), np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    return polygon(label, points) if gap < length * 0.4 and len(points) > 3 else Mark(label, (points,))


def region_of(shape: Outline | Region, size: Size) -> Region:
    """The pixels of a shape that lie on the image."""
    margin = np.array([-2, -2, 3, 3])
    left, top, right, bottom = _on_image(shape.bounds + margin, size).astype(int).tolist()
    canvas = np.zeros((bottom - top, right - left), np.uint8)
    if isinstance(shape, Region):
        replace(shape, top=shape.top - top, left=shape.left - left).paint(canvas, 1)
    elif canvas.size:
        shape.paint(canvas, 1, left, top)
    return Region(shape.label, canvas, top, left).cropped()


def clipped_bounds(shape: Shape, size: Size) -> np.ndarray:
    return _on_image(shape.bounds, size)


def _on_image(bounds: np.ndarray, size: Size) -> np.ndarray:
    return np.minimum(np.maximum(bounds, 0), size[::-1] * 2)


def is_whole(shape: Shape, size: Size) -> bool:
    """Whether all of a shape lies on the image."""
    left, top, right, bottom = shape.bounds.tolist()
    return min(left, top) >= 0 and right <= size.width and bottom <= size.height


def is_visible(shape: Shape, size: Size) -> bool:
    """Whether any of it does."""
    if isinstance(shape, Outline) and not is_whole(shape, size):
        return bool(region_of(shape, size).area)
    left, top, right, bottom = shape.bounds.tolist()
    has_area = max(left, 0) < min(right, size.width) and max(top, 0) < min(bottom, size.height)
    return has_area or (isinstance(shape, Mark) and min(right, bottom, size.width - left, size.height - top) >= 0)


def join_groups(group_ids: Iterable[object], pieces: Iterable[Shape]) -> Iterator[Shape]:
    """Make one object of the pieces that share a class and a group other than None."""
    groups: dict[object, list[Shape]] = {}
    for group, piece in zip(group_ids, pieces, strict=True):
        groups.setdefault(piece if group is None else (group, piece.label), []).append(piece)
    return (shape for group in groups.values() for shape in _join(group))


def _join(pieces: Sequence[Shape]) -> Sequence[Shape]:
    """Boxes and marks count only where nothing outlines the object."""
    solid = [piece for piece in pieces if isinstance(piece, Outline | Region)]
    if len(solid) < 2:
        return solid or pieces
    outlines = [piece for piece in solid if isinstance(piece, Outline)]
    if len(outlines) == len(solid):
        return [replace(outlines[0], parts=tuple(part for outline in outlines for part in outline.parts))]
    right, bottom = np.max([piece.bounds[2:] for piece in solid], axis=0).clip(0).astype(int).tolist()
    canvas = np.zeros(checked_size(bottom + 1, right + 1), np.uint8)
    for piece in solid:
        piece.paint(canvas, 1)
    return [Region(solid[0].label, canvas, attributes=solid[0].attributes).cropped()]


def bottom_first(shapes: Iterable[Shape]) -> list[Outline | Region]:
    """The shapes that have pixels, in painting order: where two overlap, the smaller lies on top."""
    return sorted((shape for shape in shapes if isinstance(shape, Outline | Region)), key=lambda shape: -shape.area)


def by_instance_id(shapes: Iterable[Shape]) -> dict[int, Outline | Region]:
    """The shapes that have pixels, in painting order."""
    numbered = enumerate(bottom_first(shapes), 1)
    return {shape.id if isinstance(shape, Region) and shape.id else number: shape for number, shape in numbered}


def paint_instances(shapes: Iterable[Shape], size: Size) -> np.ndarray:
    instances = np.zeros(size, np.int32)
    for number, shape in by_instance_id(shapes).items():
        shape.paint(instances, number)
    return instances


def state_of(shape: Shape) -> str | None:
    """Such as live, gaping or empty."""
    return state_in(shape.attributes)


def state_in(attributes: Any) -> str | None:
    state = attributes.get("state") if isinstance(attributes, Mapping) else None
    return state if state and isinstance(state, str) else None
