"""What every label format is read into."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...shared.errors import UserError
from .pixels import Size
from .shapes import Outline, Region, Shape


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
    outlined: frozenset[str]  # The classes that have pixels here, and not just boxes or marks.
    split: str | None = None

    @classmethod
    def of(cls, file: Path, format: str, drawing: Drawing, split: str | None = None) -> "Annotation":
        outlined = frozenset(shape.label for shape in drawing.shapes if isinstance(shape, Outline | Region))
        return cls(file, format, drawing, frozenset(shape.label for shape in drawing.shapes), outlined, split)


def stated_size(height: str | float | None, width: str | float | None) -> Size | None:
    """Tools write nothing, or 0, for a size that they do not know."""
    size = Size(int(float(height or 0)), int(float(width or 0)))
    return size if min(size) > 0 else None


@contextmanager
def parsing(file: Path | str, format: str) -> Iterator[None]:
    """Turns what a malformed file makes a parser raise into a message that names the file."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise UserError(f"{file} is not valid {format}: {cause:.200}. Correct it or export it again.") from error
