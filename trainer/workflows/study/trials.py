"""One training and its score, at a small size."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ....shared.formats import SCORES
from ....shared.labels import resized_labels
from ...data.scaling import at_side
from ...labels.labelled import Labels, Sample
from ...segmentation.metrics import Figures
from ...segmentation.networks import network_class
from ...segmentation.prediction import score
from ...segmentation.recipes import Recipe
from ...segmentation.segmenter import Segmenter
from ...segmentation.sources import TrainingData
from ...segmentation.training import train_segmenter
from ...training.options import TrainingOptions
from ...training.pictures import PictureCache
from ...training.runs import RunFolder

Scores = dict[str, Figures]
"""By scene, and for `all`."""


@dataclass(frozen=True)
class Resized(Sample):
    """A frame at the study's size. A study goes over the same few frames many times, so it keeps them."""

    side: int = 0
    kept: PictureCache = field(default_factory=PictureCache, compare=False)

    def load_image(self) -> np.ndarray:
        return self.kept.get((self.image, "image"), lambda: at_side(Sample.load_image(self), self.side))

    def load_labels(self) -> Labels:
        def load() -> np.ndarray:
            return np.stack([resized_labels(one, *self.load_image().shape[:2]) for one in Sample.load_labels(self)[:2]])

        instances, ignore = self.kept.get((self.image, "labels"), load)
        return Labels(instances, ignore > 0)


def at_size(samples: Sequence[Sample], side: int) -> list[Sample]:
    kept = PictureCache()
    return [
        Resized(one.name, one.image, one.annotation, one.split, one.classes, side=side, kept=kept) for one in samples
    ]


def sized(recipe: Recipe, side: int, batch_size: int | None = None) -> Recipe:
    """The recipe on whole frames of this side."""
    tile = side - side % network_class(recipe.design.architecture).stride
    return replace(recipe, side=side, tile=tile, batch_size=batch_size or recipe.batch_size)


def score_trial(
    folder: Path, data: TrainingData, recipe: Recipe, training: TrainingOptions, scored: Sequence[Sample], cache: Path
) -> Scores:
    """Train and score, unless that is done. The model stays, without its checkpoint."""
    record = folder / "scores.json"
    if not record.exists():
        train_segmenter(folder, data, recipe, training, cache=cache)
        scores = score(Segmenter.load(folder, training.device, cache=cache), scored).scenes
        SCORES.write(record, {"scores": scores})
    RunFolder(folder).checkpoint.unlink(missing_ok=True)
    return SCORES.read(record)["scores"]
