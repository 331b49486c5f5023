"""What every label format is read into."""

import csv
import marshal
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from ...shared.errors import UserError
from ...shared.files import IMAGE_SUFFIXES
from ..data import limits
from ..data.limits import BeyondLimit, check_limit
from ..data.pixels import Size
from .shapes import IGNORE, Box, Mark, Outline, Region, Shape, state_in

_NO_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")  # Not every format can hold these.
_PARSING_ERRORS = ArithmeticError, AttributeError, LookupError, OSError, SyntaxError, TypeError, ValueError, csv.Error
NO_FILE = "none"  # The format of a photo that has no labels.
BARE, REVIEWED, UNREADABLE = FLAGS = "bare", "reviewed", "unreadable"
_CROWD_FLAGS = ("iscrowd", "is_crowd", "crowd", "ignore")
Kind = type[Outline | Box | Mark]  # Anything with pixels counts as an outline.


class Review(NamedTuple):
    """What a label file shows of whether a person went over its image."""

    flags: frozenset[str] = frozenset()  # The flags, tags or attributes that are set on the image, in lower case.
    lists_all: bool = False  # Its tool also lists images that nobody opened, so one without objects may not be bare.
    guesses: str | None = None  # The digest of the outlines that a model drew for it.
    looks_guessed: bool = False  # For where there is no digest.

    @property
    def confirmed(self) -> bool:
        return BARE in self.flags or REVIEWED in self.flags


class Drawing(NamedTuple):
    """The shapes on one image, and the size of the canvas they were drawn on, where the format states it."""

    shapes: Sequence[Shape]
    size: Size | None = None


@dataclass(frozen=True, slots=True)
class Annotation:
    """One image's labels. Shapes are costly to make and to hold, so `draw` makes them on demand, from its size."""

    file: Path
    format: str
    draw: Callable[[Size], Drawing]
    classes: frozenset[str]
    outlined: frozenset[str]  # The classes that seem to have an object with pixels here. Drawing tells for sure.
    split: str | None = None
    class_ids: Mapping[str, int] | None = None  # Where the format numbers its classes.
    notes: Mapping[str, Any] | None = None  # What else its file says, for a writer of the same format to repeat.
    other_files: tuple[Path, ...] = ()  # That `draw` also reads.
    names_classes: bool = True  # False for masks that only tell objects from background.
    mask_value: str | None = None  # The one value of such masks, as --classes would name it among several.
    count: int = 0  # Of its shapes, where the file shows it.
    states: frozenset[str] = frozenset()  # Those that its objects have as an attribute.
    is_relative: bool = False  # Its coordinates are shares of the image, and so fit it at any size.
    review: Review = Review()  # noqa: RUF009

    @classmethod
    def empty(cls, photo: Path, format: str) -> "Annotation":
        """For a photo without a label file."""
        return cls.of(photo, format, _draw_nothing, [])

    @classmethod
    def of(
        cls, file: Path, format: str, draw: Callable[[Size], Drawing], objects: Sequence[tuple[str, Kind]], **more: Any
    ) -> "Annotation":
        """From the class and kind of each object."""
        check_objects(len(objects))
        return cls(file, format, draw, *_classes_by_kind(frozenset(objects)), count=len(objects), **more)

    @property
    def is_picture(self) -> bool:
        return self.file.suffix.lower() in IMAGE_SUFFIXES and self.format not in (NO_FILE, BARE)


def _draw_nothing(_: Size) -> Drawing:
    return Drawing([])


def flags_in(values: Any) -> frozenset[str]:
    """The names whose value is set, among flags, tags or attributes."""
    named = values.items() if isinstance(values, Mapping) else ()
    return _shared(frozenset(str(name).strip().lower() for name, value in named if _is_set(value)))


def label_of(name: str, attributes: Any) -> str:
    """An object's class, or `IGNORE` where an attribute calls it a crowd of several."""
    return IGNORE if attributes and not flags_in(attributes).isdisjoint(_CROWD_FLAGS) else name


