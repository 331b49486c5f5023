"""Pascal VOC: an XML file of boxes or polygons for each image, masks of classes and of objects, or both."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from PIL import Image

from ....shared.errors import UserError
from ....shared.files import replacing, write_text
from ..annotation import Annotation, Drawing, class_name, parsing, stated_size
from ..catalogue import Catalogue
from ..export import Export, Page
from ..folders import plain, split_of
from ..images import write_image
from ..pixels import Size
from ..shapes import IGNORE, Box, Shape, bottom_first, clipped_bounds, polygon
from ..text import read_lines
from ..tracing import polygons_of
from . import masks

FORMAT = "VOC"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


class VocFile(NamedTuple):
    annotation: Annotation
    image_name: str


def parse(file: Path, root: Element) -> VocFile:
    with parsing(file, FORMAT):
        size = stated_size(*(root.findtext(f"size/{side}", "").strip() for side in ("height", "width")))
        drawing = Drawing([_shape(element) for element in root.findall("object")], size)
    name = root.findtext("filename") or root.findtext("frame") or ""
    return VocFile(Annotation.of(file, FORMAT, drawing), PureWindowsPath(name.strip()).name)


def _shape(element: Element) -> Shape:
    """VOC counts pixels from 1, and a box includes its last one. Tools that write decimals count from 0."""

    def text(path: str) -> str:
        if not (found := element.findtext(path, "").strip()):
            raise ValueError(f"an object has no <{path}>")
        return found

    label = class_name(element.findtext("name"))
    polygons = [
        [float(node.text or "") for node in part.iter() if node.tag[0] in "xy"] for part in element.iterfind("polygon")
    ]
    if any(polygons):
        return polygon(label, *(np.array(part) - 1 for part in polygons if part))
    corners = [text(f"bndbox/{corner}") for corner in _CORNERS]
    bounds = Box.between(label, corners).bounds
    if not any("." in corner for corner in corners):
        bounds[:2] -= 1
    return Box.between(label, bounds.clip(0))


def read(files: Sequence[VocFile], catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    photos = catalogue.pair_naming({file.annotation.file: file.image_name for file in files})
    painted = masks.read(catalogue)
    splits = _listed_splits(catalogue)
    described = [(photos[file.annotation.file], file.annotation) for file in files if file.annotation.file in photos]
    merged = [(photo, _merge(xml, painted.pop(photo)) if photo in painted else xml) for photo, xml in described]
    for photo, annotation in [*merged, *painted.items()]:
        yield photo, replace(annotation, split=splits.get(plain(photo.stem))) if splits else annotation


def _listed_splits(catalogue: Catalogue) -> dict[str, str]:
    listings = (file for file in catalogue.files(".txt") if "ImageSets" in catalogue.folders(file))
    named = ((file, split_of((file.stem,))) for file in listings)
    return {plain(line).rpartition("/")[2]: split for file, split in named if split for line in read_lines(file)}


def _merge(xml: Annotation, painted: Annotation) -> Annotation:
    classes = painted.classes if painted.names_classes else frozenset()
    outlined = xml.outlined or classes or xml.classes
    draw = partial(_draw_both, xml, painted)
    return Annotation(painted.file, FORMAT, draw, xml.classes | outlined, outlined, xml.boxed - outlined)


def _draw_both(xml: Annotation, painted: Annotation, size: Size) -> Drawing:
    """The masks' objects, and each box that none of them answers for. Polygons say more, and replace the masks."""
    drawn = list(xml.draw(size).shapes)
    regions, canvas = painted.draw(size)
    if xml.outlined:
        return Drawing(drawn + [region for region in regions if region.label == IGNORE], canvas)
    shapes = []
    unmatched = dict.fromkeys(drawn)
    for region in regions:
        rivals = [box for box in drawn if box.label == region.label or not painted.names_classes]
        if region.label != IGNORE and rivals:
            overlaps = _overlaps(np.array([box.bounds for box in rivals]), region.bounds)
            best = rivals[overlaps.argmax()]
            region = replace(region, label=best.label)
            if overlaps.max() > 0.3:
                unmatched.pop(best, None)
        shapes.append(region)
    return Drawing([*shapes, *unmatched], canvas)


