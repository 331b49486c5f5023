"""COCO: one JSON file for many images, with polygons, run-length masks or boxes."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from ...data.pixels import Size, checked_size
from ...data.text import read_document
from .. import guesses, rle
from ..annotation import (
    BARE,
    Annotation,
    Drawing,
    Review,
    attributes_in,
    class_name,
    is_confirmed,
    packed,
    parsing,
    stated_size,
    states_in,
    within_limits,
)
from ..catalogue import NO_IMAGE, Catalogue
from ..export import Export, Page
from ..shapes import IGNORE, Box, Original, Outline, Region, Shape, as_points, clipped_bounds, polygon, region_of
from ..tracing import polygons_of

FORMAT = "COCO"
CROWDS = "Crowds, which cover several objects, are neither learnt nor scored"
_PLACE = ("segmentation", "bbox", "area", "keypoints", "num_keypoints")
Entry = dict[str, Any]


def read(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    return catalogue.parse_each(".json", b'"categories"', partial(_read_file, catalogue))


def _read_file(catalogue: Catalogue, file: Path) -> Iterator[tuple[Path, Annotation]]:
    if not {"images", "categories"} <= (document := read_document(file)).keys():
        return
    with parsing(file, FORMAT):
        names = {str(category["id"]): class_name(category["name"]) for category in document["categories"]}
        # Roboflow adds the project itself as a category, the parent of all the others.
        parents = {category.get("supercategory") for category in document["categories"]}
        real = [c for c in document["categories"] if c.get("supercategory") != "none" or c["name"] not in parents]
        ids = [str(category["id"]) for category in real]
        catalogue.declare(names[id] for id in ids)
        stated = {
            "class_ids": {names[id]: int(id) for id in ids[::-1] if id.isdecimal()},
            "split": catalogue.split_of_file(file),
        }
        header = {key: document[key] for key in ("info", "licenses") if key in document}
        categories = {names[str(category["id"])]: category for category in real[::-1]}

        by_image = defaultdict(list)
        for entry in document["annotations"]:
            if str(entry["category_id"]) not in names:
                raise ValueError(f"category {entry['category_id']} is used but not listed")
            by_image[str(entry["image_id"])].append(entry)
        usual_area = median(_single_areas(document["annotations"]) or [np.inf])

        for image in document["images"]:
            entries = by_image.pop(str(image["id"]), [])
            if not (photo := catalogue.named(image["file_name"], file)):
                continue
            labels = [names[str(entry["category_id"])] for entry in entries]
            if any(entry.get("iscrowd") for entry in entries):
                largest = max([usual_area, *_single_areas(entries)])
                if any(crowds := [_is_crowd(entry, largest) for entry in entries]):
                    labels = [IGNORE if is_crowd else label for is_crowd, label in zip(crowds, labels, strict=True)]
                    catalogue.problems.warn(CROWDS, photo)
            size = stated_size(image.get("height"), image.get("width"))
            draw = packed(partial(_draw, file, names, size), list(zip(labels, entries, strict=True)))
            notes = {"header": header, "categories": categories, "image": image}
            kinds = (Outline if _has_pixels(entry) else Box for entry in entries)
            more = {"states": states_in(map(attributes_in, entries)), "review": _review(image, entries), **stated}
            yield photo, Annotation.of(file, FORMAT, draw, list(zip(labels, kinds, strict=True)), notes=notes, **more)
        for image_id in by_image:
            catalogue.problems.warn(NO_IMAGE, f"image_id {image_id} in {file}")


def _review(image: Entry, entries: Sequence[Entry]) -> Review:
    """CVAT, which gives every entry `attributes`, drops the digest of a survey's guesses."""
    drawn = [entry for entry in entries if not entry.get("iscrowd")]
    looks_guessed = (
        bool(drawn)
        and all("attributes" in entry and _polygons(entry) for entry in drawn)
        and guesses.look_exported(image["file_name"], (part for entry in drawn for part in _polygons(entry)))
    )
    return Review(is_confirmed(image), True, image.get(guesses.KEY), looks_guessed)


def digests_in(document: Entry) -> dict[str, str]:
    """Of the outlines of each image in a survey's file, by the image's name."""
    names = {category["id"]: category["name"] for category in document["categories"]}
    outlines = defaultdict(list)
    for entry in document["annotations"]:
        if parts := _polygons(entry):
            outlines[entry["image_id"]].append(polygon(names[entry["category_id"]], *parts))
    return {
        image["file_name"]: image.get(guesses.KEY) or guesses.digest_of(outlines[image["id"]])
        for image in document["images"]
    }


def _polygons(entry: Entry) -> list[Any]:
    parts = entry.get("segmentation")
    if not parts or isinstance(parts, dict):
        return []
    return [part for part in (parts if isinstance(parts[0], list) else [parts]) if part]


def _single_areas(entries: Sequence[Entry]) -> list[float]:
    return [float(entry["area"]) for entry in entries if entry.get("area") and not int(entry.get("iscrowd") or 0)]


def _is_crowd(entry: Entry, largest_single: float) -> bool:
    """CVAT, which adds `attributes`, and other tools set `iscrowd` on any run-length mask. A real crowd is large."""
    return (
        bool(int(entry.get("iscrowd") or 0))
        and "attributes" not in entry
        and float(entry.get("area", 0)) > 2 * largest_single
    )


def _has_pixels(entry: Entry) -> bool:
    return any(entry.get("segmentation") or ())


