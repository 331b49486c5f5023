"""Where a review stands, and how much more of it a wanted precision would take."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ....shared.errors import UserError
from ..review.oysters import STATES
from .domains import Seabed, oysters
from .intervals import Estimate, Total, summed
from .sampling import DiveSample


@dataclass(frozen=True)
class Standing:
    plots: int
    reviewed: int
    unreadable: int
    oysters: int  # In the reviewed plots.
    unit: str
    model: float  # The model's own figure.
    plots_needed: int | None  # Until there is an estimate, and then until it has the precision.
    precision: float | None = None  # Half of the live oysters' interval, over their number.
    live: Estimate | None = None
    box: Estimate | None = None
    shell: Estimate | None = None
    unsure: Estimate | None = None
    mortality: Estimate | None = None


def standing(samples: Sequence[DiveSample], precision: float) -> Standing:
    if not 0 < precision < 10:
        raise UserError(f"The precision is a share, such as 0.2 for ±20 %, and not {precision:g}.")
    seabed, rows = Seabed(samples), [row for sample in samples for row in sample.rows]
    is_scaled = bool(seabed.area) and rows[0].is_scaled
    factor = 1 / seabed.area if is_scaled else 1
    so_far = Standing(
        plots=len(rows),
        reviewed=sum(int(sample.is_reviewed.sum()) for sample in samples),
        unreadable=len(rows) - sum(len(sample.areas) for sample in samples),
        oysters=round(seabed.reviewed(oysters(*STATES))),
        unit="per m²" if is_scaled else "in all",
        model=factor * sum(float(sample.found.sum()) for sample in samples),
        plots_needed=sum(sample.lacking for sample in samples),
    )
    if not seabed.has_estimate:
        return so_far
    found = {state: seabed.total(oysters(state)).scaled(factor).interval() for state in STATES}
    reached = precision_of(found["live"])
    needed = plots_needed(samples, precision) if math.isfinite(reached) else None
    return replace(
        so_far,
        plots_needed=needed,
        precision=None if needed is None else reached,
        mortality=seabed.mortality(),
        **found,
    )


def precision_of(found: Estimate) -> float:
    width = (found.high or 0) - (found.low or 0)
    return width / 2 / found.value if found.value else math.inf if width else 0


def plots_needed(samples: Sequence[DiveSample], precision: float) -> int:
    """If the plots to come, from the dives in turn, are like those so far."""
    totals = [sample.total(sample.counts["live"]) for sample in samples]
    sizes, waiting = [sample.size for sample in samples], [sample.waiting for sample in samples]

    def more(level: int) -> list[int]:
        return [min(max(level - size, 0), rest) for size, rest in zip(sizes, waiting, strict=True)]

    def suffices(level: int) -> bool:
        return precision_of(summed(list(map(_projected, totals, sizes, waiting, more(level)))).interval()) <= precision

    return sum(more(bisect.bisect_left(range(max(sizes) + max(waiting)), True, key=suffices)))


def _projected(total: Total, size: int, waiting: int, more: int) -> Total:
    if not more:
        return total
    left = 1 - more / waiting
    shrinking = left * size / (size + more)
    counted = total.counted + total.estimated * (1 - left)
    return Total(counted, total.estimated * left, total.variance * shrinking, size + more - 1, total.unit * shrinking)
