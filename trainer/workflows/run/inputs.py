"""The frames that a run learns from and ends on: labelled ones, footage, or the demo's stand-in for both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ....shared.digests import fingerprint, video_fingerprint
from ....shared.errors import UserError
from ...data.folders import spread
from ...data.frames import extract_frames
from ...labels.footage import find_footage
from ...labels.labelled import Sample, read_labelled
from ...labels.leakage import refuse_overlap
from ...labels.splits import Splits, images_of, split_for_training
from ...segmentation.sources import TrainingData
from ...translation.examples import Domain, OysterDomain, frame_domains
from ...translation.recipes import Recipe
from ..budget import render_frames
from .options import RunOptions

FOOTAGE_FRAMES = 120
STAND_IN_TARGETS = 10
STAND_IN_TESTS = 12
STAND_IN_SETTINGS = {"water.type": "custom", "water.colour": (0.3, 0.5, 0.33), "water.turbidity": (0.8, 1.6)}


@dataclass(frozen=True)
class Inputs:
    labelled: Splits = field(default_factory=Splits)
    footage: Mapping[str, Path] = field(default_factory=dict)
    videos: Sequence[Path] = ()
    examples: Sequence[Sample] = ()  # Labelled frames whose look the translator may learn.

    @property
    def targets(self) -> list[Path]:
        return [*images_of(self.examples), *self.footage.values()]

    def with_footage(self, footage: Mapping[str, Path]) -> "Inputs":
        refuse_overlap(footage.values(), images_of(self.labelled.test))
        return replace(self, footage=footage)

    def identity(self) -> dict[str, str]:
        real = images_of(self.labelled.train, self.labelled.valid, self.labelled.test)
        photos = fingerprint(self.footage.values())
        return {"real": fingerprint(real), "photos": photos, "videos": video_fingerprint(self.videos)}


def read_inputs(options: RunOptions) -> Inputs:
    """What can be read and checked without writing anything."""
    inputs = Inputs()
    if options.real is not None:
        real = split_for_training(data := read_labelled(options.real, options.classes), make_test=True)
        if not real.test:
            raise UserError(f"{data.source} has too few frames to keep some for a test. Label at least five.")
        refuse_overlap(images_of(real.train, real.valid), images_of(real.test))
        inputs = Inputs(real, examples=real.train)
    if not options.footage:
        return inputs
    videos, photos = find_footage(options.footage)
    return replace(inputs, videos=videos).with_footage(dict(spread(list(photos.items()), FOOTAGE_FRAMES)))


def with_video_frames(inputs: Inputs, options: RunOptions) -> Inputs:
    frames = extract_frames(inputs.videos, options.out.footage, FOOTAGE_FRAMES, options.start, options.end)
    return inputs.with_footage({**inputs.footage, **{path.stem: path for path in frames}})


def stand_in(options: RunOptions) -> Inputs:
    """Other reefs in murkier water. Some validate, and are any translator's target. The rest are the test."""
    scene = options.scene.changed(STAND_IN_SETTINGS | {"batch.seed": options.training.seed + 1})
    render_frames(options.out.stand_in, scene, STAND_IN_TARGETS + STAND_IN_TESTS)
    samples = read_labelled(options.out.stand_in).samples
    seen, test = samples[:STAND_IN_TARGETS], samples[STAND_IN_TARGETS:]
    return Inputs(Splits(valid=seen, test=test), examples=seen)


def translation_domains(options: RunOptions, translator: Recipe, inputs: Inputs) -> tuple[Domain, Domain]:
    renders = read_labelled(options.out.synthetic).samples
    if translator.cut == "oysters" and not inputs.footage:  # Footage has no labels to cut oysters by.
        return OysterDomain(renders), OysterDomain(inputs.examples)
    return frame_domains(images_of(renders), inputs.targets)


def training_data(options: RunOptions, inputs: Inputs, synthetic: Sequence[Path]) -> TrainingData:
    samples = [read_labelled(folder).samples for folder in synthetic]
    return TrainingData.of(inputs.labelled, samples, options.segmenter)
