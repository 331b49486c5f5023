"""Augmented training tiles with their targets."""

import functools
import math
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from .....shared.labels import resized_labels
from ....data.scaling import side_of
from ....labels.sample import Sample
from ....labels.splits import scene_of
from ....training.budget import GOLDEN
from ....training.pictures import PictureCache, pick
from ...recipes import Recipe
from ...sources import Source, TrainingData
from .augment import random_recording, random_view, random_water
from .masks import IGNORED

VIEWS_A_FRAME = 24
LEAST_REPEATS = 4  # Encoding a view costs far more than a step on it, so a short run gets fewer views.
SCENE_BALANCE = 0.75  # 1 would give a scene of one frame as many views as one of a thousand.
SIZE_BALANCE = 0.3  # The same, for a small oyster's anchors beside a large one's. More cuts large ones into pieces.
ANCHORS = 32
OTHER_WATER_SHARE, OTHER_RECORDING_SHARE = 0.5, 0.4


def view_counts(data: TrainingData, recipe: Recipe, steps: int) -> list[int]:
    """How many different views of each source a run of this length draws."""
    frames, real = np.array([len(source.samples) for source in data.sources]), len(data.real)
    wanted = [*[recipe.views / 2] * real, *recipe.views * frames[real:] / frames[real:].sum()]
    draws = data.shares(recipe) * steps * recipe.batch_size
    counts = np.minimum(np.clip(wanted, frames, VIEWS_A_FRAME * frames), draws / LEAST_REPEATS)
    return [math.ceil(count) for count in counts]


class Views:
    """A fixed stock of augmented tiles. None depends on the seed, so that runs can share their features."""

    def __init__(self, data: TrainingData, recipe: Recipe, steps: int, cells: int, classes: Sequence[str]) -> None:
        self.sources, self.data, self.tile, self.cells = data.sources, data, recipe.tile, cells
        self.shares, self.counts = data.shares(recipe), view_counts(data, recipe, steps)
        self.classes = classes
        stocks = zip(data.sources, self.counts, strict=True)
        self.stocks = [_stock(source.samples, count, recipe.views // 2) for source, count in stocks]
        self._images, self._labels = PictureCache(), PictureCache()

    def __call__(self, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        """An 8-bit image, its (cells, cells) instances, the numbers of the cells that propose, and their classes."""
        stock = self.stocks[source := random.choice(len(self.sources), p=self.shares)]
        image, labels = self.view(source, *pick(stock, random))
        instances, classes = labels.astype(np.int64)
        ids = instances.ravel().clip(min=0)
        weights = (ids > 0) * np.bincount(ids).clip(min=4)[ids] ** -SIZE_BALANCE + 1e-12
        anchors = random.choice(len(ids), ANCHORS, p=weights / weights.sum())
        return image, instances, anchors, classes.ravel()[anchors]

    def view(self, source: int, frame: int, repeat: int) -> tuple[np.ndarray, np.ndarray]:
        """A tile, and the instance and class of each of its cells."""
        cut = functools.cache(lambda: self._cut(self.sources[source], self.sources[source].samples[frame], repeat))
        key = source, frame, repeat
        return self._images.get(key, lambda: cut()[0]), self._labels.get(key, lambda: cut()[1])

    def _cut(self, source: Source, sample: Sample, repeat: int) -> tuple[np.ndarray, np.ndarray]:
        seed = [zlib.crc32(sample.name.encode(errors="replace")), repeat]  # The same in any set that holds the frame.
        random = np.random.default_rng(seed)
        image, labels = sample.load_image(), sample.load_labels()
        scale = (source.side or side_of(image)) / side_of(image)
        image, instances = random_view(
            image, np.where(labels.ignore, IGNORED, labels.instances), scale, self.tile, random
        )
        # From a stream of its own, so that the other views stay those of a run without styles.
        image = self.data.perhaps_styled(image, np.random.default_rng([*seed, 1]))
        if random.random() < OTHER_WATER_SHARE:
            image = random_water(image, random)
        if random.random() < OTHER_RECORDING_SHARE:
            image = random_recording(image, random)
        instances = resized_labels(instances, self.cells, self.cells)
        classes = np.full_like(instances, IGNORED)
        for id in np.unique(instances).tolist():
            if (name := labels.classes.get(id)) in self.classes:
                classes[instances == id] = self.classes.index(name)
        return image, np.stack([instances, classes])


def _stock(samples: Sequence[Sample], count: int, views: int) -> list[tuple[int, int]]:
    """Each view's frame, and how many views of that frame come before it."""
    # Golden steps spread any first so many views evenly over the frames.
    frames = np.searchsorted(_frame_ends(samples, views), np.arange(count) * GOLDEN % 1)
    return [(frame, repeat) for frame, repeats in enumerate(np.bincount(frames)) for repeat in range(repeats)]


def _frame_ends(samples: Sequence[Sample], views: int) -> np.ndarray:
    """Where each frame's part of the span from 0 to 1 ends. A long video's frames say less each than a short one's."""
    scenes = [*map(scene_of, samples)]
    sizes = Counter(scenes)
    weights = np.array([sizes[scene] ** -SCENE_BALANCE for scene in scenes])
    for _ in range(10):  # Each frame keeps two views if it can. Raising some raises the sum, so repeat.
        weights = weights.clip(min=weights.sum() / max(views / 2, len(samples)))
    ends = np.cumsum(weights)
    return ends / ends[-1]
