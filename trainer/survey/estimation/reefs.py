"""Dives as transects, and transects as reefs."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ...data.names import plain
from ..counted import CountedDive
from ..store.reviews import Entry, ReviewStore
from .domains import Domain, Quadrats, Seabed, Transects
from .sampling import DiveSample

_LONGEST_PAUSE = datetime.timedelta(120)  # Between the dives of one visit. Those of another season are no replicates.


@dataclass(frozen=True)
class ReviewedDive:
    """A dive with its review as it stood at one moment."""

    dive: CountedDive
    sample: DiveSample
    edited: dict[int, list[tuple[Entry, complex | None]]]  # The oysters of each plot that a person has touched.

    @classmethod
    def of(cls, dive: CountedDive, store: ReviewStore) -> "ReviewedDive":
        with store.transaction():  # Someone may be reviewing right now.
            rows, touched = store.plots(dive.name), store.edited_plots()
            edited = {row.id: store.placed(row.id) for row in rows if row.id in touched}
        oysters = (entry for placed in edited.values() for entry, _ in placed if entry.status == "reviewed")
        return cls(dive, DiveSample.of(rows, oysters), edited)


@dataclass(frozen=True)
class Reef:
    """One visit to a reef."""

    site: str
    name: str
    dives: Sequence[ReviewedDive]

    @property
    def dates(self) -> list[str]:
        return sorted({one.dive.record.options.date for one in self.dives} - {""})

    @cached_property
    def transects(self) -> dict[str, list[ReviewedDive]]:
        """Those that have seabed. A dive without a transect's name is a transect of its own."""
        transects: dict[str, list[ReviewedDive]] = {}
        for one in (one for one in self.dives if len(one.sample.areas)):
            transects.setdefault(one.dive.record.options.transect or f"dive {one.dive.name}", []).append(one)
        return transects

    @cached_property
    def reviewed(self) -> dict[str, Seabed]:
        """The transects that have an estimate."""
        seabeds = {name: Seabed([one.sample for one in dives]) for name, dives in self.transects.items()}
        return {name: seabed for name, seabed in seabeds.items() if seabed.has_estimate}

    @cached_property
    def domain(self) -> Domain | None:
        if len(self.transects) == len(self.reviewed) == 1:
            [dives], [seabed] = self.transects.values(), self.reviewed.values()
            photos = {(row.dive, row.keyframe) for one in dives for row in one.sample.readable}
            if len(photos) > 1 and all(one.dive.is_quadrats for one in dives):
                return Quadrats(seabed)
        return Transects(list(self.reviewed.values())) if self.reviewed else None


def reefs_of(dives: Sequence[ReviewedDive]) -> list[Reef]:
    """In the order in which they were given, and each one's visits by date."""
    groups: dict[tuple[str, str], list[ReviewedDive]] = {}
    for one in dives:
        options = one.dive.record.options
        groups.setdefault((plain(options.site), plain(options.reef)), []).append(one)
    visits = ((own[0].dive.record.options, visit) for own in groups.values() for visit in _visits(own))
    return [Reef(options.site, options.reef, visit) for options, visit in visits]


def _visits(dives: Sequence[ReviewedDive]) -> list[list[ReviewedDive]]:
    dates = [one.dive.record.options.date for one in dives]
    days = sorted(datetime.date.fromisoformat(date) for date in dates if date)
    starts = [str(later) for earlier, later in pairwise(days) if later - earlier > _LONGEST_PAUSE]
    numbers = [sum(date >= start for start in starts) for date in dates]
    return [[one for one, n in zip(dives, numbers, strict=True) if n == visit] for visit in range(len(starts) + 1)]
