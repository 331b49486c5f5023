"""YOLO: a text file for each image, with a class number and a box or polygon on each line, in fractions of the size."""

import os
import re
from collections.abc import Container, Iterator, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import yaml

from ....shared.errors import UserError
from ...data import limits
from ...data.folders import SPLITS, by_folder, split_of
from ...data.names import plain
from ...data.pixels import Size
from ...data.text import read_bytes, read_lines, read_text
from ..annotation import Annotation, Drawing, Review, check_objects, class_name, parsing, within_limits
from ..catalogue import Catalogue
from ..export import Export
from ..shapes import IGNORE, Box, Outline, Region, Shape, as_points, is_whole, polygon, region_of
from ..tracing import single_polygon

FORMAT = "YOLO"
NAME_LISTS = ("classes.txt", "*.names", "_darknet.labels")
_ROW = re.compile(rb"\W*(\s*[-+.\deE]+[ \t,]+){4}[-+.\d]|\s*$")
_DATASET_KEY = re.compile(rb"(names|train|val\w*|test)[\"']?\s*:", re.IGNORECASE)
_LEAST_POLYGON = 6  # Numbers. A box has four, or five with a confidence.
NO_IGNORING = "YOLO has no regions to ignore, so they become background"
MIXED = "These hold boxes among outlines, which other tools may take for masks (pick classes with --classes)"


