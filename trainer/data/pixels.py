"""Opening picture files, and turning them upright."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from ...shared.errors import UserError
from ...shared.files import read_json

MAX_PIXELS = 150_000_000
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
    if min(height, width) < 0 or height * width > MAX_PIXELS:
        raise ValueError(f"a mask of {width} x {height} pixels is beyond the limit of {MAX_PIXELS // 10**6} million")
    return Size(height, width)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """A picture whose pixels load on demand. Any failure to decode it names the file."""
    too_large = f"{path} has over {MAX_PIXELS // 10**6} megapixels. Cut it into tiles or scale it down."
    try:
        with Image.open(_embedded(path) if path.suffix.lower() == ".json" else path) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise UserError(too_large)
            yield picture
    except Image.DecompressionBombError as error:
        raise UserError(too_large) from error
    except (OSError, SyntaxError, ValueError) as error:
        raise UserError(f"{path} cannot be read as an image ({error}). Copy it again or remove it.") from error


def _embedded(labelme_file: Path) -> io.BytesIO:
    return io.BytesIO(base64.b64decode(read_json(labelme_file)["imageData"]))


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
