"""How a reef changed from one survey to the next."""

import math
from dataclasses import replace
from typing import NamedTuple

from .domains import Domain, Quantity, Transects, oysters
from .intervals import Estimate, Total, mean_of, student, summed


class Change(NamedTuple):
    before: Estimate
    after: Estimate
    difference: Estimate


def density_change(before: Domain, after: Domain, quantity: Quantity, paired: bool) -> Change:
    """With `paired`, both are the same transects in the same order."""
    first, second = before.density(quantity), after.density(quantity)
    return Change(first, second, _around(second.value - first.value, _error(before, after, quantity, quantity, paired)))


def mortality_change(before: Domain, after: Domain, paired: bool) -> Change | None:
    if not ((first := before.mortality()) and (second := after.mortality())):
        return None
    hinged, boxes = oysters("live", "box"), oysters("box")

    def linearised(domain: Domain, share: float) -> Quantity:
        base = domain.per_area(hinged).value
        return lambda sample: (boxes(sample) - share * hinged(sample)) / base

    error = _error(before, after, linearised(before, first.value), linearised(after, second.value), paired)
    error = replace(error, unit=error.unit and 1 / min(before.reviewed(hinged), after.reviewed(hinged)))
    value, low, high = vars(_around(second.value - first.value, error)).values()
    return Change(first, second, Estimate(value, max(low, -1), min(high, 1)))


def _error(before: Domain, after: Domain, first: Quantity, second: Quantity, paired: bool) -> Total:
    apart = summed([before.per_area(first), after.per_area(second)])
    if not (paired and isinstance(before, Transects) and isinstance(after, Transects)):
        return apart
    pairs = zip(before.transects, after.transects, strict=True)
    differences = [later.per_area(second).value - earlier.per_area(first).value for earlier, later in pairs]
    return replace(mean_of(differences, 0), unit=apart.unit)


def _around(value: float, error: Total) -> Estimate:
    """Counts that happen to be all alike still leave the doubt of one oyster."""
    reach = student(error.freedom) * math.sqrt(error.variance + error.unit**2 / 2)
    return Estimate(value, value - reach, value + reach)
