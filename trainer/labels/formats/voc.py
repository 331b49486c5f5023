"""Pascal VOC: an XML file of boxes or polygons for each image, masks of classes and of objects, or both."""

import ntpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from PIL import Image

from ....shared.errors import UserError
from ...data.folders import SPLITS, split_of
from ...data.images import write_image, write_picture
from ...data.names import plain
from ...data.pixels import Size
from ...data.text import read_text, read_xml
from ..annotation import BARE, Annotation, Drawing, Review, class_name, label_of, parsing, stated_size, within_limits
from ..catalogue import Catalogue
from ..export import Export, ExportedFrame
from ..mask_files import BORDER
from ..shapes import IGNORE, Box, Original, Outline, Shape, as_points, bottom_first, clipped_bounds, polygon
from ..tracing import polygons_of
from . import masks

FORMAT = "VOC"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"pose": "Unspecified", "truncated": "0", "difficult": "0"}  # As written where the source has none.


class VocFile(NamedTuple):
    annotation: Annotation
    image_name: str


def _parse(file: Path) -> Iterator[VocFile]:
    if (root := read_xml(file)).tag != "annotation":
        return
    with parsing(file, FORMAT):
        objects = [(_label(element), _kind(element)) for element in root.findall("object")]
        review = Review(lists_all=root.findtext("source/annotation") == "Unknown")  # As CVAT writes it.
        annotation = Annotation.of(file, FORMAT, partial(_draw, file), objects, review=review)
    name = root.findtext("filename") or root.findtext("frame") or ""
    yield VocFile(annotation, ntpath.basename(name.strip()))


def _label(element: Element) -> str:
    attributes = {one.findtext("name"): one.findtext("value") for one in element.findall("attributes/attribute")}
    return label_of(class_name(element.findtext("name")), attributes)


def _kind(element: Element) -> type[Outline | Box]:
    nodes = (node for part in element.findall("polygon") for node in part.iter())
    return Outline if any(node.tag[0] in "xy" for node in nodes) else Box


def _draw(file: Path, _: Size) -> Drawing:
    root = read_xml(file)
    with parsing(file, FORMAT):
        size = stated_size(*(root.findtext(f"size/{side}", "").strip() for side in ("height", "width")))
        return Drawing(within_limits(map(_shape, root.findall("object"))), size)


def _shape(element: Element) -> Shape:
    """VOC counts pixels from 1, and a box includes its last one. Tools that write decimals count from 0."""
    label, notes = _label(element), _texts(element)
    corners = _texts(element.find("bndbox"))
    original = Original(FORMAT, notes, corners)
    if _kind(element) is Outline:
        parts = (
            [node.text or "" for node in part.iter() if node.tag[0] in "xy"] for part in element.findall("polygon")
        )
        return replace(polygon(label, *(np.array(part, float) - 1 for part in parts if part)), original=original)
    if missing := [corner for corner in _CORNERS if corner not in corners]:
        raise ValueError(f"an object has no <bndbox/{missing[0]}>")
    points = np.sort(as_points([corners[corner] for corner in _CORNERS]), axis=0)
    if not any("." in corners[corner] for corner in _CORNERS):
        points[0] -= 1
    return Box(label, (np.maximum(points, 0),), original)


def _texts(element: Element | None) -> dict[str, str]:
    """Of the children that hold nothing else."""
    children = () if element is None else element
    return {child.tag: text for child in children if not len(child) and (text := (child.text or "").strip())}