def _is_set(value: Any) -> bool:
    if isinstance(value, Mapping):  # A group of checkboxes.
        return any(_is_set(name) and _is_set(ticked) for name, ticked in value.items())
    return bool(value) and str(value).strip().lower() not in ("", "0", "false", "no", "n")


def attributes_in(entry: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """Of an object in a JSON file."""
    attributes = entry.get("attributes")
    return attributes if attributes and isinstance(attributes, Mapping) else None


def states_in(attributes: Iterable[Any]) -> frozenset[str]:
    """From the attributes of each object."""
    return _shared(frozenset(filter(None, map(state_in, attributes))))


@lru_cache(maxsize=4096)
def _shared(names: frozenset[str]) -> frozenset[str]:
    return names


@lru_cache(maxsize=4096)  # Thousands of images have the same few.
def _classes_by_kind(objects: frozenset[tuple[str, Kind]]) -> tuple[frozenset[str], frozenset[str]]:
    return frozenset(label for label, _ in objects), frozenset(label for label, kind in objects if kind is Outline)


def packed(draw: Callable[[Any, Size], Drawing], entries: Any) -> Callable[[Size], Drawing]:
    """For one image's part of a file that labels many. As bytes it takes a fraction of the memory, in each worker."""
    return partial(_unpacking, draw, marshal.dumps(entries))


def _unpacking(draw: Callable[[Any, Size], Drawing], entries: bytes, size: Size) -> Drawing:
    return draw(marshal.loads(entries), size)


def joined_kinds(pieces: Iterable[tuple[object, str, Kind]]) -> list[tuple[str, Kind]]:
    """From the group, class and kind of each piece. As in `join_groups`, an outline answers for its whole group."""
    pieces = list(pieces)
    outlined = {(group, label) for group, label, kind in pieces if group is not None and kind is Outline}
    return [(label, Outline if outlined and (group, label) in outlined else kind) for group, label, kind in pieces]


def refuse_repeats(ids: Iterable[object], what: str) -> None:
    """For use within `parsing`."""
    seen = set()
    for id in ids:
        if id in seen:
            raise ValueError(f"the {what} {id!s:.60} occurs twice")
        seen.add(id)


def check_objects(count: int) -> None:
    check_limit(count, limits.MOST_OBJECTS, "objects in one image")


def within_limits(shapes: Iterable[Shape]) -> list[Shape]:
    """One image's shapes. No more are made once they are too much."""
    kept, corners, pixels = [], 0, 0
    for shape in shapes:
        kept.append(shape)
        if isinstance(shape, Region):
            pixels += shape.pixels.size
            check_limit(pixels, limits.MOST_MASK_PIXELS, "pixels in the boxes around one image's masks")
        else:
            corners += sum(map(len, shape.parts))
            check_limit(corners, limits.MOST_CORNERS, "corners in one image's outlines")
    return kept


def class_name(written: object) -> str:
    """One spelling, on one line, for a name however it was typed or pasted."""
    if not isinstance(written, str | int | float | None):
        raise ValueError("a class is a list, where its name should be")
    return _spelling("" if written is None else str(written))


@lru_cache(maxsize=4096)
def _spelling(written: str) -> str:
    if len(written) > limits.LONGEST_CLASS:
        raise ValueError(f"the class '{written:.20}...' has over {limits.LONGEST_CLASS:,} characters")
    if not (name := " ".join(_NO_TEXT.sub(" ", unicodedata.normalize("NFC", written)).split())):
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
    except BeyondLimit as error:
        raise UserError(
            f"{file} is beyond the limit, with {error}. If it is as intended, cut the image and its labels into tiles."
        ) from error
    except (*_PARSING_ERRORS, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else " ".join(cause[:400].split())
        raise UserError(
            f"{file} is not valid {format}: {cause:.200}. Correct it, export it again or move it away."
        ) from error
