"""Points in the plane, as complex numbers x + iy with y downwards, and rasters read at them."""

from typing import NamedTuple

import cv2
import numpy as np


class Similarity(NamedTuple):
    """Scales, turns and shifts points."""

    factor: complex = 1
    shift: complex = 0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points * self.factor + self.shift

    def at(self, point: complex) -> complex:
        return point * self.factor + self.shift

    def after(self, first: "Similarity") -> "Similarity":
        return Similarity(self.factor * first.factor, self.at(first.shift))

    @property
    def inverse(self) -> "Similarity":
        return Similarity(1 / self.factor, -self.shift / self.factor)

    @property
    def matrix(self) -> np.ndarray:
        a, b = self
        return np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag], [0, 0, 1]], float)


def pairs(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)


def as_complex(points: np.ndarray) -> np.ndarray:
    return points[..., 0] + 1j * points[..., 1]


def grid(shape: tuple[int, ...]) -> np.ndarray:
    return np.arange(shape[1], dtype=np.float32) + 1j * np.arange(shape[0], dtype=np.float32)[:, None]


def values_at(raster: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The nearest pixel's value at each point, and zero outside."""
    x, y = np.rint(points.real), np.rint(points.imag)
    inside = (x >= 0) & (y >= 0) & (x < raster.shape[1]) & (y < raster.shape[0])
    values = np.zeros(points.shape, raster.dtype)
    values[inside] = raster[y[inside].astype(int), x[inside].astype(int)]
    return values


def remapped(raster: np.ndarray, places: np.ndarray, interpolation: int, outside: float | None = None) -> np.ndarray:
    """The raster's values at (H, W, 2) places. Beyond it they are `outside`, or else those of its edge."""
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    across, down = cv2.split(places)
    return cv2.remap(raster, across, down, interpolation, borderMode=border, borderValue=(outside or 0,) * 4)


def transformed(points: np.ndarray, homography: np.ndarray) -> np.ndarray:
    x, y, w = (row[0] * points.real + row[1] * points.imag + row[2] for row in homography.tolist())
    return (x + 1j * y) / np.maximum(w, 1e-6)
