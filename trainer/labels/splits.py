"""Which labelled frames train, which validate and which test."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...shared.errors import UserError
from .labelled import LabelledData, Sample

VALID_SHARE = 0.15
TEST_SHARE = 0.2


@dataclass(frozen=True)
class Splits:
    train: Sequence[Sample] = ()
    valid: Sequence[Sample] = ()
    test: Sequence[Sample] = ()


def split_for_training(data: LabelledData, make_valid: bool = True, make_test: bool = False) -> Splits:
    """The data's own splits. Missing ones are cut from ends in `train`, so neighbouring frames stay together."""
    train = [sample for sample in data.samples if sample.split in (None, "train")]
    if not train:
        raise UserError(
            f"{data.source} has no frames to train on, only {' and '.join(data.splits)}. Add a train folder."
        )
    valid, test = data.splits.get("valid", []), data.splits.get("test", [])
    if make_test and not test:
        train, test = _cut_end(train, TEST_SHARE)
    if make_valid and not valid:
        train, valid = _cut_scenes(train, VALID_SHARE)
    return Splits(train, valid, test)


def _cut_end(samples: Sequence[Sample], share: float) -> tuple[Sequence[Sample], Sequence[Sample]]:
    kept = len(samples) - int(len(samples) * share)
    return samples[:kept], samples[kept:]


def _cut_scenes(samples: Sequence[Sample], share: float) -> tuple[Sequence[Sample], Sequence[Sample]]:
    """The end of each scene, unless the scenes are too short to give half of the share that way."""
    cut = {sample.name for scene in by_scene(samples).values() for sample in _cut_end(scene, share)[1]}
    if len(cut) < len(samples) * share / 2:
        return _cut_end(samples, share)
    return [one for one in samples if one.name not in cut], [one for one in samples if one.name in cut]


def scene_of(sample: Sample) -> str:
    return sample.image.stem.split("-")[0]


def by_scene(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    scenes = defaultdict(list)
    for sample in samples:
        scenes[scene_of(sample)].append(sample)
    return scenes


def choose_split(data: LabelledData, wanted: str | None, order: Sequence[str]) -> tuple[str, list[Sample]]:
    """The wanted split, or else the first of `order` that the data has, or else all of it."""
    name = wanted or next((name for name in order if data.splits.get(name)), "all")
    samples = data.samples if name == "all" else data.splits.get(name)
    if not samples:
        raise UserError(f"{data.source} has no {name} split. Choose from: {', '.join([*data.splits, 'all'])}.")
    return name, list(samples)


def images_of(*groups: Sequence[Sample]) -> list[Path]:
    return [sample.image for samples in groups for sample in samples]
