"""The labelled frames that a segmenter learns from."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ...shared.dataset import DatasetFolder
from ...shared.digests import digest, fingerprint
from ...shared.errors import UserError
from ..data.folders import spread
from ..data.images import is_dataset_folder
from ..data.scaling import side_of
from ..labels.labelled import Sample
from ..labels.leakage import refuse_overlap
from ..labels.shapes import OYSTER
from ..labels.splits import Splits, images_of
from .networks import network_class
from .recipes import Recipe

MEASURED_FRAMES = 500
COMPARED_RENDERS = 200
VALIDATION_FRAMES = 48
STYLED_SHARE = 0.25
KINDS = {"live": "closed oysters", "gaping": "gaping oysters", "empty": "empty valves"}


def render_settings(sample: Sample) -> dict[str, Any] | None:
    """The settings that a frame was rendered with, or None for a real one."""
    root = sample.image.parent.parent
    return DatasetFolder(root).read_record().get("settings") if is_dataset_folder(root) else None


def refuse_test_copies(groups: Sequence[Sequence[Sample]], test: Sequence[Sample]) -> None:
    """Nobody copies a photo into a folder of renders, so a few of its many frames stand for it."""
    compared = (spread(group, COMPARED_RENDERS) if group and render_settings(group[0]) else group for group in groups)
    refuse_overlap(images_of(*compared), images_of(test))


class Styles(Protocol):
    """Trained changes of water, which leave the labels true."""

    @property
    def identity(self) -> str: ...

    def augment(self, picture: np.ndarray, random: np.random.Generator) -> np.ndarray: ...


@dataclass(frozen=True)
class Source:
    """Labelled frames of one origin."""

    samples: Sequence[Sample]
    side: int | None  # Frames are resized to the area of a square of this side.
    classes: Sequence[str]  # Of its oysters.
    identity: dict[str, Any]  # Changes with any picture or label, and survives a move.

    @classmethod
    def of(cls, samples: Sequence[Sample], recipe: Recipe | None = None) -> "Source":
        sizes, sides, labels, classes = [], [], [], set()
        for sample in spread(samples, MEASURED_FRAMES):
            loaded = sample.load_labels()
            instances, ignore = map(np.ascontiguousarray, loaded[:2])
            classes.update(loaded.classes.values() or [OYSTER] * bool(instances.any()))
            sides.append(side_of(instances))
            sizes.extend(np.sqrt(np.unique(instances[instances > 0], return_counts=True)[1]) / sides[-1])
            labels.append(zlib.crc32(ignore.data, zlib.crc32(instances.data)).to_bytes(4))
        if len(samples) > MEASURED_FRAMES:
            labels.append(fingerprint(sample.annotation.file for sample in samples).encode())
        identity = {"frames": len(samples), "pictures": fingerprint(images_of(samples)), "labels": digest(labels)}
        side = recipe.side if recipe else None
        if recipe and not side:
            network = network_class(recipe.design.architecture)
            side = network.training_side(float(np.median(sizes or [1])), float(np.median(sides)))
        return cls(samples, side, sorted(classes) if sizes else [], identity)

    @property
    def has_oysters(self) -> bool:
        return bool(self.classes)


@dataclass(frozen=True)
class TrainingData:
    real: list[Source]
    synthetic: list[Source]
    valid: Sequence[Sample]
    styles: Styles | None = None

    @classmethod
    def of(cls, real: Splits, synthetic: Sequence[Sequence[Sample]], recipe: Recipe) -> "TrainingData":
        """Every training goes through here, so none can learn from a copy of a test frame."""
        refuse_test_copies([real.train, real.valid, *synthetic], real.test)
        real_sources = [Source.of(real.train, recipe)] if real.train else []
        data = cls(real_sources, [Source.of(samples, recipe) for samples in synthetic], real.valid)
        if not any(source.has_oysters for source in data.sources):
            raise UserError("The training frames hold no labelled oyster. Check the data and --classes.")
        return data

    @property
    def sources(self) -> list[Source]:
        return [*self.real, *self.synthetic]

    @property
    def frames(self) -> int:
        return sum(len(source.samples) for source in self.sources)

    @property
    def validation_frames(self) -> Sequence[Sample]:
        return spread(self.valid, VALIDATION_FRAMES)

    def classes(self, inherited: Sequence[str] = ()) -> list[str]:
        """What a model learns to tell apart: the user's own classes, or else a starting model's or the renders'."""
        own = {name for source in self.real for name in source.classes}
        rendered = sorted({name for source in self.synthetic for name in source.classes})
        usual = next((list(names) for names in (inherited, rendered) if len(names) > 1), [OYSTER])
        named = own - {OYSTER}  # Beside two or more others, a plain oyster is one whose class was not given.
        return usual if len(own) < 2 or named <= set(usual) else sorted(named if len(named) > 1 else own)

    def perhaps_styled(self, image: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if self.styles and random.random() < STYLED_SHARE:
            return self.styles.augment(np.ascontiguousarray(image), random)
        return image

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
            "real": self.real[0].identity if self.real else "",
            "synthetic": {number: source.identity for number, source in enumerate(self.synthetic, 1)},
            "valid": Source.of(self.valid).identity,
            **({"styles": self.styles.identity} if self.styles else {}),
        }

    def label_rule(self) -> str:
        """What a model trained on these frames counts, for a reader of its results."""
        settings = render_settings(self.sources[0].samples[0])
        if not settings:
            return "It counts what its training labels mark as an oyster."
        rule = settings["labels"]
        kinds = " and ".join(words for kind, words in KINDS.items() if rule[kind]).replace(" oysters and g", " or g")
        return f"It counts {kinds} of which at least {rule['min_visible']:.0%} shows."
