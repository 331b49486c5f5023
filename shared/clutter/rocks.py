"""Stone, concrete and broken shell."""

import numpy as np

from ..mesh import ball, lathe, rotation, unit
from ..noise import log_uniform, ramp
from .pieces import Pieces, each, lumps, painted, shaded

_ROCKS = [(0.2, 0.19, 0.17), (0.1, 0.1, 0.1), (0.3, 0.24, 0.16), (0.4, 0.38, 0.34)]


def _split(sphere: np.ndarray, count: int, faces: int, rng: np.random.Generator) -> np.ndarray:
    """Balls with faces split off. The rocks of one place are alike in how angular they are."""
    rings, nearest = np.broadcast_to(sphere, (count, 1, *sphere.shape)).astype(np.float32), rng.uniform(0.35, 0.8)
    for _ in range(faces):
        normal = unit(rng.standard_normal((count, 1, 1, 3, 1), np.float32).swapaxes(-1, -2))
        beyond = rings @ normal.swapaxes(-1, -2) - rng.uniform(nearest, 1, each(count)).astype(np.float32)
        rings = rings - normal * np.maximum(beyond, 0)
    return rings


def _settled(rings: np.ndarray, radii: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    count = len(rings)
    stretched = rings * rng.uniform((0.7, 0.6, 0.45), (1.3, 1.1, 1), (count, 1, 1, 1, 3))
    return (stretched @ rotation(0, rng.normal(0, 0.4, (count, 1, 1))) + (0, 0, 0.25)) * radii


def stones(count: int, rng: np.random.Generator) -> Pieces:
    rings = _split(ball(7, 11), count, 4, rng)
    rings = _settled(
        rings * (1 + 0.1 * lumps(rings, count, 1, 4, rng)), log_uniform(rng, 0.006, 0.04, each(count)), rng
    )
    return Pieces(rings, painted(count, rng, _ROCKS, 0.7))


def cobbles(count: int, rng: np.random.Generator) -> Pieces:
    rings = _split(ball(10, 16), count, 8, rng)
    rings = rings * (1 + rng.uniform(0.03, 0.13) * lumps(rings, count, 0.5, 2.5, rng))
    return Pieces(_settled(rings, log_uniform(rng, 0.03, 0.11, each(count)), rng), painted(count, rng, _ROCKS, 0.5))


def boulders(count: int, rng: np.random.Generator) -> Pieces:
    rings = _split(ball(22, 36), count, 12, rng)
    pits = np.abs(lumps(rings, count, 0.25, 1.2, rng)) - 0.8
    radii = np.exp(rng.normal(np.log(log_uniform(rng, 0.1, 0.3)), 0.35, each(count)))
    rings = _settled(rings * (1 + rng.uniform(0.02, 0.16) * pits), radii, rng)
    return Pieces(rings, painted(count, rng, [_ROCKS[rng.integers(len(_ROCKS))]], rng.uniform(0, 0.6)))


def reef_balls(count: int, rng: np.random.Generator) -> Pieces:
    """Concrete domes, with two rows of holes and one on top."""
    sphere, turns = ball(64, 72)[26:], np.arange(12) * np.pi / 6
    holes = np.column_stack([np.cos(turns), np.sin(turns), np.where(np.arange(12) % 2, 0.25, 0.9)])
    holes = unit(np.vstack([holes, (0, 0, 1)]) + rng.normal(0, 0.06, (count, 1, 1, 13, 3)))
    hole = ramp((sphere @ holes.swapaxes(-1, -2)).max(-1, keepdims=True), 0.975, 0.985)
    rings = sphere * (1 - 0.45 * hole + 0.015 * lumps(sphere, count, 0.15, 1, rng)) * (1, 1, 1.25)
    return Pieces(
        rings * rng.uniform(0.22, 0.36, each(count)), shaded(painted(count, rng, _ROCKS[3:]), 1 - 0.95 * hole)
    )


def shell_hash(count: int, rng: np.random.Generator) -> Pieces:
    plate = lathe(np.array([1, 0.6]), np.array([0, 0.2]), 5) * rng.uniform(0.4, 1.2, (count, 1, 1, 5, 1))
    rings = plate @ rotation(0, rng.normal(0, 0.35, (count, 1, 1))) * log_uniform(rng, 0.002, 0.013, each(count))
    return Pieces(rings, painted(count, rng, [(0.6, 0.57, 0.5), (0.4, 0.36, 0.3), (0.2, 0.2, 0.22)]))
