"""Plain training tiles with their masks."""

import numpy as np

from ...shared.labels import resized_labels
from ..data.scaling import at_side
from ..labels.labelled import Sample
from ..training.pictures import PictureCache, pick, random_tile
from .recipes import Recipe
from .sources import TrainingData


class Tiles:
    """The paper's examples: plain squares of the frames."""

    def __init__(self, data: TrainingData, recipe: Recipe) -> None:
        self.sources, self.shares, self.tile = data.sources, data.shares(recipe), recipe.tile
        self.data, self._cache = data, PictureCache()

    def __call__(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An 8-bit image, its mask, and whether each pixel counts."""
        source = self.sources[random.choice(len(self.sources), p=self.shares)]
        sample = pick(source.samples, random)
        layers = self._cache.get((sample.image, source.side), lambda: _layers(sample, source.side))
        cut = random_tile(layers, self.tile, random)
        return self.data.perhaps_styled(cut[..., :3], random), cut[..., 3], cut[..., 4]


def _layers(sample: Sample, side: int | None) -> np.ndarray:
    image, labels = at_side(sample.load_image(), side), sample.load_labels()
    return np.dstack(
        [image, *(resized_labels(one, *image.shape[:2]) for one in (labels.instances > 0, ~labels.ignore))]
    )
