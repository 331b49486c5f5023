"""Whether a person labelled a frame. Exports also list frames that nobody opened, and surveys hand out guesses."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...shared.errors import UserError
from ..data.names import plain
from ..data.text import read_document, read_lines
from . import guesses
from .annotation import BARE, UNREADABLE, Annotation, Review, parsing
from .catalogue import Catalogue
from .formats import coco
from .problems import Problems
from .sample import Sample, Status

BARE_LIST = f"{BARE}.txt"
_MARK_BARE = f"If they show no oyster, list them in a {BARE_LIST} or move them into a folder called {BARE}"
LEFT_OUT: Mapping[Status, str] = {
    "unlabelled": f"Images that nobody labelled are left out. {_MARK_BARE}",
    "missing": "Images with no label file are left out (give an empty one to an image without oysters)",
    "guesses": "Images that still hold the model's own outlines are left out. Correct them, or flag them 'reviewed'",
}


def with_bare_frames(labels: dict[Path, Annotation], catalogue: Catalogue) -> dict[Path, Annotation]:
    """Adds the photos that the user declared bare, by a list or a folder. Objects that were drawn on one stay."""
    for photo in _declared_bare(catalogue):
        annotation = labels.get(photo) or Annotation.empty(photo, BARE)
        if annotation.is_picture or not annotation.classes:
            labels[photo] = replace(annotation, review=Review(frozenset({BARE})))
    return labels


def _declared_bare(catalogue: Catalogue) -> Iterator[Path]:
    yield from (photo for photo in catalogue.photos if BARE in map(plain, catalogue.folders(photo)))
    for listing in catalogue.files_called(BARE_LIST):
        with catalogue.problems.collecting():
            yield from filter(None, (catalogue.named(line, listing) for line in read_lines(listing)))


def cvat_file(folder: Path) -> Path:
    """The COCO copy of a folder's guesses. It lies outside the folder, where it would label each picture twice."""
    return folder.parent / f"{folder.name}-for-cvat.json"


def with_statuses(samples: list[Sample], problems: Problems) -> list[Sample]:
    @cache
    def handed_out(folder: tuple[str, ...]) -> dict[str, str]:
        """The digest of each picture's guesses, for label files that hold none of their own."""
        if not (file := cvat_file(Path(*folder).absolute())).is_file():
            return {}
        with parsing(file, coco.FORMAT):
            return coco.digests_in(read_document(file))

    def status(sample: Sample) -> Status:
        annotation, review = sample.annotation, sample.annotation.review
        if UNREADABLE in review.flags:
            return "unlabelled"
        if review.confirmed:
            return "labelled"
        if given := review.guesses or handed_out(sample.image.parts[:-1]).get(sample.image.name):
            if given == guesses.digest_of(sample.load_shapes()[0]):
                return "guesses"
        elif review.looks_guessed:
            return "guesses"
        if review.lists_all and not (sample.load_shapes()[0] if annotation.is_picture else annotation.classes):
            return "unlabelled"
        return "labelled"

    for index, sample in enumerate(samples):
        with problems.collecting():
            if sample.status == "labelled" and (found := status(sample)) != "labelled":
                samples[index] = replace(sample, status=found)
    return samples


def nothing_labelled(source: Path, left_out: list[Sample]) -> UserError:
    if any(sample.status == "guesses" for sample in left_out):
        return UserError(
            f"{source} holds only the model's own outlines, which nobody has corrected. Correct them in "
            "`oysterforge app`, LabelMe or CVAT. Flag or tag a frame 'reviewed' if it is right as it is."
        )
    return UserError(
        f"{source} holds no labelled image. Give a folder with photos and their labels: "
        "COCO, YOLO, VOC, LabelMe, VIA, CVAT or masks."
    )
