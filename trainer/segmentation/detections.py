"""The oysters of one picture, and the canvas on which they are gathered."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from ...shared.labels import resized_labels
from ..data.scaling import resized
from ..labels.shapes import OYSTER

MOST_TAKEN = 0.4  # An oyster is a duplicate if others already hold this share of it.


@dataclass(frozen=True)
class Detections:
    instances: np.ndarray  # (H, W): 0 is background, and the oysters are numbered from 1.
    confidences: np.ndarray  # Of each oyster in turn, from 0 to 1.
    uncertainty: float = 0  # Higher where the model is less sure of the picture.
    classes: Sequence[str] = ()  # Of each oyster in turn. Left out, each is `oyster`.

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", list(self.classes) or [OYSTER] * len(self.confidences))

    def __repr__(self) -> str:
        return f"<Detections in {self.instances.shape[1]} x {self.instances.shape[0]}: {dict(Counter(self.classes))}>"

    @property
    def count(self) -> int:
        return len(self.confidences)

    @property
    def areas(self) -> np.ndarray:
        return np.bincount(self.instances.ravel(), minlength=self.count + 1)[1:]

    def only(self, kept: np.ndarray) -> "Detections":
        """Those for which `kept` is true, numbered anew."""
        numbers = np.concatenate([[0], np.cumsum(kept) * kept]).astype(np.int32)
        classes = list(compress(self.classes, kept))
        return Detections(numbers[self.instances], self.confidences[kept], self.uncertainty, classes)


def outlined(owners: np.ndarray, sureness: np.ndarray, threshold: float, height: int, width: int) -> np.ndarray:
    """Small maps as a large instance map. Enlarged sureness gives a smooth outline where enlarged labels step."""
    return resized_labels(owners.astype(np.int32), height, width) * (resized(sureness, height, width) > threshold)


class Canvas:
    """Gathers the oysters of overlapping windows, each once."""

    def __init__(self, height: int, width: int) -> None:
        self._instances = np.zeros((height, width), np.int32)
        self._confidences: list[float] = []
        self._uncertainties: list[float] = []

    def add(self, found: Detections, window: tuple[slice, slice], core: tuple[slice, slice]) -> None:
        """Oysters centred outside the core are left to the window that sees them whole."""
        target, count = self._instances[window], len(found.confidences) + 1
        places = np.nonzero(found.instances)
        ids = found.instances[places]
        areas = np.bincount(ids, minlength=count)
        kept = np.bincount(ids, target[places] > 0, count) < MOST_TAKEN * areas
        for positions, outer, inner in zip(places, window, core, strict=True):
            centres = outer.start + np.bincount(ids, positions, count) / areas.clip(min=1)
            kept &= (inner.start <= centres) & (centres < inner.stop)
        numbers = ((len(self._confidences) + np.cumsum(kept)) * kept).astype(np.int32)
        np.copyto(target, numbers[found.instances], where=target == 0)
        self._confidences.extend(found.confidences[kept[1:]])
        self._uncertainties.append(found.uncertainty)

    def found(self) -> Detections:
        return Detections(self._instances, np.array(self._confidences), float(np.mean(self._uncertainties)))
