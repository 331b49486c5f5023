"""Pictures of plots and oysters, for the person who reviews them."""

import io
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from shapely.geometry.base import BaseGeometry

from ....shared.errors import UserError
from ...data.pixels import Size
from ..counted import CountedDive
from .oysters import Oyster, Ring, State, rings_of
from .views import View, Window

COLOURS: dict[State, tuple[int, int, int]] = {
    "live": (60, 220, 130),
    "box": (255, 120, 60),
    "shell": (90, 170, 255),
    "unsure": (235, 130, 235),
}
_SAME_PICTURE = 2  # Grey levels, by which compression may change a thumbnail on average.
_YELLOW, _WHITE = (255, 214, 10), (255, 255, 255)


def full_frame(dive: CountedDive, view: View, step: int) -> bytes:
    """Where the footage is gone or has changed, the plot's own frame is the stored keyframe."""
    stored = view.store.jpeg(view.frame)
    try:
        frame = dive.footage.shot_at(view.frame.time, step).rgb(longest_side=None)
    except (UserError, OSError):
        if step:
            raise
        return stored
    small = [cv2.resize(one, (32, 32), interpolation=cv2.INTER_AREA) for one in (frame, _decoded(stored))]
    return jpeg(frame) if step or cv2.absdiff(*small).mean() < _SAME_PICTURE else stored


def thumbnail(view: View, oyster: Oyster, side: int) -> bytes:
    picture, corners = _decoded(view.store.jpeg(view.frame)), np.reshape(oyster.bounds, (2, 2))
    zoom = side / max(1.3 * np.ptp(corners, axis=0).max(), max(view.frame.size) / 25)
    shift = side / 2 - zoom * corners.mean(axis=0)
    stretch = zoom * view.frame.size.width / picture.shape[1]
    matrix = np.column_stack([np.eye(2) * stretch, shift + (stretch - 1) / 2])
    small = cv2.warpAffine(picture, matrix, (side, side), flags=cv2.INTER_CUBIC)
    for rings, colour in ((oyster.outline, _YELLOW), ([oyster.axis] if oyster.axis else [], _WHITE)):
        cv2.polylines(small, _fixed_point(rings, zoom, shift), True, colour, 1, cv2.LINE_AA, 4)
    return jpeg(small)


class Crop(NamedTuple):
    """A window of a keyframe's stored picture, to hand out."""

    zoom: float
    corner: np.ndarray
    size: Size

    @classmethod
    def of(cls, view: View, window: Window | None = None) -> "Crop":
        """The window is in pixels of the frame as it was recorded. Without one, this is the whole picture."""
        zoom = Image.open(io.BytesIO(view.store.jpeg(view.frame))).width / view.frame.size.width
        left, top, right, bottom = (round(side * zoom) for side in window or (0, 0, *view.frame.size[::-1]))
        return cls(zoom, np.array([left, top]), Size(bottom - top, right - left))

    def from_frame(self, ring: Ring) -> np.ndarray:
        return np.array(ring) * self.zoom - self.corner

    def to_frame(self, points: np.ndarray) -> Ring:
        return ((points + self.corner) / self.zoom).round(2).tolist()

    def mask(self, region: BaseGeometry) -> np.ndarray:
        rings = _fixed_point(rings_of(region), self.zoom, -self.corner)
        return cv2.fillPoly(np.zeros(self.size, np.uint8), rings, (1,), shift=4) > 0

    def picture(self, view: View, region: BaseGeometry, oysters: Sequence[Oyster] = ()) -> np.ndarray:
        """Dimmed outside the plot, with the oysters in the colours of their states."""
        (left, top), (height, width) = self.corner, self.size
        picture = view.store.picture(view.frame)[top : top + height, left : left + width]
        picture = np.where(self.mask(region)[..., None], picture, picture * 0.6).astype(np.uint8)
        cv2.polylines(
            picture, _fixed_point(rings_of(region), self.zoom, -self.corner), True, _YELLOW, 1, cv2.LINE_AA, 4
        )
        for oyster in oysters:
            rings, colour = _fixed_point(oyster.outline, self.zoom, -self.corner), COLOURS[oyster.state]
            width = max(round(max(self.size) / 350), 1) * (1 if len(oyster.outline[0]) > 2 else 6)
            cv2.polylines(
                picture, [np.vstack([ring, ring[:1]]) for ring in rings], False, colour, width, cv2.LINE_AA, 4
            )
        return picture


def jpeg(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


@lru_cache(16)
def _decoded(stored: bytes) -> np.ndarray:
    return cv2.cvtColor(np.asarray(cv2.imdecode(np.frombuffer(stored, np.uint8), cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)


def _fixed_point(rings: Sequence[Ring], zoom: float, shift: np.ndarray) -> list[np.ndarray]:
    """For OpenCV, which puts whole coordinates at the middles of pixels."""
    return [((np.array(ring) * zoom + shift - 0.5) * 16).round().astype(np.int32) for ring in rings]
