"""Finding, reading and writing photos."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from ...shared.files import IMAGE_SUFFIXES, replacing
from .folders import located, name_images, separate_masks, source_files
from .pixels import opened, orientation_of, turn
from .text import read_lines

READERS = 4  # Threads that read photos side by side. Each holds a whole picture.


def read_image(path: Path, at_least: int | None = None) -> np.ndarray:
    """Any photo as upright (H, W, 3) 8-bit RGB. Given `at_least`, a JPEG may come smaller, down to that side."""
    with opened(path) as picture:
        orientation = orientation_of(picture)
        if at_least:
            picture.draft("RGB", (at_least, at_least))
        if picture.mode.startswith(("I", "F")):  # Pillow would clip deep grey to white.
            levels = np.asarray(picture, np.float32)
            white = 1 if picture.mode == "F" and levels.max() <= 1 else 255 if levels.max() <= 255 else 65535
            picture = Image.fromarray((levels * (255 / white)).round().clip(0, 255).astype(np.uint8))
        elif picture.mode == "P":
            picture = picture.convert("RGBA")
        return turn(np.array(picture if picture.mode == "RGB" else picture.convert("RGB")), orientation)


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
        found = {name: dataset.image(name) for name in dataset.complete_frames()}
    elif source.is_dir():
        found = name_images(separate_masks(source, source_files(source))[0], source)
    elif not source.exists():
        raise UserError(f"{source} does not exist. Check the path.")
    elif source.suffix.lower() == ".txt":
        found = name_images(listed_images(source))
    else:
        found = name_images([source] if source.suffix.lower() in IMAGE_SUFFIXES else [])
    if not found:
        kinds = ", ".join(sorted(IMAGE_SUFFIXES))
        raise UserError(f"{source} holds no photos ({kinds}). Give a photo, a folder of them or a .txt list.")
    return found


def is_dataset_folder(source: Path) -> bool:
    """Whether oysterforge wrote the folder. Other tools also write a dataset.json, but no frames/ beside it."""
    dataset = DatasetFolder(source)
    return dataset.record.is_file() and all(path("any").parent.is_dir() for path in (dataset.image, dataset.frame))


def listed_images(listing: Path) -> list[Path]:
    """The files that a list names, one a line, relative to the list or else to the working folder."""
    found: dict[Path, None] = {}
    for line in read_lines(listing):
        written = Path(line.strip('"').replace("\\", "/"))
        # Unlike a path's own method, this takes a name that is too long for one that is not there.
        if path := next(filter(os.path.isfile, (listing.parent / written, written)), None):
            found[located(path)] = None
        elif not line.startswith("#"):
            raise UserError(f"{listing} lists '{line:.200}', which is not there. Give paths from the list's folder.")
    return list(found)
