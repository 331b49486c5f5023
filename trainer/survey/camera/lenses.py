"""The lens that a dive's options describe."""

import math
from dataclasses import replace

import numpy as np

from ....shared.lens import BOOST, GOPRO_WIDE, HYPERSMOOTH, Lens
from ....shared.lens_profiles import load_lens
from ...data.pixels import Size
from ..options import NAMED_LENSES, DiveOptions
from .rectifier import Camera

PINHOLE, FISHEYE = 1.0, 0.15  # Linearities. The second is that of an action camera's wide mode.
_TANGENT_SERIES = 1 / 3, 2 / 15, 17 / 315, 62 / 2835
_NAMED: dict[str, Lens] = dict(
    zip(NAMED_LENSES, (GOPRO_WIDE.cropped(share) for share in (1, HYPERSMOOTH, BOOST)), strict=True)
)


def ideal_lens(size: Size, field_of_view: float, linearity: float) -> Lens:
    """It images the angle θ at the radius tan(κθ) / κ, where κ² is the linearity: 1 for a pinhole, 0 if equidistant."""
    if linearity == PINHOLE:
        return Lens.from_field_of_view(size.width, size.height, field_of_view)
    coefficients = tuple(term * linearity**power for power, term in enumerate(_TANGENT_SERIES, 1))
    edge = math.radians(field_of_view) / 2
    focal = size.width / 2 / (edge * float(np.polynomial.polynomial.polyval(edge**2, (1, *coefficients))))
    middle = (size.width - 1) / 2, (size.height - 1) / 2
    return Lens(size.width, size.height, focal, focal, *middle, coefficients, "fisheye")


def stated_camera(options: DiveOptions, sensor: Size, is_sideways: bool, ignore: np.ndarray | None) -> Camera:
    """With nothing estimated yet. A named lens is a maker's figure, and so is the one in air."""
    in_air = options.fov_in == "air" or (not options.fov_in and options.lens in NAMED_LENSES)
    camera = Camera(options.fov, in_air, options.tilt or 0, options.distortion or 0, options.far_field, ignore)
    camera = replace(camera, is_sideways=is_sideways)
    if options.lens:
        return replace(camera, lens=(_NAMED.get(options.lens) or load_lens(options.lens)).cropped(options.crop))
    if options.fov and (options.fisheye or options.crop < 1):
        lens = ideal_lens(sensor, options.fov, FISHEYE if options.fisheye else PINHOLE)
        return replace(camera, lens=lens.cropped(options.crop))
    return camera
