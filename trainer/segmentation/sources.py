"""The labelled frames that a segmenter learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from ...shared.outputs import describe_files, digest
from ..data.folders import spread
from ..data.images import is_dataset_folder
from ..data.labelled import Sample
from ..training.pictures import side_of
from .recipes import Recipe

SURVEYED_FRAMES = 500
OYSTER_SIZE = 50  # The root of the median oyster's area in a training view, in pixels.
SIDE_LIMITS = (256, 2048)
KINDS = {"live": "closed oysters", "gaping": "gaping oysters", "empty": "empty valves"}


def render_settings(sample: Sample) -> dict[str, Any] | None:
    """The settings that a frame was rendered with, or None for a real one."""
    root = sample.image.parent.parent
    return DatasetFolder(root).read_record().get("settings") if is_dataset_folder(root) else None


def fingerprint(sample: Sample) -> str:
    """By which a model knows the frames that it was trained on."""
    return digest([sample.image.read_bytes()])


@dataclass(frozen=True)
class Source:
    """Labelled frames of one origin."""

    samples: Sequence[Sample]
    side: int | None  # Frames are resized to the area of a square of this side.
    has_oysters: bool
    identity: str

    @classmethod
    def survey(cls, samples: Sequence[Sample], recipe: Recipe) -> "Source":
        sizes, sides, digests = [], [], []
        for sample in spread(samples, SURVEYED_FRAMES):
            instances = sample.load_labels().instances
            areas = np.unique(instances[instances > 0], return_counts=True)[1]
            sides.append(side_of(instances))
            sizes.extend(np.sqrt(areas) / sides[-1])
            digests.append(areas.tobytes())
        side = recipe.side
        if not side and recipe.design.separates:  # Enlarging a frame would show nothing more.
            side = int(np.clip(min(OYSTER_SIZE / np.median(sizes or [1]), np.median(sides)), *SIDE_LIMITS))
        identity = f"{describe_files(sample.image for sample in samples)}, labels {digest(digests)}"
        return cls(samples, side, bool(sizes), identity)


@dataclass(frozen=True)
class TrainingData:
    real: list[Source]
    synthetic: list[Source]
    valid: Sequence[Sample]

    @classmethod
    def survey(
        cls, real: Sequence[Sample], synthetic: Sequence[Sequence[Sample]], valid: Sequence[Sample], recipe: Recipe
    ) -> "TrainingData":
        real_sources = [Source.survey(real, recipe)] if real else []
        data = cls(real_sources, [Source.survey(samples, recipe) for samples in synthetic], valid)
        if not any(source.has_oysters for source in data.sources):
            raise UserError("The training frames hold no labelled oyster. Check the data and --classes.")
        return data

    @property
    def sources(self) -> list[Source]:
        return [*self.real, *self.synthetic]

    @property
    def frames(self) -> int:
        return sum(len(source.samples) for source in self.sources)

    def shares(self, recipe: Recipe) -> np.ndarray:
        """Each source's share of the examples."""
        shares, real = np.array([len(source.samples) for source in self.sources], float), len(self.real)
        shares[real:] *= [1 if source.has_oysters else recipe.bare_weight for source in self.synthetic]
        if self.real and self.synthetic and (real_share := recipe.real_share):
            shares[:real] *= real_share / shares[:real].sum()
            shares[real:] *= (1 - real_share) / shares[real:].sum()
        return shares / shares.sum()

    def identity(self) -> dict[str, Any]:
        return {
            "real": [source.identity for source in self.real],
            "synthetic": [source.identity for source in self.synthetic],
            "valid": describe_files(sample.image for sample in self.valid),
        }

    def label_rule(self) -> str:
        """What a model trained on these frames counts, for a reader of its results."""
        settings = render_settings(self.sources[0].samples[0])
        if not settings:
            return "It counts what its training labels mark as an oyster."
        rule = settings["labels"]
        kinds = " and ".join(words for kind, words in KINDS.items() if rule[kind]).replace(" oysters and g", " or g")
        return f"It counts {kinds} of which at least {rule['min_visible']:.0%} shows."
