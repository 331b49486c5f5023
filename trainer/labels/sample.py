"""One labelled image, which loads nothing until it is asked to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...shared.errors import UserError
from ..data.images import read_image
from ..data.pixels import Size, read_header
from .annotation import Annotation
from .shapes import IGNORE, Box, Mark, Shape, by_instance_id, paint_instances, state_of


class Labels(NamedTuple):
    instances: np.ndarray  # (H, W) int32: 0 is background, every other value one oyster.
    ignore: np.ndarray  # (H, W) bool: pixels to leave out of losses and scores. They have no instance.
    classes: Mapping[int, str] = {}  # Of each instance id. A rendered oyster's is its state: live, gaping or empty.


@dataclass(frozen=True, slots=True)
class Sample:
    name: str
    image: Path
    annotation: Annotation
    split: str | None = None
    classes: frozenset[str] | None = None  # Those picked. None is all.

    def load_image(self) -> np.ndarray:
        return read_image(self.image)

    def load_shapes(self) -> tuple[list[Shape], Size]:
        """The shapes of the picked classes and those to ignore, on the upright image, and that image's size."""
        size, orientation = read_header(self.image)
        shapes, canvas = self.annotation.draw(size)
        if self.classes is not None:
            shapes = (replace(s, label=state) if (state := state_of(s)) in self.classes else s for s in shapes)
            shapes = (shape for shape in shapes if shape.label in self.classes or shape.label == IGNORE)
        shapes = list(shapes)
        if self._drawn_sideways(canvas, size, orientation):
            shapes = [shape.turned(orientation, size) for shape in shapes]
        return shapes, size

    def load_labels(self) -> Labels:
        """An oyster that has only a box is to be ignored: it is no mask, and no background either."""
        shapes, size = self.load_shapes()
        objects = [shape for shape in shapes if shape.label != IGNORE]
        instances = paint_instances(objects, size)
        classes = {number: state_of(shape) or shape.label for number, shape in by_instance_id(objects).items()}
        ignore = np.zeros(size, np.uint8)
        for shape in shapes:
            if isinstance(shape, Box) or (shape.label == IGNORE and not isinstance(shape, Mark)):
                shape.paint(ignore, 1)
        return Labels(instances, ignore.view(bool) & (instances == 0), classes)

    def check(self) -> None:
        """Raise what loading the labels would, as far as shows without decoding a mask."""
        if self.annotation.is_picture:
            self._drawn_sideways(read_header(self.annotation.file)[0], *read_header(self.image))
        else:
            self.load_shapes()

    def _drawn_sideways(self, canvas: Size | None, size: Size, orientation: int) -> bool:
        """Whether the labelling tool showed the photo as stored, and not as its EXIF turns it."""
        if canvas not in (None, size, size.turned(orientation)):
            raise UserError(
                f"{self.annotation.file} is for an image of {canvas}, but {self.image} is {size}. "
                "Use the image that was labelled, or export the labels at this size."
            )
        return canvas not in (None, size)
