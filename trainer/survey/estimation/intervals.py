"""Intervals. Errors are variances of logarithms, so that they add up and no interval reaches below zero."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

_NONE_SEEN = 3.69  # The most that are expected, at 95 %, where a count is zero.


class Estimate(NamedTuple):
    value: float
    low: float | None
    high: float | None


class Error(NamedTuple):
    variance: float
    freedom: float


def estimate(value: float, unit: float, *errors: Error | None) -> Estimate:
    """With its 95 % interval. `unit` is what one more oyster would add to a value of zero."""
    if not value:
        return Estimate(0, 0, _NONE_SEEN * unit)
    known = [error for error in errors if error]
    if len(known) < len(errors):
        return Estimate(value, None, None)
    if not (variance := sum(error.variance for error in known)):
        return Estimate(value, value, value)
    freedom = variance**2 / sum(error.variance**2 / error.freedom for error in known)  # Welch and Satterthwaite
    reach = math.exp(stdtrit(freedom, 0.975) * math.sqrt(variance))
    return Estimate(value, value / reach, value * reach)


def patchiness(counts: np.ndarray, areas: np.ndarray, waves: int | None = None) -> Error | None:
    """How far density on the surveyed seabed may be from that of the reef around it.

    Quadrats are independent. Neighbouring frames are not, so along a transect only the strength of the few longest
    cosine `waves` of density is used: those are longer than a patch.
    """
    if len(areas) < 2 or not counts.any():
        return None
    residuals = counts / counts.sum() - areas / areas.sum()
    freedom = min(waves or len(areas), len(areas) - 1)
    if waves:
        along = (np.cumsum(areas) - areas / 2) / areas.sum()
        variance = 2 * np.mean((np.cos(np.pi * np.outer(np.arange(freedom) + 1, along)) @ residuals) ** 2)
    else:
        variance = np.sum(residuals**2) * len(areas) / freedom
    return Error(max(float(variance), 1 / counts.sum()), freedom)  # No reef is more even than chance.


def ratio(labelled: np.ndarray, surveyed: np.ndarray) -> tuple[float, Error]:
    """Of two sums over the same frames, with its jackknife error."""
    frames = len(labelled)
    # Half an oyster keeps the logarithm finite where one frame holds them all.
    without_each = np.log((labelled.sum() - labelled + 0.5) / (surveyed.sum() - surveyed + 0.5))
    variance = max((frames - 1) * np.var(without_each), 1 / (labelled.sum() + 1) ** 2)
    return float(labelled.sum() / surveyed.sum()), Error(float(variance), frames - 1)
