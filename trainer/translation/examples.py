"""Unpaired training pictures: tiles of whole frames, or crops around single oysters."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from tqdm import tqdm

from ...shared.errors import UserError
from ...shared.labels import describe_instances
from ..data.images import read_image
from ..data.labelled import Sample, images_to_learn_from, read_labelled
from ..segmentation.splits import split_for_training
from ..training.pictures import PictureCache, at_side, pick, random_tile, resized, side_of

SMALLEST_CROP = 16
LOAD_SCALE = 286 / 256  # CUT loads at 286 pixels and crops to 256.


class Domain(Protocol):
    paths: Sequence[Path]

    def __len__(self) -> int: ...

    def picture(self, number: int, tile: int) -> np.ndarray: ...


class Frames:
    """Whole frames at one size, so that HD footage and small renders show oysters alike."""

    def __init__(self, paths: Sequence[Path], side: float | None = None) -> None:
        self.paths, self.side = paths, side

    def __len__(self) -> int:
        return len(self.paths)

    def picture(self, number: int, tile: int) -> np.ndarray:
        return at_side(read_image(self.paths[number]), self.side)


class Oysters:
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


def frame_domains(source: Sequence[Path], target: Sequence[Path]) -> tuple[Domain, Domain]:
    return Frames(source), Frames(target, side_of(read_image(source[0])))


def read_domains(source: Path, target: Path, cut: str, classes: Sequence[str]) -> tuple[Domain, Domain]:
    """Both domains, without their test splits."""

    def frames(origin: Path) -> list[Path]:
        return list(images_to_learn_from(origin).values())

    def oysters(origin: Path) -> Oysters:
        return Oysters(split_for_training(read_labelled(origin, classes), origin, make_valid=False).train)

    return (oysters(source), oysters(target)) if cut == "oysters" else frame_domains(frames(source), frames(target))


class Pairs:
    def __init__(self, source: Domain, target: Domain, tile: int) -> None:
        self.domains, self.tile = (source, target), tile
        self._cache = PictureCache()

    def __call__(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A source tile and an unrelated target tile, each (tile, tile, 3) and 8-bit."""
        return self._draw(0, random), self._draw(1, random)

    def _draw(self, which: int, random: np.random.Generator) -> np.ndarray:
        domain = self.domains[which]
        number = pick(range(len(domain)), random)
        picture = self._cache.get((which, number), lambda: domain.picture(number, self.tile))
        return random_tile(picture, self.tile, random)[:, :: random.choice([-1, 1])]
