"""Masks: a picture for each photo, whose values are classes, or objects if it lies in a folder such as instances/."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage

from ....shared.errors import UserError
from ..annotation import Annotation, Drawing, class_name, parsing
from ..catalogue import Catalogue
from ..folders import INSTANCE_WORDS, MASK_ENDING, by_folder, role_of, spread, without_suffix
from ..pixels import Size, opened, orientation_of, turn
from ..shapes import IGNORE, OYSTER, Region
from ..text import read_lines, read_table

FORMAT = "masks"
BORDER = 255
BORDER_COLOUR = (224, 224, 192)  # What VOC's palette shows for it.
TOUCHING = "These masks do not tell objects apart, so oysters that touch count as one"
NUMBERED = "Each value of these 16-bit masks is taken as one oyster (if they are classes, add a class_names.txt)"
_BACKGROUNDS = frozenset({"background", "_background_", "__background__", "unlabeled", "unlabelled"})
_COLOURED = 1 << 24  # Added to a packed colour, to keep it apart from any grey level.
_PROBED = 32


@dataclass(frozen=True)
class Legend:
    """The class of each mask value. Without names, a mask has one value, and that is oysters."""

    names: dict[int, str]
    has_border: bool = False
    only_value: int | None = None  # Where other masks of the set have shown which value it is.

    @cached_property
    def class_set(self) -> frozenset[str]:
        """One for all the masks of a set, which may be tens of thousands."""
        return frozenset(self.classes)

    @cached_property
    def classes(self) -> list[str]:
        named = [name for name in self.names.values() if name.lower() not in _BACKGROUNDS and name != IGNORE]
        return list(dict.fromkeys(named)) or [OYSTER]

    def meanings(self, values: Sequence[int], file: Path) -> dict[int, str]:
        """The class of each value of one mask, leaving out the background."""
        names = {0: "background"} | self.names
        others = [value for value in values if value and value != BORDER]
        if others or self.has_border or len(self.classes) > 1:
            names.setdefault(BORDER, IGNORE)
        unknown = [value for value in values if value not in names]
        fits = self.only_value is None or set(others) <= {self.only_value}
        if len(unknown) == 1 and len(self.classes) == 1 and len(others) <= 1 and fits:
            names[unknown[0]] = self.classes[0]
        elif unknown:
            raise UserError(
                f"{file} holds values that name no class: {', '.join(map(_value_name, unknown[:6]))}. List the "
                "classes in labelmap.txt or _classes.csv, or call the folder 'instances' if each value is one oyster."
            )
        return {value: names[value] for value in values if names[value].lower() not in _BACKGROUNDS}


_UNNAMED = Legend({})


def read(catalogue: Catalogue) -> dict[Path, Annotation]:
    """The masks of each photo: of classes, of objects, or one of each."""
    class_masks: dict[Path, tuple[Path, Legend]] = {}
    photos = catalogue.pair({file: _stems(file) for file in catalogue.masks})
    numbered = {file for file in photos if _numbers_objects(file, catalogue)}
    groups: dict[Path | None, list[Path]] = {}  # Masks that share a legend file, or have none, mean the same.
    for folder, files in by_folder(file for file in photos if file not in numbered).items():
        legends = catalogue.nearby(folder, "labelmap.txt", "_classes.csv", "class_names.txt")
        groups.setdefault(next(legends, None), []).extend(files)
    for legend_file, files in groups.items():
        legend = _read_legend(legend_file) if legend_file else _infer_legend(files)
        if legend is None:
            numbered.update(files)
            catalogue.problems.warn(NUMBERED, files[0].parent)
            continue
        catalogue.declare(legend.classes if legend.names else ())
        for file in files:
            if (first := class_masks.setdefault(photos[file], (file, legend))[0]) != file:
                catalogue.problems.errors.append(f"{photos[file]} has two masks, {first} and {file}. Remove one.")
    object_masks = {photo: file for file, photo in photos.items() if file in numbered}
    for folder in by_folder(file for photo, (file, _) in class_masks.items() if photo not in object_masks):
        catalogue.problems.warn(TOUCHING, folder)
    return {
        photo: annotate(object_masks.get(photo), *class_masks.get(photo, (None, _UNNAMED)))
        for photo in class_masks | object_masks
    }


def annotate(objects: Path | None, classes: Path | None = None, legend: Legend = _UNNAMED) -> Annotation:
    file = objects or classes
    assert file
    names = legend.class_set
    draw = partial(_draw, objects, classes, legend)
    value = _value_name(legend.only_value) if legend.only_value else None
    return Annotation(file, FORMAT, draw, names, names, names_classes=bool(legend.names), mask_value=value)


def _stems(file: Path) -> tuple[str, ...]:
    short = MASK_ENDING.sub("", file.stem)
    return file.stem, short, without_suffix(short), short.removeprefix("mask_"), short.replace("mask", "image")


def _numbers_objects(file: Path, catalogue: Catalogue) -> bool:
    ending = MASK_ENDING.search(file.stem)
    return not INSTANCE_WORDS.isdisjoint([*role_of(catalogue.folders(file)), ending[1].lower() if ending else ""])


def _read_legend(path: Path) -> Legend:
    with parsing(path, "as a list of classes"):
        if path.suffix == ".csv":
            rows = read_table(path, "pixel_value", "class")
            if not rows:
                raise ValueError("it needs rows under the header 'Pixel Value, Class'")
            return Legend({int(float(row["pixel_value"])): class_name(row["class"]) for row in rows})
        lines = read_lines(path)
        if path.name != "labelmap.txt":
            return Legend(dict(enumerate(class_name(line) for line in lines if line != IGNORE)))
        entries = [line.rsplit(":", 3) for line in lines]
        names = [class_name(entry[0]) for entry in entries]
        colours = _pack(np.array([entry[1].split(",") for entry in entries], int)).tolist()
        return Legend(dict(enumerate(names)) | dict(zip(colours, names, strict=True)))


def _infer_legend(files: Sequence[Path]) -> Legend | None:
    """What a few masks, spread over the set, show the values to be. None if they number objects."""
    masks = ((mask.dtype, set(_values(mask)) - {0}) for mask in map(read_mask, spread(files, _PROBED)))
    found: set[int] = set()
    has_border = False
    for depth, values in masks:
        if depth == np.uint16 and len(values - {BORDER}) > 1:
            return None
        has_border |= BORDER in values and len(values) > 1
        found |= values - {BORDER}
    if has_border and any(BORDER // 4 < value < BORDER for value in found):
        found.add(BORDER)  # Levels chosen to be seen, such as 0, 128 and 255, are no indices with a border.
    if len(found) > 1:
        return Legend({value: _value_name(value) for value in sorted(found)})
    return Legend({}, has_border, next(iter(found), None))


def is_value_name(name: str) -> bool:
    return bool(re.fullmatch(r"\d+|[0-9a-f]{6}", name))


def _value_name(value: int) -> str:
    return f"{value - _COLOURED:06x}" if value >= _COLOURED else str(value)


def _values(mask: np.ndarray) -> list[int]:
    flat = mask.ravel()
    return np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0])).tolist()  # Runs are few; pixels are many.


def _pack(colours: np.ndarray) -> np.ndarray:
    """One number for each colour: its level if it is grey."""
    red, green, blue = (colours[..., channel].astype(np.int32) for channel in range(3))
    packed = np.where((red == green) & (green == blue), red, _COLOURED | red << 16 | green << 8 | blue)
    return np.where(packed == _COLOURED + int.from_bytes(bytes(BORDER_COLOUR)), BORDER, packed)


def read_mask(path: Path, ids: bool = False) -> np.ndarray:
    """An upright (H, W) map of grey levels, palette indices or packed colours. `ids` keeps every level apart."""
    with opened(path) as picture:
        orientation = orientation_of(picture)
        if picture.format == "JPEG":  # Its artefacts leave nothing to read but light and dark.
            brightest = np.asarray(picture.convert("RGB")).max(axis=2)
            return turn(np.where(brightest > max(brightest.max() / 2, 32), BORDER, 0), orientation)
        mask = turn(_levels(picture), orientation)
    if ids:
        return mask
    if mask.dtype == np.uint16:
        return np.where(mask == 65535, BORDER, mask).astype(np.uint16)
    return np.where(mask > 127, BORDER, 0) if _is_smoothed(mask) else mask


def _is_smoothed(mask: np.ndarray) -> bool:
    """Whether a mask is black and white with soft edges, as scaling or a paint program's brush leaves it."""
    if mask.max() != 255:
        return False
    return sum(value > 32 for value in _values(mask)) > 5 and np.count_nonzero(mask == 255) > np.count_nonzero(mask) / 4


