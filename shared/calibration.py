"""The calibrated lens that the settings ask for, and the pinhole picture that Cycles renders for it."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from .errors import UserError
from .lens import Lens
from .lens_profiles import load_lens
from .settings import Settings

_WIDEST_ANGLE = 78  # Degrees from the axis. The pinhole picture grows with the square of its tangent.
_MAX_SIDE = 16_384


def calibrated_lens(settings: Settings) -> Lens | None:
    """At the size of the frames. None where each frame draws its own field of view and distortion."""
    camera, width, height = settings.camera, settings.render.width, settings.render.height
    if camera.lens and (any(camera.intrinsics) or any(camera.coefficients)):
        raise UserError("camera.lens holds its own intrinsics and coefficients. Clear either it or those.")
    if camera.lens:
        profile = load_lens(Path(camera.lens))
        lens = profile.resized(width, height)
        zoom = lens.fx / profile.fx  # Frames of another shape show the middle, never what was not calibrated.
        return lens.cropped(camera.crop * min(1, zoom * profile.width / width, zoom * profile.height / height))
    if not any(camera.intrinsics):
        if any(camera.coefficients):
            raise UserError("camera.coefficients need camera.intrinsics. Give fx, fy, cx and cy too.")
        return None
    fx, fy, cx, cy = camera.intrinsics
    if not (fx and fy and 0.2 < cx / width < 0.8 and 0.2 < cy / height < 0.8):
        raise UserError(
            f"camera.intrinsics {list(camera.intrinsics)} do not fit frames of {width} × {height}. "
            "Give fx, fy, cx and cy in pixels, and render at the size that they were calibrated at."
        )
    model = "fisheye" if camera.lens_model == "fisheye" else "pinhole"
    return Lens(width, height, fx, fy, cx, cy, camera.coefficients, model).cropped(camera.crop)


@lru_cache(maxsize=8)
def covering_pinhole(lens: Lens) -> Lens:
    """A lens with square pixels and no distortion that sees all that this one does, as sharply in the middle."""
    if lens.is_pinhole and lens.fx == lens.fy:
        return lens.pinhole()
    grid = np.stack(np.meshgrid(np.linspace(0, lens.width - 1, 65), np.linspace(0, lens.height - 1, 65)), axis=-1)
    rays = lens.unproject(grid).reshape(-1, 3)
    if np.isnan(rays).any():
        raise UserError("The lens's distortion folds back before the frame's corners. Lower camera.crop.")
    focal = max(lens.fx, lens.fy)
    pixels = focal * rays[:, :2] / rays[:, 2:] + (lens.cx, lens.cy)
    low, high = np.floor(pixels.min(0)), np.ceil(pixels.max(0))
    width, height = (high - low + 1).astype(int).tolist()
    if rays[:, 2].min() < np.cos(np.radians(_WIDEST_ANGLE)) or max(width, height) > _MAX_SIDE:
        raise UserError(
            f"The lens is too wide to render: the limits are {2 * _WIDEST_ANGLE}° from corner to corner, and "
            f"{_MAX_SIDE:,} pixels a side before distortion. Lower camera.crop, or the frames' size."
        )
    return Lens(width, height, focal, focal, float(lens.cx - low[0]), float(lens.cy - low[1]))
