"""What there is to balance with: the training images' instances, and the colours that have enough pictures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ...shared.errors import UserError, first_few
from ...shared.formats import BALANCED
from ..data.folders import located
from ..data.images import find_images
from ..labels.convert import WRITERS
from ..labels.formats import masks, voc
from ..labels.labelled import LabelledData, Sample, Source, open_labelled
from ..labels.leakage import find_copies
from ..labels.shapes import Mark, is_visible
from ..labels.splits import split_for_training
from ..translation.frames import training_frames
from .selection import choose_copies, lower_bound
from .sorting import SortedPicture, by_colour, read_sorting, sort_pictures, sorted_by_folder

LEAST_PICTURES = 12  # Of a colour, to learn its style from.
MOST_COLOURS = 12


@dataclass(frozen=True)
class BalanceProblem:
    data: LabelledData
    to: str
    training: Sequence[Sample]
    classes: list[str]
    counts: np.ndarray  # (training images, classes)
    pictures: list[SortedPicture]  # Of the training images, and then the added ones.
    held_out: frozenset[Path]  # Those pictures that repeat a valid or test image.
    notes: list[str]

    @cached_property
    def groups(self) -> dict[str, list[SortedPicture]]:
        return by_colour(picture for picture in self.pictures if picture.path not in self.held_out)

    @cached_property
    def colours(self) -> dict[str, list[SortedPicture]]:
        """Those that have enough pictures."""
        return {colour: group for colour, group in self.groups.items() if len(group) >= LEAST_PICTURES}

    def new_colours(self, image: int) -> list[str]:
        picture = self.pictures[image]
        return [] if picture.path in self.held_out else [colour for colour in self.colours if colour != picture.colour]

    @cached_property
    def most_copies(self) -> np.ndarray:
        return np.array([len(self.new_colours(image)) for image in range(len(self.training))])

    @cached_property
    def lower_bound(self) -> float:
        """The least imbalance that any choice of copies could reach."""
        return lower_bound(self.counts, self.most_copies)

    @cached_property
    def best_copies(self) -> np.ndarray:
        """Of each image, if none is dropped."""
        return choose_copies(self.counts, self.most_copies)

    def colour_sizes(self) -> str:
        return ", ".join(f"{colour} {len(group)}" for colour, group in self.groups.items())


def read_problem(
    source: Source,
    styles: Path | None = None,
    sorting: Path | None = None,
    classes: Sequence[str] = (),
    to: str | None = None,
) -> BalanceProblem:
    data, notes = open_labelled(source), []
    for origin in filter(None, (data.source, styles)):
        _refuse_balanced(origin)
    data = data.for_writing(to).checked()
    training = split_for_training(data, make_valid=False).train
    if len(training) == len(data.samples):
        notes.append(
            "The data has no valid or test split, so all of it may grow. Split it before balancing, never after."
        )
    classes, counts = _count(training, data.picking(classes).classes, notes)
    if not classes:
        raise UserError(f"{data.source} has no box or outline in its training split. Label some, or check --classes.")

    added = _added_photos(styles, data) if styles else {}
    own = sorted_by_folder(added.values(), styles) if styles else {}
    if sorting:
        own |= read_sorting(sorting, added | {sample.name: sample.image for sample in data.samples})
    paths = [*(sample.image for sample in training), *added.values()]
    pictures = sort_pictures(paths, own)
    if leaks := dict(find_copies(paths, (s.image for s in data.samples if s.split in ("valid", "test")))):
        notes.append(
            f"These are also valid or test images, and are neither learnt from nor copied: {first_few([*leaks])}."
        )

    problem = BalanceProblem(
        data, to or _own_format(data, notes), training, classes, counts, pictures, frozenset(leaks), notes
    )
    if problem.to == "voc":
        voc.check_classes(data.classes)
    if len(problem.colours) < 2:
        raise UserError(
            f"{data.source} has too few water colours to translate between ({problem.colour_sizes()}). Two need "
            f"{LEAST_PICTURES} pictures each. Add unlabelled pictures of other water with --styles DIR."
        )
    if len(problem.colours) > MOST_COLOURS:
        raise UserError(
            f"{sorting or styles} makes {len(problem.colours)} colours, and every two need a style of "
            f"their own. Merge them into {MOST_COLOURS} at most."
        )
    for colour, group in problem.groups.items():
        if colour not in problem.colours:
            notes.append(f"{colour} is left out: it has {len(group)} pictures, and needs {LEAST_PICTURES}.")
    return problem


def _count(training: Sequence[Sample], classes: Sequence[str], notes: list[str]) -> tuple[list[str], np.ndarray]:
    rows = []
    for sample in tqdm(training, "Counting", leave=False, unit="image", delay=2):
        shapes, size = sample.load_shapes()
        found = Counter(shape.label for shape in shapes if not isinstance(shape, Mark) and is_visible(shape, size))
        rows.append([found[name] for name in classes])
    counts = np.array(rows, int)
    present = [name for name, total in zip(classes, counts.sum(axis=0), strict=True) if total]
    notes += [f"{name} has no instance to copy, and is not balanced." for name in classes if name not in present]
    return present, counts[:, counts.any(axis=0)]


def _refuse_balanced(source: Path) -> None:
    for folder in (source.resolve(), *source.resolve().parents[:2]):
        if (folder / BALANCED.file).is_file():
            raise UserError(
                f"{folder} is balanced already, and copies of copies add nothing. Start from the original data."
            )


def _added_photos(styles: Path, data: LabelledData) -> dict[str, Path]:
    allowed = set(map(located, training_frames(styles))) - {located(sample.image) for sample in data.samples}
    return {f"styles/{name}": path for name, path in find_images(styles).items() if located(path) in allowed}


def _own_format(data: LabelledData, notes: list[str]) -> str:
    [(name, _)] = Counter(sample.annotation.format for sample in data.samples).most_common(1)
    if name.lower() in WRITERS:
        return name.lower()
    nearest = "voc" if name == masks.FORMAT else "coco"
    notes.append(f"The labels are {name}, and are written as {nearest.upper()}. --to chooses another format.")
    return nearest
