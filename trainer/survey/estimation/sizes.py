"""Shell heights, from the reviewed oysters that could be measured."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..review.oysters import State
from .domains import Domain
from .intervals import Estimate

Limits = Sequence[tuple[str, float]]  # The name and the lower limit of each size class.


class SizeClass(NamedTuple):
    name: str
    from_mm: float
    below_mm: float | None
    measured: int
    share: Estimate


@dataclass(frozen=True)
class Sizes:
    of: str  # A state, or "model" for finds that nobody has reviewed.
    lengths: np.ndarray
    weights: np.ndarray
    classes: Sequence[SizeClass]
    bin_mm = 5

    @property
    def median(self) -> float:
        order = np.argsort(self.lengths)
        below = np.cumsum(self.weights[order]) / self.weights.sum()
        return float(self.lengths[order][np.searchsorted(below, [0.5 - 1e-9, 0.5 + 1e-9])].mean())

    def bins(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount((self.lengths // self.bin_mm).astype(int), weights)


def reviewed_sizes(domain: Domain, state: State, limits: Limits) -> Sizes | None:
    weighted = [
        (one.mm, factor * sample.weights[one.plot] * sample.readable[one.plot].share)
        for sample, factor in zip(domain.samples, domain.factors, strict=True)
        for one in sample.lengths
        if one.state == state
    ]
    if not weighted:
        return None
    lengths, weights = np.array(weighted).T

    def share(low: float, high: float) -> Estimate:
        found = domain.ratio(lambda one: one.measured(state, low, high), lambda one: one.measured(state))
        return found or Estimate(0)

    return Sizes(
        state,
        lengths,
        weights,
        [SizeClass(*one, share(one[1], one[2] or math.inf)) for one in _classes(lengths, limits)],
    )


def model_sizes(millimetres: Sequence[float], limits: Limits) -> Sizes | None:
    if not millimetres:
        return None
    lengths = np.round(millimetres, 1)
    classes = [SizeClass(*one, Estimate(one[3] / len(lengths))) for one in _classes(lengths, limits)]
    return Sizes("model", lengths, np.ones(len(lengths)), classes)


def _classes(lengths: np.ndarray, limits: Limits) -> list[tuple[str, float, float | None, int]]:
    lows = [low for _, low in limits]
    counts = np.bincount(np.searchsorted(lows, lengths, "right") - 1, minlength=len(lows)).tolist()
    return [(*limit, high, count) for limit, high, count in zip(limits, [*lows[1:], None], counts, strict=True)]
