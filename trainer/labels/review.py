"""Writing labels beside a picture, for a person to correct or once a person has."""

from collections.abc import Sequence
from pathlib import Path

from ...shared.files import write_text
from ..data.pixels import read_header
from .export import ExportedFrame
from .formats import coco, labelme
from .shapes import OYSTER, Outline, Shape
from .status import cvat_file
from .tracing import polygons_of


def write_reviewed(picture: Path, shapes: Sequence[Shape]) -> None:
    """A LabelMe file that says that these are all of the picture's objects. With none, the picture is bare."""
    labelme.write_frame(ExportedFrame(picture, None, read_header(picture)[0], shapes))


def write_guesses(frames: Sequence[ExportedFrame], classes: Sequence[str] = (OYSTER,)) -> None:
    """A model's outlines for the pictures of one folder: LabelMe files, and one COCO file for CVAT.

    Nothing trains on a picture until its outlines have changed. A LabelMe file that is there already is the user's.
    """
    frames = [frame._replace(shapes=list(map(_as_saved, frame.shapes)), status="guesses") for frame in frames]
    for frame in frames:
        if frame.image.exists() and not frame.image.with_suffix(".json").exists():
            labelme.write_frame(frame)
    filed = ((cvat_file(frame.image.parent), frame) for frame in frames)
    for file, text in coco.files_of(filed, {name: id for id, name in enumerate(classes, 1)}, polygons=True):
        write_text(file, text)


def _as_saved(shape: Shape) -> Outline:
    """Rounded as in the files, so that the digest is of what is read back."""
    parts = tuple(part.astype(float).round(2) for part in polygons_of(shape))
    return Outline(shape.label, parts, attributes=shape.attributes)
