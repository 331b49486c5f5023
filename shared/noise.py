"""Smooth random fields."""

from dataclasses import dataclass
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


def ramp(values: np.ndarray, start: float | np.ndarray, end: float | np.ndarray) -> np.ndarray:
    """0 at `start`, 1 at `end`, and level beyond them."""
    return np.clip((values - start) / (end - start), 0, 1)
