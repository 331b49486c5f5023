"""Unpaired training pictures: tiles of whole frames, or crops around single oysters."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
from tqdm import tqdm

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from ...shared.labels import describe_instances, resized_labels
from ..data.folders import located, spread
from ..data.images import is_dataset_folder, read_image
from ..data.scaling import at_most, at_side, resized, side_of
from ..labels.labelled import Sample, classes_for, read_labelled
from ..labels.splits import split_for_training
from ..training.pictures import PictureCache, pick, random_tile
from .colours import IDENTITY, MOST_TARGETS, colour_statistics, inverse, transform_between
from .frames import training_frames, without_hold_out
from .recipes import Recipe

SMALLEST_CROP = 16
LOAD_SCALE = 286 / 256  # CUT loads at 286 pixels and crops to 256.


class Domain(Protocol):
    paths: Sequence[Path]

    def __len__(self) -> int: ...

    def picture(self, number: int, tile: int) -> np.ndarray: ...

    def mask(self, number: int) -> np.ndarray | None:
        """Where the picture's oysters are, if that is known."""


class FrameDomain:
    """Whole frames at one size, so that HD footage and small renders show oysters alike."""

    def __init__(self, paths: Sequence[Path], side: float | None = None, enlarge: bool = True) -> None:
        self.paths, self.side, self.enlarge = paths, side, enlarge

    def __len__(self) -> int:
        return len(self.paths)

    def picture(self, number: int, tile: int) -> np.ndarray:
        picture = read_image(self.paths[number])
        return at_side(picture, self.side) if self.enlarge or not self.side else at_most(picture, self.side)

    def mask(self, number: int) -> np.ndarray | None:
        path = self.paths[number]
        mask = DatasetFolder(path.parent.parent).mask(path.stem)
        return read_image(mask)[..., 0] > 0 if is_dataset_folder(path.parent.parent) and mask.exists() else None


class OysterDomain:
    """A square around each labelled oyster."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.paths: Sequence[Path] = [sample.image for sample in samples]
        self.crops = [
            (sample, oyster["box"])
            for sample in tqdm(samples, "Finding oysters", unit="frame", delay=2)
            for oyster in describe_instances(sample.load_labels().instances)
            if max(oyster["box"][2:]) >= SMALLEST_CROP
        ]
        if not self.crops:
            raise UserError(
                f"{self.paths[0].parent} has no labelled oyster of {SMALLEST_CROP} pixels or more. Use --cut frames."
            )

    def __len__(self) -> int:
        return len(self.crops)

    def picture(self, number: int, tile: int) -> np.ndarray:
        sample, (left, top, width, height) = self.crops[number]
        image = sample.load_image()
        side = min(max(width, height), *image.shape[:2])
        top = np.clip(top + (height - side) // 2, 0, image.shape[0] - side)
        left = np.clip(left + (width - side) // 2, 0, image.shape[1] - side)
        return resized(image[top : top + side, left : left + side], *[round(tile * LOAD_SCALE)] * 2)

    def mask(self, number: int) -> np.ndarray | None:
        return np.ones((1, 1), bool)


def frame_domains(source: Sequence[Path], target: Sequence[Path]) -> tuple[Domain, Domain]:
    return FrameDomain(source), FrameDomain(target, side_of(read_image(source[0])))


def read_domains(
    source: Path, target: Path, cut: str, classes: Sequence[str], hold_out: float = 0
) -> tuple[Domain, Domain]:
    """Both domains, without their valid and test splits, and without the share `hold_out` of the target."""
    sources, targets = training_frames(source), without_hold_out(training_frames(target), hold_out)
    if cut == "frames":
        return frame_domains(sources, targets)

    def oysters(origin: Path, paths: Sequence[Path]) -> OysterDomain:
        kept = set(map(located, paths))
        data = read_labelled(origin, classes_for(origin, classes))
        samples = split_for_training(data, make_valid=False).train
        return OysterDomain([sample for sample in samples if located(sample.image) in kept])

    return oysters(source, sources), oysters(target, targets)


@lru_cache(maxsize=2)  # A task is built several times before it trains.
def domain_colours(domain: Domain, tile: int) -> np.ndarray:
    return np.array([colour_statistics(domain.picture(n, tile)) for n in spread(range(len(domain)), MOST_TARGETS)])


class UnpairedExamples:
    def __init__(self, source: Domain, target: Domain, recipe: Recipe) -> None:
        if recipe.external_negatives and len(source) < 2:
            raise UserError("--external-negatives needs two source pictures or more. Render more frames.")
        self.domains, self.recipe = (source, target), recipe
        self._cache = PictureCache()

    def __call__(self, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Colour transforms, the source's oyster mask, and 8-bit tiles of a source, a target and any other source.

        The transforms take the source to the target's colours, take it back, and take the other source there.
        """
        numbers = range(len(self.domains[0]))
        drawn = [self._draw(0, number := pick(numbers, random), random)]
        drawn.append(self._draw(1, pick(range(len(self.domains[1])), random), random))
        if self.recipe.external_negatives:
            drawn.append(self._draw(0, number - 1 - pick(numbers[:-1], random), random))
        tiles, statistics = zip(*drawn, strict=True)
        there, *others = (self._transform(colours, statistics[1]) for colours in statistics[::2])
        return np.stack([there, inverse(there), *others]), tiles[0][..., 3], *(tile[..., :3] for tile in tiles)

    def _transform(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return transform_between(source, target) if self.recipe.match_colours else IDENTITY

    def _draw(self, which: int, number: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A tile with its mask as a fourth channel, and the colour statistics of the whole picture."""
        domain, tile = self.domains[which], self.recipe.tile
        number %= len(domain)

        def load() -> np.ndarray:
            picture, mask = domain.picture(number, tile), domain.mask(number) if self.recipe.seabed else None
            size = picture.shape[:2]
            return np.dstack([picture, np.zeros(size, bool) if mask is None else resized_labels(mask, *size)])

        layers = self._cache.get((which, number), load)
        colours = self._cache.get((which, number, "colours"), lambda: colour_statistics(layers[..., :3]))
        return random_tile(layers, tile, random)[:, :: random.choice([-1, 1])], colours
