"""Telling a model's own outlines from those that a person corrected. A model that learns its guesses learns nothing."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL.PngImagePlugin import PngInfo

from ...shared.digests import digest
from ..data.pixels import opened
from .shapes import IGNORE, Region, Shape, as_points, state_of
from .tracing import PIXEL_CENTRE

KEY = "oysterforge_guesses"  # Holds the digest of what the model drew, in LabelMe, COCO and PNG files.
_VIDEO_FRAME = re.compile(r"-\d\dh\d\dm\d\ds\d{3}$")


def digest_of(shapes: Iterable[Shape]) -> str:
    """The same for the same objects, in whatever order and format they were saved."""
    pieces = (
        f"{shape.label} {state_of(shape)} {type(shape).__name__} {part.round(1).tolist()}"
        for shape in shapes
        if shape.label != IGNORE
        for part in ([shape.bounds] if isinstance(shape, Region) else shape.parts)
    )
    return digest(piece.encode() for piece in sorted(pieces))


def look_exported(picture: str, polygons: Iterable[Any]) -> bool:
    """Whether polygons without a digest are as a survey exports them: no hand puts every corner on a pixel's centre.

    `convert` traces masks through the same centres, but only in steps along the axes and diagonals.
    """
    is_simplified = False
    for corners in map(as_points, polygons):
        if not np.allclose(corners % 1, PIXEL_CENTRE, atol=0.004):
            return False
        across, down = np.abs(np.diff(corners, axis=0)).round().T
        is_simplified |= bool(np.count_nonzero(across * down * (across - down)) > len(corners) / 4)
    return is_simplified or bool(_VIDEO_FRAME.search(Path(picture).stem))


def png_mark(mask: np.ndarray) -> PngInfo:
    """For saving a predicted mask."""
    mark = PngInfo()
    mark.add_text(KEY, _mask_digest(mask))
    return mark


def is_marked(mask_file: Path) -> bool:
    with opened(mask_file) as picture:
        return KEY in picture.info


def is_predicted(mask_file: Path) -> bool:
    with opened(mask_file) as picture:
        return KEY in picture.info and picture.info[KEY] == _mask_digest(np.asarray(picture))


def _mask_digest(mask: np.ndarray) -> str:
    return digest([np.packbits(mask > 0).tobytes()])
