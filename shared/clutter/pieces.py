"""What every kind of clutter is made of."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..noise import Waves


class Pieces(NamedTuple):
    """N pieces of K closed parts each, standing on z = 0. Lengths are in metres."""

    rings: np.ndarray  # (N, K, R, P, 3)
    paint: np.ndarray  # Broadcasts to (N, K, R, P, 4)


Maker = Callable[[int, np.random.Generator], Pieces]
Palette = Sequence[tuple[float, float, float]]


def each(count: int) -> tuple[int, ...]:
    """The shape of one number for each piece, beside its rings."""
    return (count, 1, 1, 1, 1)


def painted(count: int, rng: np.random.Generator, palette: Palette, cover: float = 1) -> np.ndarray:
    """A shade of one of the colours for each piece."""
    colours = np.array(palette)[rng.integers(len(palette), size=count)] * rng.uniform(0.6, 1.4, (count, 1))
    return np.column_stack([colours, np.full(count, cover)]).reshape(count, 1, 1, 1, 4)


def lumps(rings: np.ndarray, count: int, shortest: float, longest: float, rng: np.random.Generator) -> np.ndarray:
    """(N, K, R, P, 1) smooth noise of spread 1 over the same rings, or over each piece's own."""
    return Waves.draw(rng, shortest, longest, dimensions=3)(rings + rng.uniform(0, 99, (count, 1, 1, 1, 3)))[..., None]


def shaded(paint: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Paint whose colour is multiplied by a (..., 1) factor."""
    return paint * np.where([True, True, True, False], factor, 1)
