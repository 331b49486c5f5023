"""Metres on the seabed for each pixel."""

from dataclasses import dataclass

import numpy as np

from ..store.dives import Keyframe
from .rectifier import Rectifier


@dataclass(frozen=True)
class Scale:
    """At most one is given. A keyframe's own altitude, from telemetry, stands in for all."""

    mm_per_pixel: float | None = None
    frame_width: float | None = None
    altitude: float | None = None

    def metres_per_pixel(self, frame: Keyframe, rectifier: Rectifier) -> float | None:
        """For a pixel of the rectified view."""
        if altitude := frame.altitude or self.altitude:
            return altitude * rectifier.pixel
        if self.mm_per_pixel:
            return self.mm_per_pixel / 1000 / row_length(rectifier, 1 / frame.size.width)
        return self.frame_width and self.frame_width / row_length(rectifier, 1)


def pixels_across(metres: float, frame: Keyframe, rectifier: Rectifier, scale: Scale, width: int) -> float | None:
    """How long something on the seabed is in the middle of a keyframe that is `width` pixels wide."""
    pixel = scale.metres_per_pixel(frame, rectifier)
    return pixel and metres / pixel / row_length(rectifier, 1 / width)


def row_length(rectifier: Rectifier, share: float) -> float:
    """The length in the rectified view of a share of the picture's middle row."""
    return float(np.ptp(rectifier.from_picture(np.array([-share, share]) / 2 + (0.5 + 0.5j)).real))
