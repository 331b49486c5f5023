"""COCO: one JSON file for many images, with polygons, run-length masks or boxes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from pycocotools import mask as rle

from ....shared.files import write_json
from ..annotation import Annotation, Drawing, class_name, parsing, stated_size
from ..catalogue import NO_IMAGE, Catalogue
from ..export import Export, Page
from ..pixels import Size, checked_size
from ..shapes import IGNORE, Box, Outline, Region, Shape, as_points, clipped_bounds, mask_of, polygon
from ..tracing import polygons_of

FORMAT = "COCO"
CROWDS = "Crowds, which cover several objects, are neither learnt nor scored"


def recognises(document: dict[str, Any]) -> bool:
    return "images" in document and "categories" in document


def read(file: Path, document: dict[str, Any], catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    with parsing(file, FORMAT):
        names = {str(category["id"]): class_name(category["name"]) for category in document["categories"]}
        # Roboflow adds the project itself as a category, the parent of all the others.
        parents = {category.get("supercategory") for category in document["categories"]}
        real = (c for c in document["categories"] if c.get("supercategory") != "none" or c["name"] not in parents)
        catalogue.declare(names[str(category["id"])] for category in real)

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
            largest = max([usual_area, *_single_areas(entries)])
            objects = [(IGNORE if _is_crowd(e, largest) else names[str(e["category_id"])], e) for e in entries]
            if any(label != names[str(entry["category_id"])] for label, entry in objects):
                catalogue.problems.warn(CROWDS, photo)
            size = stated_size(image.get("height"), image.get("width"))
            draw = partial(_draw, file, objects, size)
            outlined = frozenset(label for label, entry in objects if _has_pixels(entry))
            boxed = frozenset(label for label, entry in objects if not _has_pixels(entry))
            split = catalogue.split_of_file(file)
            yield photo, Annotation(file, FORMAT, draw, outlined | boxed, outlined, boxed, split, size)
        for image_id in by_image:
            catalogue.problems.warn(NO_IMAGE, f"image_id {image_id} in {file}")


def _single_areas(entries: Sequence[dict[str, Any]]) -> list[float]:
    return [float(entry["area"]) for entry in entries if entry.get("area") and not int(entry.get("iscrowd") or 0)]


def _is_crowd(entry: dict[str, Any], largest_single: float) -> bool:
    """CVAT, which adds `attributes`, and other tools set `iscrowd` on any run-length mask. A real crowd is large."""
    return (
        bool(int(entry.get("iscrowd") or 0))
        and "attributes" not in entry
        and float(entry.get("area", 0)) > 2 * largest_single
    )


def _has_pixels(entry: dict[str, Any]) -> bool:
    return any(entry.get("segmentation") or ())


def _draw(file: Path, objects: Sequence[tuple[str, dict[str, Any]]], size: Size | None, _: Size) -> Drawing:
    shapes = []
    for label, entry in objects:
        with parsing(f"{file}, annotation {entry.get('id')},", FORMAT):
            segmentation = entry.get("segmentation")
            if segmentation and isinstance(segmentation, dict):
                canvas = checked_size(*map(int, segmentation["size"]))
                if size not in (None, canvas):
                    raise ValueError(f"its mask is {canvas}, and its image {size}")
                size = canvas
                shapes.append(_decode(label, segmentation["counts"], canvas))
            else:
                shapes.append(_drawn_shape(label, entry))
    return Drawing(shapes, size)


def _drawn_shape(label: str, entry: dict[str, Any]) -> Shape:
    if _has_pixels(entry):
        parts = entry["segmentation"]
        return polygon(label, *filter(None, parts if isinstance(parts[0], list) else [parts]))
    corner, extent = as_points(entry["bbox"])
    return Box.between(label, [corner, corner + extent])


def _decode(label: str, counts: str | list[int], size: Size) -> Region:
    encoded: Any = {"size": list(size), "counts": counts}
    if isinstance(counts, list):
        encoded["counts"] = [int(run) for run in counts]
        if sum(encoded["counts"]) != size.height * size.width:
            raise ValueError(f"its runs do not add up to {size} pixels")
        encoded = rle.frPyObjects(encoded, *size)
    left, top, width, height = map(int, rle.toBbox(encoded))
    return Region(label, rle.decode(encoded)[top : top + height, left : left + width] > 0, top, left)


def write(export: Export) -> None:
    """A folder for each split, with images/ and annotations.json."""
    pages = export.pages(lambda split: Path(split or "", "images"))
    write_pages(
        ((page.image.parent.parent / "annotations.json", page) for page in pages), export.classes, export.polygons
    )


def write_pages(pages: Iterable[tuple[Path, Page]], classes: Sequence[str], polygons: bool) -> None:
    """Each page into the file that it comes with."""
    numbers = {label: number for number, label in enumerate(classes, 1)}
    documents: dict[Path, dict[str, list[Any]]] = defaultdict(lambda: {"images": [], "annotations": []})
    for file, page in pages:
        images, annotations = documents[file].values()
        images.append({"id": len(images) + 1, "file_name": page.image.name, **page.size._asdict()})
        for shape in page.shapes:
            ids = {"id": len(annotations) + 1, "image_id": len(images)}
            ids["category_id"] = numbers.setdefault(shape.label, len(numbers) + 1)
            annotations.append(ids | _entry(shape, page, polygons))
    categories = [{"id": number, "name": label} for label, number in numbers.items()]
    for file, document in documents.items():
        write_json(file, {"info": {}, "licenses": [], "categories": categories, **document}, indent=None)


def _entry(shape: Outline | Region | Box, page: Page, as_polygons: bool) -> dict[str, Any]:
    segmentation: Any = []
    bounds = clipped_bounds(shape, page.size)
    area = np.prod(bounds[2:] - bounds[:2])
    if not isinstance(shape, Box):
        region = Region(shape.label, mask_of(shape, page.size)).cropped()
        area = region.area
        if as_polygons and shape.label != IGNORE:
            segmentation = [part.round(3).ravel().tolist() for part in polygons_of(shape)]
        else:  # Readers fill polygons each in their own way. Runs are the same pixels to all of them.
            columns = np.zeros(page.size, np.uint8, order="F")
            region.paint(columns, 1)
            encoded: Any = rle.encode(columns)
            segmentation = {"size": list(page.size), "counts": encoded["counts"].decode()}
            bounds = region.bounds
    box = np.concatenate([bounds[:2], bounds[2:] - bounds[:2]]).round(3).tolist()
    return {"segmentation": segmentation, "bbox": box, "area": float(area), "iscrowd": int(shape.label == IGNORE)}
