"""The one reader of labelled data, whatever its format."""

import gc
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from ...shared.files import IMAGE_SUFFIXES
from ..data.duplicates import identical_files, original_first
from ..data.folders import (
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
from .annotation import NO_FILE, Annotation
from .catalogue import Catalogue
from .dataset import LabelledData
from .formats import rendered, yolo_yaml
from .problems import Problems
from .sample import Labels, Sample
from .shapes import IGNORE, OYSTER
from .status import LEFT_OUT, with_bare_frames, with_statuses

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

COPIES = "Copies of an image count once, and these are left out"
TWICE = "Some images are labelled twice, and these files are passed over for them"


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
        return _sorted_out(
            with_statuses(samples, problems := Problems()), [OYSTER], problems, rendered.labelled_states(folder)
        )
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
    if not (catalogue.splits or catalogue.problems.errors) and (dataset.found or not yolo_yaml.names_in(file)):
        raise UserError(f"{file} lists no image that is there. Give it `train:` with a folder or a list of images.")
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
    rivals: dict[tuple[Path, Path], Path] = {}
    for photo, annotation in _read_all(catalogue):
        if (first := labels.setdefault(photo, annotation)) is not annotation:
            labels[photo], other = sorted([first, annotation], key=lambda one: _rank(one, photo))
            if first.file == annotation.file and other.classes:
                catalogue.problems.errors.append(f"{first.file} labels {photo} twice. Merge the two entries.")
            elif _disagree(first, annotation, photo):
                rivals[first.file, annotation.file] = photo
            elif other.classes:
                passed_over[other.file] = None
    for (one, other), photo in rivals.items():
        catalogue.problems.errors.append(
            f"{one} and {other} label {photo} differently. Name the file that is meant, or move the other away."
        )
    for file in passed_over:
        catalogue.problems.warn(TWICE, file)
    return catalogue, with_bare_frames(labels, catalogue)


def _disagree(one: Annotation, other: Annotation, photo: Path) -> bool:
    """Whether they are two versions of one export, with nothing to choose between them."""
    are_alike = (one.format, one.file.suffix, _rank(one, photo)) == (
        other.format,
        other.file.suffix,
        _rank(other, photo),
    )
    return are_alike and (one.count, one.classes) != (other.count, other.classes)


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
    samples = _without_copies(with_statuses(samples, problems), problems)
    return _sorted_out(samples, [name for name in declared | dict.fromkeys(used) if name != IGNORE], problems, states)


def _without_copies(samples: list[Sample], problems: Problems) -> list[Sample]:
    """Of copies of a picture, a labelled one stays, then a valid one. A copy of a test frame is an error."""
    by_image = {sample.image: sample for sample in samples}

    def preference(image: Path) -> tuple[bool, bool, bool]:
        sample = by_image[image]
        return sample.status == "labelled", bool(sample.annotation.classes), sample.split == "valid"

    for is_test in (False, True):
        for group in identical_files(one.image for one in samples if (one.split == "test") is is_test):
            original, *copies = sorted(sorted(group, key=original_first), key=preference, reverse=True)
            for copy in copies:
                problems.warn(COPIES, f"{copy} (is {original})")
                del by_image[copy]
    return list(by_image.values())


def _sorted_out(samples: list[Sample], classes: list[str], problems: Problems, states: Sequence[str]) -> LabelledData:
    left_out = [sample for sample in samples if sample.status != "labelled"]
    for sample in left_out:
        problems.warn(LEFT_OUT[sample.status], sample.image)
    labelled = [sample for sample in samples if sample.status == "labelled"]
    return LabelledData(labelled, classes, problems, left_out=left_out, states=states)
