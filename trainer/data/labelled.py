"""The one reader of labelled data, whatever its format."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError, suggestion
from ...shared.files import IMAGE_SUFFIXES
from . import formats
from .annotation import Annotation, Drawing
from .catalogue import NO_LABELS, Catalogue, Problems
from .folders import SPLITS, by_folder, dataset_root, name_images, split_of
from .formats import masks
from .images import find_images, is_dataset_folder, read_image
from .pixels import Size, read_header
from .shapes import IGNORE, OYSTER, Box, Mark, Shape, mask_of, paint_instances

TWICE = "Some images are labelled twice, and these files are passed over for them"
BOXED = "Oysters that have only a box are neither learnt nor scored, in"
_CHECKED = 50  # Samples loaded on opening, so that a fault of the whole set shows before any training.


class Labels(NamedTuple):
    instances: np.ndarray  # (H, W) int32: 0 is background, every other value one oyster.
    ignore: np.ndarray  # (H, W) bool: pixels to leave out of losses and scores. They have no instance.


@dataclass(frozen=True, slots=True)
class Sample:
    name: str
    image: Path
    annotation: Annotation
    split: str | None = None
    classes: frozenset[str] | None = None  # Those picked. None is all.

    def load_image(self) -> np.ndarray:
        return read_image(self.image)

    def load_shapes(self) -> tuple[list[Shape], Size]:
        """The shapes of the picked classes and those to ignore, on the upright image, and that image's size."""
        size, orientation = read_header(self.image)
        drawing = self.annotation.drawing
        shapes, canvas = drawing if isinstance(drawing, Drawing) else drawing(size)
        shapes = [s for s in shapes if self.classes is None or s.label in self.classes or s.label == IGNORE]
        if canvas in (None, size):
            return shapes, size
        if canvas == size.turned(orientation):  # The labelling tool showed the photo as stored, on its side.
            return [shape.turned(orientation, size) for shape in shapes], size
        raise UserError(
            f"{self.annotation.file} is for an image of {canvas}, but {self.image} is {size}. "
            "Use the image that was labelled, or export the labels at this size."
        )

    def load_labels(self) -> Labels:
        shapes, size = self.load_shapes()
        instances = paint_instances((shape for shape in shapes if shape.label != IGNORE), size)
        ignore = np.zeros(size, bool)
        for shape in shapes:
            if isinstance(shape, Box) or (shape.label == IGNORE and not isinstance(shape, Mark)):
                ignore |= mask_of(shape, size)
        return Labels(instances, ignore & (instances == 0))


@dataclass(frozen=True)
class LabelledData:
    samples: list[Sample]
    classes: list[str]
    problems: Problems

    @property
    def splits(self) -> dict[str, list[Sample]]:
        """The splits that the source has, of train, valid and test."""
        groups = {split: [sample for sample in self.samples if sample.split == split] for split in SPLITS}
        return {split: samples for split, samples in groups.items() if samples}

    def picking(self, classes: Sequence[str]) -> "LabelledData":
        """The same data with only these classes. Labels that name no class are oysters whatever is picked."""
        if not classes or (self.classes == [OYSTER] and all(s.annotation.format == masks.FORMAT for s in self.samples)):
            return self
        names = [part.strip() for name in classes for part in ([name] if name in self.classes else name.split(","))]
        for name in names:
            if name not in self.classes:
                raise UserError(f"--classes: the labels have no class '{name}'. {suggestion(name, self.classes)}")
        picked = frozenset(names)
        samples = [replace(sample, classes=picked) for sample in self.samples]
        return LabelledData(samples, [name for name in self.classes if name in picked], self.problems)

    def checked(self, source: Path) -> "LabelledData":
        """Tell the warnings, and stop at an error."""
        for line in self.problems.summary():
            print(f"warning: {line}", file=sys.stderr)
        if errors := self.problems.errors:
            more = f" `oysterforge inspect` lists {len(errors) - 1} more." if errors[1:] else ""
            raise UserError(errors[0] + more)
        if not self.samples:
            raise UserError(
                f"{source} holds no labelled image. Give a folder with photos and their labels: "
                "COCO, YOLO, VOC, LabelMe, VIA, CVAT or masks."
            )
        return self


