"""What an estimate is about: the seabed that was surveyed, or the reef that it was taken from."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..review.oysters import State
from .intervals import Estimate, Total, mean_of, proportion, summed
from .sampling import DiveSample

Quantity = Callable[[DiveSample], np.ndarray]  # Its value in each plot.


def oysters(*states: State) -> Quantity:
    return lambda sample: np.sum([sample.counts[state] for state in states], axis=0)


class Domain(ABC):
    samples: Sequence[DiveSample]

    @abstractmethod
    def per_area(self, quantity: Quantity) -> Total: ...

    @property
    def has_interval(self) -> bool:
        return True

    @property
    def factors(self) -> list[float]:
        """How much an oyster of each dive weighs against those of the others."""
        return [1] * len(self.samples)

    @property
    def has_states(self) -> bool:
        """Whether most of the reviewed oysters were told live or dead."""
        return self.reviewed(oysters("unsure")) <= self.reviewed(oysters("live", "box"))

    def density(self, quantity: Quantity) -> Estimate:
        total = self.per_area(quantity)
        return total.interval() if self.has_interval else Estimate(total.value)

    def reviewed(self, quantity: Quantity) -> float:
        return sum(float(quantity(sample)[sample.is_reviewed].sum()) for sample in self.samples)

    def ratio(self, part: Quantity, whole: Quantity) -> Estimate | None:
        """The share of some oysters among others."""
        if not (base := self.per_area(whole).value):
            return None
        share = self.per_area(part).value / base
        error = self.per_area(lambda sample: part(sample) - share * whole(sample)).scaled(1 / base)
        if not self.has_interval:
            return Estimate(share)
        return proportion(share, error, 1 / error.unit) if error.unit else Estimate(share, share, share)

    def mortality(self) -> Estimate | None:
        return self.ratio(oysters("box"), oysters("box", "live"))

    def share_above(self, density: float) -> Estimate:
        """Of the area, in plots with so many live oysters. Even all plots together are only a sample of their reef."""

        def area_above(sample: DiveSample) -> np.ndarray:
            return sample.areas * (sample.counts["live"] >= density * sample.areas)

        error = self.per_area(area_above)
        areas = np.concatenate([(sample.weights * sample.areas)[sample.is_reviewed] for sample in self.samples])
        found = proportion(min(error.value, 1), error, areas.sum() ** 2 / (areas @ areas))
        return found if self.has_interval else Estimate(found.value)


@dataclass(frozen=True)
class Seabed(Domain):
    """The readable plots of some dives. Each dive is a stratum, since the model's mistakes differ with the water."""

    samples: Sequence[DiveSample]

    @property
    def area(self) -> float:
        return sum(float(sample.areas.sum()) for sample in self.samples)

    @property
    def has_estimate(self) -> bool:
        return self.area > 0 and not any(sample.lacking for sample in self.samples)

    def total(self, quantity: Quantity) -> Total:
        return summed([sample.total(quantity(sample)) for sample in self.samples])

    def per_area(self, quantity: Quantity) -> Total:
        return self.total(quantity).scaled(1 / self.area)


@dataclass(frozen=True)
class Transects(Domain):
    """A reef, of which each transect is one replicate, however long it is."""

    transects: Sequence[Seabed]

    def __post_init__(self) -> None:
        object.__setattr__(self, "samples", [sample for seabed in self.transects for sample in seabed.samples])

    @property
    def has_interval(self) -> bool:
        return len(self.transects) > 1

    @property
    def factors(self) -> list[float]:
        return [1 / seabed.area for seabed in self.transects for _ in seabed.samples]

    def per_area(self, quantity: Quantity) -> Total:
        totals = [seabed.per_area(quantity) for seabed in self.transects]
        if not self.has_interval:
            return totals[0]
        unit = np.mean([total.unit + 1 / seabed.area for total, seabed in zip(totals, self.transects, strict=True)])
        return mean_of([total.value for total in totals], float(unit))


@dataclass(frozen=True)
class Quadrats(Domain):
    """A reef with one set of photos that do not overlap, each of which is a replicate."""

    seabed: Seabed

    def __post_init__(self) -> None:
        object.__setattr__(self, "samples", self.seabed.samples)

    def per_area(self, quantity: Quantity) -> Total:
        total, deviations = self.seabed.per_area(quantity), []
        for sample in self.samples:
            values = quantity(sample)
            fitted = sample.fitted(values)
            # A reviewed plot's residual stands for those of the unreviewed ones, so the spread holds their error too.
            residuals = fitted + sample.weights * (values - fitted) - total.value * sample.areas
            quadrats = np.unique([row.keyframe for row in sample.readable], return_inverse=True)[1]
            deviations += np.bincount(quadrats, residuals).tolist()
        count = len(deviations)
        spread = mean_of(np.array(deviations) * count / self.seabed.area, count * (total.unit + 1 / self.seabed.area))
        freedom = min(spread.freedom, total.freedom if total.unit else math.inf)
        return replace(spread, estimated=total.value, variance=max(spread.variance, total.variance), freedom=freedom)
