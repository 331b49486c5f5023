"""The oysters of one picture."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from ...shared.labels import resized_labels
from ..data.scaling import resized
from ..labels.shapes import OYSTER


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
        if kept.all():
            return self
        numbers = np.concatenate([[0], np.cumsum(kept) * kept]).astype(np.int32)
        classes = list(compress(self.classes, kept))
        return Detections(numbers[self.instances], self.confidences[kept], self.uncertainty, classes)


def outlined(owners: np.ndarray, sureness: np.ndarray, threshold: float, height: int, width: int) -> np.ndarray:
    """Small maps as a large instance map. Enlarged sureness gives a smooth outline where enlarged labels step."""
    return resized_labels(owners.astype(np.int32), height, width) * (resized(sureness, height, width) > threshold)
