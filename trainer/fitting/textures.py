"""Shell and seabed textures cut from labelled frames."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ...shared.digests import digest
from ...shared.errors import UserError
from ...shared.formats import TEXTURES
from ...shared.labels import resized_labels
from ...shared.outputs import OutputFolder
from ...shared.water import LUMA
from ..data.folders import spread
from ..data.images import write_image
from ..data.scaling import resized
from ..labels.labelled import Sample
from .frames import MOST_FRAMES

_MOST_TEXTURES = 24
_SMALLEST_SIDE = 40
_JUDGED_WIDTH = 256
_LEAST_DETAIL = 0.6  # Grey levels


def cut_textures(samples: Sequence[Sample], out: Path) -> dict[str, Path]:
    """Write the largest squares inside and between oysters. Returns the folder for each section that got any."""
    squares: dict[str, list[np.ndarray]] = {"shell": [], "seabed": []}
    for sample in spread(samples, MOST_FRAMES):
        image, (instances, ignore, _) = sample.load_image(), sample.load_labels()
        seabed = (instances == 0) & ~ignore & ~_featureless(image)
        # The renderer adds water and exposure of its own, so take the frame's out.
        image = (image * (128 / (image.mean((0, 1)) + 1))).clip(0, 255).astype(np.uint8)
        largest = np.bincount(instances[instances > 0], minlength=2)[1:].argmax() + 1
        for section, area in (("shell", instances == largest), ("seabed", seabed)):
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


def _featureless(image: np.ndarray) -> np.ndarray:
    """(H, W) true on open water, thick haze and black borders, which have no detail beside that of the rest."""
    height, width = image.shape[:2]
    small = resized(image, max(height * _JUDGED_WIDTH // width, 1), _JUDGED_WIDTH) @ LUMA
    # A band-pass filter leaves out both sensor noise and the water's own gradient.
    band = np.abs(cv2.GaussianBlur(small, (0, 0), 1) - cv2.GaussianBlur(small, (0, 0), 2.5))
    detail = cv2.GaussianBlur(np.minimum(band, 4 * _LEAST_DETAIL), (0, 0), 4)  # Capped, or an edge would leak far
    return resized_labels(detail < _LEAST_DETAIL, height, width)


def _largest_square(area: np.ndarray) -> tuple[slice, slice]:
    room = cv2.distanceTransform(np.pad(area, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    row, column = np.unravel_index(room.argmax(), room.shape)
    reach = int(room.max())
    return slice(row - reach + 1, row + reach), slice(column - reach + 1, column + reach)
