"""The seabed, and the part of it that is populated."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from .mesh import Mesh, grid_triangles
from .noise import Waves
from .settings import Seabed

HORIZON = 300.0  # Metres of seabed beyond the reef, so that no view reaches an edge
_CELL = 0.01
_MOST_CELLS = 400


@dataclass(frozen=True)
class Region:
    """A convex patch of seabed."""

    corners: np.ndarray  # (K, 2), anticlockwise

    @classmethod
    def box(cls, low: np.ndarray, high: np.ndarray) -> Self:
        return cls(np.array([low, (high[0], low[1]), high, (low[0], high[1])], float))

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.corners.min(0), self.corners.max(0)

    @property
    def area(self) -> float:
        return float(self._fan().sum())

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, 2) uniform points."""
        fan = self._fan()
        second = 1 + rng.choice(len(fan), count, p=fan / fan.sum())
        a, b, c = rng.dirichlet((1, 1, 1), count).T[..., None]
        return a * self.corners[0] + b * self.corners[second] + c * self.corners[second + 1]

    def _fan(self) -> np.ndarray:
        """Areas of the triangles from the first corner."""
        x, y = (self.corners[1:] - self.corners[0]).T
        return np.abs(x[:-1] * y[1:] - y[:-1] * x[1:]) / 2


class Ground(Protocol):
    def height(self, points: np.ndarray) -> np.ndarray:
        """Height at (N, 2) points, or NaN where there is no ground."""
        ...


class Surface(Ground, Protocol):
    """Ground that the user modelled, which has edges."""

    @property
    def region(self) -> Region: ...


@dataclass(frozen=True)
class Terrain:
    """The generated seabed."""

    bumps: Waves
    lumps: Waves
    relief: float  # Metres
    rubble: float

    @classmethod
    def draw(cls, seabed: Seabed, rng: np.random.Generator) -> Self:
        relief, rubble = (rng.uniform(*span) / 1000 for span in (seabed.relief_mm, seabed.rubble_mm))
        return cls(Waves.draw(rng, 0.09, 1.6), Waves.draw(rng, 0.04, 0.2), relief, rubble)

    def height(self, points: np.ndarray) -> np.ndarray:
        # Folding the waves leaves creases between the lumps.
        return self.relief * self.bumps(points) + self.rubble * 2 * (np.abs(self.lumps(points)) - 0.8)

    def mesh(self, region: Region, texture_width: float, texture_offset: np.ndarray) -> Mesh:
        """A grid that is fine under the region and widens to the horizon."""
        uneven = self.relief or self.rubble
        beyond = np.geomspace(2 * _CELL, HORIZON, 16 if uneven else 1)
        beyond[-1] = HORIZON
        axes = []
        for low, high in zip(*region.bounds, strict=True):
            cells = min(int((high - low) / _CELL), _MOST_CELLS) if uneven else 0
            axes.append(np.concatenate([low - beyond[::-1], np.linspace(low, high, cells + 2), high + beyond]))
        points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        vertices = np.column_stack([points, self.height(points)]).astype(np.float32)
        uv = (points / texture_width + texture_offset).astype(np.float32)
        return Mesh(vertices, grid_triangles(len(axes[1]), len(axes[0])), uv, np.zeros((len(uv), 4), np.float32))
