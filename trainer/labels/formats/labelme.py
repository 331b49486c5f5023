"""LabelMe: a JSON file for each image, which may hold the image too."""

import ntpath
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ....shared.files import write_json
from ...data.pixels import Size, opened
from ...data.text import read_document
from .. import guesses
from ..annotation import (
    REVIEWED,
    Annotation,
    Drawing,
    Kind,
    Review,
    attributes_in,
    class_name,
    flags_in,
    joined_kinds,
    label_of,
    parsing,
    stated_size,
    states_in,
    within_limits,
)
from ..catalogue import Catalogue
from ..export import ExportedFrame
from ..shapes import Box, Mark, Outline, Region, Shape, as_points, ellipse, join_groups, polygon, polyline
from ..tracing import polygons_of

FORMAT = "LabelMe"
_VERSION = "5.5.0"
_RECTANGLES = ("rectangle", "oriented_rectangle", "rotation")
_KINDS: dict[str, Kind] = dict.fromkeys(["polygon", "circle", "linestrip", "mask"], Outline)
_KINDS |= dict.fromkeys(_RECTANGLES, Box)
_KINDS |= dict.fromkeys(["point", "points", "line"], Mark)


class LabelMeFile(NamedTuple):
    annotation: Annotation
    image_name: str
    holds_image: bool


def _parse(file: Path) -> Iterator[LabelMeFile]:
    if "shapes" not in (document := read_document(file)):
        return
    with parsing(file, FORMAT):
        pieces = ((e.get("group_id"), label, _KINDS[_type(e)]) for label, e in _entries(document))
        image_name = ntpath.basename(document.get("imagePath") or "")
        states = states_in(entry.get("attributes") for entry in document["shapes"])
        review = _review(file, document, image_name)
        annotation = Annotation.of(
            file, FORMAT, partial(_draw, file), joined_kinds(pieces), states=states, review=review
        )
    yield LabelMeFile(annotation, image_name, bool(document.get("imageData")))


def _review(file: Path, document: dict[str, Any], image_name: str) -> Review:
    is_unsaved = (
        document.get("version") == _VERSION
        and guesses.look_exported(image_name, (entry["points"] for entry in document["shapes"]))
        and file.read_bytes().partition(b"\n")[1:] == (b"\n", b"")  # We write one line, and LabelMe indents.
    )
    return Review(flags_in(document.get("flags")), guesses=document.get(guesses.KEY), looks_guessed=is_unsaved)


def read(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    files = list(catalogue.parse_each(".json", b'"shapes"', _parse))
    names = {file.annotation.file: file.image_name for file in files}
    photos = catalogue.pair_naming(names, self_contained={f.annotation.file for f in files if f.holds_image})
    return ((photos[file.annotation.file], file.annotation) for file in files if file.annotation.file in photos)


def write_frame(frame: ExportedFrame) -> None:
    """Beside the image, where LabelMe looks for it. The pieces of one object share a group."""
    shapes = []
    for number, shape in enumerate(frame.shapes, 1):
        pieces = _pieces(shape)
        entry = {"label": shape.label, "group_id": number if len(pieces) > 1 else None, "flags": {}}
        entry |= {"attributes": shape.attributes} if shape.attributes else {}
        shapes += [
            entry | {"shape_type": kind, "points": part.astype(float).round(2).tolist()} for kind, part in pieces
        ]
    document = {"version": _VERSION, "flags": {REVIEWED: frame.status == "labelled"}, "shapes": shapes}
    document |= {"imagePath": frame.image.name, "imageData": None}
    document |= {"imageHeight": frame.size.height, "imageWidth": frame.size.width}
    document |= {guesses.KEY: guesses.digest_of(frame.shapes)} if frame.status == "guesses" else {}
    write_json(frame.image.with_suffix(".json"), document, None)


def _pieces(shape: Shape) -> list[tuple[str, np.ndarray]]:
    """The shape_type and points of each."""
    if isinstance(shape, Box):
        return [("rectangle", shape.bounds.reshape(2, 2))]
    if isinstance(shape, Mark):
        return [({1: "point", 2: "line"}.get(len(part), "linestrip"), part) for part in shape.parts]
    return [("polygon", part) for part in polygons_of(shape)]


def _entries(document: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    named = ((class_name(entry["label"]), entry) for entry in document["shapes"])
    return [(label_of(name, entry.get("flags")), entry) for name, entry in named if name != "_background_"]


def _type(entry: dict[str, Any]) -> str:
    if (kind := (entry.get("shape_type") or "polygon").strip().lower()) not in _KINDS:
        raise ValueError(f"'{kind}' is no shape_type that can be read")
    return kind


def _draw(file: Path, _: Size) -> Drawing:
    document = read_document(file)
    with parsing(file, FORMAT):
        entries = _entries(document)
        pieces = within_limits(replace(_shape(file, label, e), attributes=attributes_in(e)) for label, e in entries)
        shapes = within_limits(join_groups((entry.get("group_id") for _, entry in entries), pieces))
        return Drawing(shapes, stated_size(document.get("imageHeight"), document.get("imageWidth")))


def _shape(file: Path, label: str, entry: dict[str, Any]) -> Shape:
    points = as_points(entry["points"])
    match _type(entry):
        case "polygon":
            return polygon(label, points)
        case kind if kind in _RECTANGLES:
            return Box.between(label, points)
        case "circle":
            return polygon(label, ellipse(points[0].tolist(), [float(np.hypot(*(points[1] - points[0])))] * 2))
        case "linestrip":
            return polyline(label, points)
        case "mask":
            with opened(file, entry["mask"] or "") as picture:
                left, top = points.min(axis=0).astype(int).tolist()
                return Region(label, np.asarray(picture.convert("L")) > 0, top, left)
        case "line":
            return Mark(label, (points,))
        case _:
            return Mark.at(label, points)
