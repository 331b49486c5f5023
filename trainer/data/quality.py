"""How much a frame shows, how sharply, and whether another shows the same."""

from dataclasses import dataclass

import cv2
import numpy as np

SIDE = 640  # Frames are judged at this size, where sensor noise has averaged out and blur has not.
SIGNATURE = 16  # The side of the picture that stands for a view among many.
_FEATURELESS = 0.25  # Grey levels of coarse detail.
_NOISE = 2  # Focus. Sharp seabed has 0.3 to 1.5, and sensor noise on its own about 4.
_THUMBNAIL = 64
_DRIFT = 10  # Thumbnail pixels by which a view may move and still be the same: 15 % of the frame.
_SAME_VIEW = 0.6


def band(grey: np.ndarray, fine: float, coarse: float) -> np.ndarray:
    """A difference of Gaussians: the detail without noise, and without the lighting that a dive's frames share."""
    return cv2.GaussianBlur(grey, (0, 0), fine) - cv2.GaussianBlur(grey, (0, 0), coarse)


def shrink(grey: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA)


def unit(detail: np.ndarray) -> np.ndarray:
    """A vector whose dot product with another is their correlation."""
    return detail.ravel() / (np.linalg.norm(detail) + 1e-6)


@dataclass(frozen=True)
class FrameQuality:
    fine: float  # The strength of fine detail, in grey levels.
    coarse: float
    view: np.ndarray  # A thumbnail of the detail, to compare with other frames.

    @classmethod
    def of(cls, grey: np.ndarray) -> "FrameQuality":
        """Judge a grey frame of at most `SIDE` pixels."""
        grey = grey.astype(np.float32)
        quarter = cv2.resize(grey, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        detail = band(shrink(grey, _THUMBNAIL), 0.7, 2.5)
        # Even contrast all over, so that burnt-in text weighs no more than the seabed does.
        view = detail / (cv2.GaussianBlur(np.abs(detail), (0, 0), 3) + 0.1)
        return cls(_typical(band(grey, 0.7, 1.5)), _typical(band(quarter, 0.7, 1.5)), view)

    @property
    def is_featureless(self) -> bool:
        return self.coarse < _FEATURELESS or self.focus > _NOISE

    @property
    def focus(self) -> float:
        """Fine detail for each unit of coarse. Blur lowers it; haze and a plain seabed hardly do."""
        return self.fine / (self.coarse + 1e-6)

    @property
    def signature(self) -> np.ndarray:
        """For finding, among many, the few views that are worth comparing."""
        return unit(shrink(self.view, SIGNATURE))

    def repeats(self, other: "FrameQuality") -> bool:
        middle = self.view[_DRIFT:-_DRIFT, _DRIFT:-_DRIFT]
        return bool(cv2.matchTemplate(other.view, middle, cv2.TM_CCOEFF_NORMED).max() > _SAME_VIEW)


def _typical(detail: np.ndarray) -> float:
    """Its strength in the better cells of the frame: open water may fill half of them, and text a few."""
    return float(np.percentile(shrink(np.abs(detail), 8), 65))