def read(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    stems = {plain(photo.stem) for photo in catalogue.photos}
    files = [file for file in catalogue.files(".txt") if _is_label_file(file, stems)]
    photos = catalogue.pair({file: [file.stem] for file in files})
    splits = catalogue.splits = _listed_splits(catalogue) if photos else {}
    for folder, members in by_folder(photos).items():
        names = _class_names(catalogue, folder, photos)
        catalogue.declare(names.values())
        ids = {name: number for number, name in reversed(names.items())}
        review = Review(lists_all=catalogue.is_from_cvat(folder))
        for file in members:
            with catalogue.problems.collecting(), parsing(file, FORMAT):
                rows = _rows(file, names)
                ids |= {} if names else {label: int(label) for _, label, _ in rows}
                objects = [(label, Box if len(values) < _LEAST_POLYGON else Outline) for _, label, values in rows]
                draw, split = partial(_draw, file, names), splits.get(photos[file])
                yield (
                    photos[file],
                    Annotation.of(
                        file, FORMAT, draw, objects, split=split, class_ids=ids, review=review, is_relative=True
                    ),
                )


def _is_label_file(file: Path, photo_stems: set[str]) -> bool:
    """Text files also hold class names, lists of images and notes."""
    if plain(file.stem) in photo_stems:
        return True
    with file.open("rb") as stream:
        return not (split_of((file.stem,)) or "ImageSets" in file.parts) and bool(_ROW.match(stream.read(256)))


def _read_yaml(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream:
        if not _DATASET_KEY.search(stream.read(limits.LARGEST_YAML).replace(b"\0", b"")):
            return {}  # A camera's calibration and the like, which need not be YAML that we can read.
    with parsing(path, "YAML"):
        try:  # Every value stays text, so that a class called "no" or "007" keeps its name.
            document = yaml.load(read_bytes(path, limits.LARGEST_YAML), yaml.BaseLoader)
        except yaml.YAMLError as error:
            cause = " ".join(str(error).split())
            raise UserError(
                f"{path} is not valid YAML ({cause:.300}). Correct it, and write paths with '/'."
            ) from error
    return document if isinstance(document, dict) else {}


def _class_names(catalogue: Catalogue, folder: Path, label_files: Container[Path]) -> dict[int, str]:
    for path in catalogue.nearby(folder, "data.yaml", "dataset.yaml", *NAME_LISTS):
        if path not in label_files and (names := _names_in(path)):
            return names
    return next(filter(None, map(_names_in, catalogue.files(".yaml", ".yml"))), {})


def _names_in(path: Path) -> dict[int, str]:
    names = _read_yaml(path).get("names", []) if path.suffix.lower() in (".yaml", ".yml") else read_lines(path)
    with parsing(path, "as a list of class names"):
        names = [names] if isinstance(names, str) else names
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        classes = {int(number): class_name(name) for number, name in numbered}
        if not all(0 <= number <= limits.HIGHEST_CLASS_NUMBER for number in classes):
            raise ValueError(f"classes are numbered from 0 to {limits.HIGHEST_CLASS_NUMBER:,}")
        return classes


def _listed_splits(catalogue: Catalogue) -> dict[Path, str]:
    """The split of each photo by the dataset's YAML, whose folders and lists may have any name."""
    splits: dict[Path, str] = {}
    for path in (path for path in catalogue.files(".yaml", ".yml") if not catalogue.folders(path)):
        entries = {split_of((key,)): value for key, value in _read_yaml(path).items()}
        for split in SPLITS:
            entry = entries.get(split) or []
            paths = entry if isinstance(entry, list) else [entry]
            # Text only: through aliases, a few lines of YAML can hold more lists than could ever be spelt out.
            for written in dict.fromkeys(path for path in paths if isinstance(path, str)):
                for photo in _photos_at(written, catalogue):
                    splits.setdefault(photo, split)
    return splits if len(set(splits.values())) > 1 else {}


def _photos_at(written: str, catalogue: Catalogue) -> list[Path]:
    """Paths are often another computer's, or start with a '../' too many, so the longest end that exists counts."""
    parts = [part for part in PureWindowsPath(written).parts if part != ".." and not part.endswith(("\\", ":"))]
    ends = (tuple(parts[skipped:]) for skipped in range(max(len(parts) - 20, 0), len(parts)))
    if not (end := next((end for end in ends if os.path.exists(catalogue.root.joinpath(*end))), None)):  # noqa: PTH110
        return []
    if (listing := catalogue.root.joinpath(*end)).is_file():
        return [photo for line in read_lines(listing) if (photo := catalogue.named(line, listing))]
    return [photo for photo in catalogue.photos if catalogue.folders(photo)[: len(end)] == end]


def _rows(file: Path, names: dict[int, str]) -> list[tuple[int, str, list[str]]]:
    """The line number, class and unparsed coordinates of each object. A polygon's later ones are still one text."""
    rows = []
    for line_number, line in enumerate(read_text(file).splitlines(), 1):
        if not (cells := line.partition("#")[0].split(maxsplit=_LEAST_POLYGON)):
            continue
        check_objects(len(rows) + 1)
        try:
            number = float(cells[0])
        except ValueError:
            number = -1.0
        if not (0 <= number <= limits.HIGHEST_CLASS_NUMBER and number.is_integer()) or len(cells) < 5:
            raise UserError(
                f"{file}, line {line_number}: '{line.strip():.40}' is not a class number and a box or polygon, "
                "with spaces between them. Correct it or export it again."
            )
        if names and number not in names:
            raise UserError(f"{file}, line {line_number}: class {cells[0]} has no name. Add it to the list of names.")
        rows.append((line_number, names[int(number)] if names else str(int(number)), cells[1:]))
    return rows


def _draw(file: Path, names: dict[int, str], size: Size) -> Drawing:
    def shape(line_number: int, label: str, values: Sequence[str]) -> Shape:
        with parsing(f"{file}, line {line_number},", FORMAT):
            return _shape(label, [*values[:-1], *values[-1].split()], size)

    with parsing(file, FORMAT):
        return Drawing(within_limits(shape(*row) for row in _rows(file, names)))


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
    folders, ids = {}, _class_ids(export)
    kinds: dict[bool, dict[Path, None]] = {False: {}, True: {}}
    for page in export.pages(lambda split: Path(split or "", "images")):
        folders[page.split] = page.image.parent.relative_to(export.out).as_posix()
        if page.status == "missing":
            continue  # It stays without a label file.
        file = page.image.parent.parent / "labels" / f"{page.image.stem}.txt"
        shapes = [shape for shape in page.shapes if shape.label != IGNORE]
        if len(shapes) < len(page.shapes):
            export.problems.warn(NO_IGNORING, file)
        for shape in shapes:
            kinds[isinstance(shape, Box)][file] = None
        export.write_text(file, "".join(_line(ids[shape.label], shape, page.size) for shape in shapes))
    for file in kinds[True] if kinds[False] else ():
        export.problems.warn(MIXED, file)
    document = {"val" if split == "valid" else split or "train": folder for split, folder in folders.items()}
    document |= {"train": folders["train"]} if "train" in folders else {}
    labels = {number: label for label, number in ids.items()}
    names = [labels.get(number, str(number)) for number in range(max(labels, default=-1) + 1)]
    document |= {"nc": len(names), "names": names}
    export.write_text(export.out / "data.yaml", yaml.safe_dump(document, allow_unicode=True, sort_keys=False))


def _class_ids(export: Export) -> dict[str, int]:
    """YOLO allows no gaps between its numbers, so classes that were picked out start from 0 again."""
    ids = export.class_ids(FORMAT, first=0)
    is_picked = any(sample.classes is not None for sample in export.samples)
    return {label: number for number, label in enumerate(ids)} if is_picked else ids


def _line(number: int, shape: Shape, size: Size) -> str:
    if isinstance(shape, Outline) and not is_whole(shape, size):
        # YOLO allows no corner outside the image, and moving one in would bend the outline.
        shape = region_of(shape, size)
    points = single_polygon(shape) if isinstance(shape, Outline | Region) else shape.bounds.reshape(2, 2)
    fractions = (points / (size.width, size.height)).clip(0, 1)
    if isinstance(shape, Box):
        fractions = np.array([fractions.mean(axis=0), fractions[1] - fractions[0]])
    return f"{number} {' '.join(f'{value:.10f}'.rstrip('0').rstrip('.') for value in fractions.ravel().tolist())}\n"
