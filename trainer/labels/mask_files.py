"""Reading a mask's picture as one number for each pixel, however it was saved."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from ..data.pixels import opened, orientation_of, turn

BORDER = 255
BORDER_COLOUR = (224, 224, 192)  # What VOC's palette shows for it.
COLOURED = 1 << 24  # Added to a packed colour, to keep it apart from any grey level.


def read_mask(path: Path, ids: bool = False) -> np.ndarray:
    """An upright (H, W) map of grey levels, palette indices or packed colours. `ids` keeps every level apart."""
    with opened(path) as picture:
        orientation = orientation_of(picture)
        if picture.format == "JPEG":  # Its artefacts leave nothing to read but light and dark.
            brightest = np.asarray(picture.convert("RGB")).max(axis=2)
            return turn(np.where(brightest > max(brightest.max() / 2, 32), BORDER, 0), orientation)
        mask = turn(_levels(picture), orientation)
    if ids:
        return mask
    if mask.dtype == np.uint16:
        return np.where(mask == 65535, BORDER, mask).astype(np.uint16)
    return np.where(mask > 127, BORDER, 0) if _is_smoothed(mask) else mask


def values_in(mask: np.ndarray) -> list[int]:
    flat = mask.ravel()
    return np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0])).tolist()  # Runs are few; pixels are many.


def edge_of(mask: np.ndarray) -> np.ndarray:
    return np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])


def windows_of(ids: np.ndarray) -> dict[int, tuple[slice, ...]]:
    """The rows and columns that each value above 0 lies in."""
    return {number: window for number, window in enumerate(ndimage.find_objects(ids), 1) if window}


def pack(colours: np.ndarray) -> np.ndarray:
    """One number for each colour: its level if it is grey."""
    red, green, blue = (colours[..., channel].astype(np.int32) for channel in range(3))
    packed = np.where((red == green) & (green == blue), red, COLOURED | red << 16 | green << 8 | blue)
    return np.where(packed == COLOURED + int.from_bytes(bytes(BORDER_COLOUR)), BORDER, packed)


def _is_smoothed(mask: np.ndarray) -> bool:
    """Whether a mask is black and white with soft edges, as scaling or a paint program's brush leaves it."""
    if mask.max() != 255:
        return False
    return (
        sum(value > 32 for value in values_in(mask)) > 5 and np.count_nonzero(mask == 255) > np.count_nonzero(mask) / 4
    )


def _levels(picture: Image.Image) -> np.ndarray:
    if picture.mode.startswith(("I", "F")):
        return np.asarray(picture).astype(np.uint16)
    if picture.mode == "L" or (picture.mode == "P" and _starts_with_background(picture)):
        return np.asarray(picture)
    colours = np.asarray(picture.convert("RGBA"))
    opaque = colours[..., 3] > colours[..., 3].max() // 2
    levels = pack(colours) * opaque
    return levels if levels.any() or opaque.all() else opaque * BORDER  # Black paint on a clear layer.


def _starts_with_background(picture: Image.Image) -> bool:
    """Whether index 0 is the background, as labelling tools have it. Paint programs may put black anywhere."""
    palette = np.reshape(picture.getpalette() or [], (-1, 3))
    return not palette[0].any() or all(palette[index].any() for index in np.flatnonzero(picture.histogram()))
