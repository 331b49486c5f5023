"""The seabed, and the part of it that is populated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from .mesh import Mesh, grid_triangles, unit
from .noise import Waves, ramp
from .settings import Seabed

HORIZON = 300.0  # Metres of seabed beyond the reef, so that no view reaches an edge
_FINEST_CELL = 0.004
_CELLS_ACROSS_A_FRAME = 50
_MOST_CELLS = 400
_BANK_WIDTH = 0.02  # Metres over which sediment slopes up to a shell
_CREVICES = (0.02, 0.018, 0.012)


@dataclass(frozen=True)
class Region:
    """A convex patch of seabed."""

    corners: np.ndarray  # (K, 2), anticlockwise

    @classmethod
    def box(cls, low: np.ndarray, high: np.ndarray) -> Self:
        return cls(np.array([low, (high[0], low[1]), high, (low[0], high[1])], float))

    @classmethod
    def around(cls, points: np.ndarray) -> Self:
        """The convex hull of a few (N, 2) points, by gift wrapping."""
        corners = np.unique(points[:, 0] + 1j * points[:, 1])
        hull, heading = [corners[0]], -1j
        while len(hull) == 1 or hull[-1] != hull[0]:
            others = corners[corners != hull[-1]]
            turns = (np.angle((others - hull[-1]) / heading) + 1e-9) % (2 * np.pi)
            hull.append(others[turns.argmin()])
            heading = hull[-1] - hull[-2]
        return cls(np.column_stack([np.real(hull[1:]), np.imag(hull[1:])]))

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


def normals(ground: Ground, points: np.ndarray) -> np.ndarray:
    """(N, 3) at (N, 2) points, over about the width of a shell."""
    slopes = [(ground.height(points + step) - ground.height(points - step)) / 0.06 for step in 0.03 * np.eye(2)]
    return unit(np.column_stack([*-np.nan_to_num(slopes), np.ones(len(points))]))


@dataclass(frozen=True)
class Landform:
    """A ridge or a wall along a meandering line near the origin."""

    is_wall: bool
    rise: float  # Metres
    width: float
    uphill: np.ndarray  # (2,) across the line
    meander: Waves

    @classmethod
    def draw(cls, seabed: Seabed, forward: np.ndarray, rng: np.random.Generator) -> Self:
        """It runs roughly across `forward`, the camera's heading."""
        is_wall, rise = seabed.landform == "wall", rng.uniform(*seabed.landform_m)
        heading = np.arctan2(forward[1], forward[0]) + rng.uniform(-1, 1)
        width = rise * (rng.uniform(0.15, 0.35) if is_wall else rng.uniform(0.6, 1.2))
        return cls(is_wall, rise, width, np.array([np.cos(heading), np.sin(heading)]), Waves.draw(rng, rise, 6 * rise))

    def height(self, points: np.ndarray) -> np.ndarray:
        meander = self.meander(points)
        across = (points @ self.uphill + 0.12 * self.rise * meander) / self.width
        if self.is_wall:
            return self.rise * (1 + np.tanh(across)) / 2
        return self.rise * np.exp(-np.square(across - 0.5)) * (1 + 0.15 * meander)

    def habitat(self, points: np.ndarray) -> np.ndarray:
        """Square metres of reef over each of seabed: more on a steep face, and little on the mud below it."""
        return (0.08 + 0.92 * ramp(self.height(points) / self.rise, 0.02, 0.15)) / normals(self, points)[:, 2]


@dataclass(frozen=True)
class Terrain:
    """The generated seabed."""

    bumps: Waves
    lumps: Waves
    relief: float  # Metres
    rubble: float
    landform: Landform | None = None

    @classmethod
    def draw(cls, seabed: Seabed, rng: np.random.Generator) -> Self:
        relief, rubble = (rng.uniform(*span) / 1000 for span in (seabed.relief_mm, seabed.rubble_mm))
        return cls(Waves.draw(rng, 0.09, 1.6), Waves.draw(rng, 0.04, 0.2), relief, rubble)

    def height(self, points: np.ndarray) -> np.ndarray:
        # Folding the waves leaves creases between the lumps.
        height = self.relief * self.bumps(points) + self.rubble * 2 * (np.abs(self.lumps(points)) - 0.8)
        return height + self.landform.height(points) if self.landform else height

    def mesh(
        self,
        seabed: Seabed,
        region: Region,
        frame_width: float,
        cover: Callable[[np.ndarray], np.ndarray],
        rng: np.random.Generator,
    ) -> Mesh:
        """A grid that is fine under the region and widens to the horizon. `cover` gives the top of what lies on it."""
        texture_width, texture_offset = rng.uniform(*seabed.texture_m), rng.random(2)
        sediment = rng.uniform(*seabed.sediment_mm) / 1000
        uneven = self.relief or self.rubble or self.landform or sediment
        cell = max(frame_width / _CELLS_ACROSS_A_FRAME, _FINEST_CELL)
        beyond = np.geomspace(2 * cell, HORIZON, 20 if uneven else 1)
        beyond[-1] = HORIZON
        axes = []
        for low, high in zip(*region.bounds, strict=True):
            cells = min(int((high - low) / cell), _MOST_CELLS) if uneven else 0
            axes.append(np.concatenate([low - beyond[::-1], np.linspace(low, high, cells + 2), high + beyond]))
        points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        heights, paint = self.height(points), np.zeros((len(points), 4), np.float32)
        if uneven:
            depth = (cover(points) - heights).clip(0, 0.05).reshape(len(axes[1]), -1)
            heights = heights + sediment * ramp(_smoothed(depth, _BANK_WIDTH / cell), 0, 0.025)
            # Under a crowded reef there is no open floor, but dark, dead shell.
            paint[:, :3], paint[:, 3] = _CREVICES, 0.9 * ramp(_smoothed(depth, 2.5 * _BANK_WIDTH / cell), 0.012, 0.03)
        vertices = np.column_stack([points, heights]).astype(np.float32)
        uv = (points / texture_width + texture_offset).astype(np.float32)
        return Mesh(vertices, grid_triangles(len(axes[1]), len(axes[0])), uv, paint)


def _smoothed(grid: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur, as a flat array."""
    rows, columns = (np.exp(-0.5 * ((np.arange(n) - np.arange(n)[:, None]) / sigma) ** 2).round(6) for n in grid.shape)
    return (rows @ grid @ columns / np.outer(rows.sum(1), columns.sum(1))).ravel()
