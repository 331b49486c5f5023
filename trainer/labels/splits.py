"""Which labelled frames train, which validate and which test."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...shared.errors import UserError
from ...shared.files import natural_key
from ..data.folders import SPLITS
from .labelled import LabelledData, Sample
from .leakage import find_copies

VALID_SHARE = 0.15
TEST_SHARE = 0.2
_ROBOFLOW_COPY = re.compile(r"(_[a-z]+)?\.rf\.\w+$", re.IGNORECASE)  # Ends each augmented copy of one frame.
_FRAME_NUMBER = re.compile(r"(\d\dh\d\dm\d\ds)?\d+[^\d/]*$")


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


def split_shares(written: str | Sequence[float]) -> dict[str, float]:
    """From "80/10/10" or "80/20", for train, valid and test."""
    try:
        numbers = [float(part) for part in (written.split("/") if isinstance(written, str) else written)]
    except ValueError:
        numbers = []
    total = sum(numbers)
    if (
        len(numbers) not in (2, 3)
        or min(numbers) < 0
        or not numbers[0]
        or not any(abs(total / t - 1) < 0.015 for t in (1, 100))
    ):
        raise UserError(f"--split is {written}. Give the percentages of train, valid and test, such as 80/10/10.")
    return {split: number / total for split, number in zip(SPLITS, numbers, strict=False) if number}


def with_new_splits(data: LabelledData, shares: dict[str, float]) -> LabelledData:
    """The splits that the set lacks are cut from its training frames. A frame that is held out stays so."""
    wanted = [split for split in ("test", "valid") if split in shares and split not in data.splits]
    if len(shares) > 1 and not wanted:
        raise UserError(
            f"{data.source} has its own splits ({', '.join(data.splits)}), and a held-out frame must not move into "
            "train. Leave out --split, or give the folder of its train split."
        )
    train, moved = [sample for sample in data.samples if sample.split in (None, "train")], {}
    for split in wanted:
        held = hold_out(train, max(round(len(data) * shares[split]), 1))
        names = {sample.name for sample in held}
        copies = dict(find_copies((one.image for one in train if one.name not in names), images_of(held)))
        moved |= {one.name: split for one in train if one.name in names or one.image in copies}
        train = [sample for sample in train if sample.name not in moved]
        if not (held and train):
            raise UserError(f"{data.source} has too few different frames to split. Label more, or leave out --split.")
    return replace(data, samples=[replace(s, split=moved.get(s.name) or s.split or "train") for s in data.samples])


def hold_out(samples: Sequence[Sample], count: int) -> list[Sample]:
    """About `count` samples, but not all: whole sequences where they fit, and otherwise the end of the longest."""
    sequences: dict[str, dict[str, list[Sample]]] = defaultdict(dict)
    for sample in sorted(samples, key=lambda sample: natural_key(Path(sample.name))):
        frame = _ROBOFLOW_COPY.sub("", sample.name)
        sequences[_FRAME_NUMBER.sub("", frame).casefold()].setdefault(frame, []).append(sample)
    held: list[Sample] = []
    others: list[list[list[Sample]]] = []
    for frames in (list(sequence.values()) for sequence in reversed(sequences.values())):
        whole = [sample for frame in frames for sample in frame]
        if len(held) < count and len(held) + len(whole) <= min(1.25 * count, len(samples) - 1):
            held += whole
        else:
            others.append(frames)
    if others and len(held) < 0.75 * count:
        longest = max(others, key=len)
        while len(held) < count and len(longest) > (len(others) == 1):
            held += longest.pop()
    return held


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
