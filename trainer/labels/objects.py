"""A sample's objects as other libraries take them. None has points, and some cannot ignore a region."""

from collections.abc import Collection, Sequence

import cv2
import numpy as np

from ..data.pixels import Size
from .formats import rendered
from .sample import Sample, area_of
from .shapes import IGNORE, Box, Mark, Region, Shape, is_visible

GREY = np.uint8(114)  # What detectors pad their pictures with.
_WIDEST_BORDER = 11  # Pixels of the band that a mask ignores along each outline.


def objects_of(shapes: Sequence[Shape], size: Size, outlined: Collection[str] | None = None) -> list[Shape]:
    """The shapes that lie on the image, with a region to ignore in place of points and lines.

    Given the `outlined` classes, all objects are of one kind. A box of such a class is ignored too, and one of another
    class is dropped. With no class outlined, every object is a box.
    """
    shapes = [shape for shape in shapes if is_visible(shape, size)]
    kept: list[Shape] = []
    ignored: list[Shape] = []
    for shape in shapes:
        is_object = shape.label != IGNORE
        if isinstance(shape, Mark):
            ignored.append(shape)
        elif is_object and outlined and isinstance(shape, Box):
            ignored += [shape] * (shape.label in outlined)
        elif is_object and outlined is not None and not outlined and not isinstance(shape, Box):
            kept.append(
                Box(shape.label, (shape.bounds.reshape(2, 2),), shape.original._replace(place={}), shape.attributes)
            )
        else:
            kept.append(shape)
    if ignored:
        area = area_of(ignored, [shape for shape in shapes if shape.label != IGNORE], size) & ~area_of(kept, (), size)
        kept += [Region(IGNORE, area).cropped()] if area.any() else []
    return kept


def area_to_hide(sample: Sample, shapes: Sequence[Shape], size: Size) -> np.ndarray | None:
    """The pixels to paint over where nothing can be ignored, or objects in them would be learnt as background.

    What a render ignores is too faint to label, and stays. So does a mask's border: paint would give its object away.
    """
    ignored = [shape for shape in shapes if shape.label == IGNORE]
    if not ignored or sample.annotation.format == rendered.FORMAT:
        return None
    area = area_of(ignored, (), size) & ~area_of([shape for shape in shapes if shape.label != IGNORE], (), size)
    if sample.annotation.is_picture:
        area = cv2.morphologyEx(area.view(np.uint8), cv2.MORPH_OPEN, np.ones((_WIDEST_BORDER,) * 2, np.uint8)) > 0
    return area if area.any() else None
