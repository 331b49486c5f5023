"""The one reader of labelled data, whatever its format."""

import gc
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError, first_few, suggestion
from ...shared.files import IMAGE_SUFFIXES
from ..data.folders import (
    SPLITS,
    by_folder,
    dataset_files,
    dataset_root,
    located,
    name_images,
    source_files,
    split_of,
    spread,
)
from ..data.images import find_images, is_dataset_folder
from . import formats
from .annotation import Annotation
from .catalogue import NO_LABELS, Catalogue
from .formats import legends, masks, rendered, yolo
from .problems import Problems
from .sample import Labels, Sample
from .shapes import IGNORE, OYSTER, bottom_first

__all__ = [
    "LabelledData",
    "Labels",
    "Sample",
    "Source",
    "images_to_learn_from",
    "open_dataset",
    "open_labelled",
    "read_labelled",
]

TWICE = "Some images are labelled twice, and these files are passed over for them"
BOXED = "Boxes are not masks, so oysters that have only a box are neither learnt nor scored"
# How many samples are checked, and how many loaded, on opening. A fault in any other shows when it is loaded.
_CHECKED, _LOADED = 1000, 8


@dataclass(frozen=True, repr=False)
class LabelledData(Sequence[Sample]):
    """A labelled set, which is a sequence of samples."""

    samples: list[Sample]
    classes: list[str]
    problems: Problems
    source: Path = Path()
    backgrounds: Sequence[Sample] = ()  # A YOLO set's photos without a label file. They are not learnt or scored.
    states: Sequence[str] = ()  # Of rendered oysters. They are classes of their own once they are picked.

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: Any) -> Any:
        return self.samples[index]

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    def __repr__(self) -> str:
        splits = ", ".join(f"{split} {len(part)}" for split, part in self.splits.items())
        images = f"{len(self):,} image{'s' * (len(self) != 1)}" + f" ({splits})" * bool(splits)
        return f"<Labelled set {self.source}: {images}; classes: {first_few(self.classes, 10)}>"

    @property
    def splits(self) -> dict[str, "LabelledData"]:
        """The splits that the source has, of train, valid and test."""
        parts = {split: [sample for sample in self.samples if sample.split == split] for split in SPLITS}
        return {split: replace(self, samples=samples, backgrounds=()) for split, samples in parts.items() if samples}

    def with_backgrounds(self) -> "LabelledData":
        """For writing the set as YOLO again, where leaving them out would change its splits."""
        if not self.backgrounds:
            return self
        warnings = {heading: files for heading, files in self.problems.warnings.items() if heading != NO_LABELS}
        problems = replace(self.problems, warnings=warnings)
        return replace(self, samples=[*self.samples, *self.backgrounds], problems=problems, backgrounds=())

    def picking(self, classes: Sequence[str]) -> "LabelledData":
        """The same data with only these classes. Labels that name no class are oysters whatever is picked."""
        names = [
            unicodedata.normalize("NFC", part.strip())
            for name in ([classes] if isinstance(classes, str) else classes)
            for part in ([name] if name in self.classes else name.split(","))
        ]
        unnamed = [sample.annotation for sample in self.samples if not sample.annotation.names_classes]
        if names and all(map(legends.is_value_name, names)):
            for annotation in unnamed:
                if annotation.mask_value not in (None, *names):
                    raise UserError(
                        f"--classes asks for other values than the {annotation.mask_value} of masks such as "
                        f"{annotation.file}. Leave it out if those are oysters, or name the values in class_names.txt."
                    )
        if not names or len(unnamed) == len(self.samples):
            return self
        known = [*self.classes, *self.states]
        if self.states and set(names).isdisjoint(known):
            return self
        for name in names:
            if name not in known:
                raise UserError(f"--classes: the labels have no class '{name}'. {suggestion(name, known)}")
        picked = frozenset(names)
        samples = [replace(s, classes=picked) if s.annotation.names_classes else s for s in self.samples]
        kept = [name for name in known if name in picked or (unnamed and name == OYSTER)]
        return replace(self, samples=samples, classes=kept)

    def checked(self, _source: Path | None = None) -> "LabelledData":
        """Tell the warnings, and stop at an error."""
        for sample in spread(self.samples, _CHECKED):
            with self.problems.collecting():
                sample.check()
        self.problems.tell()
        if errors := self.problems.errors:
            raise UserError(errors[0] + f" `oysterforge inspect` lists {len(errors) - 1} more." * (len(errors) > 1))
        if not self.samples:
            raise UserError(
                f"{self.source} holds no labelled image. Give a folder with photos and their labels: "
                "COCO, YOLO, VOC, LabelMe, VIA, CVAT or masks."
            )
        for sample in spread(self.samples, _LOADED):
            sample.load_shapes()
        return self

    def _lacks_outlines(self) -> bool:
        """Whether there are objects, but none with pixels. Only loading shows that a mask beside boxes is blank."""
        has_objects = False
        for sample in self.samples:
            if sample.annotation.outlined.isdisjoint(self.classes) and not self.states:
                has_objects |= not sample.annotation.classes.isdisjoint(self.classes)
            elif shapes := [shape for shape in sample.load_shapes()[0] if shape.label != IGNORE]:
                if bottom_first(shapes):
                    return False
                has_objects = True
        return has_objects

    def why_not_trainable(self) -> str | None:
        """What keeps the labels from being oyster outlines, to follow the source's name in a message."""
        if self._lacks_outlines():
            return (
                f"has only boxes, points or lines for {first_few(self.classes, 30)}, and those are not masks. "
                "Outline the oysters, or export the labels in a form that keeps outlines."
            )
        if len(self.classes) > 1 and all(sample.classes is None for sample in self.samples):
            advice = "Say which are oysters with --classes"
            if all(sample.annotation.format == masks.FORMAT for sample in self.samples):
                advice += ", or call the masks' folder 'instances' if each value is one oyster"
            return f"has {len(self.classes)} classes: {first_few(self.classes, 30)}. {advice}."
        return None

    def trainable(self, classes: Sequence[str] = ()) -> "LabelledData":
        """Checked, with `classes` picked, and refused unless that leaves oyster outlines."""
        data = self.checked().picking(classes)
        if reason := data.why_not_trainable():
            raise UserError(f"{self.source} {reason}")
        boxed = [str(sample.image) for sample in data.samples if not sample.annotation.boxed.isdisjoint(data.classes)]
        Problems(warnings={BOXED: boxed} if boxed else {}).tell()
        return data


