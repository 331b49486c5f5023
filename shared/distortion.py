"""From Cycles' pinhole picture to the frame. Pixel (0, 0) spans 0 to 1 here, as in a `View`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .lens import Lens
from .view import pixel_centres


class Distortion(ABC):
    @abstractmethod
    def from_pinhole(self, pixels: np.ndarray) -> np.ndarray:
        """Where (..., 2) positions in the pinhole picture lie in the frame."""

    @abstractmethod
    def sources(self) -> np.ndarray | None:
        """(H, W, 2) positions in the pinhole picture of the frame's pixels. None where they are the same."""

    def distort(self, colour: np.ndarray, *exact: np.ndarray) -> tuple[np.ndarray, ...]:
        """The colour picture interpolated, and maps whose values must not mix taken from the nearest pixel."""
        sources = self.sources()
        if sources is None:
            return colour, *exact
        height, width = colour.shape[:2]
        x, y = np.moveaxis(sources - 0.5, -1, 0)
        left, top = x.astype(int).clip(0, width - 2), y.astype(int).clip(0, height - 2)
        across, down = (x - left).astype(np.float32).clip(0, 1), (y - top).astype(np.float32).clip(0, 1)
        first = top * width + left
        a, b, c, d = (colour.reshape(-1, 3).take(first + step, axis=0) for step in (0, 1, width, width + 1))
        upper, lower = a + (b - a) * across[..., None], c + (d - c) * across[..., None]
        nearest = first + (across > 0.5) + width * (down > 0.5)
        picked = (values.reshape(-1, *values.shape[2:]).take(nearest, axis=0) for values in exact)
        return upper + (lower - upper) * down[..., None], *picked


@dataclass(frozen=True)
class BarrelDistortion(Distortion):
    """Radius r shows the pinhole picture at r (1 + k r²) / (1 + k), with r = 1 in the corners."""

    k: float
    width: int
    height: int

    def to_pinhole(self, pixels: np.ndarray) -> np.ndarray:
        offsets, radii = self._polar(pixels)
        return pixels + offsets * (self.k * (radii**2 - 1) / (1 + self.k))

    def from_pinhole(self, pixels: np.ndarray) -> np.ndarray:
        if not self.k:
            return pixels
        offsets, wanted = self._polar(pixels)
        # The one real root of the cubic
        reach = 2 / np.sqrt(3 * self.k)
        radii = reach * np.sinh(np.arcsinh(3 * wanted * (1 + self.k) / reach) / 3)
        return pixels + offsets * ((1 + self.k) / (1 + self.k * radii**2) - 1)

    def sources(self) -> np.ndarray | None:
        return self.to_pinhole(pixel_centres(self.width, self.height)) if self.k else None

    def _polar(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centre = np.array([self.width / 2, self.height / 2], pixels.dtype)
        offsets = pixels - centre
        return offsets, np.hypot(offsets[..., :1], offsets[..., 1:]) / np.hypot(*centre)


@dataclass(frozen=True)
class CalibratedDistortion(Distortion):
    lens: Lens
    pinhole: Lens

    def from_pinhole(self, pixels: np.ndarray) -> np.ndarray:
        """What the lens cannot see stays where it was, which is outside the frame."""
        distorted = self.lens.project(self.pinhole.unproject(pixels - 0.5)) + 0.5
        undistorted = pixels + np.array([self.lens.cx - self.pinhole.cx, self.lens.cy - self.pinhole.cy])
        return np.where(np.isnan(distorted), undistorted, distorted)

    def sources(self) -> np.ndarray | None:
        return None if self.lens.is_pinhole and np.allclose(self.lens.matrix, self.pinhole.matrix) else _sources(self)


@lru_cache(maxsize=2)  # Every frame of a dataset has the same lens
def _sources(distortion: CalibratedDistortion) -> np.ndarray:
    lens = distortion.lens
    rays = lens.unproject(pixel_centres(lens.width, lens.height) - 0.5)
    return np.nan_to_num(distortion.pinhole.project(rays) + 0.5).astype(np.float32)
