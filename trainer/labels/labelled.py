"""The one reader of labelled data, whatever its format."""

import gc
import logging
import unicodedata
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
)
from ..data.images import find_images, is_dataset_folder
from . import formats
from .annotation import BARE, NO_FILE, Annotation
from .catalogue import Catalogue
from .checks import Contents, check_all, check_some, outlined_classes
from .formats import legends, masks, rendered, yolo_yaml
from .problems import Problems
from .sample import Labels, Sample, Status
from .shapes import IGNORE, OYSTER, bottom_first
from .status import LEFT_OUT, nothing_labelled, with_bare_frames, with_statuses

if TYPE_CHECKING:
    from .torch_dataset import DetectionDataset

__all__ = [
    "LabelledData",
    "Labels",
    "Sample",
    "Source",
    "classes_for",
    "images_to_learn_from",
    "open_dataset",
    "open_labelled",
    "read_labelled",
]

log = logging.getLogger(__name__)
TWICE = "Some images are labelled twice, and these files are passed over for them"
NOT_OUTLINED = "Boxes, points and lines are not masks, so oysters that have only those are neither learnt nor scored"


@dataclass(frozen=True, repr=False)
class LabelledData(Sequence[Sample]):
    """A labelled set, which is a sequence of samples."""

    samples: list[Sample]
    classes: list[str]
    problems: Problems
    source: Path = Path()
    left_out: Sequence[Sample] = ()  # Frames that nobody labelled, or that hold a model's guesses.
    states: Sequence[str] = ()  # Of its objects, such as live and empty. Once picked, they are classes.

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
        return {split: replace(self, samples=samples, left_out=()) for split, samples in parts.items() if samples}

    def as_torch(self, masks: bool | None = None) -> "DetectionDataset":
        """A torch dataset for torchvision's detection models. It has `masks` if most of the objects are outlined."""
        from .torch_dataset import DetectionDataset  # torch is slow to import.

        if masks is None:
            masks = bool(outlined_classes(check_some(self.samples, Problems())))
        return DetectionDataset(self.samples, self.classes, masks)

    def including(self, *statuses: Status) -> "LabelledData":
        """With the left-out frames of these statuses as samples, after the others."""
        added = [sample for sample in self.left_out if sample.status in statuses]
        left_out = [sample for sample in self.left_out if sample.status not in statuses]
        headings = {LEFT_OUT[status] for status in statuses}
        warnings = {heading: files for heading, files in self.problems.warnings.items() if heading not in headings}
        problems = replace(self.problems, warnings=warnings)
        return replace(self, samples=[*self.samples, *added], problems=problems, left_out=left_out)

    def for_writing(self, format: str | None = None) -> "LabelledData":
        """Written in its own format, which is the default, a set keeps its unlabelled frames as they stood.

        In any other they would pass for bare ones.
        """
        own = {sample.annotation.format.lower() for sample in self.samples} - {BARE}
        if own not in ({"yolo"}, {"coco"}) or format not in (None, *own):
            return self
        return self.including("missing" if own == {"yolo"} else "unlabelled")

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
        are_oysters = all(legends.is_value_name(name) or OYSTER in name.lower() for name in names)
        if not names or (are_oysters and len(unnamed) == len(self.samples)):
            return self
        known = [*self.classes, *self.states]
        for name in names:
            if name not in known:
                raise UserError(f"--classes: the labels have no class '{name}'. {suggestion(name, known)}")
        picked = frozenset(names)
        samples = [replace(s, classes=picked) if s.annotation.names_classes else s for s in self.samples]
        kept = [name for name in known if name in picked or (unnamed and name == OYSTER)]
        return replace(self, samples=samples, classes=kept)

    def checked(self, classes: Sequence[str] = ()) -> "LabelledData":
        """With `classes` picked. Tells the warnings, and stops at an error."""
        return self.contents(classes)[0]

    def contents(self, classes: Sequence[str] = (), everything: bool = False) -> tuple["LabelledData", list[Contents]]:
        """As `checked`, with what a spread of the samples hold. `everything` makes all the checks of `inspect`."""
        problems = self.problems.copy()
        data = self.picking(classes) if self.samples and not problems.errors else self
        found = (check_all if everything else check_some)(data.samples, problems)
        problems.tell()
        problems.raise_errors()
        if not data.samples:
            raise nothing_labelled(self.source, list(self.left_out))
        return replace(data, problems=Problems()), found

    def _lacks_outlines(self) -> bool:
        """Whether there are objects, but none with pixels. Only loading shows that a mask beside boxes is blank."""
        has_objects = False
        for sample in self.samples:
            if sample.annotation.outlined.isdisjoint(self.classes) and set(self.states).isdisjoint(self.classes):
                has_objects |= not sample.annotation.classes.isdisjoint(self.classes)
            elif shapes := [shape for shape in sample.load_shapes()[0] if shape.label != IGNORE]:
                if bottom_first(shapes):
                    return False
                has_objects = True
        return has_objects

    def why_not_trainable(self, prompts: bool = False) -> str | None:
        """What keeps the labels from being oyster outlines, to follow the source's name in a message."""
        if not prompts and self._lacks_outlines():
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

    def trainable(self, classes: Sequence[str] = (), prompts: bool = False) -> "LabelledData":
        """Checked, with `classes` picked, and refused unless that leaves oysters to learn from."""
        data, found = self.contents(classes)
        if reason := data.why_not_trainable(prompts):
            raise UserError(f"{self.source} {reason}")
        if note := data.class_note():
            log.warning(f"{self.source} {note}")
        unoutlined = [str(one.sample.image) for one in found if any(kind != "outlines" for _, kind in one.counts)]
        Problems(warnings={NOT_OUTLINED: unoutlined} if unoutlined and not prompts else {}).tell()
        return data

    def class_note(self) -> str | None:
        """Which class is taken for oysters, where nobody said so and its name does not."""
        is_picked = any(sample.classes is not None for sample in self.samples)
        if is_picked or len(self.classes) != 1 or self.classes[0].lower() in (OYSTER, f"{OYSTER}s"):
            return None
        return f"has one class, '{self.classes[0]}', which is taken as the oysters. Confirm it with --classes."