def _levels(picture: Image.Image) -> np.ndarray:
    if picture.mode.startswith(("I", "F")):
        return np.asarray(picture).astype(np.uint16)
    if picture.mode == "L" or (picture.mode == "P" and _starts_with_background(picture)):
        return np.asarray(picture)
    colours = np.asarray(picture.convert("RGBA"))
    opaque = colours[..., 3] > colours[..., 3].max() // 2
    levels = _pack(colours) * opaque
    return levels if levels.any() or opaque.all() else opaque * BORDER  # Black paint on a clear layer.


def _starts_with_background(picture: Image.Image) -> bool:
    """Whether index 0 is the background, as labelling tools have it. Paint programs may put black anywhere."""
    palette = np.reshape(picture.getpalette() or [], (-1, 3))
    return not palette[0].any() or all(palette[index].any() for index in np.flatnonzero(picture.histogram()))


def _draw(objects: Path | None, classes: Path | None, legend: Legend, _: Size) -> Drawing:
    if objects:
        ids = read_mask(objects, ids=True)
        return Drawing(_objects(ids, objects, classes, legend), Size(*ids.shape))
    assert classes
    mask = read_mask(classes)
    regions = []
    for value, label in legend.meanings(_values(mask), classes).items():
        pixels = mask == value
        if label == IGNORE:
            regions.append(Region(IGNORE, pixels).cropped())
        else:
            blobs = cv2.connectedComponents(pixels.view(np.uint8))[1]
            regions += [Region(label, *window) for window in _windows(blobs).values()]
    return Drawing(regions, Size(*mask.shape))


