"""Augmented training tiles with their targets."""

import functools
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from .....shared.labels import resized_labels
from ....data.scaling import side_of
from ....labels.labelled import Sample
from ....labels.splits import scene_of
from ....training.budget import GOLDEN
from ....training.pictures import PictureCache
from ...recipes import Recipe
from ...sources import TrainingData
from .augment import random_view, random_water
from .masks import IGNORED

VIEWS_A_FRAME = 24
LEAST_REPEATS = 4  # Encoding a view costs far more than a step on it, so a short run gets fewer views.
SCENE_BALANCE = 0.75  # 1 would give a scene of one frame as many views as one of a thousand.
SIZE_BALANCE = 0.75  # The same, for a small oyster's anchors beside a large one's.
ANCHORS = 32
OTHER_WATER_SHARE = 0.5


def view_counts(data: TrainingData, recipe: Recipe, steps: int) -> list[int]:
    """How many different views of each source a run of this length draws."""
    frames, real = np.array([len(source.samples) for source in data.sources]), len(data.real)
    wanted = [*[recipe.views / 2] * real, *recipe.views * frames[real:] / frames[real:].sum()]
    draws = data.shares(recipe) * steps * recipe.batch_size
    counts = np.minimum(np.clip(wanted, frames, VIEWS_A_FRAME * frames), draws / LEAST_REPEATS)
    return [math.ceil(count) for count in counts]


class Views:
    """A fixed stock of augmented tiles. None depends on the seed, so that runs can share their features."""

    def __init__(self, data: TrainingData, recipe: Recipe, steps: int, cells: int) -> None:
        self.sources, self.data, self.tile, self.cells = data.sources, data, recipe.tile, cells
        self.shares, self.counts = data.shares(recipe), view_counts(data, recipe, steps)
        self._ends = [_frame_ends(source.samples, recipe.views // 2) for source in data.sources]
        self._images, self._labels = PictureCache(), PictureCache()

    def __call__(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An 8-bit image, its (cells, cells) instances, and the flat numbers of the cells that must propose."""
        source = random.choice(len(self.sources), p=self.shares)
        image, instances = self.view(source, int(random.integers(self.counts[source])))
        ids = instances.ravel().clip(min=0)
        weights = (ids > 0) * np.bincount(ids).clip(min=4)[ids] ** -SIZE_BALANCE + 1e-12
        return image, instances.astype(np.int64), random.choice(len(ids), ANCHORS, p=weights / weights.sum())

    def view(self, source: int, number: int) -> tuple[np.ndarray, np.ndarray]:
        cut = functools.cache(lambda: self._cut(source, number))
        key = source, number
        return self._images.get(key, lambda: cut()[0]), self._labels.get(key, lambda: cut()[1])

    def _cut(self, source: int, number: int) -> tuple[np.ndarray, np.ndarray]:
        random = np.random.default_rng(number)
        # Golden steps spread any first so many views evenly over the frames.
        sample = self.sources[source].samples[int(np.searchsorted(self._ends[source], number * GOLDEN % 1))]
        image, labels = sample.load_image(), sample.load_labels()
        scale = (self.sources[source].side or side_of(image)) / side_of(image)
        image, instances = random_view(
            image, np.where(labels.ignore, IGNORED, labels.instances), scale, self.tile, random
        )
        # From a stream of its own, so that the other views stay those of a run without styles.
        image = self.data.perhaps_styled(image, np.random.default_rng([number, 1]))
        if random.random() < OTHER_WATER_SHARE:
            image = random_water(image, random)
        return image, resized_labels(instances, self.cells, self.cells)


def _frame_ends(samples: Sequence[Sample], views: int) -> np.ndarray:
    """Where each frame's part of the span from 0 to 1 ends. A long video's frames say less each than a short one's."""
    scenes = [*map(scene_of, samples)]
    sizes = Counter(scenes)
    weights = np.array([sizes[scene] ** -SCENE_BALANCE for scene in scenes])
    for _ in range(10):  # Each frame keeps two views if it can. Raising some raises the sum, so repeat.
        weights = weights.clip(min=weights.sum() / max(views / 2, len(samples)))
    ends = np.cumsum(weights)
    return ends / ends[-1]
