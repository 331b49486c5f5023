"""CVAT's own XML, for images and for video. Its other exports are COCO, VOC, YOLO and masks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ..annotation import Annotation, Drawing, class_name, parsing, stated_size
from ..catalogue import Catalogue
from ..folders import split_of
from ..pixels import checked_size
from ..shapes import Box, Mark, Region, Shape, as_points, ellipse, join_groups, polygon, polyline

FORMAT = "CVAT"
_SHAPE_TAGS = frozenset({"polygon", "mask", "ellipse", "box", "polyline", "points"})


def read(file: Path, root: Element, catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    with parsing(file, FORMAT):
        catalogue.declare(class_name(name.text) for name in root.findall("meta/*/labels/label/name"))
        for image in [*root.findall("image"), *_video_frames(root)]:
            if photo := catalogue.named(image.attrib["name"], file):
                drawing = Drawing(_shapes(image), stated_size(image.get("height"), image.get("width")))
                yield photo, Annotation.of(file, FORMAT, drawing, split_of((image.get("subset", ""),)))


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


def _shapes(elements: Iterable[Element]) -> list[Shape]:
    drawn = (element for element in elements if element.tag in _SHAPE_TAGS)
    return join_groups((int(element.get("group_id") or 0) or None, _shape(element)) for element in drawn)


def _shape(element: Element) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    label = class_name(element.attrib["label"])
    radians = np.radians(float(element.get("rotation", 0)))
    if element.tag == "mask":
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        size, runs = checked_size(height, width), np.array(element.attrib["rle"].split(","), int)
        if runs.sum() != height * width:
            raise ValueError(f"the runs of a mask do not add up to {size} pixels")
        return Region(label, np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size), top, left)
    if element.tag == "ellipse":
        return polygon(label, ellipse(numbers("cx", "cy"), numbers("rx", "ry"), radians))
    if element.tag == "box":
        corners = as_points(numbers("xtl", "ytl", "xbr", "ybr"))
        cosine, sine = abs(np.cos(radians)), abs(np.sin(radians))
        reach = np.array([[cosine, sine], [sine, cosine]]) @ np.abs(corners[1] - corners[0]) / 2
        return Box.between(label, corners.mean(axis=0) + np.array([-reach, reach]))
    points = as_points(element.attrib["points"].replace(";", ",").split(","))
    if element.tag == "points":
        return Mark(label, (points,))
    return polygon(label, points) if element.tag == "polygon" else polyline(label, points)
