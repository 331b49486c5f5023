"""One labelled image, which loads nothing until it is asked to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from ...shared.errors import UserError
from ..data.images import read_image
from ..data.pixels import Size, read_header
from .annotation import Annotation, Drawing
from .shapes import IGNORE, Box, Mark, Shape, by_instance_id, paint_instances, state_of

# An "unlabelled" image is listed in a label file, but with no sign that anyone opened it. A "missing" one is in none.
Status = Literal["labelled", "unlabelled", "missing", "guesses"]
_OVERSHOOT = 1.2  # People carry an outline on beyond the edge, but not further than this share of the image.
_REACH = 0.75  # How far an oyster may reach from its point, in lengths of the large oysters around it.


class Labels(NamedTuple):
    instances: np.ndarray  # (H, W) int32: 0 is background, every other value one oyster.
    ignore: np.ndarray  # (H, W) bool: pixels to leave out of losses and scores. They have no instance.
    classes: Mapping[int, str] = {}  # Of each instance id. Where an oyster has a state, such as live, it is that.


@dataclass(frozen=True, slots=True)
class Sample:
    name: str
    image: Path
    annotation: Annotation
    split: str | None = None
    classes: frozenset[str] | None = None  # Those picked. None is all.
    status: Status = "labelled"

    def load_image(self) -> np.ndarray:
        return read_image(self.image)

    def load_shapes(self) -> tuple[list[Shape], Size]:
        """The shapes of the picked classes and those to ignore, on the upright image, and that image's size."""
        size, orientation = read_header(self.image)
        shapes, canvas = self.annotation.draw(size)
        if canvas is None and not self.annotation.is_relative:
            self._check_within(shapes, size)
        if self.classes is not None:
            shapes = (replace(s, label=state) if (state := state_of(s)) in self.classes else s for s in shapes)
            shapes = (shape for shape in shapes if shape.label in self.classes or shape.label == IGNORE)
        shapes = list(shapes)
        if self._drawn_sideways(canvas, size, orientation):
            shapes = [shape.turned(orientation, size) for shape in shapes]
        return shapes, size

    def load_labels(self) -> Labels:
        """An oyster with only a box, a point or a line is ignored: it is no mask, and no background either."""
        return labels_of(*self.load_shapes())

    def load_prompts(self) -> list[Box | Mark]:
        """A box, point or line for each object that has no outline."""
        shapes = [shape for shape in self.load_shapes()[0] if shape.label != IGNORE]
        marks = (replace(mark, parts=(part,)) for mark in shapes if isinstance(mark, Mark) for part in mark.parts)
        return [*(shape for shape in shapes if isinstance(shape, Box)), *marks]

    def with_shapes(self, shapes: Sequence[Shape]) -> "Sample":
        """With these in place of its own. They lie on the upright image."""
        return replace(self, annotation=replace(self.annotation, draw=partial(Drawing, tuple(shapes))))

    def check_mask_size(self) -> None:
        """Without decoding the mask."""
        self._drawn_sideways(read_header(self.annotation.file)[0], *read_header(self.image))

    def _check_within(self, shapes: Sequence[Shape], size: Size) -> None:
        """Where a format does not state the image's size, only the shapes can show that it was another."""
        for shape in shapes:
            left, top, right, bottom = shape.bounds.tolist()
            if left > size.width or top > size.height or max(right / size.width, bottom / size.height) > _OVERSHOOT:
                raise UserError(
                    f"{self.annotation.file} has a shape that reaches to x {right:.0f} and y {bottom:.0f}, but "
                    f"{self.image} is {size}, so the labels are for a larger image. Use the image that was labelled, "
                    "or correct the shape."
                )

    def _drawn_sideways(self, canvas: Size | None, size: Size, orientation: int) -> bool:
        """Whether the labelling tool showed the photo as stored, and not as its EXIF turns it."""
        if canvas not in (None, size, size.turned(orientation)):
            raise UserError(
                f"{self.annotation.file} is for an image of {canvas}, but {self.image} is {size}. "
                "Use the image that was labelled, or export the labels at this size."
            )
        return canvas not in (None, size)


def labels_of(shapes: Sequence[Shape], size: Size) -> Labels:
    objects = [shape for shape in shapes if shape.label != IGNORE]
    instances = paint_instances(objects, size)
    classes = {number: state_of(shape) or shape.label for number, shape in by_instance_id(objects).items()}
    unmasked = [shape for shape in shapes if isinstance(shape, Box | Mark) or shape.label == IGNORE]
    return Labels(instances, area_of(unmasked, objects, size) & (instances == 0), classes)


def area_of(shapes: Sequence[Shape], neighbours: Sequence[Shape], size: Size) -> np.ndarray:
    """The (H, W) pixels that the shapes' objects may cover. That of a point is about as large as its `neighbours`."""
    area = np.zeros(size, np.uint8)
    reach = _reach(neighbours, size) if any(isinstance(shape, Mark) for shape in shapes) else 0
    for shape in shapes:
        if isinstance(shape, Mark):
            shape.paint(area, 1, reach)
        else:
            shape.paint(area, 1)
    return area.view(bool)


def _reach(objects: Sequence[Shape], size: Size) -> float:
    """With nothing in the image to tell how large its oysters are, a point's may cover any of it."""
    lengths = [np.hypot(*(one.bounds[2:] - one.bounds[:2])) for one in objects if not isinstance(one, Mark)]
    return _REACH * float(np.percentile(lengths, 90)) if lengths else float(np.hypot(*size))
