"""VGG Image Annotator 1 and 2: an export or a project as JSON, or an export as CSV."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ....shared.errors import UserError
from ...data.folders import spread, words
from ...data.pixels import Size
from ...data.text import read_document, read_table
from ..annotation import (
    Annotation,
    Drawing,
    Kind,
    Review,
    class_name,
    flags_in,
    label_of,
    packed,
    parsing,
    refuse_repeats,
    within_limits,
)
from ..catalogue import Catalogue
from ..sample import Sample
from ..shapes import OYSTER, Box, Mark, Outline, Shape, as_points, ellipse, polygon, polyline

FORMAT = "VIA"
_SHEET_HEADER = re.compile(rb"shape.attributes", re.IGNORECASE)
_KINDS: dict[str, Kind] = dict.fromkeys(["polygon", "polyline", "circle", "ellipse"], Outline)
_KINDS["rect"], _KINDS["point"] = Box, Mark
_PROBED = 32
_CLASS_WORDS = ("class", "label", "labels", "species", "category", "name", "type", "object")


def read(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    yield from catalogue.parse_each(".json", b'"regions"', partial(_read_project, catalogue))
    for file in catalogue.files(".csv"):
        with catalogue.reading(file):
            yield from _read_sheet(catalogue, file)


def _values(items: Any) -> list[Any]:
    """Version 1 numbers its lists, as dictionaries."""
    return list(items.values() if isinstance(items, dict) else items or ())


def _read_project(catalogue: Catalogue, file: Path) -> Iterator[tuple[Path, Annotation]]:
    document = read_document(file)
    with parsing(file, FORMAT):
        listed = _values(document.get("_via_img_metadata", document))
        if listed and isinstance(listed[0], dict) and {"filename", "regions"} <= listed[0].keys():
            images = {(i["filename"], int(i.get("size") or 0)): _values(i["regions"]) for i in listed}
            refuse_repeats((f"{image['filename']} of {image.get('size')} bytes" for image in listed), "file")
            flags = {image["filename"]: flags_in(image.get("file_attributes")) for image in listed}
            yield from _read(file, images, flags, catalogue)


def _read_sheet(catalogue: Catalogue, file: Path) -> Iterator[tuple[Path, Annotation]]:
    with file.open("rb") as stream:
        start = stream.read(4096)
    if not _SHEET_HEADER.search(start.replace(b"\0", b"")):
        return  # Telemetry and the like, which need not even be text that we can read.
    images: dict[tuple[str, int], list[Any]] = {}
    flags = {}
    with parsing(file, FORMAT):
        rows = read_table(file, "filename", "region_shape_attributes", "region_attributes")
        if rows is None:
            raise ValueError("it needs the columns filename, region_shape_attributes and region_attributes")
        for row in rows:
            size = int("".join(filter(str.isdigit, row.get("file_size", "").removesuffix(".0"))) or 0)
            regions = images.setdefault((row["filename"], size), [])
            with parsing(f"{file}, at {row['filename']},", FORMAT):
                flags[row["filename"]] = flags_in(json.loads(row.get("file_attributes") or "{}"))
                if shape := json.loads(row["region_shape_attributes"] or "{}"):
                    attributes = json.loads(row["region_attributes"] or "{}")
                    regions.append({"shape_attributes": shape, "region_attributes": attributes})
        yield from _read(file, images, flags, catalogue)


def _read(
    file: Path, images: dict[tuple[str, int], list[Any]], flags: dict[str, frozenset[str]], catalogue: Catalogue
) -> Iterator[tuple[Path, Annotation]]:
    found = {
        image: [(_attributes(r), r["shape_attributes"]) for r in regions if r] for image, regions in images.items()
    }
    keys = _class_attributes([attributes for regions in found.values() for attributes, _ in regions])
    split = catalogue.split_of_file(file)
    resaved: list[Sample] = []
    for (name, size_in_bytes), regions in found.items():
        if photo := catalogue.named(name, file, size_in_bytes):
            entries = [(label_of(_label(attributes, keys), attributes), shape) for attributes, shape in regions]
            with parsing(place := f"{file}, at {name},", FORMAT):
                objects = [(label, _kind(shape)) for label, shape in entries]
                draw, review = packed(partial(_draw, place), entries), Review(flags[name], lists_all=True)
                annotation = Annotation.of(file, FORMAT, draw, objects, split=split, review=review)
            if entries and size_in_bytes not in (0, photo.stat().st_size):
                resaved.append(Sample(name, photo, annotation))
            yield photo, annotation
    _refuse_smaller_canvas(file, resaved)


def _refuse_smaller_canvas(file: Path, resaved: Sequence[Sample]) -> None:
    """VIA states no image size. Drawn on reduced copies of the photos, all its shapes crowd into the top left."""
    shares: list[np.ndarray] = []
    for sample in spread(resaved, _PROBED):
        with suppress(UserError):  # It is told when the sample is checked.
            shapes, size = sample.load_shapes()
            shares += [shape.bounds.reshape(2, 2) / (size.width, size.height) for shape in shapes]
    if len(np.unique(shares, axis=0)) >= 12 and np.max(shares) < 0.7 and np.min(shares, axis=(0, 1)).max() < 0.15:
        raise UserError(
            f"{file} was made for other copies of the photos, and all its shapes lie in their top left, "
            "so the labels are for smaller images. Use the images that were labelled."
        )


def _kind(shape: dict[str, Any]) -> Kind:
    if shape["name"] not in _KINDS:
        raise ValueError(f"'{shape['name']}' is no shape that can be read")
    return _KINDS[shape["name"]]


def _draw(place: str, entries: Sequence[tuple[str, dict[str, Any]]], _: Size) -> Drawing:
    with parsing(place, FORMAT):
        return Drawing(within_limits(_shape(*entry) for entry in entries))


def _attributes(region: dict[str, Any]) -> dict[str, str]:
    """Those that are filled in. Checkboxes count only where nothing else is."""
    given = region.get("region_attributes") or {}
    texts = {key: str(value).strip() for key, value in given.items() if isinstance(value, str | int | float)}
    if not any(texts.values()):
        texts = {key: "+".join(filter(value.get, value)) for key, value in given.items() if isinstance(value, dict)}
    return {key: text for key, text in texts.items() if text}


def _class_attributes(regions: Sequence[dict[str, str]]) -> list[str]:
    """The attribute most like a class, then any that split the regions into a few kinds, such as live and dead."""
    values: dict[str, Counter[str]] = defaultdict(Counter)
    for attributes in regions:
        for key, value in attributes.items():
            values[key][value] += 1

    def unlikeliness(key: str) -> tuple[int, int, int]:
        rank = next((rank for rank, word in enumerate(_CLASS_WORDS) if word in words(key)), len(_CLASS_WORDS))
        return rank, -values[key].total(), len(values[key])

    keys = sorted(values, key=unlikeliness)
    return keys[:1] + [key for key in keys[1:] if 2 <= len(values[key]) <= min(values[key].total() / 2, 6)]


def _label(attributes: dict[str, str], keys: Sequence[str]) -> str:
    return class_name("/".join(filter(None, map(attributes.get, keys))) or ("unnamed" if keys else OYSTER))


def _shape(label: str, shape: dict[str, Any]) -> Shape:
    match shape["name"]:
        case "polygon" | "polyline" as kind:
            points = np.stack([shape["all_points_x"], shape["all_points_y"]], axis=1)
            return polygon(label, points) if kind == "polygon" else polyline(label, points)
        case "rect":
            corner, extent = as_points([shape[key] for key in ("x", "y", "width", "height")])
            return Box.between(label, [corner, corner + extent])
        case "circle" | "ellipse" as kind:
            radii = [shape["r"]] * 2 if kind == "circle" else [shape["rx"], shape["ry"]]
            return polygon(label, ellipse((shape["cx"], shape["cy"]), radii, float(shape.get("theta", 0))))
        case _:
            return Mark.at(label, [shape["cx"], shape["cy"]])
