"""A keyframe's geometry, for shapes that are drawn on the frame as it was recorded."""

from dataclasses import replace

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ...data.pixels import Size
from ..camera.geometry import as_complex, pairs, values_at
from ..mapping.observations import CONVEX, HALF_SHOWN, outlines, without_specks
from ..store.dives import DiveStore, Keyframe
from .oysters import Oyster, Ring

Window = tuple[int, int, int, int]  # Left, top, right and bottom.
_COARSE = 640  # The longer side of the raster that distances from the picture's edge are read from.
_SURROUNDINGS = 0.3  # On each side of a plot, in square roots of its area.


class View:
    def __init__(self, store: DiveStore, frame: Keyframe) -> None:
        self.store, self.frame, self.rectifier = store, frame, store.rectifier(frame)

    def rectified(self, points: np.ndarray) -> np.ndarray:
        return self.rectifier.from_picture(as_complex(points / self.frame.size[::-1]))

    def recorded(self, places: np.ndarray) -> np.ndarray:
        return pairs(self.rectifier.to_picture(places)) * self.frame.size[::-1]

    def footprint(self) -> BaseGeometry:
        """The counted part of the rectified view."""
        contours, _ = cv2.findContours(self.rectifier.counted.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        shape: BaseGeometry = shapely.Polygon()
        for contour in (contour for contour in contours if len(contour) > 2):  # A ring within a ring is a hole.
            shape = shape.symmetric_difference(shapely.Polygon(contour[:, 0]).buffer(0))
        return shape.simplify(0.8).buffer(0.5, join_style="mitre")  # A contour runs through the middles of pixels.

    def traced(self, instances: np.ndarray) -> dict[int, list[Ring]]:
        """The outline of each label, with few enough corners to drag by hand."""
        size, traced = Size(*instances.shape), {}
        factor = np.divide(self.frame.size, size)[::-1]
        for label, pixels, (rows, columns), _ in outlines(instances * self.rectifier.shown(size)):
            # At twice the size, the contour lies within a quarter of a pixel of the outline.
            doubled = cv2.resize(pixels, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
            contours, _ = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            rings = [
                cv2.approxPolyDP(ring, max(1.5, max(pixels.shape) / 40), True)[:, 0]
                for ring in without_specks(contours)
            ]
            rings = [ring for ring in rings if len(ring) > 2] or [max(contours, key=len)[:, 0]]
            corner = columns.start, rows.start
            traced[label] = [(((ring + 0.5) / 2 + corner) * factor).round(2).tolist() for ring in rings]
        return traced

    def window(self, region: BaseGeometry) -> Window:
        """A plot with its surroundings."""
        margin = _SURROUNDINGS * np.sqrt(region.area) * np.array([-1, -1, 1, 1])
        left, top, right, bottom = (region.bounds + margin).round().clip(0, self.frame.size[::-1] * 2).tolist()
        return int(left), int(top), int(right), int(bottom)

    def measured(self, oyster: Oyster, region: BaseGeometry) -> Oyster:
        """With its place and length, and whether it counts in the plot, by the rules of `observations_in`."""
        shape = oyster.shape
        centre, corners = shapely.get_coordinates(shape.centroid), shapely.get_coordinates(shape.convex_hull)
        depth, *clearances = self._clearances(np.vstack([centre, corners]))
        is_cut = bool(shape.area) and min(clearances) < max(self.frame.size) / 200
        is_inside = region.intersects(shape.centroid) and not (is_cut and depth < HALF_SHOWN * np.sqrt(shape.area))
        is_whole = not is_cut and shape.area > CONVEX * shape.convex_hull.area
        place = pairs(self.rectified(centre))[0].round(2).tolist()
        return replace(oyster, is_inside=is_inside, place=place, length=self.length(corners) if is_whole else None)

    def length(self, points: Ring | np.ndarray) -> float:
        """The longest line between any two, in pixels of the rectified view."""
        places = self.rectified(np.array(points))
        return float(np.abs(places[:, None] - places).max())

    def _clearances(self, points: np.ndarray) -> np.ndarray:
        """How far each point is from the picture's edge and from what is ignored."""
        factor = min(_COARSE / max(self.frame.size), 1)
        room = self.rectifier.room(Size(*(round(side * factor) for side in self.frame.size)))
        return (values_at(room, as_complex(points * factor - 0.5)) - 0.5) / factor
