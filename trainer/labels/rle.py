"""Run-length masks. The work goes with the size of the object, and not with that of its image."""

from typing import Any

import numpy as np
from pycocotools import mask as rle

from ..data.pixels import Size
from .shapes import Region


def from_rows(label: str, counts: Any, size: Size) -> Region:
    """`counts` are the lengths of background and object in turn, row after row."""
    runs, (height, width) = np.array(counts, np.int64), size
    if runs.min(initial=0) < 0 or runs.sum(dtype=float) != height * width:
        raise ValueError(f"the runs of a mask do not add up to its {height * width:,} pixels")
    ends, is_object = runs.cumsum(), np.arange(len(runs)) % 2 == 1
    if not len(filled := np.flatnonzero(is_object & (runs > 0))):
        return Region(label, np.zeros((0, 0), bool))
    top, bottom = int(ends[filled[0] - 1] // width), int((ends[filled[-1]] - 1) // width + 1)
    lengths = np.diff(ends.clip(top * width, bottom * width), prepend=top * width)
    return Region(label, np.repeat(is_object, lengths).reshape(-1, width), top).cropped()


def from_coco(label: str, counts: str | list[int], size: Size) -> Region:
    """pycocotools would fill what damaged runs leave out with whatever its memory held."""
    turned = from_rows(label, _unpacked(counts) if isinstance(counts, str) else counts, Size(*size[::-1]))
    return Region(label, turned.pixels.T, turned.left, turned.top)


def to_coco(region: Region, size: Size) -> str:
    """For a region that lies within the image."""
    columns, rows = np.nonzero(np.diff(region.pixels.T, prepend=False, append=False))
    places, uses = np.unique((columns + region.left) * size.height + rows + region.top, return_counts=True)
    # A run that ends at the foot of one column and starts again at the head of the next is one run.
    runs = np.diff(places[uses == 1], prepend=0, append=size.height * size.width)
    encoded: Any = {"size": list(size), "counts": np.trim_zeros(runs, "b").tolist()}
    encoded = rle.frPyObjects(encoded, *size)
    return encoded["counts"].decode()


def _unpacked(text: str) -> np.ndarray:
    """A character holds five bits of a number, and a sixth if more follow. From the fourth on, runs are differences."""
    codes = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - ord("0")
    lasts = np.flatnonzero(codes < 32)
    if not len(lasts):
        return lasts
    digits = np.diff(lasts, prepend=-1)
    firsts = lasts + 1 - digits
    places = np.arange(lasts[-1] + 1) - np.repeat(firsts, digits)
    runs = np.add.reduceat((codes[: len(places)] & 31) << 5 * places, firsts)
    runs -= (codes[lasts] >> 4 & 1) << 5 * digits  # The highest bit is the sign.
    for start in (1, 2):
        runs[start::2] = runs[start::2].cumsum()
    return runs