def _objects(ids: np.ndarray, file: Path, classes: Path | None, legend: Legend) -> list[Region]:
    stored = np.arange(65536)
    if ids.max() >= _COLOURED:
        stored = np.union1d(0, _values(ids))
        ids = np.searchsorted(stored, ids)
    windows = _windows(ids)
    labels = dict.fromkeys(windows, OYSTER)
    if classes and legend.names:
        mask = read_mask(classes)
        if mask.shape != ids.shape:
            raise UserError(f"{classes} is {Size(*mask.shape)}, but {file} is {Size(*ids.shape)}. Export them again.")
        meanings = legend.meanings(_values(mask), classes)
        for number, (pixels, top, left) in windows.items():
            under = mask[top : top + pixels.shape[0], left : left + pixels.shape[1]][pixels]
            values, counts = np.unique(under, return_counts=True)
            labels[number] = meanings.get(int(values[counts.argmax()]), IGNORE)
    elif ids.dtype != np.uint16 and len(windows) > 1 and BORDER - 1 not in stored[list(windows)]:
        labels |= {number: IGNORE for number in windows if stored[number] == BORDER}
    return [Region(labels[number], *window, id=number) for number, window in windows.items()]


def _windows(ids: np.ndarray) -> dict[int, tuple[np.ndarray, int, int]]:
    """The pixels, top and left of each id."""
    found = enumerate(ndimage.find_objects(ids), 1)
    return {number: (ids[at] == number, at[0].start, at[1].start) for number, at in found if at}
