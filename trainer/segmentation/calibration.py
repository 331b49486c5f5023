"""Choosing the least confidence for an oyster to count."""

from collections.abc import Sequence

import numpy as np

from .metrics import MatchStatistics

CONFIDENCES = np.linspace(0.2, 0.7, 21).tolist()
PRIOR_OYSTERS = 40  # Frames with this many oysters count as much as the usual threshold.
COUNT_WEIGHT = 0.3


def merit(total: MatchStatistics) -> float:
    """IoU + F1 − 0.3 × count error. On frames without oysters, each false find lowers it."""
    iou, f1 = total.intersection / max(total.union, 1e-9), 2 * total.matched / max(total.found + total.labelled, 1)
    return iou + f1 - COUNT_WEIGHT * total.miscounted / max(total.labelled, 1)


def total_at(confidence: float, frames: Sequence[MatchStatistics]) -> MatchStatistics:
    return MatchStatistics.total(frame.above(confidence) for frame in frames)


def choose_confidence(frames: Sequence[MatchStatistics], usual: float) -> float:
    """The best on these frames, drawn towards the usual one as far as they hold few oysters.

    `frames` hold all finds down to the first of CONFIDENCES.
    """
    merits = np.pad([merit(total_at(confidence, frames)) for confidence in CONFIDENCES], 1, "edge")
    best = CONFIDENCES[np.convolve(merits, np.ones(3), "valid").argmax()]
    return round(float(np.average([best, usual], weights=[sum(one.labelled for one in frames), PRIOR_OYSTERS])), 3)
