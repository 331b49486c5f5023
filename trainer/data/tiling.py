"""Covering a picture with overlapping tiles, so that memory is bounded, and blending what is predicted for each."""

import math
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np


class Tile(NamedTuple):
    """Rows and columns, in the picture's pixels."""

    window: tuple[slice, slice]  # What the network sees.
    core: tuple[slice, slice]  # Up to the middle of each overlap. Its bounds need not be whole numbers.


def cover(
    shape: Sequence[int], size: int, overlap: int, scale: float = 1, slack: float = 0, on_grid: bool = False
) -> list[Tile]:
    """The fewest equal tiles of at most `size` that cover a picture, row by row.

    `size`, `overlap` and `slack` are in pixels of the picture as enlarged by `scale`. Each core reaches `slack` into
    its neighbours. `on_grid` starts the cores at multiples of `size - overlap`, for networks whose result depends on
    where their stride falls; the last tiles are then smaller.
    """

    def spans(length: int) -> list[tuple[slice, slice]]:
        shared = overlap / scale
        if on_grid:
            origin, step = -shared / 2, (size - overlap) / scale
            count = math.ceil(length / step)
        else:
            count = max(math.ceil((length * scale - overlap) / (size - overlap)), 1)
            origin, step = 0, (length - shared) / count
        margin = shared / 2 - slack / scale
        found = []
        for number in range(count):
            start, stop = round(origin + number * step), round(origin + (number + 1) * step + shared)
            core = slice(start + margin if number else 0, stop - margin if number < count - 1 else length)
            found.append((slice(max(start, 0), min(stop, length)), core))
        return found

    pairs = product(spans(shape[0]), spans(shape[1]))
    return [Tile((rows, columns), (down, across)) for (rows, down), (columns, across) in pairs]


def blend(tiles: Sequence[Tile], outputs: Iterable[np.ndarray]) -> np.ndarray:
    """One (..., H, W) map from each tile's (..., h, w). A tile's weight falls linearly towards its edges."""
    shape = [span.stop for span in tiles[-1].window]
    total, weights = None, np.zeros(shape, np.float32)
    for tile, output in zip(tiles, outputs, strict=True):
        if total is None:
            total = np.zeros((*output.shape[:-2], *shape), np.float32)
        fade = np.outer(*(np.minimum(np.arange(n) + 1, n - np.arange(n)) for n in output.shape[-2:]))
        total[..., *tile.window] += output * fade
        weights[tile.window] += fade
    return np.asarray(total) / weights
