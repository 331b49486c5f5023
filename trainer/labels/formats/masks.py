"""Masks: a picture for each photo, whose values are classes, or objects if it lies in a folder such as instances/."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from ....shared.errors import UserError
from ...data.folders import INSTANCE_WORDS, MASK_ENDING, by_folder, role_of, spread, without_suffix
from ...data.pixels import Size
from .. import guesses
from ..annotation import Annotation, Drawing, Review, check_objects, parsing, within_limits
from ..catalogue import Catalogue
from ..mask_files import BORDER, COLOURED, edge_of, read_mask, values_in, windows_of
from ..shapes import IGNORE, OYSTER, Region
from . import legends
from .legends import UNNAMED, Legend

FORMAT = "masks"
_PROBED = 32
TOUCHING = "These masks do not tell objects apart, so oysters that touch count as one"
NUMBERED = "Each value of these 16-bit masks is taken as one oyster (if they are classes, add a class_names.txt)"


def read(catalogue: Catalogue) -> dict[Path, Annotation]:
    """The masks of each photo: of classes, of objects, or one of each."""
    class_masks: dict[Path, tuple[Path, Legend]] = {}
    photos = catalogue.pair({file: _stems(file) for file in catalogue.masks})
    numbered = {file for file in photos if _numbers_objects(file, catalogue)}
    groups: dict[Path | None, list[Path]] = {}  # Masks that share a legend file, or have none, mean the same.
    for folder, files in by_folder(file for file in photos if file not in numbered).items():
        groups.setdefault(next(catalogue.nearby(folder, *legends.FILES), None), []).extend(files)
    for legend_file, files in groups.items():
        legend = legends.read_legend(legend_file) if legend_file else legends.infer_legend(files)
        if legend is None:
            numbered.update(files)
            catalogue.problems.warn(NUMBERED, files[0].parent)
            continue
        if len(legend.classes) == 1 and 0 not in legend.names and BORDER not in legend.names:
            legends.refuse_inverted(files, legend)
        catalogue.declare(legend.classes if legend.names else ())
        for file in files:
            if (first := class_masks.setdefault(photos[file], (file, legend))[0]) != file:
                catalogue.problems.errors.append(f"{photos[file]} has two masks, {first} and {file}. Remove one.")
    object_masks = {photo: file for file, photo in photos.items() if file in numbered}
    for folder in by_folder(file for photo, (file, _) in class_masks.items() if photo not in object_masks):
        catalogue.problems.warn(TOUCHING, folder)
    labels = {
        photo: annotate(object_masks.get(photo), *class_masks.get(photo, (None, UNNAMED)))
        for photo in class_masks | object_masks
    }
    if any(map(guesses.is_marked, spread(list(photos), _PROBED))):
        predicted = Review(looks_guessed=True)
        labels |= {
            photo: replace(one, review=predicted) for photo, one in labels.items() if guesses.is_predicted(one.file)
        }
    return labels


def annotate(objects: Path | None, classes: Path | None = None, legend: Legend = UNNAMED) -> Annotation:
    file = objects or classes
    assert file
    names = legend.class_set
    draw = partial(_draw, objects, classes, legend)
    others = (classes,) if objects and classes else ()
    value = legends.value_name(legend.only_value) if legend.only_value else None
    return Annotation(
        file, FORMAT, draw, names, names, other_files=others, names_classes=bool(legend.names), mask_value=value
    )


def _stems(file: Path) -> tuple[str, ...]:
    short = MASK_ENDING.sub("", file.stem)
    return file.stem, short, without_suffix(short), short.removeprefix("mask_"), short.replace("mask", "image")


def _numbers_objects(file: Path, catalogue: Catalogue) -> bool:
    ending = MASK_ENDING.search(file.stem)
    return not INSTANCE_WORDS.isdisjoint([*role_of(catalogue.folders(file)), ending[1].lower() if ending else ""])


def _draw(objects: Path | None, classes: Path | None, legend: Legend, _: Size) -> Drawing:
    file = objects or classes
    assert file
    with parsing(file, "as a mask"):
        mask = read_mask(file, ids=bool(objects))
        regions = _objects(mask, file, classes, legend) if objects else _patches(mask, file, legend)
        return Drawing(within_limits(regions), Size(*mask.shape))


def _patches(mask: np.ndarray, file: Path, legend: Legend) -> Iterator[Region]:
    """Each connected patch of a class is one object."""
    found = 0
    for value, label in legend.meanings(values_in(mask), file).items():
        pixels = mask == value
        if label == IGNORE:
            yield Region(IGNORE, pixels).cropped()
            continue
        count, patches = cv2.connectedComponents(pixels.view(np.uint8))
        check_objects(found := found + count - 1)
        for number, window in windows_of(patches).items():
            yield Region(label, patches[window] == number, window[0].start, window[1].start)


def _without_background(ids: np.ndarray, file: Path) -> np.ndarray:
    """A value that holds most of a picture and nearly all of its edge is no object."""
    values, counts = np.unique(edge_of(ids), return_counts=True)
    value = int(values[counts.argmax()])
    if not value or counts.max() < 0.9 * counts.sum() or np.mean(ids == value) < 0.5:
        return ids
    if ids.all():
        return np.where(ids == value, 0, ids).astype(ids.dtype)
    if len(values_in(ids)) == 2:
        raise UserError(
            f"{file} seems inverted: its value {legends.value_name(value)} surrounds all else, as a background would. "
            "Save it again with 0 for the background."
        )
    return ids


def _objects(ids: np.ndarray, file: Path, classes: Path | None, legend: Legend) -> Iterator[Region]:
    ids = _without_background(ids, file)
    if not classes and values_in(ids) == [0, BORDER]:  # Black and white, whatever its folder is called.
        yield from _patches(ids, file, UNNAMED)
        return
    stored = np.arange(65536)
    if ids.max() >= COLOURED:
        stored = np.union1d(0, values_in(ids))
        check_objects(len(stored) - 1)
        ids = np.searchsorted(stored, ids)
    windows = windows_of(ids)
    check_objects(len(windows))
    mask, meanings = None, {}
    if classes and legend.names:
        mask = read_mask(classes)
        if mask.shape != ids.shape:
            raise UserError(f"{classes} is {Size(*mask.shape)}, but {file} is {Size(*ids.shape)}. Export them again.")
        meanings = legend.meanings(values_in(mask), classes)
    has_border = ids.dtype != np.uint16 and len(windows) > 1 and BORDER - 1 not in stored[list(windows)]
    for number, window in windows.items():
        pixels = ids[window] == number
        if mask is None:
            label = IGNORE if has_border and stored[number] == BORDER else OYSTER
        else:
            values, counts = np.unique(mask[window][pixels], return_counts=True)
            label = meanings.get(int(values[counts.argmax()]), IGNORE)
        yield Region(label, pixels, window[0].start, window[1].start, number)
