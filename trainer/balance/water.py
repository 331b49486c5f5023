"""The colour of the water in a picture."""

import colorsys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..data.images import READERS, read_image
from ..data.scaling import at_side

COLOURS = ("green", "blue", "deep-blue", "white")
SIDE = 48

PALEST_CAST = 1 / 3  # Saturation.
GREEN_FROM, BLUE_FROM, DEEP_FROM, WARM_FROM = 45, 160, 200, 270  # Degrees of hue.
DARK = 0.35  # Value.


def tint_of(picture: np.ndarray) -> np.ndarray:
    """The median colour, from 0 to 1. Animals, gear and black borders hardly move it."""
    return np.median(at_side(picture, SIDE).reshape(-1, 3), axis=0) / 255


def tints_of(paths: Sequence[Path]) -> np.ndarray:
    with ThreadPoolExecutor(READERS) as pool:
        tints = pool.map(lambda path: tint_of(read_image(path, at_least=SIDE)), paths)
        return np.reshape([*tqdm(tints, "Sorting by colour", len(paths), leave=False, unit="image", delay=2)], (-1, 3))


def colour_of(tint: np.ndarray) -> str:
    """White is water without a cast: pale, or so shallow or well lit that the seabed's own warm colours show."""
    turn, saturation, brightness = colorsys.rgb_to_hsv(*tint)
    hue = 360 * turn
    if (saturation < PALEST_CAST and brightness >= DARK) or not GREEN_FROM <= hue < WARM_FROM:
        return "white"
    if hue < BLUE_FROM:
        return "green"
    return "blue" if hue < DEEP_FROM and brightness >= DARK else "deep-blue"


def nearest(tint: np.ndarray, centres: Mapping[str, Sequence[float]]) -> str:
    return min(centres, key=lambda colour: float(np.linalg.norm(tint - centres[colour])))
