"""Choosing, cutting and keeping the pictures that examples are cut from."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")
CACHE_BYTES = 400 * 2**20


def pick(items: Sequence[T], random: np.random.Generator) -> T:
    return items[random.integers(len(items))]


def random_tile(picture: np.ndarray, tile: int, random: np.random.Generator) -> np.ndarray:
    """A square from (..., H, W, C) pictures, which are mirrored outwards if they are too small."""
    top, left = (random.integers(max(length - tile, 0) + 1) for length in picture.shape[-3:-1])
    cut = picture[..., top : top + tile, left : left + tile, :]
    missing = [0] * (cut.ndim - 3) + [tile - cut.shape[-3], tile - cut.shape[-2], 0]
    return np.pad(cut, [(0, length) for length in missing], "symmetric")


class PictureCache:
    """Keeps what it is given until it is full. Draws are uniform, so evicting would gain nothing."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, np.ndarray] = {}
        self._room = CACHE_BYTES

    def get(self, key: Hashable, load: Callable[[], np.ndarray]) -> np.ndarray:
        if key in self._kept:
            return self._kept[key]
        picture = load()
        if picture.nbytes <= self._room:
            self._kept[key] = picture
            self._room -= picture.nbytes
        return picture