def _draw(
    file: Path, names: Mapping[str, str], size: Size | None, objects: Sequence[tuple[str, Entry]], _: Size
) -> Drawing:
    def shape(label: str, entry: Entry) -> Shape:
        nonlocal size
        with parsing(f"{file}, annotation {entry.get('id')},", FORMAT):
            segmentation = entry.get("segmentation")
            if segmentation and isinstance(segmentation, dict):
                canvas = checked_size(*map(int, segmentation["size"]))
                if size not in (None, canvas):
                    raise ValueError(f"its mask is {canvas}, and its image {size}")
                size = canvas
                drawn = rle.from_coco(label, segmentation["counts"], canvas)
            else:
                drawn = _drawn_shape(label, entry)
        notes = {key: value for key, value in entry.items() if key not in _PLACE}
        place = {key: entry[key] for key in _PLACE if key in entry}
        # The class goes by name, since a crowd's label is not its own.
        original = Original(FORMAT, notes | {"category_id": names[str(entry["category_id"])]}, place)
        return replace(drawn, original=original, attributes=attributes_in(entry))

    with parsing(file, FORMAT):
        shapes = within_limits(shape(*pair) for pair in objects)
    return Drawing(shapes, size)


def _drawn_shape(label: str, entry: Entry) -> Shape:
    if parts := _polygons(entry):
        return polygon(label, *parts)
    corner, extent = as_points(entry["bbox"])
    return Box.between(label, [corner, corner + extent])


def write(export: Export) -> None:
    """A folder for each split, with images/ and annotations.json. What was read from COCO is written as it stood."""
    pages = export.pages(lambda split: Path(split or "", "images"))
    filed = ((page.image.parent.parent / "annotations.json", page) for page in pages)
    taken = (_notes(sample.annotation).get("image", {}).get("id") for sample in export.samples)
    first_id = max((int(id) for id in taken if str(id).isdecimal()), default=0) + 1
    for file, text in files_of(filed, export.class_ids(FORMAT, first=1), export.polygons, first_id):
        export.write_text(file, text)


def files_of(
    pages: Iterable[tuple[Path, Page]], ids: dict[str, int], polygons: bool, first_id: int = 1
) -> Iterator[tuple[Path, str]]:
    """The text of each file that a page comes with. `ids` numbers the classes.

    An image keeps its id, which files of results refer to. One with none, or with a repeat, counts from `first_id`.
    """
    files: dict[Path, _File] = {}
    described: dict[str, Entry] = {}
    for path, page in pages:
        notes = _notes(page.source)
        if path not in files:
            files[path] = _File(notes.get("header", {}), count(first_id))
            described = notes.get("categories", {}) | described
        file, image = files[path], notes.get("image", {})
        image_id = image["id"] if image and str(image["id"]) not in file.images else next(file.fresh_ids)
        own = {"id": image_id, "file_name": page.image.name, **page.size._asdict()}
        own |= {BARE: True} if page.is_bare else {}
        own |= {guesses.KEY: guesses.digest_of(page.shapes)} if page.status == "guesses" else {}
        file.images[str(image_id)] = json.dumps(own | image | own)
        for shape in page.shapes:
            entry = _entry(shape, page.size, polygons)
            label = entry["category_id"] if entry["category_id"] in ids else shape.label
            if label not in ids:
                ids = ids | {label: max(ids.values(), default=0) + 1}
            own = {"id": len(file.annotations) + 1, "image_id": image_id, "category_id": ids[label]}
            file.annotations.append(json.dumps(own | entry | own))
    categories = [described.get(label, {}) | {"id": number, "name": label} for label, number in ids.items()]
    for path, file in files.items():
        start = json.dumps({"info": {}, "licenses": [], **file.header, "categories": categories})[:-1]
        images, annotations = ", ".join(file.images.values()), ", ".join(file.annotations)
        yield path, f'{start}, "images": [{images}], "annotations": [{annotations}]}}\n'


@dataclass
class _File:
    """Entries wait as text, which takes a fraction of their memory."""

    header: Entry
    fresh_ids: Iterator[int]
    images: dict[str, str] = field(default_factory=dict)  # By id.
    annotations: list[str] = field(default_factory=list)


def _notes(annotation: Annotation | None) -> Mapping[str, Any]:
    return (annotation.notes or {}) if annotation and annotation.format == FORMAT else {}


def _entry(shape: Shape, size: Size, as_polygons: bool) -> Entry:
    """With the name of its class for a `category_id`."""
    _, notes, place = shape.original.written_as(FORMAT)
    entry = {"category_id": shape.label, "iscrowd": int(shape.label == IGNORE), **notes}
    entry |= {"attributes": shape.attributes} if shape.attributes else {}
    if as_polygons and isinstance(shape, Region) and shape.label != IGNORE:
        entry, place = entry | {"iscrowd": 0}, {}  # Readers expect runs where `iscrowd` is set.
    if not {"segmentation", "bbox", "area"} <= place.keys():
        place = _place(shape, size, as_polygons) | dict(place)
    return entry | dict(place)


def _place(shape: Shape, size: Size, as_polygons: bool) -> Entry:
    segmentation: Any = []
    bounds = clipped_bounds(shape, size)
    area = np.prod(bounds[2:] - bounds[:2])
    if isinstance(shape, Outline | Region):
        region = region_of(shape, size)
        area = region.area
        if as_polygons and shape.label != IGNORE:
            segmentation = [part.round(3).ravel().tolist() for part in polygons_of(shape)]
        else:  # Readers fill polygons each in their own way. Runs are the same pixels to all of them.
            segmentation, bounds = {"size": list(size), "counts": rle.to_coco(region, size)}, region.bounds
    box = np.concatenate([bounds[:2], bounds[2:] - bounds[:2]]).round(3).tolist()
    return {"segmentation": segmentation, "bbox": box, "area": float(area)}
