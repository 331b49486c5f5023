"""The survey's bias at this site, from random frames that the user corrected."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from .intervals import Error, Estimate, estimate, ratio
from .totals import Totals

_FEWEST_FINDS = 3  # Checked frames in which the survey has oysters. With fewer, its counts say nothing.


def draw_frames(keyframes: int, count: int) -> list[int]:
    """At random. A larger draw starts with the smaller one, so that no correction is wasted."""
    return np.random.default_rng(keyframes).permutation(keyframes)[:count].tolist()


@dataclass(frozen=True)
class Calibration:
    """The user's counts are set against the oysters that the whole survey puts in the same frames.

    So the factor also makes up for oysters that were followed wrongly from frame to frame.
    """

    factor: float
    error: Error
    by_area: bool  # The model found next to nothing, so the factor is a density.
    frames: int
    unchecked_share: float
    labelled: int
    surveyed: int
    checked: float  # The sum that the factor was divided by.

    @classmethod
    def of(cls, site: Totals, labelled: Mapping[int, int]) -> Self:
        """`labelled` is the user's count in each of some keyframes."""
        frames, counts = list(labelled), np.array(list(labelled.values()))
        weights = site.areas[frames] / site.footprints[frames] + 1e-3  # A frame stands for the seabed that it adds.
        weights /= weights.mean()
        by_area = np.count_nonzero(site.held[frames]) < min(_FEWEST_FINDS, len(frames))
        # Areas go in as thousands of frames, against which the half oyster that `ratio` adds is nothing.
        unit = 1000 / site.footprints.mean() if by_area else 1
        basis = (site.footprints if by_area else site.held)[frames] * weights
        factor, error = ratio(counts * weights, basis * unit)
        unchecked = 1 - len(frames) / len(site.areas)
        sums = int(counts.sum()), int(site.held[frames].sum()), float(basis.sum())
        return cls(float(factor * unit), error, bool(by_area), len(frames), unchecked, *sums)

    @property
    def bias(self) -> Estimate | None:
        """By what share the survey counts too many."""
        if self.by_area or not self.factor:
            return None
        value, *bounds = estimate(1 / self.factor, 0, self.error)
        return Estimate(value - 1, *(bound and bound - 1 for bound in bounds))

    @property
    def factors(self) -> Estimate:
        return estimate(self.factor, 1 / self.checked, self.error)

    def basis(self, totals: Totals) -> np.ndarray:
        """For each keyframe, what the factor multiplies."""
        return totals.areas if self.by_area else totals.counts

    def count(self, totals: Totals) -> Estimate:
        """Of oysters on the surveyed seabed itself, which patchiness does not make less sure."""
        total = float(self.basis(totals).sum())
        error = Error(self.error.variance * self.unchecked_share, self.error.freedom)
        return estimate(total * self.factor, self._one_more(total), error)

    def density(self, totals: Totals) -> Estimate:
        total = float(self.basis(totals).sum())
        errors = [self.error] if self.by_area else [self.error, totals.patchiness(totals.counts)]
        return estimate(total * self.factor / totals.area, self._one_more(total) / totals.area, *errors)

    def _one_more(self, total: float) -> float:
        return self.factor or max(total / self.checked, 1)
