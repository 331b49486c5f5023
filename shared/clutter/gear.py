"""What surveyors and fishers leave in the picture."""

import numpy as np

from ..mesh import lathe, rotation, tubes
from ..noise import Waves, log_uniform
from .pieces import Pieces, painted, shaded

LENGTH = 2.4  # Metres of a rope or a tape


def _lines(count: int, steps: int, slack: float, rng: np.random.Generator) -> np.ndarray:
    """(N, R, 3) paths along x that meander by about `slack` metres."""
    x = np.tile(np.linspace(-LENGTH / 2, LENGTH / 2, steps), (count, 1))
    y = slack * Waves.draw(rng, 0.6, 3, dimensions=1, count=4)((x + rng.uniform(0, 99, (count, 1)))[..., None])
    return np.stack([x, y - y[:, [steps // 2]], 0 * x], axis=-1)


def ropes(count: int, rng: np.random.Generator) -> Pieces:
    """Three twisted strands."""
    paths, radius = _lines(count, 300, 0.08, rng)[:, None], log_uniform(rng, 0.003, 0.009, (count, 1, 1))
    twist = 0.8 * np.arange(300) + np.arange(3)[:, None] * 2 * np.pi / 3
    strands = paths + radius[..., None] * np.stack([0 * twist, np.cos(twist), np.sin(twist) + 2], axis=-1)
    rings = tubes(strands.reshape(-1, 300, 3), radius.repeat(3)[:, None], 4).reshape(count, 3, 300, 4, 3)
    colours = [(0.5, 0.42, 0.25), (0.05, 0.2, 0.45), (0.6, 0.5, 0.05), (0.6, 0.6, 0.55), (0.06, 0.06, 0.05)]
    return Pieces(rings, painted(count, rng, colours))


def tapes(count: int, rng: np.random.Generator) -> Pieces:
    """A measuring tape, with a mark at every other centimetre."""
    section = np.array([(0, 1, 0.0), (0, 0.2, 0.03), (0, -1, 0.0), (0, 0.2, -0.03)]) * 0.007 + (0, 0, 0.003)
    rings = _lines(count, 480, 0.015, rng)[:, None, :, None] + section
    marks = (np.arange(480) % 4 == 0)[:, None] & (np.arange(4) < 2)
    return Pieces(rings, shaded(painted(count, rng, [(0.7, 0.7, 0.65), (0.7, 0.58, 0.06)]), 1 - 0.9 * marks[..., None]))


def debris(count: int, rng: np.random.Generator) -> Pieces:
    """Tangles of planks, pipes and tanks, as on a wreck."""
    profile = lathe(np.array([0.3, 0.95, 1, 1, 0.95, 0.3]), np.array([-1, -0.99, -0.9, 0.9, 0.99, 1]), 12)
    parts, squareness = (count, 4, 1, 1), rng.choice([1, 3], (count, 4, 1, 1, 1))
    bars = (profile * squareness ** np.array([1, 1, 0])).clip(-1, 1) * log_uniform(rng, 0.012, 0.07, (*parts, 3))
    bars[..., 2] *= rng.uniform(2, 7, parts)
    turns = rotation(0, rng.normal(np.pi / 2, 0.5, parts[:3])) @ rotation(2, rng.uniform(0, np.pi, parts[:3]))
    colours = [(0.015, 0.015, 0.02), (0.22, 0.09, 0.04), (0.35, 0.35, 0.33), (0.2, 0.17, 0.1), (0.55, 0.4, 0.04)]
    paint = painted(4 * count, rng, colours).reshape(*parts, 4)
    return Pieces(bars @ turns + rng.normal((0, 0, 0.06), 0.05, (*parts, 3)), paint)


def quadrats(count: int, rng: np.random.Generator) -> Pieces:
    """Square frames of pipe, 25 or 50 cm wide, with bands of tape."""
    along = np.linspace(-0.52, 0.52, 31)
    sides = np.column_stack([along, np.full(31, 0.5), 0 * along]) @ rotation(2, np.arange(4) * np.pi / 2)
    paths = sides * rng.choice([0.25, 0.5], (count, 1, 1, 1))
    rings = tubes(paths.reshape(-1, 31, 3), 0.01, 8).reshape(count, 4, 31, 8, 3)
    bands = 1 - rng.choice([0, 0.92], (count, 1, 1, 1, 1)) * (np.arange(31) // 3 % 2)[:, None, None]
    return Pieces(rings, shaded(painted(count, rng, [(0.7, 0.7, 0.66), (0.7, 0.3, 0.04)]), bands))
