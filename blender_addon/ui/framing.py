"""The frame as the 3D view's camera view shows it."""

from functools import lru_cache

import numpy as np
from bpy.types import Camera, Scene

from ...shared.calibration import calibrated_lens, covering_pinhole
from ...shared.layout import frame_optics
from ...shared.lens import Lens
from ...shared.settings import Settings
from ..narrowing import as_type, present

_ALONG = np.linspace(0, 1, 16, endpoint=False)
_BORDER = np.concatenate([np.stack(np.broadcast_arrays(*side), axis=1) for side in ((_ALONG, 0), (1, _ALONG))])
_BORDER = np.concatenate([_BORDER, 1 - _BORDER])  # Clockwise, in shares of the width and height


def frame_camera_view(scene: Scene, settings: Settings) -> None:
    """Blender frames the camera view by the scene's resolution."""
    lens, render = calibrated_lens(settings), scene.render
    size = covering_pinhole(lens) if lens else settings.render
    render.resolution_x, render.resolution_y = size.width, size.height
    render.pixel_aspect_x = render.pixel_aspect_y = 1


def frame_outline(scene: Scene, settings: Settings, index: int) -> np.ndarray:
    """(N, 3) rays in the camera's axes, at a depth of 1, along the frame's edge. Distortion bends it."""
    if lens := _lens(settings):
        rays = lens.unproject(_BORDER * (lens.width, lens.height) - 0.5) * (1, -1, -1)
    else:
        size = settings.render.width, settings.render.height
        across, down = (frame_optics(settings, index).distortion.to_pinhole(_BORDER * size) / size).T[..., None]
        corners = as_type(present(scene.camera).data, Camera).view_frame(scene=scene)
        top_right, _, bottom_left, top_left = np.array(corners)
        rays = top_left + across * (top_right - top_left) + down * (bottom_left - top_left)
    return rays / -rays[:, 2:]


@lru_cache(maxsize=1)  # Or each redraw would read the calibration file
def _lens(settings: Settings) -> Lens | None:
    return calibrated_lens(settings)
