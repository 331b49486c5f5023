"""Instance maps: their boxes, and pictures of them. Blender and the trainer draw the same ones."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


def describe_instances(instances: np.ndarray) -> list[dict[str, Any]]:
    """The id, pixel box [x, y, width, height] and pixel area of each instance in an (H, W) map."""
    rows, columns = np.nonzero(instances)
    order = np.argsort(instances[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]
    ids, starts, areas = np.unique(instances[rows, columns], return_index=True, return_counts=True)
    left, top = (np.minimum.reduceat(axis, starts) for axis in (columns, rows))
    right, bottom = (np.maximum.reduceat(axis, starts) + 1 for axis in (columns, rows))
    boxes = np.stack([left, top, right - left, bottom - top], axis=1)
    return [{"id": int(i), "box": box.tolist(), "area": int(a)} for i, box, a in zip(ids, boxes, areas, strict=True)]


def resized_labels(labels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Each new pixel takes the label under its centre."""
    rows, columns = ((np.arange(new) + 0.5) * old / new for old, new in zip(labels.shape, (height, width), strict=True))
    return labels[rows.astype(int)][:, columns.astype(int)]


def id_colours(ids: np.ndarray) -> np.ndarray:
    """A bright 8-bit colour for each id, and black for 0. Golden-ratio hues keep neighbouring ids apart."""
    hues = np.arange(int(ids.max(initial=0)) + 1)[:, None] * 0.618034 + np.array([0, 2 / 3, 1 / 3])
    palette = (60 + 195 * np.clip(np.abs(hues % 1 * 6 - 3) - 1, 0, 1)).astype(np.uint8)
    palette[0] = 0
    return palette[ids]


def overlay(image: np.ndarray, instances: np.ndarray, ignore: np.ndarray | None = None) -> np.ndarray:
    """An (H, W, 3) 8-bit image with each instance tinted and outlined in its colour, and ignored regions striped."""
    padded = np.pad(instances, 1, mode="edge")
    neighbours = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    on_edge = np.any([neighbour != instances for neighbour in neighbours], axis=0)
    opacity = (np.where(on_edge, np.float32(1), np.float32(0.25)) * (instances > 0))[..., None]
    picture = (image * (1 - opacity) + id_colours(instances) * opacity).round().astype(np.uint8)
    if ignore is not None:
        rows, columns = np.nonzero(ignore)
        stripes = (rows + columns) % 4 == 0
        picture[rows[stripes], columns[stripes]] = 255
    return picture


def sheet(tiles: Sequence[np.ndarray], columns: int, gap: int = 4) -> np.ndarray:
    """(H, W, 3) 8-bit pictures in a grid, each centred in a cell as large as the largest."""
    height, width = (max(tile.shape[axis] for tile in tiles) + gap for axis in (0, 1))
    columns = min(columns, len(tiles))
    page = np.full((math.ceil(len(tiles) / columns) * height + gap, columns * width + gap, 3), 24, np.uint8)
    for number, tile in enumerate(tiles):
        top = number // columns * height + (height + gap - tile.shape[0]) // 2
        left = number % columns * width + (width + gap - tile.shape[1]) // 2
        page[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    return page
