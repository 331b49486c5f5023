"""Shell and seabed textures cut from labelled frames."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ...shared.digests import digest
from ...shared.errors import UserError
from ...shared.formats import TEXTURES
from ...shared.outputs import OutputFolder
from ..data.folders import spread
from ..data.images import write_image
from ..labels.labelled import Sample
from .frames import MOST_FRAMES

_MOST_TEXTURES = 24
_SMALLEST_SIDE = 40


def cut_textures(samples: Sequence[Sample], out: Path) -> dict[str, Path]:
    """Write the largest squares inside and between oysters. Returns the folder for each section that got any."""
    squares: dict[str, list[np.ndarray]] = {"shell": [], "seabed": []}
    for sample in spread(samples, MOST_FRAMES):
        image, (instances, ignore, _) = sample.load_image(), sample.load_labels()
        # The renderer adds water and exposure of its own, so take the frame's out.
        image = (image * (128 / (image.mean((0, 1)) + 1))).clip(0, 255).astype(np.uint8)
        largest = np.bincount(instances[instances > 0], minlength=2)[1:].argmax() + 1
        for section, area in (("shell", instances == largest), ("seabed", (instances == 0) & ~ignore)):
            square = image[_largest_square(area)].copy()
            if len(square) >= _SMALLEST_SIDE:
                squares[section] = sorted([*squares[section], square], key=len, reverse=True)[:_MOST_TEXTURES]
    if not any(squares.values()):
        raise UserError(
            f"No oyster or gap is {_SMALLEST_SIDE} pixels wide. Give larger frames, or leave out --textures."
        )
    files = {out / section / f"{i:02d}.png": square for section in squares for i, square in enumerate(squares[section])}
    identity = {"textures": digest(square.tobytes() for square in files.values())}
    with OutputFolder(out, TEXTURES).claimed(identity):
        for path, square in files.items():
            if not path.exists():  # The user may have retouched it
                write_image(path, square)
    return {section: out / section for section, pictures in squares.items() if pictures}


def _largest_square(area: np.ndarray) -> tuple[slice, slice]:
    room = cv2.distanceTransform(np.pad(area, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    row, column = np.unravel_index(room.argmax(), room.shape)
    reach = int(room.max())
    return slice(row - reach + 1, row + reach), slice(column - reach + 1, column + reach)
