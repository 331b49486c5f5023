"""Two-phase sampling in one dive: the model counts in every plot, and a person in a random few.

The estimator is a regression on area and on the model's count, so it holds where the model finds nothing.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..review.oysters import STATES, State
from ..store.reviews import Entry, PlotRow
from .intervals import Total

FEWEST_PLOTS = 3
_MOST_PASSED_OVER = 0.25
_RIDGE = 2  # In average plots. It steadies the slope where the sampled plots happen to be alike.


class Length(NamedTuple):
    plot: int  # Its index in the sample.
    state: State
    mm: float


class _Fit(NamedTuple):
    """Each is for the sampled plots. Times their values, these give the density, the slope and the rest's total."""

    density: np.ndarray
    slope: np.ndarray
    expansion: np.ndarray
    deviations: np.ndarray  # For all plots: the model's count, less what the plot's area accounts for.


@dataclass(frozen=True, eq=False)
class DiveSample:
    """The arrays hold a dive's readable plots, in their random order."""

    areas: np.ndarray
    found: np.ndarray
    is_reviewed: np.ndarray
    counts: dict[State, np.ndarray]
    rows: Sequence[PlotRow] = ()  # All plots, with the unreadable ones.
    lengths: Sequence[Length] = field(default_factory=list)

    @classmethod
    def of(cls, rows: Sequence[PlotRow], oysters: Iterable[Entry] = ()) -> Self:
        """`oysters` are those of the reviewed plots, for where sizes are wanted."""
        readable = [row for row in rows if row.status != "unreadable"]
        columns = [(row.share, row.area, row.found, row.live, row.box, row.shell, row.unsure) for row in readable]
        shares, *columns = np.array(columns, float).reshape(-1, 7).T
        areas, found, *counts = np.nan_to_num(columns * shares)
        places = {row.id: index for index, row in enumerate(readable)}
        lengths = [Length(places[one.plot], one.state, one.length_mm) for one in oysters if one.length_mm]
        return cls(areas, found, ~np.isnan(columns[2]), dict(zip(STATES, counts, strict=True)), rows, lengths)

    @cached_property
    def readable(self) -> list[PlotRow]:
        return [row for row in self.rows if row.status != "unreadable"]

    @cached_property
    def is_sampled(self) -> np.ndarray:
        """Which reviewed plots are a random sample: those at the start of the random order, with few gaps.

        The others were picked by the reviewer, and stand only for themselves.
        """
        places = np.arange(1, len(self.areas) + 1)
        is_dense = self.is_reviewed & (np.cumsum(self.is_reviewed) >= (1 - _MOST_PASSED_OVER) * places)
        return self.is_reviewed & (places <= places[is_dense].max(initial=0))

    @property
    def size(self) -> int:
        return int(self.is_sampled.sum())

    @property
    def waiting(self) -> int:
        return int((~self.is_reviewed).sum())

    @property
    def lacking(self) -> int:
        """How many more plots, taken in order, it takes to have an estimate."""
        return min(max(FEWEST_PLOTS - self.size, 0), self.waiting)

    @cached_property
    def weights(self) -> np.ndarray:
        """How many oysters of the whole dive each one in a plot stands for."""
        weights = self.is_reviewed.astype(float)
        if self.waiting:
            weights[self.is_sampled] += self._fit.expansion
        return weights

    def measured(self, state: State, low: float = 0, high: float = math.inf) -> np.ndarray:
        """Each plot's oysters with a length from `low` to under `high`."""
        plots = [one.plot for one in self.lengths if one.state == state and low <= one.mm < high]
        return np.bincount(np.array(plots, int), minlength=len(self.areas)) * [row.share for row in self.readable]

    def total(self, values: np.ndarray) -> Total:
        """Of any quantity that is known for the reviewed plots."""
        counted = float(values[self.is_reviewed].sum())
        if not self.waiting:
            return Total(counted)
        fit, sampled = self._fit, self.is_sampled
        leverages = fit.density * self.areas[sampled] + fit.slope * fit.deviations[sampled]
        residuals = (values - self.fitted(values))[sampled] / (1 - leverages).clip(0.05)
        unit = float(self.areas[~self.is_reviewed].sum() / self.areas[sampled].sum())
        variance = np.sum((fit.expansion**2 + unit) * residuals**2)
        return Total(counted, float(fit.expansion @ values[sampled]), float(variance), self.size - 1, unit)

    def fitted(self, values: np.ndarray) -> np.ndarray:
        if not self.waiting:
            return values
        known = values[self.is_sampled]
        return self._fit.density @ known * self.areas + self._fit.slope @ known * self._fit.deviations

    @cached_property
    def _fit(self) -> _Fit:
        areas, rest = self.areas[self.is_sampled], ~self.is_reviewed
        density = np.full(len(areas), 1 / areas.sum())
        deviations = self.found - self.areas * (density @ self.found[self.is_sampled])
        own = deviations[self.is_sampled]
        usual = np.mean((self.found - self.areas * self.found.sum() / self.areas.sum()) ** 2)
        slope = (own - own @ areas * density) / (own @ own + _RIDGE * usual + 1e-9)
        plain, adjustment = self.areas[rest].sum() * density, deviations[rest].sum() * slope
        # Far from the sampled plots the line is not followed so far that any oyster would count for less than itself.
        damping = 1 / max(1, *(-adjustment / plain))
        return _Fit(density, damping * slope, (plain + damping * adjustment).clip(0), deviations)