Source = str | Path | LabelledData


def open_dataset(source: Source, classes: Sequence[str] = ()) -> LabelledData:
    """A checked labelled set, in any format that can be read. `classes` keeps only those."""
    return open_labelled(source).checked().picking(classes)


def read_labelled(source: Source, classes: Sequence[str] = ()) -> LabelledData:
    """Images with oyster outlines, to train or score on. `classes` says which are oysters, where there are several."""
    return open_labelled(source).trainable(classes)


def images_to_learn_from(source: Path) -> dict[str, Path]:
    """The photos of a source, labelled or not, less its test split."""
    held_out = {located(sample.image) for sample in open_labelled(source).splits.get("test", [])}
    kept = {
        name: path
        for name, path in find_images(source).items()
        if _named_split(name) != "test" and not (held_out and located(path) in held_out)
    }
    if not kept:
        raise UserError(f"{source} holds only test frames, which nothing may learn from. Choose other frames.")
    return kept


@contextmanager
def _without_collecting_garbage() -> Iterator[None]:
    """Reading makes millions of objects that all stay. Searching them again and again would take half of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def open_labelled(source: Source) -> LabelledData:
    """All that a source holds, with every class and kind of shape. What is wrong with it is in `problems`."""
    return source if isinstance(source, LabelledData) else replace(_open(Path(source)), source=Path(source))


@_without_collecting_garbage()
def _open(source: Path) -> LabelledData:
    if is_dataset_folder(source):
        folder, images = DatasetFolder(source), find_images(source)
        samples = list(map(Sample, images, images.values(), rendered.read(folder, images)))
        return LabelledData(samples, [OYSTER], Problems(), states=rendered.labelled_states(folder))
    if source.is_file() and source.suffix.lower() not in IMAGE_SUFFIXES | {".txt"}:
        return _open_label_file(source)
    if not source.is_dir():
        return _open_images(find_images(source))
    catalogue, labels = _read_folder(source, source_files(source))
    images = name_images(catalogue.photos, source)
    if images and not (labels or catalogue.problems.errors) and dataset_root(source.resolve()) != source.resolve():
        return _open_images(images)
    data = _collect(images, labels, catalogue.classes, catalogue.problems)
    if {annotation.format for annotation in labels.values()} != {yolo.FORMAT}:
        return data
    backgrounds = [
        Sample(name, image, yolo.background(image), _named_split(name) or catalogue.splits.get(image))
        for name, image in images.items()
        if image not in labels
    ]
    return replace(data, backgrounds=backgrounds)


def _named_split(name: str) -> str | None:
    return split_of(tuple(name.split("/")[:-1]))


def _read_folder(
    root: Path, files: Sequence[Path], only: Path | None = None
) -> tuple[Catalogue, dict[Path, Annotation]]:
    """The labels of each photo below a folder. Of two, outlines win over boxes, then a namesake, then the first."""
    catalogue = Catalogue(root, files, only)
    labels: dict[Path, Annotation] = {}
    passed_over: dict[Path, None] = {}
    for photo, annotation in _read_all(catalogue):
        if (first := labels.setdefault(photo, annotation)) is not annotation:
            labels[photo], other = sorted(
                [first, annotation], key=lambda a: (not a.outlined, a.file.stem != photo.stem)
            )
            passed_over[other.file] = None
    for file in passed_over:
        catalogue.problems.warn(TWICE, file)
    return catalogue, labels


def _read_all(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    """Each photo with its labels. A photo comes more than once if several files label it."""
    for name in formats.READABLE:
        with catalogue.problems.collecting():
            yield from formats.load(name).read(catalogue)
    catalogue.check_unparsed()


def _open_label_file(file: Path) -> LabelledData:
    """The photos that one file labels. They lie below its folder, or below the one above."""
    if file.suffix.lower() in (".yaml", ".yml"):
        return open_labelled(file.parent)
    file = located(file)
    catalogue, labels = _read_folder(file.parent, source_files(file.parent), only=file)
    if not catalogue.photos:
        root = file.parent.parent
        catalogue, labels = _read_folder(root, dataset_files(root, file.parent), only=file)
    return _without_lone_split(_collect(name_images(list(labels)), labels, catalogue.classes, catalogue.problems))


def _open_images(images: dict[str, Path]) -> LabelledData:
    """Chosen photos, whose labels lie beside them or in the dataset that they are part of."""
    images = {name: located(path) for name, path in images.items()}
    chosen = set(images.values())
    tried: set[Path] = set()
    used: list[tuple[Catalogue, dict[Path, Annotation]]] = []
    for folder, photos in by_folder(images.values()).items():
        if any(not found.keys().isdisjoint(photos) for _, found in used):
            continue
        for root in (root for root in (folder, dataset_root(folder)) if root not in tried):
            tried.add(root)
            catalogue, found = _read_folder(root, dataset_files(root, folder))
            if catalogue.problems.errors or not found.keys().isdisjoint(photos):
                used.append((catalogue, found))
                break

    labels: dict[Path, Annotation] = {}
    classes: dict[str, None] = {}
    problems = Problems()
    for catalogue, found in used:
        labels |= found
        classes |= catalogue.classes
        problems.errors += catalogue.problems.errors
        if chosen.issuperset(catalogue.photos):  # Otherwise they may be about photos that were not chosen.
            for heading, files in catalogue.problems.warnings.items():
                problems.warnings.setdefault(heading, []).extend(files)
    return _without_lone_split(_collect(images, labels, classes, problems))


def _without_lone_split(data: LabelledData) -> LabelledData:
    """One split that the user picked out is simply the data. Several stay apart, or test frames would be trained on."""
    if len(data.splits) > 1:
        return data
    return replace(data, samples=[replace(sample, split=None) for sample in data.samples])


def _collect(
    images: dict[str, Path], labels: dict[Path, Annotation], declared: dict[str, None], problems: Problems
) -> LabelledData:
    samples = []
    for name, image in images.items():
        if annotation := labels.get(image):
            samples.append(Sample(name, image, annotation, _named_split(name) or annotation.split))
        else:
            problems.warn(NO_LABELS, image)
    # From all the labels, so that a subset with only rocks in it does not pass for one with a single class.
    used = sorted(set().union(*(annotation.classes for annotation in labels.values())))
    return LabelledData(samples, [name for name in declared | dict.fromkeys(used) if name != IGNORE], problems)
