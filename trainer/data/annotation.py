"""What every label format is read into."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...shared.errors import UserError
from ...shared.files import IMAGE_SUFFIXES
from .pixels import Size
from .shapes import Box, Outline, Region, Shape

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_PARSING_ERRORS = ArithmeticError, AttributeError, LookupError, OSError, SyntaxError, TypeError, ValueError, csv.Error


class Drawing(NamedTuple):
    """The shapes on one image, and the size of the canvas they were drawn on, where the format states it."""

    shapes: Sequence[Shape]
    size: Size | None = None


@dataclass(frozen=True, slots=True)
class Annotation:
    """One image's labels. Those that are costly to hold are a function of the image's size, called on demand."""

    file: Path
    format: str
    drawing: Drawing | Callable[[Size], Drawing]
    classes: frozenset[str]
    outlined: frozenset[str]  # The classes that have an object with pixels here.
    boxed: frozenset[str] = frozenset()  # Those that have an object with only a box.
    split: str | None = None
    size: Size | None = None  # As in the drawing, where that is known without drawing.
    names_classes: bool = True  # False for masks that only tell objects from background.
    mask_value: str | None = None  # The one value of such masks, as --classes would name it among several.

    @classmethod
    def of(cls, file: Path, format: str, drawing: Drawing, split: str | None = None) -> "Annotation":
        classes, outlined, boxed = (
            frozenset(shape.label for shape in drawing.shapes if isinstance(shape, kind))
            for kind in (Shape, Outline | Region, Box)
        )
        return cls(file, format, drawing, classes, outlined, boxed, split)

    @property
    def is_picture(self) -> bool:
        return self.file.suffix.lower() in IMAGE_SUFFIXES

    def draw(self, size: Size) -> Drawing:
        return self.drawing if isinstance(self.drawing, Drawing) else self.drawing(size)


def class_name(written: object) -> str:
    """One spelling, on one line, for a name however it was typed or pasted."""
    name = " ".join(_CONTROL.sub(" ", unicodedata.normalize("NFC", "" if written is None else str(written))).split())
    if not name:
        raise ValueError("a class has no name")
    return name


def stated_size(height: str | float | None, width: str | float | None) -> Size | None:
    """Tools write nothing, or 0, for a size that they do not know."""
    size = Size(int(float(height or 0)), int(float(width or 0)))
    return size if min(size) > 0 else None


@contextmanager
def parsing(file: Path | str, format: str) -> Iterator[None]:
    """Turns what a malformed file makes a parser raise into a message that names the file."""
    try:
        yield
    except _PARSING_ERRORS as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise UserError(
            f"{file} is not valid {format}: {cause:.200}. Correct it, export it again or move it away."
        ) from error