def read_labelled(source: Path, classes: Sequence[str] = ()) -> LabelledData:
    """Images with oyster outlines, to train or score on. `classes` says which are oysters, where there are several."""
    data = open_labelled(source).checked(source).picking(classes)
    if len(data.classes) > 1 and not classes:
        hint = " If each mask value is one oyster, call the masks' folder 'instances'."
        raise UserError(
            f"{source} has {len(data.classes)} classes: {', '.join(data.classes):.400}. Say which are oysters with "
            "--classes." + hint * all(sample.annotation.format == masks.FORMAT for sample in data.samples)
        )
    picked = set(data.classes)
    drawn = [sample.annotation for sample in data.samples if sample.annotation.classes & picked]
    if drawn and not any(annotation.outlined & picked for annotation in drawn):
        raise UserError(
            f"{source} has only boxes, points or lines for {', '.join(data.classes)}, and those are not masks. "
            "Outline the oysters, or export the labels in a form that keeps outlines."
        )
    if not is_dataset_folder(source):
        probed = data.samples[:: -(-len(data.samples) // _CHECKED)]
        boxed = [s.image for s in probed if any(isinstance(shape, Box) for shape in s.load_shapes()[0])]
        if boxed:
            print(f"warning: {BOXED}: {boxed[0]}", file=sys.stderr)
    return data


def open_labelled(source: Path) -> LabelledData:
    """All that a source holds, with every class and kind of shape. What is wrong with it is in `problems`."""
    if is_dataset_folder(source):
        folder = DatasetFolder(source)
        images = find_images(source).items()
        samples = [Sample(name, image, masks.annotate(folder.instances(name))) for name, image in images]
        return LabelledData(samples, [OYSTER], Problems())
    if source.is_file() and source.suffix.lower() not in IMAGE_SUFFIXES | {".txt"}:
        return _open_label_file(source)
    if not source.is_dir():
        return _open_images(find_images(source))
    catalogue, labels = _read_folder(source)
    images = name_images(catalogue.photos, source)
    if not labels and not catalogue.problems.errors and dataset_root(source.resolve()) != source.resolve() and images:
        return _open_images(name_images([photo.parent.resolve() / photo.name for photo in catalogue.photos]))
    return _gather(images, labels, catalogue)


def _read_folder(root: Path, only: Path | None = None) -> tuple[Catalogue, dict[Path, Annotation]]:
    """The labels of each photo below a folder. Of two, outlines win over boxes, then the first format."""
    catalogue = Catalogue(root)
    labels: dict[Path, Annotation] = {}
    passed_over: dict[Path, None] = {}
    for photo, annotation in formats.read_all(catalogue):
        if only not in (None, annotation.file):
            continue
        if (first := labels.setdefault(photo, annotation)) is not annotation:
            labels[photo], other = (
                (annotation, first) if annotation.outlined and not first.outlined else (first, annotation)
            )
            passed_over[other.file] = None
    for file in passed_over:
        catalogue.problems.warn(TWICE, file)
    return catalogue, labels


def _open_label_file(file: Path) -> LabelledData:
    if file.suffix.lower() in (".yaml", ".yml"):
        return open_labelled(file.parent)
    file = file.resolve()
    catalogue, labels = _read_folder(file.parent, only=file)
    if not catalogue.photos:
        catalogue, labels = _read_folder(file.parent.parent, only=file)
    return _gather(name_images(list(labels)), labels, catalogue)


def _open_images(images: dict[str, Path]) -> LabelledData:
    """Chosen photos, whose labels lie beside them or in the dataset that they are part of."""
    folders: dict[Path, tuple[Catalogue, dict[Path, Annotation]]] = {}
    whole = {name: path.parent.resolve() / path.name for name, path in images.items()}
    labels: dict[Path, Annotation] = {}
    problems = Problems()
    classes: dict[str, None] = {}
    for folder, photos in by_folder(whole.values()).items():
        for root in (folder, dataset_root(folder)):
            if root not in folders:
                folders[root] = _read_folder(root)
            catalogue, found = folders[root]
            if not found.keys().isdisjoint(photos) or catalogue.problems.errors:
                labels |= found
                classes |= catalogue.classes
                problems.errors += [error for error in catalogue.problems.errors if error not in problems.errors]
                if set(catalogue.photos) <= set(whole.values()):  # Else they may be about photos that were not chosen.
                    problems.warnings |= catalogue.problems.warnings
                break
    data = _collect(whole, labels, classes, problems)
    return replace(data, samples=[replace(sample, split=None) for sample in data.samples])


def _gather(images: dict[str, Path], labels: dict[Path, Annotation], catalogue: Catalogue) -> LabelledData:
    return _collect(images, labels, catalogue.classes, catalogue.problems)


def _collect(
    images: dict[str, Path], labels: dict[Path, Annotation], declared: dict[str, None], problems: Problems
) -> LabelledData:
    samples = []
    for name, image in images.items():
        if annotation := labels.get(image):
            samples.append(Sample(name, image, annotation, split_of(tuple(name.split("/")[:-1])) or annotation.split))
        else:
            problems.warn(NO_LABELS, image)
    used = sorted(set().union(*(sample.annotation.classes for sample in samples)))
    return LabelledData(samples, [name for name in declared | dict.fromkeys(used) if name != IGNORE], problems)
