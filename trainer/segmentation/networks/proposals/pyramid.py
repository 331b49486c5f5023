"""The scales and tiles in which a picture is seen. They depend on its size alone, and never on what is found."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....data.tiling import cover
from ...card import Inference

# Lengths are in pixels of a level, and an oyster's size is the root of its visible area.
USUAL_SIDE = 420
TILE, OVERLAP = 476, 84
CORE_SLACK = 8  # Two tiles put an oyster's centre in slightly different places, and one of them must take it.
LARGEST_LEVEL = 2400
STEPS = (1.7, 3)  # The least and the most by which one level is finer than the last.
LEAST_DEPTH = 2.5  # The finest level over the first, as far as the picture has that detail.
# A level leaves smaller oysters than the first of these to the next, and is left those below the second by the last.
HANDED_OVER = (24, 28)
GOOD_SIZE, SIZE_OVER_LENGTH, MOST_ENLARGEMENT = 46, 0.6, 1.2  # For oysters of a known length.


class PyramidTile(NamedTuple):
    window: tuple[slice, slice]  # As in `tiling.Tile`, in the picture's pixels.
    core: tuple[slice, slice]
    sizes: tuple[tuple[int, int], ...]  # To which the window is resized, for each test-time scale.
    smallest: float  # The sizes of the oysters that it may add.
    largest: float


def level_scales(shape: Sequence[int], inference: Inference, oyster_px: float | None = None) -> list[float]:
    """From the whole picture's scale to the finest. One is enough where the oysters' length is known."""
    own, first = math.sqrt(shape[0] * shape[1]), inference.side or USUAL_SIDE
    if oyster_px:
        return [max(first / own, min(GOOD_SIZE / (SIZE_OVER_LENGTH * oyster_px), MOST_ENLARGEMENT))]
    last = min(own, max(LEAST_DEPTH * first, inference.detail * own), LARGEST_LEVEL)
    finer = math.ceil(math.log(last / first, STEPS[1])) if last / first >= STEPS[0] else 0
    return (np.geomspace(first, last, 1 + finer) / own).tolist()


def pyramid(
    shape: Sequence[int], inference: Inference, patch: int, oyster_px: float | None = None
) -> list[PyramidTile]:
    """The tiles of all levels, the coarsest first."""
    scales, tiles = level_scales(shape, inference, oyster_px), []
    for level, scale in enumerate(scales):
        smallest = HANDED_OVER[0] if level < len(scales) - 1 else 0
        largest = HANDED_OVER[1] * scale / scales[level - 1] if level else math.inf
        for window, core in cover(shape, TILE, OVERLAP, scale, CORE_SLACK):
            lengths = np.array([span.stop - span.start for span in window])
            patches = ((lengths * scale * view / patch).round().clip(min=2) for view in inference.scales)
            sizes = tuple((int(rows) * patch, int(columns) * patch) for rows, columns in patches)
            tiles.append(PyramidTile(window, core, sizes, smallest, largest))
    return tiles