def _overlaps(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Intersection over union."""
    shared = (np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])).clip(0).prod(axis=1)
    return shared / ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) + (box[2:] - box[:2]).prod() - shared + 1e-9)


def write(export: Export) -> None:
    """XML with boxes and polygons, and for images with outlines the two masks as well."""
    if len(export.classes) >= masks.BORDER:
        raise UserError(f"VOC holds {masks.BORDER - 1} classes, not {len(export.classes)}. Pick some with --classes.")
    has_outlines = any(not sample.annotation.outlined.isdisjoint(export.classes) for sample in export.samples)
    listed: dict[str, list[str]] = {}
    for page in export.pages(lambda _: Path("JPEGImages")):
        write_text(export.out / "Annotations" / f"{page.image.stem}.xml", _xml(page))
        listed.setdefault(f"Main/{_list_name(page)}", []).append(page.image.stem)
        if bottom_first(page.shapes) or (has_outlines and not page.shapes):
            _write_masks(page, export)
            listed.setdefault(f"Segmentation/{_list_name(page)}", []).append(page.image.stem)
    for name, stems in listed.items():
        write_text(export.out / "ImageSets" / f"{name}.txt", "".join(f"{stem}\n" for stem in stems))
    entries = zip(["background", *export.classes], _palette().tolist(), strict=False)
    lines = (f"{label}:{red},{green},{blue}::\n" for label, (red, green, blue) in entries)
    write_text(export.out / "labelmap.txt", "# label:color_rgb:parts:actions\n" + "".join(lines))


def _list_name(page: Page) -> str:
    return "val" if page.split == "valid" else page.split or "default"


def _xml(page: Page) -> str:
    def add(parent: Element, **children: object) -> None:
        for tag, value in children.items():
            SubElement(parent, tag).text = str(value)

    root = Element("annotation")
    add(root, folder="JPEGImages", filename=page.image.name)
    add(SubElement(root, "size"), width=page.size.width, height=page.size.height, depth=3)
    add(root, segmented=int(bool(bottom_first(page.shapes))))
    for shape in (shape for shape in page.shapes if shape.label != IGNORE):
        element = SubElement(root, "object")
        add(element, name=shape.label, pose="Unspecified", truncated=0, difficult=0)
        left, top, right, bottom = clipped_bounds(shape, page.size).round().astype(int).tolist()
        add(
            SubElement(element, "bndbox"), xmin=min(left + 1, right), ymin=min(top + 1, bottom), xmax=right, ymax=bottom
        )
        for part in polygons_of(shape):
            corners = enumerate((part + 1).round(4).tolist(), 1)
            add(
                SubElement(element, "polygon"),
                **{f"{axis}{n}": v for n, xy in corners for axis, v in zip("xy", xy, strict=True)},
            )
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _write_masks(page: Page, export: Export) -> None:
    objects, classes = np.zeros(page.size, np.uint16), np.zeros(page.size, np.uint8)
    numbered = {shape: n for n, shape in enumerate((shape for shape in page.shapes if shape.label != IGNORE), 1)}
    fits_palette = len(numbered) < masks.BORDER
    for shape in sorted(bottom_first(page.shapes), key=lambda shape: shape in numbered):
        shape.paint(objects, numbered.get(shape, masks.BORDER * fits_palette))
        shape.paint(classes, export.classes.index(shape.label) + 1 if shape in numbered else masks.BORDER)
    name = f"{page.image.stem}.png"
    _write_indexed(export.out / "SegmentationClass" / name, classes)
    (_write_indexed if fits_palette else write_image)(export.out / "SegmentationObject" / name, objects)


def _write_indexed(path: Path, indices: np.ndarray) -> None:
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(_palette().tobytes())
    with replacing(path) as partial_path:
        picture.save(partial_path)


def _palette() -> np.ndarray:
    """VOC's colours: the bits of the index are dealt to red, green and blue in turn, brightest first."""
    bits = np.arange(256)[:, None] >> np.arange(9) & 1
    return np.einsum("ibc,b->ic", bits.reshape(256, 3, 3), [128, 64, 32]).astype(np.uint8)
