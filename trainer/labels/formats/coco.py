"""COCO: one JSON file for many images, with polygons, run-length masks or boxes."""

import json
import marshal
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ....shared.errors import UserError
from ...data.pixels import Size, checked_size
from ...data.text import read_document
from .. import guesses, rle
from ..annotation import (
    BARE,
    FLAGS,
    Annotation,
    Drawing,
    Review,
    attributes_in,
    class_name,
    flags_in,
    label_of,
    packed,
    parsing,
    refuse_repeats,
    stated_size,
    states_in,
    within_limits,
)
from ..catalogue import NO_IMAGE, Catalogue
from ..export import Export, ExportedFrame
from ..shapes import IGNORE, Box, Mark, Original, Outline, Region, Shape, as_points, clipped_bounds, polygon, region_of
from ..tracing import polygons_of
from . import rendered

FORMAT = "COCO"
CROWDS = "Crowds, which cover several objects, are neither learnt nor scored"
_PLACE = ("segmentation", "bbox", "area", "keypoints", "num_keypoints")
Entry = dict[str, Any]


def read(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    return catalogue.parse_each(".json", b'"categories"', partial(_read_file, catalogue))


class _Packed(NamedTuple):
    """An annotation, from the moment that it is parsed. As dictionaries, a large file's would fill gigabytes."""

    id: object
    image_id: str
    is_flagged: bool  # With `iscrowd`.
    entry: bytes


def _pack(entry: Entry) -> Entry | _Packed:
    if "image_id" not in entry or "category_id" not in entry or "file_name" in entry:
        return entry
    is_flagged = entry.get("iscrowd") not in (None, 0, "0", "")
    return _Packed(entry.get("id"), sys.intern(str(entry["image_id"])), is_flagged, marshal.dumps(entry))


def _read_file(catalogue: Catalogue, file: Path) -> Iterator[tuple[Path, Annotation]]:
    if not {"images", "categories"} <= (document := read_document(file, _pack)).keys():
        return
    with parsing(file, FORMAT):
        refuse_repeats((str(category["id"]) for category in document["categories"]), "category id")
        refuse_repeats((str(image["id"]) for image in document["images"]), "image id")
        names = {str(category["id"]): class_name(category["name"]) for category in document["categories"]}
        # Roboflow adds the project itself as a category, the parent of all the others.
        parents = {category.get("supercategory") for category in document["categories"]}
        real = [c for c in document["categories"] if c.get("supercategory") != "none" or c["name"] not in parents]
        real = [category for category in real if str(category["name"]).lower() not in FLAGS]  # CVAT's tags.
        ids = [str(category["id"]) for category in real]
        catalogue.declare(names[id] for id in ids)
        stated = {
            "class_ids": {names[id]: int(id) for id in ids[::-1] if id.isdecimal()},
            "split": catalogue.split_of_file(file),
        }
        header = {key: document[key] for key in ("info", "licenses") if key in document}
        categories = {names[str(category["id"])]: category for category in real[::-1]}
        by_image = _by_image(document.pop("annotations"))
        flags_every_mask = _flags_every_mask(by_image, names, file)

        for image in document["images"]:
            entries = [marshal.loads(one.entry) for one in by_image.pop(str(image["id"]), [])]
            labels = [_label(entry, names, flags_every_mask) for entry in entries]
            if not (photo := catalogue.named(image["file_name"], file)):
                continue
            if any(label != names[str(entry["category_id"])] for label, entry in zip(labels, entries, strict=True)):
                catalogue.problems.warn(CROWDS, photo)
            size = stated_size(image.get("height"), image.get("width"))
            draw = packed(partial(_draw, file, names, size), list(zip(labels, entries, strict=True)))
            notes = {"header": header, "categories": categories, "image": image}
            kinds = (Outline if _has_pixels(entry) else Box for entry in entries)
            more = {"states": states_in(map(attributes_in, entries)), "review": _review(image, entries), **stated}
            yield photo, Annotation.of(file, FORMAT, draw, list(zip(labels, kinds, strict=True)), notes=notes, **more)
        for image_id in by_image:
            catalogue.problems.warn(NO_IMAGE, f"image_id {image_id} in {file}")


def _by_image(annotations: Sequence[_Packed | Entry]) -> dict[str, list[_Packed]]:
    by_image = defaultdict(list)
    for one in annotations:
        if not isinstance(one, _Packed):
            raise ValueError("an annotation has no image_id or no category_id")
        by_image[one.image_id].append(one)
    refuse_repeats((one.id for group in by_image.values() for one in group if one.id is not None), "annotation id")
    return by_image


def _flags_every_mask(by_image: Mapping[str, Sequence[_Packed]], names: Mapping[str, str], file: Path) -> bool:
    """Whether the file's tool sets `iscrowd` on all objects. COCO has at most one crowd of a class in an image."""
    if not all(one.is_flagged for group in by_image.values() for one in group):
        return False
    is_ambiguous = False
    for group in by_image.values():
        entries = (marshal.loads(one.entry) for one in group)
        masks = [e for e in entries if isinstance(e.get("segmentation"), dict) and "attributes" not in e]
        classes = [name for entry in masks if (name := names.get(str(entry["category_id"]))) != IGNORE]
        if len(set(classes)) < len(classes):
            return True
        is_ambiguous |= bool(classes)
    if is_ambiguous:
        raise UserError(
            f"Every mask in {file} has iscrowd set, which may mean a crowd of several objects or only that it is a "
            'mask. If each is one object, replace "iscrowd": 1 by "iscrowd": 0. Crowds alone cannot be learnt from.'
        )
    return False


def _label(entry: Entry, names: Mapping[str, str], flags_every_mask: bool) -> str:
    """CVAT, which adds `attributes`, sets `iscrowd` on any run-length mask, and has an attribute for real crowds."""
    if str(entry["category_id"]) not in names:
        raise ValueError(f"category {entry['category_id']} is used but not listed")
    is_single_mask = isinstance(entry.get("segmentation"), dict) and (flags_every_mask or "attributes" in entry)
    if entry.get("ignore") or (int(entry.get("iscrowd") or 0) and not is_single_mask):
        return IGNORE
    return label_of(names[str(entry["category_id"])], entry.get("attributes"))


def _review(image: Entry, entries: Sequence[Entry]) -> Review:
    """CVAT, which gives every entry `attributes`, drops the digest of a survey's guesses."""
    drawn = [entry for entry in entries if not entry.get("iscrowd")]
    looks_guessed = (
        bool(drawn)
        and all("attributes" in entry and _polygons(entry) for entry in drawn)
        and guesses.look_exported(image["file_name"], (part for entry in drawn for part in _polygons(entry)))
    )
    return Review(flags_in({flag: image.get(flag) for flag in FLAGS}), True, image.get(guesses.KEY), looks_guessed)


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
    if entry.get("keypoints") and not any(entry.get("bbox") or ()):
        keypoints = np.reshape(entry["keypoints"], (-1, 3))
        return Mark(label, (as_points(keypoints[keypoints[:, 2] > 0, :2]),))
    corner, extent = as_points(entry["bbox"])
    radians = np.radians(float((attributes_in(entry) or {}).get("rotation", 0)))
    return Box.between(label, [corner, corner + extent], radians)


def write(export: Export) -> None:
    """A folder for each split, with images/ and annotations.json. What was read from COCO is written as it stood."""
    frames = export.frames(lambda split: Path(split or "", "images"))
    filed = ((frame.image.parent.parent / "annotations.json", frame) for frame in frames)
    taken = (_notes(sample.annotation).get("image", {}).get("id") for sample in export.samples)
    first_id = max((int(id) for id in taken if str(id).isdecimal()), default=0) + 1
    for file, text in files_of(filed, export.class_ids(FORMAT, first=1), export.polygons, first_id):
        export.write_text(file, text)


def files_of(
    frames: Iterable[tuple[Path, ExportedFrame]], ids: dict[str, int], polygons: bool, first_id: int = 1
) -> Iterator[tuple[Path, str]]:
    """The text of each file that a frame comes with. `ids` numbers the classes.

    An image keeps its id, which files of results refer to. One with none, or with a repeat, counts from `first_id`.
    """
    files: dict[Path, _File] = {}
    described: dict[str, Entry] = {}
    for path, frame in frames:
        notes = _notes(frame.source)
        if path not in files:
            files[path] = _File(notes.get("header", {}), count(first_id))
            described = notes.get("categories", {}) | described
        file, image = files[path], notes.get("image", {})
        image_id = image["id"] if image and str(image["id"]) not in file.images else next(file.fresh_ids)
        own = {"id": image_id, "file_name": frame.image.name, **frame.size._asdict()}
        own |= {BARE: True} if frame.is_bare else {}
        own |= {guesses.KEY: guesses.digest_of(frame.shapes)} if frame.status == "guesses" else {}
        file.images[str(image_id)] = json.dumps(own | image | own)
        for shape in frame.shapes:
            entry = _entry(shape, frame.size, polygons)
            label = entry["category_id"] if entry["category_id"] in ids else shape.label
            if label == IGNORE and frame.source and frame.source.format == rendered.FORMAT:
                label, entry["attributes"] = next(iter(ids)), {"is_crowd": True}  # Faint oysters are no new class.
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
    entry["iscrowd"] = int(shape.label == IGNORE)  # Whatever the source's tool meant by it.
    if as_polygons and isinstance(shape, Region) and shape.label != IGNORE:
        place = {}
    if shape.label == IGNORE and "attributes" in entry:
        entry["attributes"] = {**entry["attributes"], "is_crowd": True}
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
