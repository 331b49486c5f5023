"""The frames that a run learns from and ends on: labelled ones, footage, or the demo's stand-in for both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...shared.errors import UserError
from ...shared.render_options import settings_arguments
from ..data.frames import extract_frames
from ..data.images import find_images
from ..data.labelled import Sample, read_labelled
from ..data.leakage import refuse_overlap
from ..data.video import find_videos
from ..rendering import render
from ..segmentation.splits import Splits, images_of, split_for_training
from ..training.pictures import spread
from ..training.runs import describe_files
from .request import Request

FOOTAGE_FRAMES = 120
STAND_IN_TARGETS = 10
STAND_IN_TESTS = 12
STAND_IN_SETTINGS = ("--set=water.type=custom", "--set=water.colour=0.3,0.5,0.33", "--set=water.turbidity=0.8,1.6")


@dataclass(frozen=True)
class Inputs:
    labelled: Splits = field(default_factory=Splits)
    footage: Mapping[str, Path] = field(default_factory=dict)
    examples: Sequence[Sample] = ()  # Labelled frames whose look the translator may learn.

    @property
    def targets(self) -> list[Path]:
        return [*images_of(self.examples), *self.footage.values()]


def read_real(request: Request) -> Inputs:
    if not request.real:
        return Inputs()
    real = split_for_training(read_labelled(request.real, request.classes), request.real, make_test=True)
    if not real.test:
        raise UserError(f"{request.real} has too few frames to keep some for a test. Label at least five.")
    refuse_overlap(images_of(real.train, real.valid), images_of(real.test))
    return Inputs(real, examples=real.train)


def describe_inputs(request: Request, real: Splits) -> dict[str, str | None]:
    footage = request.footage and (find_videos(request.footage) or find_images(request.footage).values())
    return {
        "real": describe_files(images_of(real.train, real.valid, real.test)) if request.real else None,
        "footage": describe_files(footage) if footage else None,
    }


def with_footage(inputs: Inputs, source: Path, request: Request) -> Inputs:
    if videos := find_videos(source):
        frames = extract_frames(videos, request.out.footage, FOOTAGE_FRAMES, request.start, request.end)
        footage = {path.stem: path for path in frames}
    else:
        footage = dict(spread(list(find_images(source).items()), FOOTAGE_FRAMES))
    refuse_overlap(footage.values(), images_of(inputs.labelled.test))
    return replace(inputs, footage=footage)


def stand_in(request: Request) -> Inputs:
    """Other reefs in murkier water. The translator sees some, and the rest are the test."""
    own = "--count", str(STAND_IN_TARGETS + STAND_IN_TESTS), "--seed", str(request.effort.seed + 1)
    render(request.out.stand_in, [*settings_arguments(request.scene), *STAND_IN_SETTINGS, *own])
    samples = read_labelled(request.out.stand_in).samples
    seen, test = samples[:STAND_IN_TARGETS], samples[STAND_IN_TARGETS:]
    return Inputs(Splits(valid=seen, test=test), examples=seen)