Source = str | Path | LabelledData


def open_dataset(source: Source, classes: Sequence[str] = ()) -> LabelledData:
    """A checked labelled set, in any format that can be read. `classes` keeps only those."""
    return open_labelled(source).checked(classes)


def read_labelled(source: Source, classes: Sequence[str] = (), *, prompts: bool = False) -> LabelledData:
    """Images with oyster outlines, to train or score on. `classes` says which are oysters, where there are several.

    With `prompts`, boxes, points and lines will do as well: the caller makes outlines of them.
    """
    return open_labelled(source).trainable(classes, prompts)


def classes_for(source: Path, classes: Sequence[str]) -> Sequence[str]:
    """Where one --classes goes with several sources, it is about the real ones, unless it names states."""
    return () if is_dataset_folder(source) and set(classes).isdisjoint(rendered.STATES) else classes


def images_to_learn_from(source: Path, among: Mapping[str, Path] | None = None) -> dict[str, Path]:
    """The photos of a source, labelled or not, less its test split. `among` are its photos, if already found."""
    data = open_labelled(source).including("unlabelled", "missing", "guesses")
    held_out = {located(sample.image) for sample in data.splits.get("test", [])}
    kept = {
        name: path
        for name, path in (among or find_images(source)).items()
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
        return _sorted_out(samples, [OYSTER], Problems(), rendered.labelled_states(folder))
    if source.is_file() and source.suffix.lower() in yolo_yaml.SUFFIXES:
        return _open_yaml(source)
    if source.is_file() and source.suffix.lower() not in IMAGE_SUFFIXES | {".txt"}:
        return _open_label_file(source)
    if not source.is_dir():
        return _open_images(find_images(source))
    catalogue, labels = _read_folder(source, source_files(source))
    images = name_images(catalogue.photos, source)
    if images and not (labels or catalogue.problems.errors) and dataset_root(source.resolve()) != source.resolve():
        return _open_images(images)
    return _listed(images, labels, catalogue)


def _open_yaml(file: Path) -> LabelledData:
    dataset = yolo_yaml.DatasetYaml.read(file := located(file))
    if dataset.paths.get("train") and not any(dataset.paths["train"].values()):
        missing = next(iter(dataset.paths["train"]))
        raise UserError(f"{file} lists '{missing:.200}', which is not in {dataset.base}. Correct the path.")
    root, files = dataset.files()
    catalogue, labels = _read_folder(root, files, yaml=file)
    return _listed(name_images(catalogue.photos, root), labels, catalogue)


def _listed(images: dict[str, Path], labels: dict[Path, Annotation], catalogue: Catalogue) -> LabelledData:
    """A YAML says which photos are the data. Unless the user named it, a folder called test is held out as well."""
    splits = dict(catalogue.splits)
    if not catalogue.yaml:
        splits |= {image: "test" for name, image in images.items() if _named_split(name) == "test"}
    with catalogue.problems.collecting():
        unlisted = yolo_yaml.unlisted_photos(catalogue) - splits.keys() if catalogue.splits else set()
        for image in filter(unlisted.__contains__, images.values()):
            catalogue.problems.warn(yolo_yaml.UNLISTED, image)
        images = {name: image for name, image in images.items() if image not in unlisted}
    return _collect(images, labels, catalogue.classes, catalogue.problems, splits, catalogue.behind_faults())


def _named_split(name: str) -> str | None:
    return split_of(tuple(name.split("/")[:-1]))


def _read_folder(
    root: Path, files: Sequence[Path], only: Path | None = None, yaml: Path | None = None
) -> tuple[Catalogue, dict[Path, Annotation]]:
    """The labels of each photo below a folder."""
    catalogue = Catalogue(root, files, only, yaml)
    labels: dict[Path, Annotation] = {}
    passed_over: dict[Path, None] = {}
    for photo, annotation in _read_all(catalogue):
        if (first := labels.setdefault(photo, annotation)) is not annotation:
            labels[photo], other = sorted([first, annotation], key=lambda one: _rank(one, photo))
            if first.file == annotation.file and other.classes:
                catalogue.problems.errors.append(f"{first.file} labels {photo} twice. Merge the two entries.")
            elif other.classes:
                passed_over[other.file] = None
    for file in passed_over:
        catalogue.problems.warn(TWICE, file)
    return catalogue, with_bare_frames(labels, catalogue)


def _rank(annotation: Annotation, photo: Path) -> tuple[bool, ...]:
    """Of two labels for a photo, outlines win over boxes, then a person's, then a namesake."""
    review = annotation.review
    is_unsure = bool(review.guesses or review.looks_guessed) or (review.lists_all and not annotation.classes)
    return not annotation.outlined, not annotation.classes, is_unsure, annotation.file.stem != photo.stem


def _read_all(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    """Each photo with its labels. A photo comes more than once if several files label it."""
    for name in formats.READABLE:
        with catalogue.reading(catalogue.root):
            yield from formats.load(name).read(catalogue)
    catalogue.check_unparsed()


def _open_label_file(file: Path) -> LabelledData:
    """The photos that one file labels. They lie below its folder, or below the one above."""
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
    problems, behind_faults = Problems(), set()
    for catalogue, found in used:
        labels |= found
        behind_faults |= catalogue.behind_faults()
        classes |= catalogue.classes
        problems.errors += catalogue.problems.errors
        if chosen.issuperset(catalogue.photos):  # Otherwise they may be about photos that were not chosen.
            for heading, files in catalogue.problems.warnings.items():
                problems.warnings.setdefault(heading, []).extend(files)
    return _without_lone_split(_collect(images, labels, classes, problems, behind_faults=behind_faults))


def _without_lone_split(data: LabelledData) -> LabelledData:
    """One split that the user picked out is simply the data. Several stay apart, or test frames would be trained on."""
    if len(data.splits) > 1:
        return data
    samples, left_out = ([replace(one, split=None) for one in group] for group in (data.samples, data.left_out))
    return replace(data, samples=samples, left_out=left_out)


def _collect(
    images: dict[str, Path],
    labels: dict[Path, Annotation],
    declared: dict[str, None],
    problems: Problems,
    splits: Mapping[Path, str | None] = {},
    behind_faults: Container[Path] = (),
) -> LabelledData:
    samples = []
    for name, image in images.items():
        split = splits.get(image) or _named_split(name)
        if annotation := labels.get(image):
            samples.append(Sample(name, image, annotation, split or annotation.split))
        elif image not in behind_faults:
            samples.append(Sample(name, image, Annotation.empty(image, NO_FILE), split, status="missing"))
    # From all the labels, so that a subset with only rocks in it does not pass for one with a single class.
    used = sorted(set().union(*(annotation.classes for annotation in labels.values())))
    states = sorted(set().union(*(annotation.states for annotation in labels.values())))
    return _sorted_out(samples, [name for name in declared | dict.fromkeys(used) if name != IGNORE], problems, states)


def _sorted_out(samples: list[Sample], classes: list[str], problems: Problems, states: Sequence[str]) -> LabelledData:
    samples = with_statuses(samples, problems)
    left_out = [sample for sample in samples if sample.status != "labelled"]
    for sample in left_out:
        problems.warn(LEFT_OUT[sample.status], sample.image)
    labelled = [sample for sample in samples if sample.status == "labelled"]
    return LabelledData(labelled, classes, problems, left_out=left_out, states=states)
