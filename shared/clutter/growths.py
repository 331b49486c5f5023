"""What is fixed to the seabed and grows: weed, kelp, corals and sponges."""

import numpy as np

from ..mesh import ball, lathe, rotation, tubes, unit
from ..noise import log_uniform, ramp, ring_noise
from .pieces import Pieces, each, lumps, painted, shaded

_WEEDS = [(0.07, 0.16, 0.02), (0.16, 0.13, 0.02), (0.14, 0.04, 0.025)]
_CORALS = [(0.36, 0.25, 0.12), (0.25, 0.26, 0.1), (0.42, 0.22, 0.2), (0.5, 0.45, 0.3), (0.18, 0.12, 0.08)]
_SPONGES = [(0.55, 0.16, 0.03), (0.55, 0.4, 0.06), (0.25, 0.1, 0.25), (0.3, 0.22, 0.14), (0.4, 0.06, 0.04)]


def _blades(length: np.ndarray, width: np.ndarray, rings: int, points: int, rng: np.random.Generator) -> np.ndarray:
    """Flattened tubes that rise from one holdfast and bend over, for (N, K, 1, 1) sizes."""
    rise = np.linspace(0, 1, rings)
    x, y, z = np.moveaxis(lathe(np.sin(0.25 + 2.75 * rise), rise, points), -1, 0)
    sweep, phase = rng.uniform(0.2, 1.1, length.shape), rng.uniform(0, 6, length.shape)
    ruffle = 0.35 * width * y**2 * np.sin(22 * z + phase + 2 * y)
    sway = 0.08 * length * z * np.sin(5 * z + phase)
    height = length * z * (1 - 0.65 * sweep * z) * (1.2 - 0.6 * sweep)
    blades = np.stack([length * sweep * z**1.4 + 0.0007 * x, sway + width * y, height + ruffle], axis=-1)
    return blades @ rotation(2, rng.uniform(0, 2 * np.pi, length.shape[:-1]))


def weed(count: int, rng: np.random.Generator) -> Pieces:
    shape = (count, 7, 1, 1)
    rings = _blades(rng.uniform(0.03, 0.14, shape), log_uniform(rng, 0.0007, 0.006, shape), 7, 4, rng)
    return Pieces(rings, painted(count, rng, _WEEDS))


def kelp(count: int, rng: np.random.Generator) -> Pieces:
    """Broad, ruffled blades. Short green ones are sea lettuce."""
    length = log_uniform(rng, 0.1, 0.45) * rng.uniform(0.5, 1.3, (count, 4, 1, 1))
    rings = _blades(length, length * rng.uniform(0.08, 0.3, length.shape), 18, 8, rng) * (1, 1, 0.6)
    return Pieces(rings, painted(count, rng, [(0.1, 0.06, 0.015), (0.05, 0.03, 0.012), *_WEEDS]))


def coral_heads(count: int, rng: np.random.Generator) -> Pieces:
    sphere = ball(26, 40)[7:]
    lobe = rng.uniform(0.45, 1.2)
    knobs = np.abs(lumps(sphere, count, lobe, 1.5 * lobe, rng))
    rings = sphere * (0.85 + rng.uniform(0.03, 0.25, each(count)) * knobs) * (1, 1, 0.8) + (0, 0, 0.3)
    return Pieces(
        rings * log_uniform(rng, 0.05, 0.22, each(count)), shaded(painted(count, rng, _CORALS), 0.5 + 0.6 * knobs)
    )


def coral_plates(count: int, rng: np.random.Generator) -> Pieces:
    """Tiers of shallow funnels, with pale, wavy margins."""
    radii, heights = np.array([0.2, 0.3, 1, 0.94, 0.7, 0.4, 0.1]), np.array([-0.6, 0.1, 0.4, 0.44, 0.36, 0.27, 0.22])
    waves = ring_noise(rng, (2, count, 4, 1), 28, 2, 9)[..., None] * radii[:, None, None] ** 2
    plates = lathe(radii, heights, 28) * (1 + 0.08 * waves[0]) + 0.05 * waves[1] * (0, 0, 1)
    plates = plates * rng.uniform(0.5, 1, (count, 4, 1, 1, 1)) @ rotation(0, rng.normal(0, 0.25, (count, 4, 1)))
    rings = (plates + rng.uniform((-0.9, -0.9, 0), (0.9, 0.9, 0.4), (count, 4, 1, 1, 3))) * log_uniform(
        rng, 0.05, 0.18, each(count)
    )
    return Pieces(rings, shaded(painted(count, rng, _CORALS), 1 + ramp(radii, 0.9, 1)[:, None, None]))


def _fingers(count: int, fingers: int, spread: float, rng: np.random.Generator) -> np.ndarray:
    """(N * K, 5, 3) paths of about unit length. The later half fork from the earlier."""
    directions = unit(rng.normal((0, 0, 1), (spread, spread, 0.2), (count, fingers, 1, 3)))
    steps = (directions + rng.normal(0, 0.2, (count, fingers, 5, 3))) * rng.uniform(0.1, 0.25, (count, fingers, 1, 1))
    paths = steps.cumsum(2) - steps[:, :, :1] + directions * (0.3, 0.3, 0)
    half = fingers // 2
    paths[:, half:] = paths[:, :half, 2:3] + 0.7 * (paths[:, half:] - paths[:, half:, :1])
    return paths.reshape(-1, 5, 3)


def coral_branches(count: int, rng: np.random.Generator) -> Pieces:
    radii = rng.uniform(0.035, 0.11) * np.array([1.1, 1, 0.95, 0.85, 0.45])
    rings = tubes(_fingers(count, 28, 0.9, rng), radii, 5).reshape(count, 28, 5, 5, 3)
    tips = np.array([0.5, 0.7, 1, 1.3, 2])[:, None, None]
    return Pieces(rings * log_uniform(rng, 0.07, 0.22, each(count)), shaded(painted(count, rng, _CORALS), tips))


def finger_sponges(count: int, rng: np.random.Generator) -> Pieces:
    """Thick tubes, each with a dark mouth."""
    paths = _fingers(count, 8, 0.45, rng)
    paths[:, -1] = paths[:, -2] + 0.1 * (paths[:, -1] - paths[:, -2])
    radii = rng.uniform(0.09, 0.2, (len(paths), 1)) * np.array([0.8, 1, 1.1, 0.95, 0.5])
    rings = tubes(paths, radii, 8).reshape(count, 8, 5, 8, 3) * log_uniform(rng, 0.04, 0.15, each(count))
    return Pieces(rings, shaded(painted(count, rng, _SPONGES), np.array([0.7, 1, 1, 1.1, 0.1])[:, None, None]))


def cushion_sponges(count: int, rng: np.random.Generator) -> Pieces:
    sphere = ball(14, 20)
    pores = 1 - 0.9 * (rng.random((count, 1, 14, 20, 1)) < 0.04)
    rings = sphere * (1 + 0.2 * lumps(sphere, count, 0.6, 2, rng)) * (0.85 + 0.15 * pores) + (0, 0, 0.3)
    return Pieces(rings * log_uniform(rng, 0.02, 0.07, each(count)), shaded(painted(count, rng, _SPONGES), pores))
