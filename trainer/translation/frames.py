"""Which real frames a translator may learn from, and which it did."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from ...shared.digests import file_digest
from ...shared.errors import UserError
from ..data.folders import located, split_of
from ..data.images import find_images
from ..labels.labelled import images_to_learn_from, open_labelled


def frames_by_split(origin: Path) -> dict[str, list[Path]]:
    """The photos of a source, labelled or not. Those in no split count as `train`."""
    labelled = {located(sample.image): sample.split for sample in open_labelled(origin).samples}
    splits: dict[str, list[Path]] = defaultdict(list)
    for name, path in find_images(origin).items():
        splits[labelled.get(located(path)) or split_of(tuple(name.split("/")[:-1])) or "train"].append(path)
    return dict(splits)


def training_frames(origin: Path) -> list[Path]:
    """Never the test split. A valid split is left out to measure on, unless there is nothing else."""
    allowed, valid = list(images_to_learn_from(origin).values()), set(frames_by_split(origin).get("valid", ()))
    return [path for path in allowed if path not in valid] or allowed


def without_hold_out(paths: Sequence[Path], share: float) -> list[Path]:
    """Without this share, which is taken evenly, so that both parts cover all of the footage."""
    return [path for number, path in enumerate(paths) if int(number * share) == int((number + 1) * share)]


def refuse_learnt(model: Path, learnt: Collection[str], test: Sequence[Path]) -> None:
    if not set(learnt).isdisjoint(map(file_digest, test)):
        raise UserError(
            f"{model} learnt from test frames, which would spoil a score. Leave it out, or train it without them."
        )
