"""Opening picture files, decoding them and turning them upright."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from ...shared.errors import UserError
from ...shared.files import read_json
from ...shared.levels import to_rgb
from . import limits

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
_UNDOING = {6: 8, 8: 6}  # Every other orientation undoes itself.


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
        with _open(path if embedded is None else io.BytesIO(base64.b64decode(embedded))) as picture:
            if picture.width * picture.height > limits.MOST_PIXELS:
                raise UserError(f"{path} {too_large}")
            yield picture
    except Image.DecompressionBombError as error:
        raise UserError(f"{path} {too_large}") from error
    except (EOFError, LookupError, OSError, RuntimeError, SyntaxError, TypeError, ValueError) as error:
        raise UserError(f"{path} cannot be read as an image ({error}). Copy it again or remove it.") from error


def _open(file: Path | io.BytesIO) -> Image.Image:
    try:
        return Image.open(file)
    except UnidentifiedImageError:
        if not pillow_heif.is_supported(file):
            raise
        return pillow_heif.HeifImageFile(file)  # Registering it with Pillow would change the user's program too.


def decode(picture: Image.Image, name: object, upright: bool = True) -> np.ndarray:
    """(H, W, 3) 8-bit RGB: upright, or else as the sensor stored it."""
    pending, recorded = orientation_of(picture), _recorded_orientation(picture)  # Loading a TIFF erases the tag.
    if (pixels := _deep_colours(picture)) is None:
        if picture.mode == "P":
            picture = picture.convert("RGBA")
        is_plain = picture.mode == "RGB" or picture.mode.startswith(("I", "F"))  # Pillow would clip deep grey.
        pixels = np.array(picture if is_plain else picture.convert("RGB"))
    pixels = turn(to_rgb(pixels, name), pending)
    return pixels if upright else turn(pixels, _UNDOING.get(recorded, recorded))


def _deep_colours(picture: Image.Image) -> np.ndarray | None:
    """The pixels of a 16-bit colour PNG or TIFF. Pillow keeps their high byte, which of 10 bits is nearly black."""
    file, tiles = getattr(picture, "fp", None), getattr(picture, "tile", None)
    if not (file and tiles and picture.mode in ("RGB", "RGBA")):
        return None
    if isinstance(picture, TiffImagePlugin.TiffImageFile):
        if 16 not in picture.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, ()):
            return None
        if picture.tag_v2.get(TiffImagePlugin.PLANAR_CONFIGURATION) == 2:
            raise ValueError("its 16-bit channels are stored one after another, and must be saved interleaved")
    elif picture.format != "PNG" or ";16" not in tiles[0].args:
        return None
    file.seek(0)
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("it is damaged")
    return pixels[..., 2::-1]


def orientation_of(picture: Image.Image) -> int:
    """The turn that is still to be made. The decoders of TIFF and HEIC make it themselves."""
    return 1 if picture.format in ("TIFF", "HEIF") else _recorded_orientation(picture)


def _recorded_orientation(picture: Image.Image) -> int:
    if picture.format == "HEIF":
        found = picture.info.get("original_orientation")
    else:  # A PNG's own getexif decodes every pixel, in search of a chunk that writers put before them.
        found = Image.Image.getexif(picture).get(ExifTags.Base.Orientation)
    return found if found in TURNS else 1


def turn(pixels: np.ndarray, orientation: int) -> np.ndarray:
    swap, mirror, flip = TURNS[orientation]
    pixels = pixels.swapaxes(0, 1) if swap else pixels
    return np.ascontiguousarray(pixels[:: -1 if flip else 1, :: -1 if mirror else 1])


def read_header(path: Path, upright: bool = True) -> tuple[Size, int]:
    """The size that `read_image` gives, and the turn that decoding leaves to be made, without decoding."""
    with opened(path) as picture:
        orientation = orientation_of(picture)
        size = Size(picture.height, picture.width).turned(orientation)
        return size if upright else size.turned(_recorded_orientation(picture)), orientation


def read_orientation(path: Path) -> int:
    """The EXIF orientation, which turns a picture from how it is stored to upright."""
    with opened(path) as picture:
        return _recorded_orientation(picture)
