"""YOLO: a text file for each image, with a class number and a box or polygon on each line, in fractions of the size."""

import re
from collections.abc import Container, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import yaml

from ....shared.errors import UserError
from ...data import limits
from ...data.folders import by_folder, split_of, spread
from ...data.names import plain
from ...data.pixels import Size
from ...data.text import read_lines, read_text
from ..annotation import Annotation, Drawing, Review, check_objects, parsing, within_limits
from ..catalogue import Catalogue
from ..export import Export
from ..shapes import Box, Outline, Region, Shape, as_points, is_box, is_whole, polygon, region_of
from ..tracing import single_polygon
from . import yolo_yaml

FORMAT = "YOLO"
NAME_LISTS = ("classes.txt", "*.names", "_darknet.labels")
_ROW = re.compile(rb"\W*(\s*[-+.\deE]+[ \t,]+){4}[-+.\d]|\s*$")
_PROBED = 32
_LEAST_POLYGON = 6  # Numbers. A box has four, or five with a confidence.


class _Dialect(NamedTuple):
    """What the rows of one folder mean. Polygons, turned boxes and keypoints are all just numbers."""

    names: dict[int, str]
    task: Literal["segment", "obb", "pose"] = "segment"


def read(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    stems = {plain(photo.stem) for photo in catalogue.photos}
    files = [file for file in catalogue.files(".txt") if _is_label_file(file, stems)]
    photos = catalogue.pair({file: [file.stem] for file in files})
    catalogue.splits = yolo_yaml.listed_splits(catalogue) if photos or catalogue.yaml else {}
    for folder, members in by_folder(photos).items():
        dialect = _dialect(catalogue, folder, members, photos)
        catalogue.declare((names := dialect.names).values())
        ids = {name: number for number, name in reversed(names.items())}
        stated = {"class_ids": ids, "review": Review(lists_all=catalogue.is_from_cvat(folder)), "is_relative": True}
        for file in members:
            with catalogue.reading(file), parsing(file, FORMAT):
                rows = _rows(file, names)
                ids |= {} if names else {label: int(label) for _, label, _ in rows}
                has_polygons = dialect.task == "segment"
                objects = [
                    (label, Outline if has_polygons and len(v) >= _LEAST_POLYGON else Box) for _, label, v in rows
                ]
                draw, split = partial(_draw, file, dialect), catalogue.splits.get(photos[file])
                yield photos[file], Annotation.of(file, FORMAT, draw, objects, split=split, **stated)


def _is_label_file(file: Path, photo_stems: set[str]) -> bool:
    """Text files also hold class names, lists of images and notes."""
    if plain(file.stem) in photo_stems:
        return True
    with file.open("rb") as stream:
        return not (split_of((file.stem,)) or "ImageSets" in file.parts) and bool(_ROW.match(stream.read(256)))


def _dialect(catalogue: Catalogue, folder: Path, files: Sequence[Path], label_files: Container[Path]) -> _Dialect:
    nearby = catalogue.nearby(folder, "data.yaml", "dataset.yaml", *NAME_LISTS)
    lists = chain(filter(None, [catalogue.yaml]), nearby, catalogue.files(*yolo_yaml.SUFFIXES))
    found = ((path, yolo_yaml.names_in(path)) for path in lists if path not in label_files)
    path, names = next(((path, names) for path, names in found if names), (catalogue.yaml, {}))
    document = yolo_yaml.read_yaml(path) if path and path.suffix.lower() in yolo_yaml.SUFFIXES else {}
    task = "pose" if "kpt_shape" in document else document.get("task")
    return _Dialect(names, task if task in ("segment", "obb", "pose") else _task_shown_by(files))


def _task_shown_by(files: Sequence[Path]) -> Literal["segment", "obb", "pose"]:
    """Unlike those of polygons, the rows of turned boxes and of keypoints all have one length."""
    try:
        rows = [line.split()[1:] for file in spread(files, _PROBED) for line in read_lines(file)]
        values = np.array(rows, float)
    except (UserError, ValueError):
        return "segment"
    if values.ndim != 2 or values.shape[1] < 7:
        return "segment"
    if values.shape[1] in (8, 9) and np.mean([is_box(row[:8].reshape(4, 2), 0.01) for row in values]) > 0.5:
        return "obb"  # Some were cut off at the image's edge.
    centres, extents, rest = values[:, None, :2], values[:, None, 2:4], values[:, 4:]
    if rest.shape[1] % 3 == 0 and np.isin(rest[:, 2::3], (0, 1, 2)).all() and rest[:, 2::3].max() == 2:
        return "pose"  # Each keypoint has a visibility.
    if rest.shape[1] % 2:
        return "segment"
    points = rest.reshape(len(rest), -1, 2)
    are_in_box = ((np.abs(points - centres) <= 0.55 * extents) | (points == 0)).all()
    is_extent_a_corner = (np.abs(extents - centres) <= 0.55 * extents).all(axis=2).mean() > 0.5
    return "pose" if are_in_box and not is_extent_a_corner else "segment"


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


def _draw(file: Path, dialect: _Dialect, size: Size) -> Drawing:
    def shape(line_number: int, label: str, values: Sequence[str]) -> Shape:
        with parsing(f"{file}, line {line_number},", FORMAT):
            values = values[:4] if dialect.task == "pose" else [*values[:-1], *values[-1].split()]
            drawn = _shape(label, values, size)
            return Box(label, drawn.parts) if dialect.task == "obb" and isinstance(drawn, Outline) else drawn

    with parsing(file, FORMAT):
        return Drawing(within_limits(shape(*row) for row in _rows(file, dialect.names)))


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
    """A folder for each split, with images/ and labels/, and data.yaml. Ultralytics needs `train` and `val` in it."""
    ids = _class_ids(export)
    images: dict[str, list[Path]] = {"train": [], "val": []}
    for sample, frame in zip(export.samples, export.frames(_image_folder, can_ignore=False), strict=True):
        is_val = frame.split == "valid" or sample.name in export.validation
        images.setdefault("val" if is_val else frame.split or "train", []).append(frame.image.relative_to(export.out))
        if frame.status != "missing":
            file = frame.image.parent.parent / "labels" / f"{frame.image.stem}.txt"
            export.write_text(file, "".join(_line(ids[shape.label], shape, frame.size) for shape in frame.shapes))
    document: dict[str, object] = {key: _folders_of(paths) for key, paths in images.items()}
    document["val"] = document["val"] or document["train"] or document["test"]
    for key in ("train", "val") if export.validation else ():
        export.write_text(export.out / f"{key}.txt", "".join(f"./{path.as_posix()}\n" for path in images[key]))
        document[key] = f"{key}.txt"
    labels = {number: label for label, number in ids.items()}
    names = [labels.get(number, str(number)) for number in range(max(labels, default=-1) + 1)]
    document |= {"nc": len(names), "names": names}
    export.write_text(export.out / "data.yaml", yaml.safe_dump(document, allow_unicode=True, sort_keys=False))


def _image_folder(split: str | None) -> Path:
    return Path(split or "", "images")


def _folders_of(images: Sequence[Path]) -> str | list[str] | None:
    folders = [folder.as_posix() for folder in by_folder(images)]
    return folders[0] if len(folders) == 1 else folders or None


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
