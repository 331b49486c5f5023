"""Finding, reading and writing photos."""

import io
import os
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL import Image

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from ...shared.file_kinds import tell_left_out
from ...shared.files import replacing
from ...shared.levels import to_rgb
from .duplicates import distinct_photos, without_sidecars
from .folders import name_images
from .media import is_dataset_folder, is_test_frame, media_files, nothing_in
from .pixels import decode, opened

READERS = 4  # Threads that read photos side by side. Each holds a whole picture.


class _Tensor(Protocol):
    def detach(self) -> Any: ...


Picture = str | os.PathLike[str] | np.ndarray | Image.Image | _Tensor


def read_image(path: str | os.PathLike[str], at_least: int | None = None, upright: bool = True) -> np.ndarray:
    """Any photo as (H, W, 3) 8-bit RGB. Given `at_least`, it may come smaller, down to that side.

    Without `upright` it comes as the sensor stored it: a camera that points down sets its EXIF orientation at random.
    """
    path = Path(path)
    with opened(path) as picture:
        if picture.format in ("TIFF", "GIF") and getattr(picture, "is_animated", False):
            tell_left_out("only a file's first picture is read, so save each on its own", [f"the rest of {path}"])
        if at_least:
            picture.draft("RGB", (at_least, at_least))
        return decode(picture, path, upright)


def as_rgb(picture: Picture) -> np.ndarray:
    """A path, numpy array, PIL image or torch tensor as upright (H, W, 3) 8-bit RGB.

    Arrays and tensors are grey, RGB or RGBA, with the channels first or last. They hold whole numbers of 8 to 16 bits,
    or floats from 0 to 1 or to 255.
    """
    if isinstance(picture, str | os.PathLike):
        return read_image(picture)
    if isinstance(picture, Image.Image):
        return decode(picture, "The picture")
    if isinstance(picture, np.ndarray):
        return to_rgb(picture)
    if not hasattr(picture, "detach"):
        raise UserError(f"A {type(picture).__name__} is no picture. Give one path, array, PIL image or tensor.")
    tensor = picture.detach().cpu()
    return to_rgb((tensor.float() if tensor.is_floating_point() else tensor).numpy(), channels_first=True)


def write_image(path: Path, array: np.ndarray, **options: Any) -> None:
    """Write 8-bit grey or RGB, or a 16-bit map, in the format of the suffix. Wider integers become 16-bit."""
    if array.dtype == bool:
        array = array.astype(np.uint8) * 255
    elif array.dtype != np.uint8:
        if array.dtype.kind not in "iu" or array.min() < 0 or array.max() > 65535:
            raise ValueError(f"{path} can hold only whole numbers from 0 to 65535")
        array = array.astype(np.uint16)
    write_picture(path, Image.fromarray(array), **options)


def write_picture(path: Path, picture: Image.Image, **options: Any) -> None:
    # By way of memory: writing to a file itself, Pillow overlooks a disk that fills within a JPEG's last block.
    encoded = io.BytesIO()
    encoded.name = path.name
    picture.save(encoded, quality=95, compress_level=3, **options)
    with replacing(path) as partial:
        partial.write_bytes(encoded.getbuffer())


def find_images(source: Path) -> dict[str, Path]:
    """The photos of a file, folder, dataset folder or .txt list, by a unique name that is safe to write under."""
    if is_dataset_folder(source):
        dataset = DatasetFolder(source)
        dataset.read_record()
        if names := dataset.complete_frames():
            return {name: dataset.image(name) for name in names}
        raise UserError(f"{source} holds no finished frame. Run the command that started it again.")
    videos, photos = without_sidecars(media_files(source))
    advice = "pick frames from them with `oysterforge frames`"
    if not photos:
        remedy = f"It has videos: {advice}" if videos else "Give a photo, a folder of them or a .txt list"
        raise nothing_in(source, "photos", remedy)
    tell_left_out(f"videos are no photos: {advice}", videos)
    return name_images(distinct_photos(photos, is_test_frame), source if source.is_dir() else None)
