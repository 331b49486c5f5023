"""The mask of what to leave out of every frame: text, the vehicle, a fin."""

from pathlib import Path

import numpy as np

from ....shared.errors import UserError
from ....shared.labels import resized_labels
from ...data.images import read_image
from ...data.pixels import Size, opened, turn
from ...data.scaling import resized
from ..footage import Footage, Photos

_ADVICE = "Paint what to leave out in white on a black picture of the frame's size."
_STILLER = 0.6  # Of the variation under the next best way to turn a mask, at which the best must be right.


def read_ignore_mask(path: Path, footage: Footage) -> np.ndarray:
    """What to leave out is painted on black, or on a transparent layer."""
    with opened(path) as picture:
        alpha = np.asarray(picture.convert("RGBA").getchannel("A")) if picture.has_transparency_data else None
    levels = alpha if alpha is not None and alpha.min() < 128 else read_image(path).max(axis=2)
    shares = levels / max(int(levels.max()), 1)
    ignored = shares > 0.5
    if np.mean(np.abs(shares - 0.5) < 0.3) > 0.1 and len(np.unique(levels)) > 8:
        raise UserError(f"--ignore: {path} looks like a photo, not a mask. {_ADVICE}")
    height, width = ignored.shape
    middle = ignored[height // 3 : -height // 3, width // 3 : -width // 3]
    if not ignored.any() or ignored.mean() > 0.9 or (ignored.mean() > 0.4 and middle.mean() > 0.8):
        raise UserError(f"--ignore: {path} leaves out {ignored.mean():.0%} of the frame. {_ADVICE}")

    shot = footage.shot_at(footage.start)
    # The mask was painted over one of the photos, which an editor may have turned by its EXIF orientation.
    is_turned = isinstance(footage, Photos) and not footage.is_upright and set(footage.orientations) != {1}
    masks = [turn(ignored, orientation) for orientation in ((1, 3, 6, 8) if is_turned else (1,))]
    masks = [mask for mask in masks if abs(shot.size.width / shot.size.height * len(mask) / mask.shape[1] - 1) < 0.02]
    if not masks:
        raise UserError(f"--ignore: {path} is {Size(height, width)}, but {shot.name} is {shot.size}. {_ADVICE}")
    if len(masks) == 1:
        return masks[0]
    variation = _variation(footage)
    under = np.array([variation[resized_labels(mask, *variation.shape)].sum() + 1e-6 for mask in masks])
    if under.min() < _STILLER * np.sort(under)[1]:
        return masks[under.argmin()]
    if masks[0].shape != ignored.shape:
        raise UserError(f"--ignore: {path} was painted over a photo on its side. Turn it to {shot.size}, as stored.")
    return masks[0]


def _variation(footage: Footage) -> np.ndarray:
    """How much each place differs from photo to photo. What a mask hides does not."""
    return np.std([resized(shot.grey(), 96, 96) for shot in footage.samples()], axis=0)
