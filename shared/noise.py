"""Smooth random fields."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Waves:
    """A sum of plane waves with mean 0 and spread 1, defined everywhere."""

    frequencies: np.ndarray  # (dimensions, K)
    phases: np.ndarray
    amplitudes: np.ndarray

    @classmethod
    def draw(
        cls, rng: np.random.Generator, shortest: float, longest: float, dimensions: int = 2, count: int = 12
    ) -> Self:
        """Long waves are the taller, as in natural ground."""
        lengths = np.geomspace(shortest, longest, count)
        directions = rng.standard_normal((dimensions, count))
        frequencies = 2 * np.pi / lengths * directions / np.linalg.norm(directions, axis=0)
        parts = frequencies, rng.uniform(0, 2 * np.pi, count), lengths * 2**0.5 / np.linalg.norm(lengths)
        return cls(*(part.astype(np.float32) for part in parts))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return np.sin(points.astype(np.float32) @ self.frequencies + self.phases) @ self.amplitudes


def tiling_noise(
    rng: np.random.Generator, size: int, falloff: float, coarsest: float = 1, stretch: float = 1
) -> np.ndarray:
    """A square of fractal noise that repeats without a seam. `coarsest` is its lowest count of waves across."""
    frequency = np.hypot(np.fft.fftfreq(size, 1 / size)[:, None] * stretch, np.fft.rfftfreq(size, 1 / size))
    spectrum = np.fft.rfft2(rng.standard_normal((size, size))) / np.hypot(frequency, coarsest) ** falloff
    field = np.fft.irfft2(spectrum, (size, size))
    return ((field - field.mean()) / field.std()).astype(np.float32)


def ring_noise(rng: np.random.Generator, shape: tuple[int, ...], points: int, fewest: int, most: int) -> np.ndarray:
    """(*shape, P) noise of spread 1 around closed rings, with so many waves in a turn. More points only refine it."""
    waves = np.arange(fewest, most + 1)[:, None]
    angles = waves * np.linspace(0, 2 * np.pi, points, endpoint=False)
    basis = np.concatenate([np.cos(angles), np.sin(angles)]) / np.tile(waves, (2, 1)) ** 0.5
    return (rng.standard_normal((*shape, len(basis))) @ basis / np.sum(1 / waves) ** 0.5).astype(np.float32)


def tiling_cells(rng: np.random.Generator, size: int, across: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Worley noise without a seam: each pixel's cell, and its distances to that cell's centre and border, in cells."""
    centres = rng.random((2, across, across), np.float32)
    position = np.arange(size, dtype=np.float32) * across / size
    home, within = position.astype(int), position % 1
    nearest, second, cells = np.full((size, size), 9, np.float32), np.float32(9), np.zeros((size, size), int)
    for down, right in product((-1, 0, 1), repeat=2):
        numbers = (home[:, None] + down) % across * across + (home + right) % across
        y, x = centres.reshape(2, -1).take(numbers, axis=1)
        distance = np.sqrt((y + (down - within[:, None])) ** 2 + (x + (right - within)) ** 2)
        cells = np.where(distance < nearest, numbers, cells)
        second, nearest = np.minimum(second, np.maximum(nearest, distance)), np.minimum(nearest, distance)
    return cells, nearest, second - nearest


def log_uniform(rng: np.random.Generator, low: float, high: float, shape: int | tuple[int, ...] = ()) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), shape))


def ramp(values: np.ndarray, start: float | np.ndarray, end: float | np.ndarray) -> np.ndarray:
    """0 at `start`, 1 at `end`, and level beyond them."""
    return np.clip((values - start) / (end - start), 0, 1)
