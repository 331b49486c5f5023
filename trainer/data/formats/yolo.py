"""YOLO: a text file for each image, with a class number and a box or polygon on each line, in fractions of the size."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import yaml

from ....shared.errors import UserError
from ....shared.files import write_text
from ..annotation import Annotation, Drawing, class_name, parsing
from ..catalogue import Catalogue
from ..export import Export
from ..folders import SPLITS, by_folder, plain, split_of
from ..pixels import Size
from ..shapes import IGNORE, Box, Outline, Region, Shape, as_points, clipped_bounds, mask_of, polygon
from ..text import read_lines, read_text
from ..tracing import single_polygon

FORMAT = "YOLO"
NAME_LISTS = ("classes.txt", "*.names", "_darknet.labels")
_ROW = re.compile(rb"\W*(\s*[-+.\deE]+[ \t,]+){4}[-+.\d]|\s*$")
_LEAST_POLYGON = 6  # Numbers. A box has four, or five with a confidence.
NO_IGNORING = "YOLO has no regions to ignore, so they become background"
MIXED = "These hold boxes among outlines, which other tools may take for masks (pick classes with --classes)"


def read(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    stems = {plain(photo.stem) for photo in catalogue.photos}
    files = [file for file in catalogue.files(".txt") if _is_label_file(file, stems)]
    photos = catalogue.pair({file: [file.stem] for file in files})
    splits = _listed_splits(catalogue) if photos else {}
    for folder, members in by_folder(photos).items():
        names = _class_names(catalogue, folder)
        catalogue.declare(names.values())
        for file in members:
            with catalogue.problems.collecting():
                rows = _rows(file, names)
                outlined = frozenset(label for _, label, values in rows if len(values) >= _LEAST_POLYGON)
                boxed = frozenset(label for _, label, values in rows if len(values) < _LEAST_POLYGON)
                draw, split = partial(_draw, file, names), splits.get(photos[file])
                yield photos[file], Annotation(file, FORMAT, draw, outlined | boxed, outlined, boxed, split)


def _is_label_file(file: Path, photo_stems: set[str]) -> bool:
    """Text files also hold class names, lists of images and notes."""
    if plain(file.stem) in photo_stems:
        return True
    with file.open("rb") as stream:
        return not (split_of((file.stem,)) or "ImageSets" in file.parts) and bool(_ROW.match(stream.read(256)))


def _read_yaml(path: Path) -> dict[str, Any]:
    try:  # Every value stays text, so that a class called "no" or "007" keeps its name.
        document = yaml.load(path.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        cause = " ".join(str(error).split())
        raise UserError(f"{path} is not valid YAML ({cause}). Correct it, and write paths with '/'.") from error
    return document if isinstance(document, dict) else {}


def _class_names(catalogue: Catalogue, folder: Path) -> dict[int, str]:
    for path in catalogue.nearby(folder, "data.yaml", "dataset.yaml", *NAME_LISTS):
        if names := _names_in(path):
            return names
    return next(filter(None, map(_names_in, catalogue.files(".yaml", ".yml"))), {})


def _names_in(path: Path) -> dict[int, str]:
    names = _read_yaml(path).get("names", []) if path.suffix.lower() in (".yaml", ".yml") else read_lines(path)
    with parsing(path, "as a list of class names"):
        names = [names] if isinstance(names, str) else names
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): class_name(name) for number, name in numbered}


def _listed_splits(catalogue: Catalogue) -> dict[Path, str]:
    """The split of each photo by the dataset's YAML, whose folders and lists may have any name."""
    splits: dict[Path, str] = {}
    for path in (path for path in catalogue.files(".yaml", ".yml") if not catalogue.folders(path)):
        entries = {split_of((key,)): value for key, value in _read_yaml(path).items()}
        for split in SPLITS:
            entry = entries.get(split) or []
            for written in entry if isinstance(entry, list) else [entry]:
                for photo in _photos_at(str(written), catalogue):
                    splits.setdefault(photo, split)
    return splits if len(set(splits.values())) > 1 else {}


