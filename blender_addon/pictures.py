"""Picture files, through the OpenImageIO that Blender ships."""

import importlib
import tempfile
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..shared.errors import UserError
from ..shared.files import replacing

if not bpy.app.binary_path and bpy.app.version >= (4, 4):  # The bpy package keeps its libraries to itself
    bpy.utils.expose_bundled_modules()
oiio: Any = importlib.import_module("OpenImageIO")


def read_picture(path: Path) -> np.ndarray:
    """(H, W, C) pixels of the file's own type."""
    picture = _opened(path)
    return picture.get_pixels(picture.spec().format)


def read_photo(path: Path, longest_side: int) -> np.ndarray:
    """Any photo as upright 8-bit RGB, made smaller if need be."""
    photo = oiio.ImageBufAlgo.reorient(_opened(path))
    spec = photo.spec()
    photo = oiio.ImageBufAlgo.channels(photo, (0, 1, 2) if spec.nchannels > 2 else (0, 0, 0))
    shrink = longest_side / max(spec.width, spec.height)
    if shrink < 1:
        width, height = (max(round(side * shrink), 1) for side in (spec.width, spec.height))
        photo = oiio.ImageBufAlgo.resize(photo, filtername="triangle", roi=oiio.ROI(0, width, 0, height, 0, 1, 0, 3))
    return photo.get_pixels(oiio.UINT8)


def write_picture(path: Path, pixels: np.ndarray, quality: int = 90) -> None:
    """8- or 16-bit pixels, whole or not at all."""
    height, width = pixels.shape[:2]
    spec = oiio.ImageSpec(width, height, 1 if pixels.ndim == 2 else pixels.shape[2], pixels.dtype.name)
    spec.attribute("compression", f"jpeg:{quality}" if path.suffix == ".jpg" else "zip:3")
    spec.attribute("DateTime", "")  # Equal frames are then equal files
    with replacing(path) as partial:
        output = oiio.ImageOutput.create(path.name)
        written = output.open(str(partial), spec) and output.write_image(pixels.reshape(height, width, -1))
        if not (output.close() and written):
            raise OSError(f"Cannot write {path}: {output.geterror()}")


def through_jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "frame.jpg"
        write_picture(path, pixels, quality)
        return read_picture(path)


def read_passes(path: Path) -> dict[str, np.ndarray]:
    """The channels of a multilayer EXR by `Pass.Channel`. From Blender 5.0, each pass is a part of its own."""
    file = oiio.ImageInput.open(str(path))
    if not file:
        raise OSError(f"Blender wrote no render: {oiio.geterror()}")
    channels, part = {}, 0
    while file.seek_subimage(part, 0):
        names, pixels = file.spec().channelnames, file.read_image(oiio.FLOAT)
        channels |= {".".join(name.split(".")[-2:]): pixels[..., i] for i, name in enumerate(names)}
        part += 1
    file.close()
    return channels


def _opened(path: Path) -> Any:
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)
    picture = oiio.ImageBuf(str(path), 0, 0, config)
    if not picture.read(force=True):
        raise UserError(f"Cannot read the picture {path} ({picture.geterror().strip()}). Remove it or save it again.")
    return picture
