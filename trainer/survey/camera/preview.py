"""The scale on one frame before a survey is run, for a scale bar that makes a wrong one plain."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from ....shared.digests import digest
from ...data.pixels import Size
from ..footage import Footage
from ..options import SCALES, DiveOptions
from ..store.dives import Corners
from .calibration import Calibration, calibrate
from .geometry import pairs
from .masks import read_ignore_mask
from .quadrats import checked_corners, corners_in
from .rectifier import QuadratRectifier, Rectifier
from .scale import Scale
from .telemetry import read_altitudes
from .visibility import visible_ground

_MASK_SIDE = 640
_latest: dict[str, Calibration] = {}  # Calibrating takes seconds, and people try one scale after another.


@dataclass(frozen=True)
class ScalePreview:
    """Points are pixels of the frame as it was recorded. Lengths are None without a scale, and in the far field."""

    rectifier: Rectifier
    metres_per_pixel: float | None  # In the rectified view.
    corners: Corners | None  # Of the quadrat.
    notes: list[str]

    @classmethod
    def of(cls, footage: Footage, options: DiveOptions, time: float = 0, corners: Corners | None = None) -> Self:
        options.check_camera()
        calibration, shot, scale = _calibration(footage, options), footage.shot_at(time), Scale.of(options)
        camera, notes = calibration.camera, [*calibration.warnings, *calibration.notes]
        if options.quadrat:
            corners = checked_corners(corners, shot) if corners else corners_in(shot, camera)
            if not corners:
                return cls(camera.rectifier(shot.size), None, None, ["No quadrat was found. Click its inner corners."])
            rectifier = QuadratRectifier(camera, shot.size, np.array(corners))
            return cls(rectifier, scale.metres_per_pixel(rectifier), corners, notes)
        rectifier, altitude = camera.rectifier(shot.size).within(visible_ground(shot.grey())), None
        if options.telemetry:
            log = read_altitudes(Path(options.telemetry), footage, options.video_start, 1, options.altitude_column)
            altitude = log.at(shot.time)
            notes.append(f"The altitude is from '{log.column}'." if altitude else "The log has no altitude here.")
        return cls(rectifier, scale.metres_per_pixel(rectifier, altitude), None, notes)

    @property
    def tilt(self) -> float:
        return self.rectifier.camera.slant

    @property
    def counted(self) -> np.ndarray:
        """Which part of the frame is surveyed, as a small mask of its shape."""
        size = self.rectifier.original
        return self.rectifier.counted_in_picture(Size(*(round(side * _MASK_SIDE / max(size)) for side in size)))

    def mm_per_pixel(self, x: float, y: float) -> float | None:
        """Along the picture's row."""
        if not self._measures(x, y):
            return None
        return 1000 * (self.metres_per_pixel or 0) * abs(self._place(x + 0.5, y) - self._place(x - 0.5, y))

    def bar(self, x: float, y: float, metres: float) -> list[list[float]] | None:
        """The ends of a bar that lies on the seabed along the picture's row, with its middle at a point."""
        along = self._place(x + 0.5, y) - self._place(x - 0.5, y)
        return self._around(x, y, metres / 2 * np.exp(1j * np.angle(along)) * np.array([-1, 1]))

    def circle(self, x: float, y: float, metres: float) -> list[list[float]] | None:
        """The outline of a disc of that diameter, which lies on the seabed around a point."""
        return self._around(x, y, metres / 2 * np.exp(2j * np.pi * np.arange(32) / 32))

    def _around(self, x: float, y: float, offsets: np.ndarray) -> list[list[float]] | None:
        if not (self.metres_per_pixel and self._measures(x, y)):
            return None
        points = self.rectifier.to_picture(self._place(x, y) + offsets / self.metres_per_pixel)
        return (pairs(points) * self.rectifier.original[::-1]).round(1).tolist()

    def _measures(self, x: float, y: float) -> bool:
        slant = np.degrees(self.rectifier.slant(self._place(x, y)))
        return bool(self.metres_per_pixel and slant < self.rectifier.camera.far_field)

    def _place(self, x: float, y: float) -> complex:
        size = self.rectifier.original
        return complex(self.rectifier.from_picture(np.array([x / size.width + 1j * y / size.height]))[0])


def _calibration(footage: Footage, options: DiveOptions) -> Calibration:
    ignore = read_ignore_mask(Path(options.ignore), footage) if options.ignore else None
    camera_options = replace(options, ignore=None, **dict.fromkeys(SCALES))
    mask = None if ignore is None else digest([ignore.tobytes()])
    key = repr((footage.files, footage.start, footage.end, camera_options, not options.quadrat, mask))
    if not (calibration := _latest.get(key)):
        calibration = calibrate(footage, options, ignore)
        _latest.clear()
        _latest[key] = calibration
    return calibration
