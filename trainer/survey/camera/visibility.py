"""Which part of a frame shows seabed. Open water, haze, darkness and glare show none."""

import cv2
import numpy as np

from ...data.quality import band
from ...data.scaling import at_side

_SIDE = 192  # Frames are judged at this size, where sensor noise and specks have mostly averaged out.
_CELL = 3  # Pixels of that to one of the map.
# Texture, in grey levels. Between these bounds, a place is blank if it has less than a share of the frame's best.
_FAINTEST, _PLAIN, _SHARE = 0.15, 0.7, 0.3
_DARK = 10  # Grey levels.
_NEIGHBOURHOOD = 5  # Cells.
_LARGEST_PATCH = 0.08  # Of the frame.
_NARROWEST = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))


def visible_ground(grey: np.ndarray) -> np.ndarray:
    """A coarse map of the frame that is true where it shows seabed.

    Bare mud is seabed, and leaving it out would raise the density. So a small blank patch amid seabed is kept.
    """
    small = at_side(grey.astype(np.float32), _SIDE)
    texture, levels = (at_side(values, _SIDE / _CELL) for values in (_texture(small), small))
    texture = cv2.medianBlur(texture, _NEIGHBOURHOOD)
    blank = (texture < np.clip(_SHARE * np.percentile(texture, 85), _FAINTEST, _PLAIN)) | (levels < _DARK)
    _, regions = cv2.connectedComponents(cv2.morphologyEx(blank.view(np.uint8), cv2.MORPH_OPEN, _NARROWEST))
    is_unseen = np.bincount(regions.ravel()) > _LARGEST_PATCH * regions.size
    is_unseen[np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]])] = True
    unseen = np.take(is_unseen, regions.astype(int)) & (regions > 0)
    return cv2.dilate(unseen.view(np.uint8), np.ones((3, 3))) == 0  # Texture spreads a little beyond the seabed.


def _texture(grey: np.ndarray) -> np.ndarray:
    """How much the detail varies in its weakest direction. Smooth light and banding vary in only one."""
    return 2 * np.sqrt(cv2.cornerMinEigenVal(band(grey, 0.9, 2.5), 5).clip(0))
