"""From the network's maps to single oysters."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...shared.labels import resized_labels
from ..training.pictures import resized

LEVELS = (*np.geomspace(0.8, 0.12, 19), 0)
DEEPEST_DIP = 0.8  # Two peaks are one oyster unless the pass between them is below this share of the lower.
SMALLEST_OYSTER = 64  # Pixels at the working size. Smaller specks are noise.


@dataclass(frozen=True)
class Thresholds:
    mask: float = 0.5
    core: float = 0.3  # How high a peak of the edge distance must be to start an oyster.


@dataclass(frozen=True)
class Found:
    instances: np.ndarray  # (H, W), numbered from 1.
    confidences: np.ndarray  # Of each oyster in turn, from 0 to 1.
    doubt: float  # Higher where the model is less sure of the frame.


def find_instances(maps: np.ndarray, thresholds: Thresholds, height: int, width: int) -> np.ndarray:
    """(1 or 2, h, w) maps at the working size to an (height, width) instance map, numbered from 1."""
    blob_count, blobs = cv2.connectedComponents((maps[0] > thresholds.mask).view(np.uint8))
    oysters = _split_blobs(blobs, blob_count, maps[1], thresholds.core) if len(maps) > 1 else blobs
    if oysters.shape != (height, width):
        # The outline comes from the enlarged probabilities, which is smooth where enlarged labels are stepped.
        widened = np.where(oysters > 0, oysters, cv2.dilate(oysters.astype(np.float32), np.ones((3, 3))))
        inside = resized(maps[0], height, width) > thresholds.mask
        oysters = resized_labels(widened.astype(np.int32), height, width) * inside
    areas = np.bincount(oysters.ravel())
    kept = areas >= SMALLEST_OYSTER * oysters.size / maps[0].size
    kept[0] = False
    return (np.cumsum(kept, dtype=np.int32) * kept)[oysters]


def _split_blobs(blobs: np.ndarray, blob_count: int, distance: np.ndarray, least_peak: float) -> np.ndarray:
    """A watershed, from the peaks of the distance downwards. A blob with no peak stays whole."""
    grown = np.zeros(blobs.shape, np.float32)  # OpenCV dilates no 32-bit integers.
    for level in LEVELS:
        unclaimed = (blobs > 0) & (distance >= level) & (grown == 0)
        while (reached := unclaimed & ((neighbour := cv2.dilate(grown, np.ones((3, 3)))) > 0)).any():
            np.copyto(grown, neighbour, where=reached)
            unclaimed &= ~reached
        # An island that is still apart this far below its peak is an oyster, and not a bump on another.
        high = unclaimed & (distance >= max(level / DEEPEST_DIP, least_peak))
        if high.any():
            islands = cv2.connectedComponents(unclaimed.view(np.uint8))[1]
            np.copyto(grown, islands + grown.max(), where=np.isin(islands, np.unique(islands[high])))
    return np.where(grown > 0, grown.astype(np.int32) + blob_count, blobs)
