"""Opening picture files, and turning them upright."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from ...shared.errors import UserError
from ...shared.files import read_json
from . import limits

# Pillow would warn from 89 megapixels on. Between the limit and twice that, `opened` has its own words.
Image.MAX_IMAGE_PIXELS = limits.MOST_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# For each EXIF orientation: whether to swap the axes, then to mirror left to right, then top to bottom.
TURNS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


class Size(NamedTuple):
    height: int
    width: int

    def __str__(self) -> str:
        return f"{self.width} x {self.height}"

    def turned(self, orientation: int) -> "Size":
        return Size(self.width, self.height) if TURNS[orientation][0] else self


def checked_size(height: int, width: int) -> Size:
    """A size that a label file gives, before a mask of it is made."""
    if min(height, width) < 0:
        raise ValueError(f"a mask cannot be {width} x {height}")
    limits.check_limit(height * width, limits.MOST_PIXELS, f"pixels in a mask of {width} x {height}")
    return Size(height, width)


@contextmanager
def opened(path: Path, embedded: str | None = None) -> Iterator[Image.Image]:
    """A picture whose pixels load on demand. Any failure to decode it names the file.

    A LabelMe file holds pictures as text: its photo, and masks, of which one may be given as `embedded`.
    """
    too_large = f"has over {limits.MOST_PIXELS // 10**6} megapixels. Cut it into tiles or scale it down."
    try:
        if embedded is None and path.suffix.lower() == ".json":
            embedded = read_json(path)["imageData"]
        with Image.open(path if embedded is None else io.BytesIO(base64.b64decode(embedded))) as picture:
            if picture.width * picture.height > limits.MOST_PIXELS:
                raise UserError(f"{path} {too_large}")
            yield picture
    except Image.DecompressionBombError as error:
        raise UserError(f"{path} {too_large}") from error
    except (OSError, SyntaxError, TypeError, ValueError) as error:
        raise UserError(f"{path} cannot be read as an image ({error}). Copy it again or remove it.") from error


def orientation_of(picture: Image.Image) -> int:
    """The turn that is still to be made. Pillow makes a TIFF's itself."""
    # A PNG's own getexif decodes every pixel, in search of a chunk that writers put before them.
    found = 1 if picture.format == "TIFF" else Image.Image.getexif(picture).get(ExifTags.Base.Orientation)
    return found if found in TURNS else 1


def turn(pixels: np.ndarray, orientation: int) -> np.ndarray:
    swap, mirror, flip = TURNS[orientation]
    pixels = pixels.swapaxes(0, 1) if swap else pixels
    return np.ascontiguousarray(pixels[:: -1 if flip else 1, :: -1 if mirror else 1])


def read_header(path: Path) -> tuple[Size, int]:
    """The upright size and the EXIF orientation, without decoding."""
    with opened(path) as picture:
        orientation = orientation_of(picture)
        return Size(picture.height, picture.width).turned(orientation), orientation
