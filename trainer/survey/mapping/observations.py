"""What one frame says about each oyster in it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from ...data.pixels import Size
from ..camera.geometry import as_complex, values_at
from ..camera.rectifier import Rectifier

# A disc that is cut in half has its centroid this far from the cut, in square roots of the area that is left.
HALF_SHOWN = 0.34
CONVEX = 0.9  # Of its convex hull, that a shell fills when nothing lies across it.
_SPECK = 0.05  # Of an outline's largest piece.
_CROWDED = 0.25  # Of an outline, that may run along other oysters.


class Observation(NamedTuple):
    label: int
    place: complex  # In the rectified view.
    length: float  # In pixels of the rectified view.
    slant: float
    room: float  # From the edge of the counted part.
    inside: bool  # Whether at least half of it lies in the counted part, as the rule is for a quadrat.
    whole: bool  # Neither cut by the edge nor hidden.


def outlines(instances: np.ndarray) -> Iterator[tuple[int, np.ndarray, tuple[slice, slice], list[np.ndarray]]]:
    """Each label with its pixels, the window that they are cut from, and the (N, 2) contours of its pieces."""
    for label, box in enumerate(ndimage.find_objects(instances), 1):
        if box:
            rows, columns = (slice(max(span.start - 2, 0), span.stop + 2) for span in box)
            pixels = (instances[rows, columns] == label).view(np.uint8)
            contours, _ = cv2.findContours(
                pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=(columns.start, rows.start)
            )
            contours = without_specks(contours)
            yield label, pixels, (rows, columns), [contour[:, 0] for contour in contours]


def without_specks(contours: Sequence[np.ndarray]) -> list[np.ndarray]:
    """A stray bit of a mask would add to the shell's length."""
    areas = [cv2.contourArea(contour) for contour in contours]
    return [contour for contour, area in zip(contours, areas, strict=True) if area >= _SPECK * max(areas)]


def observations_in(instances: np.ndarray, rectifier: Rectifier) -> Iterator[Observation]:
    """The oysters of an instance map that reach into the counted part."""
    size = Size(*instances.shape)
    room, counted = rectifier.room(size), rectifier.counted_in_picture(size)

    for label, pixels, window, contours in outlines(instances * (room > 0)):
        if not counted[window][pixels > 0].any():
            continue
        moments = cv2.moments(pixels, binaryImage=True)
        area = moments["m00"]
        centroid = np.array([moments["m10"] / area + window[1].start, moments["m01"] / area + window[0].start])
        hull = cv2.convexHull(np.concatenate(contours))[:, 0]
        points = rectifier.from_picture(as_complex((np.vstack([centroid, centroid + 0.5, hull]) + 0.5) / size[::-1]))
        place, corners = complex(points[0]), points[2:]
        # A contour runs through the middles of pixels, a little inside the outline.
        length = float(np.abs(corners[:, None] - corners).max() + abs(points[1] - place))
        margin = float(values_at(rectifier.margin, points[:1])[0])

        clearances = room[window][pixels > 0] - 0.5
        is_cut = clearances.min() < max(size) / 200  # A model's outlines may stop just short of the edge.
        # Along one edge these two are the same. In a corner, one is too strict and the other too lenient.
        depth = (clearances.mean() + room[round(centroid[1]), round(centroid[0])] - 0.5) / 2
        inside = margin > 0 and not (is_cut and depth < HALF_SHOWN * np.sqrt(area))
        rim = cv2.dilate(pixels, np.ones((5, 5))) > pixels
        is_convex = sum(map(cv2.contourArea, contours)) > CONVEX * cv2.contourArea(hull)
        whole = inside and not is_cut and is_convex and np.mean(instances[window][rim] > 0) < _CROWDED
        yield Observation(label, place, length, rectifier.slant(place), margin, bool(inside), bool(whole))
