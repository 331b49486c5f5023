"""CVAT's own XML, for images and for video. Its other exports are COCO, VOC, YOLO and masks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ...data.folders import split_of
from ...data.pixels import Size, checked_size
from ...data.text import read_xml
from .. import rle
from ..annotation import (
    Annotation,
    Drawing,
    Kind,
    class_name,
    joined_kinds,
    packed,
    parsing,
    stated_size,
    within_limits,
)
from ..catalogue import Catalogue
from ..shapes import Box, Mark, Outline, Shape, as_points, ellipse, join_groups, polygon, polyline

FORMAT = "CVAT"
_KINDS: dict[str, Kind] = dict.fromkeys(["polygon", "mask", "ellipse", "polyline"], Outline) | {
    "box": Box,
    "points": Mark,
}
_Entry = tuple[str, dict[str, str]]  # A shape's tag and attributes.


def read(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    return catalogue.parse_each(".xml", b"<annotations", partial(_read_file, catalogue))


def _read_file(catalogue: Catalogue, file: Path) -> Iterator[tuple[Path, Annotation]]:
    if (root := read_xml(file)).tag != "annotations":
        return
    with parsing(file, FORMAT):
        catalogue.declare(class_name(name.text) for name in root.findall("meta/*/labels/label/name"))
        for image in [*root.findall("image"), *_video_frames(root)]:
            if photo := catalogue.named(image.attrib["name"], file):
                entries = [(element.tag, element.attrib) for element in image if element.tag in _KINDS]
                place = f"{file}, at {photo.name},"
                size = stated_size(image.get("height"), image.get("width"))
                draw = packed(partial(_draw, place, size), entries)
                objects = joined_kinds(
                    (_group(given), class_name(given["label"]), _KINDS[tag]) for tag, given in entries
                )
                yield photo, Annotation.of(file, FORMAT, draw, objects, split=split_of((image.get("subset", ""),)))


def _video_frames(root: Element) -> Iterator[Element]:
    """Tracks, regrouped into the images that CVAT exports with them."""
    frames = defaultdict(list)
    for track in root.findall("track"):
        for element in track:
            if element.get("outside") != "1":
                frames[int(element.attrib["frame"])].append(Element(element.tag, track.attrib | element.attrib))
    size = {side: root.findtext(f"meta//original_size/{side}", "") for side in ("height", "width")}
    for number, elements in frames.items():
        image = Element("image", size, name=f"frame_{number:06d}")
        image.extend(elements)
        yield image


def _group(given: dict[str, str]) -> int | None:
    return int(given.get("group_id") or 0) or None


def _draw(place: str, size: Size | None, entries: Sequence[_Entry], _: Size) -> Drawing:
    with parsing(place, FORMAT):
        pieces = within_limits(_shape(*entry) for entry in entries)
        return Drawing(within_limits(join_groups((_group(given) for _, given in entries), pieces)), size)


def _shape(tag: str, given: dict[str, str]) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [float(given[name]) for name in names]

    label = class_name(given["label"])
    radians = np.radians(float(given.get("rotation", 0)))
    if tag == "mask":
        left, top = as_points(numbers("left", "top"))[0].astype(int).tolist()
        size = checked_size(*map(int, numbers("height", "width")))
        region = rle.from_rows(label, given["rle"].split(","), size)
        return replace(region, top=top + region.top, left=left + region.left)
    if tag == "ellipse":
        return polygon(label, ellipse(numbers("cx", "cy"), numbers("rx", "ry"), radians))
    if tag == "box":
        corners = as_points(numbers("xtl", "ytl", "xbr", "ybr"))
        cosine, sine = abs(np.cos(radians)), abs(np.sin(radians))
        reach = np.array([[cosine, sine], [sine, cosine]]) @ np.abs(corners[1] - corners[0]) / 2
        return Box.between(label, corners.mean(axis=0) + np.array([-reach, reach]))
    points = as_points(given["points"].replace(";", ",").split(","))
    if tag == "points":
        return Mark(label, (points,))
    return polygon(label, points) if tag == "polygon" else polyline(label, points)
