"""A pinhole camera, and where it is put."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .ground import Region
from .mesh import pose_matrix, rotation
from .noise import Waves
from .settings import Settings, Transect

FAR_FIELD = 2.5  # The reef reaches this many times as far as the middle of the view


@dataclass(frozen=True)
class View:
    """Axes are Blender's: the camera looks along its -z, with y up. Pixel (0, 0) spans 0 to 1, at the top left."""

    pose: np.ndarray  # (4, 4) from camera to world
    focal: float  # Pixels
    centre: tuple[float, float]
    width: int
    height: int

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
    """A camera aimed at the origin, where a shell of mean length spans the drawn share of the frame's width."""
    camera, render = settings.camera, settings.render
    frame_width = settings.shell.mean_length / (np.exp(rng.uniform(*np.log(camera.scale))) / 100)
    half_view = float(np.tan(np.radians(rng.uniform(*camera.field_of_view)) / 2))
    tilt, heading = np.radians(rng.uniform(*camera.tilt)), rng.uniform(0, 2 * np.pi)
    turn = rotation(2, 0 if settings.transect.enabled else heading) @ rotation(0, tilt)
    pose = pose_matrix(turn, turn[:, 2] * frame_width / 2 / half_view)
    return View(pose, render.width / 2 / half_view, (render.width / 2, render.height / 2), render.width, render.height)


def transect_offset(transect: Transect, altitude: float, index: int, rng: np.random.Generator) -> np.ndarray:
    """How far the camera is from its start in a frame. It travels along +y; `rng` must be the same in every frame."""
    period = rng.uniform(30, 50)
    steps = index + transect.surge * period / (2 * np.pi) * np.sin(2 * np.pi * index / period)
    length = transect.length_m
    along = length - abs(steps * transect.step_mm / 1000 % (2 * length) - length)
    sway, heave = (np.tanh(Waves.draw(rng, 30, 120, 1, 3)(np.array([index]))) for _ in range(2))
    return np.array([transect.heave * altitude * sway / 2, along, transect.heave * altitude * heave])
