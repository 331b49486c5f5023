"""A pinhole camera, and where it is put."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .calibration import calibrated_lens, covering_pinhole
from .ground import Region
from .lens import Lens
from .mesh import pose_matrix, rotation
from .settings import Settings

FAR_FIELD = 2.5  # The reef reaches this many times as far as the middle of the view


@dataclass(frozen=True)
class View:
    """Axes are Blender's: the camera looks along its -z, with y up. Pixel (0, 0) spans 0 to 1, at the top left."""

    pose: np.ndarray  # (4, 4) from camera to world
    focal: float  # Pixels
    centre: tuple[float, float]
    width: int
    height: int

    @classmethod
    def through(cls, pinhole: Lens, pose: np.ndarray) -> Self:
        """From a lens with square pixels and no distortion."""
        return cls(pose, pinhole.fx, (pinhole.cx + 0.5, pinhole.cy + 0.5), pinhole.width, pinhole.height)

    @property
    def pinhole(self) -> Lens:
        return Lens(self.width, self.height, self.focal, self.focal, self.centre[0] - 0.5, self.centre[1] - 0.5)

    @property
    def position(self) -> np.ndarray:
        return self.pose[:3, 3]

    def moved(self, offset: np.ndarray) -> Self:
        return replace(self, pose=pose_matrix(self.pose[:3, :3], self.position + offset))

    def project(self, points: np.ndarray) -> np.ndarray:
        """Pixel positions (N, 2) of world points. Points behind the camera land far outside the frame."""
        local = (points - self.position) @ self.pose[:3, :3]
        return local[:, :2] * (self.focal, -self.focal) / np.maximum(-local[:, 2:], 1e-6) + self.centre

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """World directions (..., 3) through (..., 2) pixel positions, one unit long along the camera's axis."""
        right, up, back = self.pose[:3, :3].T.astype(pixels.dtype)
        x, y = ((pixels[..., axis, None] - self.centre[axis]) / self.focal for axis in (0, 1))
        return x * right - y * up - back

    def footprint(self, level: float, margin: float) -> Region:
        """The seabed in view at a height, out to the far field, and a margin around it."""
        corners = np.array([(0, 1), (1, 1), (1, 0), (0, 0), (0.5, 0.5)]) * (self.width, self.height)
        rays = self.rays(corners)
        reach = max(self.position[2] - level, 0.01) / np.maximum(-rays[:, 2], 0.08)
        points = (self.position + rays * np.minimum(reach, FAR_FIELD * reach[-1])[:, None])[:4, :2]
        outward = points - points.mean(0)
        return Region(points + outward / np.linalg.norm(outward, axis=1, keepdims=True) * margin * 2**0.5)


def pixel_centres(width: int, height: int) -> np.ndarray:
    """(H, W, 2) positions as x and y."""
    return np.stack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)), -1) + 0.5


def draw_view(settings: Settings, rng: np.random.Generator) -> View:
    """A camera aimed at the origin, at the drawn altitude or where a shell of mean length has the drawn scale."""
    camera, render = settings.camera, settings.render
    frame_width = settings.shell.mean_length / (np.exp(rng.uniform(*np.log(camera.scale))) / 100)
    half_view = float(np.tan(np.radians(rng.uniform(*camera.field_of_view)) / 2))
    tilt, heading = np.radians(rng.uniform(*camera.tilt)), rng.uniform(0, 2 * np.pi)
    turn = rotation(2, 0 if settings.transect.enabled else heading) @ rotation(0, tilt)
    if lens := calibrated_lens(settings):
        half_view = lens.width / 2 / lens.fx
    position = turn[:, 2] * frame_width / 2 / half_view
    if any(camera.altitude_m):
        position = turn[:, 2] * rng.uniform(*camera.altitude_m) / np.cos(tilt)
    pose = pose_matrix(turn, position)
    if lens:
        return View.through(covering_pinhole(lens), pose)
    return View(pose, render.width / 2 / half_view, (render.width / 2, render.height / 2), render.width, render.height)