def read(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    files = list(catalogue.parse_each(".xml", b"<annotation", _parse))
    photos = catalogue.pair_naming({file.annotation.file: file.image_name for file in files})
    painted = masks.read(catalogue)
    splits = _listed_splits(catalogue)
    described = [(photos[file.annotation.file], file.annotation) for file in files if file.annotation.file in photos]
    merged = [(photo, _merge(xml, painted.pop(photo)) if photo in painted else xml) for photo, xml in described]
    is_from_cvat = cache(catalogue.is_from_cvat)
    for photo, annotation in [*merged, *painted.items()]:
        if is_from_cvat(annotation.file.parent):
            annotation = replace(annotation, review=annotation.review._replace(lists_all=True))
        yield photo, replace(annotation, split=splits.get(plain(photo.stem))) if splits else annotation


def _listed_splits(catalogue: Catalogue) -> dict[str, str]:
    listings = (file for file in catalogue.files(".txt") if "ImageSets" in catalogue.folders(file))
    named = ((file, split_of((file.stem,))) for file in listings)
    lines = ((line, split) for file, split in named if split for line in read_text(file).splitlines())
    held_out_last = sorted(lines, key=lambda entry: SPLITS.index(entry[1]))
    return {plain(line.strip()).rpartition("/")[2]: split for line, split in held_out_last}


def _merge(xml: Annotation, painted: Annotation) -> Annotation:
    classes = painted.classes if painted.names_classes else frozenset()
    outlined = xml.outlined or classes or xml.classes
    draw = partial(_draw_both, xml, painted)
    others = xml.file, *painted.other_files
    return Annotation(painted.file, FORMAT, draw, xml.classes | outlined, outlined, other_files=others)


def _draw_both(xml: Annotation, painted: Annotation, size: Size) -> Drawing:
    """The masks' objects, and each box that none of them answers for. Polygons say more, and replace the masks."""
    drawn = list(xml.draw(size).shapes)
    regions, canvas = painted.draw(size)
    if xml.outlined:
        return Drawing(drawn + [region for region in regions if region.label == IGNORE], canvas)
    shapes = []
    unmatched = dict.fromkeys(drawn)
    labels, boxes = np.array([box.label for box in drawn], str), np.array([box.bounds for box in drawn])
    for region in regions:
        rivals = np.flatnonzero((labels == region.label) | (not painted.names_classes))
        if region.label != IGNORE and len(rivals):
            overlaps = _overlaps(boxes[rivals], region.bounds)
            best = drawn[rivals[overlaps.argmax()]]
            region = replace(region, label=best.label)
            if overlaps.max() > 0.3 and best in unmatched:
                region = replace(region, original=best.original)
                del unmatched[best]
        shapes.append(region)
    return Drawing([*shapes, *unmatched], canvas)


def _overlaps(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Intersection over union."""
    shared = (np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])).clip(0).prod(axis=1)
    return shared / ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) + (box[2:] - box[:2]).prod() - shared + 1e-9)


def check_classes(classes: Sequence[str]) -> None:
    if len(classes) >= BORDER:
        raise UserError(f"VOC holds {BORDER - 1} classes, not {len(classes)}. Pick some with --classes.")


def write(export: Export) -> None:
    """XML with boxes and polygons, and for images with outlines the two masks as well."""
    check_classes(export.classes)
    has_outlines = any(not sample.annotation.outlined.isdisjoint(export.classes) for sample in export.samples)
    unsplit = "train" if any(sample.split for sample in export.samples) else "default"
    listed: dict[str, list[str]] = {}
    bare = []
    for frame in export.frames(lambda _: Path("JPEGImages")):
        export.write_text(export.out / "Annotations" / f"{frame.image.stem}.xml", _xml(frame))
        bare += [frame.image.name] * frame.is_bare
        tasks = ["Main"]
        if bottom_first(frame.shapes) or (has_outlines and not frame.shapes):
            _write_masks(frame, export)
            tasks.append("Segmentation")
        names = ["val" if frame.split == "valid" else frame.split or unsplit] + ["trainval"] * (frame.split != "test")
        for task, name in product(tasks, names):
            listed.setdefault(f"{task}/{name}", []).append(frame.image.stem)
    for name, stems in listed.items():
        export.write_text(export.out / "ImageSets" / f"{name}.txt", "".join(f"{stem}\n" for stem in stems))
    if bare:
        export.write_text(export.out / f"{BARE}.txt", "".join(f"{name}\n" for name in bare))
    entries = zip(["background", *export.classes], _palette().tolist(), strict=False)
    lines = (f"{label}:{red},{green},{blue}::\n" for label, (red, green, blue) in entries)
    export.write_text(export.out / "labelmap.txt", "# label:color_rgb:parts:actions\n" + "".join(lines))


def _xml(frame: ExportedFrame) -> str:
    root = Element("annotation")
    _add(root, {"folder": "JPEGImages", "filename": frame.image.name})
    _add(SubElement(root, "size"), {"width": frame.size.width, "height": frame.size.height, "depth": 3})
    _add(root, {"segmented": int(bool(bottom_first(frame.shapes)))})
    root.extend(_object(shape, frame.size) for shape in frame.shapes if shape.label != IGNORE)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _object(shape: Shape, size: Size) -> Element:
    """One that was read from VOC keeps its flags and its box as they stood, since evaluation depends on them."""
    _, notes, stated = shape.original.written_as(FORMAT)
    element, name = Element("object"), {"name": shape.label}
    _add(element, {**name, **_FLAGS, **notes, **name})
    left, top, right, bottom = clipped_bounds(shape, size).round().astype(int).tolist()
    box = dict(zip(_CORNERS, (min(left + 1, right), min(top + 1, bottom), right, bottom), strict=True))
    _add(SubElement(element, "bndbox"), {**box, **stated})
    for part in polygons_of(shape):
        corners = enumerate((part + 1).round(4).tolist(), 1)
        _add(SubElement(element, "polygon"), {f"{a}{n}": v for n, xy in corners for a, v in zip("xy", xy, strict=True)})
    return element


def _add(parent: Element, children: Mapping[str, object]) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)


def _write_masks(frame: ExportedFrame, export: Export) -> None:
    objects, classes = np.zeros(frame.size, np.uint16), np.zeros(frame.size, np.uint8)
    numbered = {shape: n for n, shape in enumerate((shape for shape in frame.shapes if shape.label != IGNORE), 1)}
    fits_palette = len(numbered) < BORDER
    for box in (shape for shape in frame.shapes if isinstance(shape, Box)):  # It is no background.
        box.paint(objects, BORDER * fits_palette)
        box.paint(classes, BORDER)
    for shape in sorted(bottom_first(frame.shapes), key=lambda shape: shape in numbered):
        shape.paint(objects, numbered.get(shape, BORDER * fits_palette))
        shape.paint(classes, export.classes.index(shape.label) + 1 if shape in numbered else BORDER)
    if not (path := export.out / "SegmentationClass" / f"{frame.image.stem}.png").exists():
        _write_indexed(path, classes)
    if not (path := export.out / "SegmentationObject" / path.name).exists():
        (_write_indexed if fits_palette else write_image)(path, objects)


def _write_indexed(path: Path, indices: np.ndarray) -> None:
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(_palette().tobytes())
    write_picture(path, picture)


def _palette() -> np.ndarray:
    """VOC's colours: the bits of the index are dealt to red, green and blue in turn, brightest first."""
    bits = np.arange(256)[:, None] >> np.arange(9) & 1
    return np.einsum("ibc,b->ic", bits.reshape(256, 3, 3), [128, 64, 32]).astype(np.uint8)
