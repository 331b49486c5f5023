"""What is wrong with a repainted image, if anything. The paper judges this by eye."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ...shared.labels import resized_labels
from ..data.folders import spread
from ..data.images import read_image
from ..data.quality import band
from ..data.scaling import at_most, at_side
from ..labels.shapes import IGNORE, Mark, Shape
from ..translation.drift import measure_drift
from .sorting import SortedPicture
from .water import tint_of

SIDE, SPECKLE_SIDE = 128, 540
CELL = 4  # Of Lab's a and b: about the least difference that shows.
MOST_PICTURES = 100
BLACK, WHITE = 8, 247

MOST_BURNT = 0.03
DARKEST = 0.25
MOST_SPECKLE = 8
MOST_FOREIGN = 0.03
MOST_FOREIGN_ON_OBJECTS = 0.1


@dataclass(frozen=True)
class Gamut:
    """The hues and saturations that occur in real pictures of one water."""

    seen: np.ndarray

    @classmethod
    def of(cls, pictures: Sequence[SortedPicture]) -> "Gamut":
        seen = np.zeros((256 // CELL,) * 2, np.uint8)
        for picture in spread(pictures, MOST_PICTURES):
            cells, counts = np.unique(_cells(read_image(picture.path, at_least=SIDE)), return_counts=True)
            seen.flat[cells[counts > counts.sum() / 500]] = 1  # A diver's glove is no colour of the water.
        return cls(cv2.dilate(seen, np.ones((3, 3), np.uint8)) > 0)

    def is_foreign(self, picture: np.ndarray) -> np.ndarray:
        """For each pixel of the picture at `SIDE`."""
        return ~self.seen.ravel()[_cells(picture)]


def _cells(picture: np.ndarray) -> np.ndarray:
    lab = cv2.cvtColor(at_side(picture, SIDE), cv2.COLOR_RGB2Lab).astype(int) // CELL
    return lab[..., 1] * (256 // CELL) + lab[..., 2]


def burnt_share(picture: np.ndarray) -> float:
    grey = cv2.cvtColor(at_side(picture, SIDE), cv2.COLOR_RGB2GRAY)
    return float(((grey < BLACK) | (grey > WHITE)).mean())


def speckle(before: np.ndarray, after: np.ndarray) -> float:
    """The strength of the worst specks of colour that no mix of the original's channels explains, in levels of 255."""
    before, after = (at_most(picture, SPECKLE_SIDE) for picture in (before, after))
    old, new = (band(picture.astype(np.float32), 1, 4).reshape(-1, 3) for picture in (before, after))
    hues = new - new.mean(axis=1, keepdims=True)
    unexplained = np.linalg.norm(hues - old @ np.linalg.lstsq(old[::7], hues[::7], rcond=None)[0], axis=1)
    clipped = cv2.dilate((after.max(axis=2) > WHITE).view(np.uint8), np.ones((9, 9), np.uint8))  # That shifts hues too.
    return float(np.percentile(unexplained * (1 - clipped.ravel()), 99.5))


def find_artefacts(before: np.ndarray, after: np.ndarray, shapes: Sequence[Shape], gamut: Gamut) -> list[str]:
    instances, foreign = _instances(shapes, before.shape[:2]), gamut.is_foreign(after)
    on_objects = foreign[resized_labels(instances, *foreign.shape) > 0]
    faults = {
        "parts are burnt out to white or black": burnt_share(after) - burnt_share(before) > MOST_BURNT,
        "it is too dark": tint_of(after).max() < min(DARKEST, tint_of(before).max() / 2),
        "it is speckled with colour": speckle(before, after) > MOST_SPECKLE,
        "it has colours that this water never shows": foreign.mean() > MOST_FOREIGN,
        "objects have colours that this water never shows": on_objects.sum()
        > MOST_FOREIGN_ON_OBJECTS * on_objects.size,
    }
    drift = measure_drift(before, after, instances)
    return [reason for reason, found in faults.items() if found] + drift.reasons("an object")


def _instances(shapes: Sequence[Shape], size: tuple[int, ...]) -> np.ndarray:
    """Here a box counts as its object's pixels. Small ones lie on top."""
    instances = np.zeros(size, np.int32)
    objects = [shape for shape in shapes if not isinstance(shape, Mark) and shape.label != IGNORE]
    for number, shape in enumerate(sorted(objects, key=lambda s: -np.prod(s.bounds[2:] - s.bounds[:2])), 1):
        shape.paint(instances, number)
    return instances
