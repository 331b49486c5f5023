"""A dive's camera: what its options state, and the rest from its footage."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....shared.errors import UserError
from ...data.pixels import Size
from ..footage import Footage, Photos
from ..options import NAMED_LENSES, WIDE_LENS_ADVICE, DiveOptions
from .lenses import PINHOLE, ideal_lens, stated_camera
from .motion import PointPairs, sample_motion
from .quadrats import straightening
from .rectifier import Camera
from .self_calibration import Fit, Unknown, adjust
from .visibility import visible_ground

_USUAL_FOV, _FOV_RANGE = 70, (55, 85)  # Degrees in the water, of the cameras that people dive with.
_MAYBE_FISHEYE = 80  # Degrees.
_STARTS = (0, 0), (45, 0), (-45, 0), (0, 45), (0, -45)  # Tilt and roll. The cost has a false minimum.
_TILT_SPREAD, _ROLL_SPREAD = 35, 25
_LINEARITY = Unknown(PINHOLE, 0.7, 0.99)
_SIGNIFICANT = 2.5  # Standard errors.
# Degrees. Without a lens there is no altitude, and the other scales hardly depend on a small tilt.
_LEAST_ANGLE, _LEAST_ANGLE_UNAIDED = 2, 8
_LEAST_CURVE, _VAGUE_CURVE = 0.15, 0.25  # Of the linearity: its least departure from a pinhole's, and its worst error.


class Calibration(NamedTuple):
    camera: Camera
    facts: dict[str, Any]  # For the tables.
    notes: list[str]  # Sentences on what was estimated or assumed.
    warnings: list[str]


def calibrate(footage: Footage, options: DiveOptions, ignore: np.ndarray | None) -> Calibration:
    size = footage.shot_at(footage.start).size
    # A maker's field of view is across the sensor, however the EXIF orientation turns the photo.
    is_sideways = isinstance(footage, Photos) and footage.is_sideways
    camera = stated_camera(options, Size(*size[::-1]) if is_sideways else size, is_sideways, ignore)
    if options.quadrat:
        return Calibration(straightening(camera, options, footage), {"lens": _lens_name(options)}, [], [])
    is_open = not (options.lens or options.fisheye) and options.distortion is None
    may_be_turned = isinstance(footage, Photos) and bool(options.tilt) and set(footage.orientations) != {1}
    can_overlap = not (options.separate and isinstance(footage, Photos))
    needs_motion = can_overlap and (is_open or options.tilt is None or may_be_turned)
    motion = sample_motion(footage, ignore) if needs_motion else []
    estimate = _Estimate(motion, size, camera, options, is_open) if motion else None

    facts: dict[str, Any] = {"lens": _lens_name(options), "tilt_estimated": bool(estimate) and options.tilt is None}
    notes, name = [], footage.name
    if is_open and (options.fov or 0) > _MAYBE_FISHEYE and not (estimate and estimate.knows_curve):
        raise UserError(
            f"A lens that sees {options.fov:g}° may be a fisheye, and {name} has too little motion to tell. "
            f"{WIDE_LENS_ADVICE}"
        )
    if estimate and estimate.is_curved:
        camera = replace(camera, lens=estimate.camera.lens)
        shape = "barrel" if estimate.linearity < PINHOLE else "pincushion"
        notes.append(f"The motion in {name} shows {shape} distortion, which was corrected.")
    if estimate and options.tilt is None:
        tilt, roll = estimate.significant_angles(_LEAST_ANGLE if options.fov or options.lens else _LEAST_ANGLE_UNAIDED)
        camera = replace(camera, tilt=tilt, roll=roll)
        if camera.slant and not camera.has_lens:
            camera = replace(camera, field_of_view=_USUAL_FOV)
        found = f"{camera.slant:.0f}° ± {2 * estimate.errors[0]:.0f}°"
        notes.append(f"The camera's tilt from straight down in {name} is estimated from the motion as {found}.")
    elif options.tilt is None:
        notes.append(f"{name} shows no motion to estimate a tilt from, so the camera is taken to look straight down.")
    elif estimate and may_be_turned and estimate.camera.slant > 2 * _SIGNIFICANT * estimate.errors[0]:
        tilt, roll, angle = estimate.camera.tilt, estimate.camera.roll, abs(camera.tilt)
        along, across = (math.copysign(angle, tilt), 0) if abs(tilt) > abs(roll) else (0, math.copysign(angle, roll))
        camera = replace(camera, tilt=along, roll=across)

    warnings = []
    if not (options.fov or options.lens) and (doubt := _area_doubt(camera.slant)) > 0.08:
        warnings.append(
            f"{name} is tilted by about {camera.slant:.0f}° and its lens is unknown, so any area may be off by "
            f"{doubt:.0%}. Survey it with --lens or --fov."
        )
    if options.tilt is None and not estimate and _shows_a_horizon(footage):
        warnings.append(
            f"The top of {name} fades into open water, so the camera did not look straight down, and areas and sizes "
            "are wrong. There is no motion to estimate the tilt from: give --tilt with the lens."
        )
    return Calibration(camera, facts | {"tilt": round(camera.slant, 1)}, notes, warnings)


class _Estimate:
    def __init__(
        self, motion: list[PointPairs], size: Size, stated: Camera, options: DiveOptions, is_open: bool
    ) -> None:
        field_of_view = options.fov or _USUAL_FOV
        sensor = Size(*size[::-1]) if stated.is_sideways else size

        def build(tilt: float, roll: float, linearity: float | None = None) -> Camera:
            lens = (
                stated.lens if linearity is None else ideal_lens(sensor, field_of_view, linearity).cropped(options.crop)
            )
            return replace(stated, field_of_view=field_of_view, tilt=tilt, roll=roll, lens=lens)

        def fit(tilt: float, roll: float, *more: Unknown) -> Fit:
            return adjust(motion, size, build, [Unknown(0, _TILT_SPREAD, tilt), Unknown(0, _ROLL_SPREAD, roll), *more])

        best = min((fit(*start) for start in _STARTS), key=lambda found: found.cost)
        self.linearity, self.knows_curve, self.is_curved = PINHOLE, False, False
        if is_open:
            curved = fit(*best.values, _LINEARITY)
            self.linearity, error = float(curved.values[2]), curved.errors[2]
            self.knows_curve = error < _VAGUE_CURVE
            self.is_curved = abs(self.linearity - PINHOLE) > max(_SIGNIFICANT * error, _LEAST_CURVE)
            best = curved if self.is_curved else best
        self.camera, self.errors = build(*best.values.round(3).tolist()), best.errors

    def significant_angles(self, least: float) -> list[float]:
        """Tilt and roll, each 0 unless the motion rules that out."""
        angles = zip((self.camera.tilt, self.camera.roll), self.errors, strict=False)
        return [angle if abs(angle) > max(_SIGNIFICANT * error, least) else 0 for angle, error in angles]


def _shows_a_horizon(footage: Footage) -> bool:
    maps = (visible_ground(shot.grey()) for shot in footage.samples())
    return bool(np.median([visible[-1].mean() - visible[0].mean() for visible in maps]) > 0.7)


def _area_doubt(tilt: float) -> float:
    """The motion gives the horizon, but how much the seabed is foreshortened depends on the focal length too."""
    focal_lengths = math.tan(math.radians(_USUAL_FOV / 2)) / np.tan(np.radians(_FOV_RANGE) / 2)
    stretches = np.hypot(1, math.tan(math.radians(tilt)) * focal_lengths) * math.cos(math.radians(tilt))
    return float(np.abs(stretches - 1).max())


def _lens_name(options: DiveOptions) -> str | None:
    if options.lens:
        return options.lens if options.lens in NAMED_LENSES else options.lens.replace("\\", "/").rpartition("/")[2]
    return f"{options.fov:g}° in {options.fov_in}" if options.fov else None
