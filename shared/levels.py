"""Arrays of any layout and depth, as (H, W, 3) 8-bit RGB."""

import numpy as np

from .errors import UserError

_CHANNELS = (1, 2, 3, 4)  # Grey or RGB, with or without alpha.
_BIT_DEPTHS = (8, 10, 12, 14, 16)
_OVERSHOOT = 0.02  # The share of values that sharp resampling may push out of range.
_NORMALISED = 8  # Floats that pass 1 and stay below this are no 0 to 255 picture, which would be all black.


def to_rgb(array: np.ndarray, name: object = "The picture", channels_first: bool = False) -> np.ndarray:
    """Alpha is dropped. `channels_first` settles a shape such as (3, H, 3), which could be either."""
    colours = _channels_last(array, name, channels_first)
    colours = _to_8_bits(colours[..., : 3 if colours.shape[2] >= 3 else 1], name)
    return np.ascontiguousarray(colours if colours.shape[2] == 3 else colours.repeat(3, axis=2))


def _channels_last(array: np.ndarray, name: object, channels_first: bool) -> np.ndarray:
    if array.size and array.ndim == 2:
        return array[..., None]
    if array.size and array.ndim == 3:
        if array.shape[0] in _CHANNELS and (channels_first or array.shape[2] not in _CHANNELS):
            return np.moveaxis(array, 0, 2)
        if array.shape[2] in _CHANNELS:
            return array
    remedy = "Give the pictures of a batch one at a time" if array.ndim == 4 else "Give grey, RGB or RGBA pixels"
    raise UserError(f"{name} has the shape {array.shape}, not (H, W), (H, W, C) or (C, H, W). {remedy}.")


def _to_8_bits(levels: np.ndarray, name: object) -> np.ndarray:
    if levels.dtype == np.uint8:
        return levels
    if levels.dtype.kind not in "biuf":
        raise UserError(f"{name} holds {levels.dtype} values, which are no pixels. Give numbers, or a file's path.")
    if not np.isfinite(levels).all():
        raise UserError(f"{name} holds NaN or infinite values. Replace them, for example with numpy.nan_to_num.")
    white = _white_level(levels)
    if white is None:
        raise UserError(
            f"{name} has values from {levels.min():.4g} to {levels.max():.4g}, so black and white are unknown. "
            "Give it before any normalisation, with values from 0 to 1 or from 0 to 255."
        )
    return (levels.astype(np.float32) * (255 / white)).round().clip(0, 255).astype(np.uint8)


def _white_level(levels: np.ndarray) -> int | None:
    """Cameras store 10, 12 or 14 bits in 16-bit files without saying so. The least depth that holds them is taken."""
    lowest, highest = float(levels.min()), float(levels.max())
    if levels.dtype.kind == "f":
        for white in (1, 255):
            is_outside = (levels < -0.01 * white) | (levels > 1.01 * white)
            if -0.25 * white <= lowest and highest <= 1.25 * white and is_outside.mean() <= _OVERSHOOT:
                return None if white == 255 and highest < _NORMALISED and (levels % 1).any() else white
        if (levels % 1).any():
            return None
    if levels.dtype == bool:
        return 1
    if lowest < 0:
        return None
    if 255 < highest <= 65535 and not (levels.astype(np.uint16) % 257).any():  # 8 bits widened to 16, however dark.
        return 65535
    return next((2**bits - 1 for bits in _BIT_DEPTHS if highest < 2**bits), None)
