"""Training tiles with their targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ...shared.labels import resized_labels
from ..data.folders import spread
from ..data.labelled import Sample
from ..training.pictures import PictureCache, at_side, pick, random_tile, side_of
from ..training.runs import describe_files, digest
from .augment import random_view, random_water
from .recipes import Recipe

SIDE_LIMITS = (256, 2048)
SURVEYED_FRAMES = 500


@dataclass(frozen=True)
class Source:
    """Labelled frames of one origin."""

    samples: Sequence[Sample]
    side: int | None  # Frames are resized to the area of a square of this side.
    has_oysters: bool
    identity: str

    @classmethod
    def survey(cls, samples: Sequence[Sample], oyster_size: int | None) -> "Source":
        sizes, digests = [], []
        for sample in spread(samples, SURVEYED_FRAMES):
            instances = sample.load_labels().instances
            areas = np.unique(instances[instances > 0], return_counts=True)[1]
            sizes.extend(np.sqrt(areas) / side_of(instances))
            digests.append(areas.tobytes())
        side = int(np.clip(oyster_size / np.median(sizes), *SIDE_LIMITS)) if oyster_size and sizes else None
        identity = f"{describe_files(sample.image for sample in samples)}, labels {digest(digests)}"
        return cls(samples, side, bool(sizes), identity)


def edge_distance(instances: np.ndarray) -> np.ndarray:
    """Each pixel's distance to the edge of its oyster, from 0 outside to 1 at that oyster's deepest point."""
    inside = instances > 0
    inside[:-1] &= instances[:-1] == instances[1:]
    inside[:, :-1] &= instances[:, :-1] == instances[:, 1:]
    distance = np.minimum(cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 5), max(instances.shape))
    deepest = np.ones(instances.max() + 1, np.float32)
    np.maximum.at(deepest, instances.ravel(), distance.ravel())
    return distance / deepest[instances]


def layers_of(sample: Sample, side: int | None) -> np.ndarray:
    """(2, H, W, 3) 8-bit: the image, then its mask, edge distance, and whether the pixel counts."""
    image, labels = at_side(sample.load_image(), side), sample.load_labels()
    instances, ignore = (resized_labels(layer, *image.shape[:2]) for layer in (labels.instances, labels.ignore))
    targets = np.dstack([instances > 0, edge_distance(instances), ~ignore])
    return np.stack([image, (targets * 255).astype(np.uint8)])


class Tiles:
    def __init__(self, real: Sequence[Source], synthetic: Sequence[Source], recipe: Recipe) -> None:
        self.sources, self.recipe = [*real, *synthetic], recipe
        self.shares = np.array([len(source.samples) for source in self.sources], float)
        if real and synthetic and recipe.real_share:
            self.shares[: len(real)] *= recipe.real_share / self.shares[: len(real)].sum()
            self.shares[len(real) :] *= (1 - recipe.real_share) / self.shares[len(real) :].sum()
        self.shares /= self.shares.sum()
        self._cache = PictureCache()

    def __call__(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """An image and its targets, each (tile, tile, 3) and 8-bit."""
        source = self.sources[random.choice(len(self.sources), p=self.shares)]
        sample = pick(source.samples, random)
        layers = self._cache.get((sample.image, source.side), lambda: layers_of(sample, source.side))
        cut = random_view if self.recipe.augment else random_tile
        image, targets = cut(layers, self.recipe.tile, random)
        return random_water(image, random) if self.recipe.augment else image, targets
