"""Estimated totals and their 95 % intervals. docs/survey-estimates.md gives the same formulas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit


@dataclass(frozen=True)
class Estimate:
    """A value with its 95 % interval, where it has one."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Total:
    """A sum over plots, of which a part was counted and the rest is estimated."""

    counted: float
    estimated: float = 0
    variance: float = 0
    freedom: float = math.inf
    unit: float = 0  # What one more oyster in the sample would add to the estimated part. 0 where all was counted.

    @property
    def value(self) -> float:
        return self.counted + self.estimated

    def scaled(self, factor: float) -> "Total":
        parts = self.counted * factor, self.estimated * factor, self.variance * factor**2
        return Total(*parts, self.freedom, self.unit * factor)

    def interval(self) -> Estimate:
        """The score interval of an overdispersed count, which leans upwards and has an upper limit at zero."""
        if not self.unit:
            return Estimate(self.value, self.value, self.value)
        dispersion = (self.variance + self.unit**2 / 2) / (self.estimated + self.unit / 2)
        lean = student(self.freedom) ** 2 * dispersion / 2
        reach = math.sqrt(2 * lean * self.estimated + lean**2)
        return Estimate(self.value, max(self.value + lean - reach, self.counted), self.value + lean + reach)


def student(freedom: float) -> float:
    """The 97.5th percentile of Student's t."""
    return float(stdtrit(min(freedom, 1e9), 0.975))


def summed(totals: Sequence[Total]) -> Total:
    """Of independent parts, with Satterthwaite's degrees of freedom."""
    if variance := sum(total.variance for total in totals):
        freedom = variance**2 / sum(total.variance**2 / total.freedom for total in totals)
    else:
        freedom = sum(total.freedom for total in totals if total.unit) or math.inf
    parts = sum(total.counted for total in totals), sum(total.estimated for total in totals)
    return Total(*parts, variance, freedom, max(total.unit for total in totals))


def mean_of(values: Sequence[float] | np.ndarray, unit: float) -> Total:
    """The mean of what the replicates were drawn from. Their spread holds each one's own error too."""
    count = len(values)
    return Total(0, float(np.mean(values)), float(np.var(values, ddof=1)) / count, count - 1, unit / count)


def proportion(share: float, error: Total, units: float) -> Estimate:
    """Wilson's interval, at the sample size that would give the share's variance, and at most `units`."""
    spread = max(share * (1 - share), 0)
    size = min(spread / error.variance, units) if spread > 1e-9 and error.variance else units
    lean = student(error.freedom) ** 2 / size
    middle, reach = share + lean / 2, math.sqrt(lean * spread + lean**2 / 4)
    return Estimate(share, max((middle - reach) / (1 + lean), 0), min((middle + reach) / (1 + lean), 1))
