"""Shapes as polygons, for formats that hold nothing else."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

from .shapes import Outline, Region, Shape, is_box

# Just short of a pixel's centre, so that readers who round a corner and readers who floor it get the same pixel.
PIXEL_CENTRE = 0.48


def polygons_of(shape: Shape) -> list[np.ndarray]:
    """One polygon for each separate piece, with a slit into each of its holes. Boxes and marks have none."""
    if not isinstance(shape, Region):
        return list(map(_unlike_a_box, shape.parts)) if isinstance(shape, Outline) else []
    return [_unlike_a_box(_corners(piece)) for piece in _trace(shape)]


def single_polygon(shape: Outline | Region) -> np.ndarray:
    """All the pieces as one polygon, so that an oyster with something lying across it stays one oyster."""
    return _unlike_a_box(_corners(_bridge(_trace(shape))) if isinstance(shape, Region) else _bridge(shape.parts))


def _unlike_a_box(corners: np.ndarray) -> np.ndarray:
    """An outline that happens to be a rectangle repeats a corner, so that it is read back as an outline."""
    return np.insert(corners, 1, corners[1], axis=0) if is_box(corners) else corners


def _trace(region: Region) -> list[np.ndarray]:
    contours, hierarchy = cv2.findContours(region.pixels.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    pieces: dict[int, list[np.ndarray]] = {}
    for index, contour in enumerate(contours):
        outer = hierarchy[0, index, 3]
        pieces.setdefault(index if outer < 0 else outer, []).append(contour[:, 0] + (region.left, region.top))
    return [_bridge(rings) for rings in pieces.values()]


def _bridge(rings: Sequence[np.ndarray]) -> np.ndarray:
    """Closed rings joined where they come closest, by a line that is walked there and back and so has no area."""
    whole, *others = sorted(rings, key=len, reverse=True)
    for ring in others:
        # Only these can be closest. A speckled mask has thousands of rings, each far from most of the rest.
        reach = np.abs(whole - ring[0])
        reach = np.maximum(reach[:, 0], reach[:, 1])
        near = np.flatnonzero(reach <= 1.5 * reach.min() + np.ptp(ring, axis=0).max())
        distances, nearest = KDTree(ring).query(whole[near])
        closest = np.argmin(distances)
        leave, ring = near[closest], np.roll(ring, -np.asarray(nearest)[closest], axis=0)
        whole = np.concatenate([whole[: leave + 1], ring, ring[:1], whole[leave:]])
    return whole


def _corners(pixels: np.ndarray) -> np.ndarray:
    """The pixels of a traced ring at which it turns, as at least three points."""
    steps = np.roll(pixels, -1, axis=0) - pixels
    turning = pixels[(steps != np.roll(steps, 1, axis=0)).any(axis=1)]
    corners = turning if len(turning) else pixels
    return np.resize(corners, (max(len(corners), 3), 2)) + PIXEL_CENTRE
