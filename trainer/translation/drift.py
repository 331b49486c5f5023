"""Whether a frame's labels are still true after translation. It compares the two pictures, and needs no model."""

from dataclasses import asdict, dataclass
from typing import Any

import cv2
import numpy as np

from ...shared.labels import resized_labels
from ..data.quality import band
from ..data.scaling import at_side, resized, side_of

LEAST_SIDE = 256  # Larger frames are reduced towards this, until the median oyster is OYSTER_SIDE pixels across.
OYSTER_SIDE = 32
SMALLEST_AREA = 100  # Smaller labels hold too few pixels to judge alone.
PATCH = 25
FAINTEST = 1.0  # Grey levels of detail that count as nothing.

MOST_SHIFT = 1.5
LEAST_KEPT = 0.4
MOST_NEW = 0.9


@dataclass(frozen=True)
class Drift:
    shift: float  # How far the worst oyster's outline moved, in pixels of the reduced frame.
    kept: float  # How much of the worst oyster's shape is left, from 0 to 1.
    new: float  # How strong the worst patch of new shapes on the seabed is.

    def reasons(self, labelled: str = "an oyster") -> list[str]:
        faults = {
            f"{labelled} moved or changed size": self.shift > MOST_SHIFT,
            f"{labelled} was erased": self.kept < LEAST_KEPT,
            "a new shape appeared on the seabed": self.new > MOST_NEW,
        }
        return [reason for reason, found in faults.items() if found]

    def record(self) -> dict[str, Any]:
        return {name: round(value, 3) for name, value in asdict(self).items()} | {"reasons": self.reasons()}


def measure_drift(before: np.ndarray, after: np.ndarray, instances: np.ndarray) -> Drift:
    """Two (H, W, 3) 8-bit pictures, and the (H, W) labels that they are meant to share."""
    size = _working_size(instances)
    instances = resized_labels(instances, *size)
    old, new = _comparable(*(resized(picture, *size).astype(np.float32) for picture in (before, after)))
    old_shapes, new_shapes = band(old, 1.5, 6), band(new, 1.5, 6)
    inner, outer = cv2.erode(instances.astype(np.uint16), _disc(2)), cv2.dilate(instances.astype(np.uint16), _disc(2))
    judged = np.bincount(instances.ravel()) >= SMALLEST_AREA
    judged[0] = False

    def by_oyster(values: np.ndarray, where: np.ndarray) -> np.ndarray:
        owners = np.where(instances > 0, instances, outer)[where]
        sums, counts = (np.bincount(owners, weights, len(judged))[judged] for weights in (values[where], None))
        return sums / counts.clip(1)

    shift = by_oyster(_movement(old, new), inner != outer)
    shared, old_power, new_power = (
        by_oyster(product, outer > 0) for product in (old_shapes * new_shapes, old_shapes**2, new_shapes**2)
    )
    likeness = shared / np.sqrt(old_power * new_power + 1e-6)
    strength = shared / (old_power + 1e-6) / _gain(old_shapes, new_shapes)
    kept = np.minimum(likeness, strength)[old_power > FAINTEST**2]
    unexplained = _unexplained(old_shapes, new_shapes, outer == 0)
    return Drift(float(shift.max(initial=0)), float(kept.min(initial=1)), unexplained)


def _working_size(instances: np.ndarray) -> tuple[int, int]:
    areas, side = np.bincount(instances.ravel())[1:], side_of(instances)
    wanted = side * OYSTER_SIDE / np.sqrt(np.median(areas[areas > 0])) if areas.any() else 0
    scale = min(max(wanted, LEAST_SIDE) / side, 1)
    height, width = (max(round(length * scale), PATCH) for length in instances.shape)
    return height, width


def _disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def _comparable(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both in grey. The original's channels are mixed to suit the translation, so that a new colour is no change."""
    new = cv2.cvtColor(after, cv2.COLOR_RGB2GRAY)
    colours, greys = (at_side(picture, 64).reshape(-1, depth) for picture, depth in ((before, 3), (new, 1)))
    joint = np.cov(np.hstack([colours, greys]).T, bias=True)
    plain = np.array([0.299, 0.587, 0.114])
    pull = 0.02 * np.trace(joint[:3, :3]) + 1  # Towards plain grey, where the colours leave the mix open.
    mix = plain + np.linalg.solve(joint[:3, :3] + pull * np.eye(3), joint[:3, 3] - joint[:3, :3] @ plain)
    mix = mix if mix.sum() > 0.1 else plain  # A translation that has nothing of the original explains nothing.
    return before @ (mix / np.abs(mix).sum()).astype(np.float32), new


def _gain(old: np.ndarray, new: np.ndarray) -> float:
    """The change of contrast over the whole frame, which is no drift unless it leaves next to nothing."""
    return max(float(new.std() / (old.std() + 1e-6)), 0.25)


def _local_mean(values: np.ndarray) -> np.ndarray:
    return cv2.blur(values, (PATCH, PATCH))


def _movement(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The length of the optical flow at each pixel, between pictures of evened contrast."""

    def evened(grey: np.ndarray) -> np.ndarray:
        detail = band(grey, 1, 4)
        return (128 + 40 * detail / (np.sqrt(_local_mean(detail**2).clip(0)) + FAINTEST)).clip(0, 255).astype(np.uint8)

    flow = cv2.DISOpticalFlow.create(cv2.DISOpticalFlow_PRESET_FAST)
    flow.setFinestScale(1)
    return np.linalg.norm(flow.calc(evened(old), evened(new), None), axis=2)  # pyright: ignore[reportCallIssue, reportArgumentType]


def _unexplained(old: np.ndarray, new: np.ndarray, seabed: np.ndarray) -> float:
    """The strongest patch of shapes that no local change of contrast accounts for, against the frame's own."""
    old, new = old * seabed, new * seabed
    shared, old_power, new_power = (_local_mean(product) for product in (old * new, old**2, new**2))
    left_over = new_power - shared.clip(0) ** 2 / (old_power + FAINTEST**2 / 10)
    return float(np.sqrt(left_over.max().clip(0)) / (np.sqrt(new_power.mean()) + 2 * FAINTEST))