def _photos_at(written: str, catalogue: Catalogue) -> list[Path]:
    """Paths are often another computer's, or start with a '../' too many, so the longest end that exists counts."""
    parts = [part for part in PureWindowsPath(written).parts if part != ".." and not part.endswith(("\\", ":"))]
    ends = (tuple(parts[skipped:]) for skipped in range(len(parts)))
    if not (end := next((end for end in ends if catalogue.root.joinpath(*end).exists()), None)):
        return []
    if (listing := catalogue.root.joinpath(*end)).is_file():
        return [photo for line in read_lines(listing) if (photo := catalogue.named(line, listing))]
    return [photo for photo in catalogue.photos if catalogue.folders(photo)[: len(end)] == end]


def _rows(file: Path, names: dict[int, str]) -> list[tuple[int, str, list[str]]]:
    """The line number, class and unparsed coordinates of each object."""
    rows = []
    for line_number, line in enumerate(read_text(file).split("\n"), 1):
        if not (cells := line.partition("#")[0].split()):
            continue
        try:
            number = float(cells[0])
        except ValueError:
            number = -1.0
        if number < 0 or not number.is_integer() or len(cells) < 5:
            raise UserError(
                f"{file}, line {line_number}: '{line.strip():.40}' is not a class number and a box or polygon, "
                "with spaces between them. Correct it or export it again."
            )
        if names and number not in names:
            raise UserError(f"{file}, line {line_number}: class {cells[0]} has no name. Add it to the list of names.")
        rows.append((line_number, names[int(number)] if names else str(int(number)), cells[1:]))
    return rows


def _draw(file: Path, names: dict[int, str], size: Size) -> Drawing:
    shapes = []
    for line_number, label, values in _rows(file, names):
        with parsing(f"{file}, line {line_number},", FORMAT):
            shapes.append(_shape(label, values, size))
    return Drawing(shapes)


def _shape(label: str, values: Sequence[str], size: Size) -> Shape:
    points = as_points(values[: len(values) // 2 * 2])
    if len(values) % 2 and not 0 <= float(values[-1]) <= 1:  # A number left over is a model's confidence.
        raise ValueError("it has an odd number of coordinates")
    if np.abs(points - 0.5).max() > 1.5:
        raise ValueError("coordinates must be fractions of the image's size, from 0 to 1")
    points *= (size.width, size.height)
    if len(points) == 2:
        return Box.between(label, [points[0] - points[1] / 2, points[0] + points[1] / 2])
    return polygon(label, points)


def write(export: Export) -> None:
    """A folder for each split, with images/ and labels/, and data.yaml."""
    folders = {}
    kinds: dict[bool, dict[Path, None]] = {False: {}, True: {}}
    for page in export.pages(lambda split: Path(split or "", "images")):
        folders[page.split] = page.image.parent.relative_to(export.out).as_posix()
        file = page.image.parent.parent / "labels" / f"{page.image.stem}.txt"
        shapes = [shape for shape in page.shapes if shape.label != IGNORE]
        if len(shapes) < len(page.shapes):
            export.problems.warn(NO_IGNORING, file)
        for shape in shapes:
            kinds[isinstance(shape, Box)][file] = None
        write_text(file, "".join(_line(export.classes.index(s.label), s, page.size) for s in shapes))
    for file in kinds[True] if kinds[False] else ():
        export.problems.warn(MIXED, file)
    document = {"val" if split == "valid" else split or "train": folder for split, folder in folders.items()}
    document |= {"train": folders["train"]} if "train" in folders else {}
    names = {"nc": len(export.classes), "names": export.classes}
    write_text(export.out / "data.yaml", yaml.safe_dump(document | names, allow_unicode=True, sort_keys=False))


def _line(number: int, shape: Shape, size: Size) -> str:
    if isinstance(shape, Outline) and not np.array_equal(shape.bounds, clipped_bounds(shape, size)):
        # YOLO allows no corner outside the image, and moving one in would bend the outline.
        shape = Region(shape.label, mask_of(shape, size)).cropped()
    points = single_polygon(shape) if isinstance(shape, Outline | Region) else shape.bounds.reshape(2, 2)
    fractions = (points / (size.width, size.height)).clip(0, 1)
    if isinstance(shape, Box):
        fractions = np.array([fractions.mean(axis=0), fractions[1] - fractions[0]])
    return f"{number} {' '.join(np.format_float_positional(value, 10, trim='-') for value in fractions.flat)}\n"
