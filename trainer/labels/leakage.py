"""Keeping test frames out of training, even when they were renamed, saved again, scaled or mirrored."""

import filecmp
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from ...shared.errors import UserError, first_few
from ..data.images import READERS, read_image
from ..data.pixels import TURNS, turn
from ..data.quality import band, shrink, unit

_SIDE = 96
_CELLS = 6
_CANDIDATE = 0.85  # Correlation of coarse detail from which a pair gets a closer look.
_SAME_CELL = 0.8
_FAINTEST = 0.5  # Grey levels. Detail below this is what compression leaves on an even surface.


def refuse_overlap(training: Iterable[Path], test: Iterable[Path]) -> None:
    if copies := find_copies(training, test):
        pairs = first_few([f"{copy} is {original}" for copy, original in copies])
        raise UserError(
            f"The training data holds {len(copies)} of the test frames, so a score would mean nothing: {pairs}. "
            "Remove them from one of the two."
        )


def find_copies(training: Iterable[Path], test: Iterable[Path]) -> list[tuple[Path, Path]]:
    """Each training image that is also a test image, with that image. Only the test images are held in memory."""
    originals = list(test)
    if not originals:
        return []
    by_bytes: dict[int, list[Path]] = {}
    for path in originals:
        by_bytes.setdefault(path.stat().st_size, []).append(path)

    with ThreadPoolExecutor(READERS) as pool:
        thumbnails = list(pool.map(_thumbnail, originals))
        signatures = np.stack([_signature(thumbnail) for thumbnail in thumbnails])

        def original_of(path: Path) -> Path | None:
            for original in by_bytes.get(path.stat().st_size, []):
                if filecmp.cmp(path, original, shallow=False):
                    return original
            thumbnail = _thumbnail(path)
            views = [turn(thumbnail, orientation) for orientation in TURNS]
            likeness = np.einsum("vk,tk->vt", np.stack([_signature(view) for view in views]), signatures)
            close = np.argwhere(likeness > _CANDIDATE)
            return next((originals[index] for view, index in close if _same(views[view], thumbnails[index])), None)

        paths = list(training)
        return [(path, found) for path, found in zip(paths, pool.map(original_of, paths), strict=True) if found]


def _thumbnail(path: Path) -> np.ndarray:
    return shrink(cv2.cvtColor(read_image(path, at_least=4 * _SIDE), cv2.COLOR_RGB2GRAY).astype(np.float32), _SIDE)


def _signature(thumbnail: np.ndarray) -> np.ndarray:
    return unit(band(shrink(thumbnail, 24), 0.7, 2))


def _cells(thumbnail: np.ndarray) -> np.ndarray:
    side = _SIDE // _CELLS
    cells = band(thumbnail, 0.7, 2).reshape(_CELLS, side, _CELLS, side).swapaxes(1, 2).reshape(_CELLS**2, -1)
    return cells - cells.mean(axis=1, keepdims=True)


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether detail agrees all over the picture. Burnt-in text on empty water agrees in a few cells only."""
    a, b = _cells(first), _cells(second)
    detailed = np.maximum(a.std(axis=1), b.std(axis=1)) > _FAINTEST
    agrees = (a * b).mean(axis=1) > _SAME_CELL * a.std(axis=1) * b.std(axis=1)
    return bool(detailed.mean() > 0.4 and agrees[detailed].mean() > 0.9)
