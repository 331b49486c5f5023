"""One module for each label format."""

from collections.abc import Iterator
from pathlib import Path

from ..annotation import Annotation
from ..catalogue import Catalogue
from . import masks, yolo


def read_all(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    """Each photo with its labels. A photo comes more than once if several files label it."""
    yield from yolo.read(catalogue)
    yield from masks.read(catalogue).items()
