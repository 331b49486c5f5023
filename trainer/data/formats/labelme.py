"""LabelMe: a JSON file for each image, which may hold the image too."""

import base64
import io
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ....shared.files import write_json
from ..annotation import Annotation, Drawing, class_name, parsing, stated_size
from ..catalogue import Catalogue
from ..export import Page
from ..shapes import Box, Mark, Region, Shape, as_points, ellipse, join_groups, polygon, polyline
from ..tracing import polygons_of

FORMAT = "LabelMe"


class LabelMeFile(NamedTuple):
    annotation: Annotation
    image_name: str
    holds_image: bool


def recognises(document: dict[str, Any]) -> bool:
    return "shapes" in document


def parse(file: Path, document: dict[str, Any]) -> LabelMeFile:
    with parsing(file, FORMAT):
        shapes = ((entry.get("group_id"), _shape(entry)) for entry in document["shapes"])
        drawing = Drawing(
            [shape for shape in join_groups(shapes) if shape.label != "_background_"],
            stated_size(document.get("imageHeight"), document.get("imageWidth")),
        )
        image_name = PureWindowsPath(document.get("imagePath") or "").name
    return LabelMeFile(Annotation.of(file, FORMAT, drawing), image_name, bool(document.get("imageData")))


def read(files: Sequence[LabelMeFile], catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    names = {file.annotation.file: file.image_name for file in files}
    photos = catalogue.pair_naming(names, self_contained={f.annotation.file for f in files if f.holds_image})
    return ((photos[file.annotation.file], file.annotation) for file in files if file.annotation.file in photos)


def write_page(page: Page) -> None:
    """Beside the image, where LabelMe looks for it. The pieces of one object share a group."""
    shapes = []
    for number, shape in enumerate(page.shapes, 1):
        parts = polygons_of(shape)
        entry = {"label": shape.label, "group_id": number if len(parts) > 1 else None, "shape_type": "polygon"}
        shapes += [entry | {"points": part.round(2).tolist(), "flags": {}} for part in parts]
    image = {"imagePath": page.image.name, "imageData": None, "imageHeight": page.size[0], "imageWidth": page.size[1]}
    write_json(page.image.with_suffix(".json"), {"version": "5.5.0", "flags": {}, "shapes": shapes, **image}, None)


def _shape(entry: dict[str, Any]) -> Shape:
    label, points = class_name(entry["label"]), as_points(entry["points"])
    match entry.get("shape_type") or "polygon":
        case "polygon":
            return polygon(label, points)
        case "rectangle" | "oriented_rectangle" | "rotation":
            return Box.between(label, points)
        case "circle":
            return polygon(label, ellipse(points[0].tolist(), [float(np.hypot(*(points[1] - points[0])))] * 2))
        case "linestrip":
            return polyline(label, points)
        case "mask":
            with Image.open(io.BytesIO(base64.b64decode(entry["mask"]))) as picture:
                left, top = points.min(axis=0).astype(int).tolist()
                return Region(label, np.asarray(picture.convert("L")) > 0, top, left)
        case _:
            return Mark(label, (points,))
