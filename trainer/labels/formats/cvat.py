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
from .. import guesses, rle
from ..annotation import (
    FLAGS,
    Annotation,
    Drawing,
    Kind,
    Review,
    class_name,
    flags_in,
    joined_kinds,
    label_of,
    packed,
    parsing,
    stated_size,
    states_in,
    within_limits,
)
from ..catalogue import Catalogue
from ..shapes import IGNORE, Box, Mark, Outline, Shape, as_points, ellipse, join_groups, polygon, polyline

FORMAT = "CVAT"
_KINDS: dict[str, Kind] = dict.fromkeys(["polygon", "mask", "ellipse", "polyline"], Outline) | {
    "box": Box,
    "cuboid": Box,
    "skeleton": Mark,
    "points": Mark,
}
_Entry = tuple[str, dict[str, str], dict[str, str]]  # A shape's tag, its XML attributes, and those that the user set.


def read(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    return catalogue.parse_each(".xml", b"<annotations", partial(_read_file, catalogue))


def _read_file(catalogue: Catalogue, file: Path) -> Iterator[tuple[Path, Annotation]]:
    if (root := read_xml(file)).tag != "annotations":
        return
    with parsing(file, FORMAT):
        labels = [label for label in root.findall("meta/*/labels/label") if label.findtext("type") != "tag"]
        names = (class_name(label.findtext("name")) for label in labels)
        catalogue.declare(name for name in names if name.lower() not in FLAGS)
        for image in [*root.findall("image"), *_video_frames(root)]:
            if photo := catalogue.named(image.attrib["name"], file):
                entries = [_entry(element) for element in image if element.tag in _KINDS]
                place = f"{file}, at {photo.name},"
                size = stated_size(image.get("height"), image.get("width"))
                draw = packed(partial(_draw, place, size), entries)
                objects = joined_kinds(
                    (_group(given), class_name(given["label"]), _KINDS[tag]) for tag, given, _ in entries
                )
                split, review = split_of((image.get("subset", ""),)), _review(image, entries)
                states = states_in(attributes for _, _, attributes in entries)
                yield photo, Annotation.of(file, FORMAT, draw, objects, split=split, states=states, review=review)


def _entry(element: Element) -> _Entry:
    own = {attribute.get("name", ""): (attribute.text or "").strip() for attribute in element.findall("attribute")}
    given = element.attrib | {"label": label_of(element.attrib["label"], own)}
    if element.tag == "skeleton":
        given["points"] = ";".join(joint.attrib["points"] for joint in element.findall("points"))
    return element.tag, given, own


def _review(image: Element, entries: Sequence[_Entry]) -> Review:
    drawn = [(tag, given) for tag, given, _ in entries if given["label"] != IGNORE]
    looks_guessed = {tag for tag, _ in drawn} == {"polygon"} and guesses.look_exported(
        image.attrib["name"], (_points(given) for _, given in drawn)
    )
    tags = {tag.get("label"): True for tag in image.findall("tag")}
    return Review(flags_in(tags), lists_all=True, looks_guessed=looks_guessed)


def _video_frames(root: Element) -> Iterator[Element]:
    """Tracks, regrouped into the images that CVAT exports with them."""
    frames = defaultdict(list)
    for track in root.findall("track"):
        for element in track:
            if element.get("outside") != "1":
                element.attrib = track.attrib | element.attrib
                frames[int(element.attrib["frame"])].append(element)
    size = {side: root.findtext(f"meta//original_size/{side}", "") for side in ("height", "width")}
    for number, elements in frames.items():
        image = Element("image", size, name=f"frame_{number:06d}")
        image.extend(elements)
        yield image


def _group(given: dict[str, str]) -> int | None:
    return int(given.get("group_id") or 0) or None


def _draw(place: str, size: Size | None, entries: Sequence[_Entry], _: Size) -> Drawing:
    with parsing(place, FORMAT):
        pieces = within_limits(replace(_shape(tag, given), attributes=own or None) for tag, given, own in entries)
        return Drawing(within_limits(join_groups((_group(given) for _, given, _ in entries), pieces)), size)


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
        return Box.between(label, numbers("xtl", "ytl", "xbr", "ybr"), radians)
    if tag == "cuboid":
        return Box.between(
            label, numbers(*(f"{a}{c}{n}" for n in "12" for c in ("tl", "tr", "bl", "br") for a in "xy"))
        )
    if tag == "skeleton":
        return Mark(label, (_points(given),))
    return {"points": Mark.at, "polygon": polygon, "polyline": polyline}[tag](label, _points(given))


def _points(given: dict[str, str]) -> np.ndarray:
    return as_points(given["points"].replace(";", ",").split(","))
