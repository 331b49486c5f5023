"""Metres on the seabed for each pixel."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ....shared.errors import UserError
from ..options import DiveOptions, TwoPoints
from .rectifier import Rectifier

_STEEPEST = 78  # Degrees from straight down, beyond which a length on the seabed cannot be measured.


@dataclass(frozen=True)
class Scale:
    """At most one is given. A frame's own altitude, from telemetry, stands in for all."""

    mm_per_pixel: float | None = None
    frame_width: float | None = None
    altitude: float | None = None
    two_points: TwoPoints | None = None
    quadrat: float | None = None

    @classmethod
    def of(cls, options: DiveOptions) -> Self:
        points = TwoPoints(*options.two_points) if options.two_points else None
        return cls(options.mm_per_pixel, options.frame_width, options.altitude, points, options.quadrat)

    def metres_per_pixel(self, rectifier: Rectifier, altitude: float | None = None) -> float | None:
        """For a pixel of the rectified view."""
        if unit := altitude or self.altitude or self.quadrat:
            return unit * rectifier.pixel
        width, height = rectifier.original.width, rectifier.original.height
        if self.two_points:
            x1, y1, x2, y2, metres, _ = self.two_points
            ends = np.array([x1, x2]) / width + 1j * np.array([y1, y2]) / height
            return metres / _measurable(rectifier, ends, "--two-points")
        if self.mm_per_pixel:
            return self.mm_per_pixel / 1000 / _measurable(rectifier, _middle_row(1 / width), "--mm-per-pixel")
        return self.frame_width and self.frame_width / _measurable(rectifier, _middle_row(1), "--frame-width")


def row_length(rectifier: Rectifier) -> float:
    """The length of the picture's middle row in the rectified view."""
    return _length(rectifier, _middle_row(1))


def _middle_row(share: float) -> np.ndarray:
    return np.array([-share, share]) / 2 + (0.5 + 0.5j)


def _length(rectifier: Rectifier, ends: np.ndarray) -> float:
    return float(np.abs(np.diff(rectifier.from_picture(ends)))[0])


def _measurable(rectifier: Rectifier, ends: np.ndarray, option: str) -> float:
    if np.abs(np.array([ends.real, ends.imag]) - 0.5).max() > 0.5:
        raise UserError(f"{option} lie outside the frame, which is {rectifier.original}. Give pixels as recorded.")
    steepest = max(_STEEPEST, rectifier.camera.far_field)
    if math.degrees(rectifier.slant(complex(rectifier.from_picture(ends).mean()))) > steepest:
        raise UserError(
            f"At a tilt of {rectifier.camera.slant:.0f}°, what {option} measures lies near the horizon. "
            "Give --two-points on seabed near the camera, or --altitude."
        )
    return _length(rectifier, ends)
