"""Picture files, through the OpenImageIO that Blender ships."""

import importlib
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Image

from ..shared.errors import UserError
from ..shared.files import replacing
from ..shared.levels import to_rgb
from .narrowing import as_type

if not bpy.app.binary_path and bpy.app.version >= (4, 4):  # The bpy package keeps its libraries to itself
    bpy.utils.expose_bundled_modules()
oiio: Any = importlib.import_module("OpenImageIO")

MAX_PIXELS = 250_000_000
_PNG_FILTER_UP = 32
_PNG_END = b"IEND\xaeB`\x82"


def read_picture(path: Path) -> np.ndarray:
    """(H, W, C) pixels of the file's own type."""
    picture = _opened(path)
    return picture.get_pixels(picture.spec().format)


def read_photo(path: Path, longest_side: int) -> np.ndarray:
    """Any photo as upright 8-bit RGB, made smaller if need be."""
    photo = oiio.ImageBufAlgo.reorient(_opened(path))
    spec = photo.spec()
    photo = oiio.ImageBufAlgo.channels(photo, (0, 1, 2) if spec.nchannels > 2 else (0, 0, 0))
    if spec.format == oiio.UINT16:  # Ten or twelve bits in such a file would be nearly black.
        photo = oiio.ImageBuf(to_rgb(photo.get_pixels(oiio.UINT16), path))
    shrink = longest_side / max(spec.width, spec.height)
    if shrink < 1:
        width, height = (max(round(side * shrink), 1) for side in (spec.width, spec.height))
        photo = _resized(photo, width, height)
    return photo.get_pixels(oiio.UINT8)


def resized_photo(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    return _resized(oiio.ImageBuf(np.ascontiguousarray(pixels)), width, height).get_pixels(oiio.UINT8)


def write_picture(path: Path, pixels: np.ndarray, quality: int = 90) -> None:
    """A PNG of 8- or 16-bit pixels, or a JPEG, whole or not at all."""
    with replacing(path) as partial:
        if not (_wrote_jpeg(partial, pixels, quality) if path.suffix == ".jpg" else _wrote_png(partial, pixels)):
            raise OSError(f"Cannot write {path}")


def fill_image(image: Image, pixels: np.ndarray) -> None:
    """Put (H, W, 3) 8-bit pixels, top row first, into a Blender image of that size."""
    rgba = np.ones((*pixels.shape[:2], 4), np.float32)
    rgba[..., :3] = pixels[::-1] / np.float32(255)
    as_type(image.pixels, bpy.types.bpy_prop_array).foreach_set(rgba.ravel())


def image_pixels(image: Image) -> np.ndarray:
    """The reverse of `fill_image`."""
    rgba = np.empty((image.size[1], image.size[0], 4), np.float32)
    as_type(image.pixels, bpy.types.bpy_prop_array).foreach_get(rgba.ravel())
    return (rgba[::-1, :, :3] * 255).round().astype(np.uint8)


def through_jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "frame.jpg"
        write_picture(path, pixels, quality)
        return read_picture(path)


def read_passes(path: Path) -> dict[str, np.ndarray]:
    """The channels of a multilayer EXR by `Pass.Channel`. From Blender 5.0, each pass is a part of its own."""
    file = oiio.ImageInput.open(str(path))
    if not file:
        raise OSError(f"Cannot read back the render {path} ({oiio.geterror()})")
    channels, part = {}, 0
    with closing(file):
        while file.seek_subimage(part, 0):
            names, pixels = file.spec().channelnames, file.read_image(oiio.FLOAT)
            if pixels is None:
                raise OSError(f"Cannot read back the render {path} ({file.geterror()})")
            channels |= {".".join(name.split(".")[-2:]): pixels[..., i] for i, name in enumerate(names)}
            part += 1
    return channels


def _resized(photo: Any, width: int, height: int) -> Any:
    return oiio.ImageBufAlgo.resize(photo, filtername="triangle", roi=oiio.ROI(0, width, 0, height, 0, 1, 0, 3))


def _wrote_png(path: Path, pixels: np.ndarray) -> bool:
    """OpenImageIO reports success on a full disk, so the file is read back."""
    pixels = np.atleast_3d(pixels)
    height, width, channels = pixels.shape
    spec = oiio.ImageSpec(width, height, channels, pixels.dtype.name)
    spec.attribute("compression", "rle")  # With the filter, eight times as fast as the default, and a tenth larger
    spec.attribute("png:filter", _PNG_FILTER_UP)
    spec.attribute("DateTime", "")  # Equal frames are then equal files
    output = oiio.ImageOutput.create("png")
    written = output.open(str(path), spec) and output.write_image(pixels)
    if not (output.close() and written and path.read_bytes().endswith(_PNG_END)):
        output.geterror()  # Or it would be printed
        return False
    try:
        return np.array_equal(read_picture(path), pixels)
    except UserError:
        return False


def _wrote_jpeg(path: Path, pixels: np.ndarray, quality: int) -> bool:
    """By Blender's own writer. On a full disk, OpenImageIO's ends the program, with the user's unsaved work."""
    image = bpy.data.images.new(path.name, pixels.shape[1], pixels.shape[0])
    try:
        fill_image(image, pixels)
        image.file_format = "JPEG"
        image.save(filepath=str(path.absolute()), quality=quality)
    except RuntimeError:
        return False
    finally:
        bpy.data.images.remove(image)
    return True


def _opened(path: Path) -> Any:
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)
    picture = oiio.ImageBuf(str(path), 0, 0, config)
    if (spec := picture.spec()).width * spec.height > MAX_PIXELS:
        raise UserError(f"{path} is {spec.width} × {spec.height}, and the limit is {MAX_PIXELS:,} pixels. Shrink it.")
    if not picture.read(force=True):
        raise UserError(f"Cannot read the picture {path} ({picture.geterror().strip()}). Remove it or save it again.")
    return picture
