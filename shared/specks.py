"""Specks that drift in the water. They have places in the scene, so they show parallax and hide behind shells."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from .view import View

_RADIUS = 0.002  # Of a speck in focus, over the frame's width
_MOST_BLUR = 6  # Times that radius, next to the lens


@dataclass(frozen=True)
class Specks:
    """Endless water, in cubic cells that each hold the same specks whoever looks at them."""

    count: int  # In view, on average
    reach: float  # Metres from the camera at which they have faded away
    current: np.ndarray  # Metres a second
    seed: int

    @classmethod
    def draw(cls, count: int, reach: float, rng: np.random.Generator) -> Self:
        return cls(count, reach, rng.normal(0, (0.02, 0.02, 0.005)), int(rng.integers(2**31)))

    def near(self, view: View, time: float) -> tuple[np.ndarray, np.ndarray]:
        """World positions (N, 3) and brightnesses (N,) of the specks in and around a view."""
        side, drift = self.reach / 2, self.current * time
        corners = view.rays(np.array([(0.0, 0), (1, 0), (0, 1), (1, 1)]) * (view.width, view.height)) * self.reach
        frustum = view.position + np.vstack([corners, np.zeros(3)]) - drift
        low, high = (np.floor(bound / side).astype(int) for bound in (frustum.min(0), frustum.max(0)))
        volume = view.width * view.height / view.focal**2 * self.reach**3 / 3
        found = []
        for cell in product(*map(range, low, high + 1)):
            rng = np.random.default_rng([self.seed, *(number % 2**32 for number in cell)])
            specks = rng.random((int(self.count * side**3 / volume + rng.random()), 4))
            specks[:, :3] = (specks[:, :3] + cell) * side + drift
            found.append(specks)
        specks = np.concatenate(found)
        return specks[:, :3], specks[:, 3]

    def picture(self, view: View, depth: np.ndarray, time: float, frame_width: int) -> np.ndarray:
        """(H, W) light that they add, over the scene's brightness. Near ones are out of focus, large and faint."""
        light = np.zeros(depth.shape, np.float32)
        positions, glows = self.near(view, time)
        distances = (view.position - positions) @ view.pose[:3, 2]
        pixels = view.project(positions)
        seen = (distances > 0) & (distances < self.reach) & ((pixels > 0) & (pixels < light.shape[::-1])).all(axis=1)
        for (x, y), distance, glow in zip(pixels[seen], distances[seen], glows[seen], strict=True):
            blur = min(self.reach / distance, _MOST_BLUR)
            radius, fade = _RADIUS * frame_width * blur, min(10 * (1 - distance / self.reach), 1)
            rows, columns = (slice(max(int(at - 3 * radius), 0), int(at + 3 * radius) + 1) for at in (y, x))
            down, across = np.arange(view.height)[rows, None] + 0.5 - y, np.arange(view.width)[columns] + 0.5 - x
            spot = np.exp(-(down**2 + across**2) / (2 * radius**2)) * (depth[rows, columns] > distance)
            light[rows, columns] += spot * 2 * glow * fade / blur
        return light
