"""A dive, or several, boiled down to a few numbers for each keyframe."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from .layout import Layout
from .logbook import Logbook
from .statistics import Error, patchiness
from .tally import oysters_of

PATCH_M2 = 1  # The area over which density is taken for the chart along a dive, and for thresholds.


@dataclass(frozen=True)
class Totals:
    """Areas are in m², or without a scale in square frame widths."""

    areas: np.ndarray  # That no earlier keyframe shows.
    counts: np.ndarray  # Oysters that lie in no earlier keyframe.
    footprints: np.ndarray
    held: np.ndarray  # Counted oysters that lie in the footprint.
    covers: np.ndarray
    starts: np.ndarray  # Whether another segment begins.
    heights: Counter[float]  # Shells by mm.
    frames: Counter[str]  # By status.
    seen: int  # With the oysters of which less than half is inside.
    segments: int

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*(np.concatenate(c) if isinstance(c[0], np.ndarray) else sum(c[1:], c[0]) for c in columns))  # pyright: ignore[reportArgumentType]

    @property
    def area(self) -> float:
        return float(self.areas.sum())

    def patchiness(self, counts: np.ndarray) -> Error | None:
        if self.starts.all():
            return patchiness(counts, self.areas)
        length = self.area / self.footprints.mean()  # In frames.
        return patchiness(counts, self.areas, round(min(max(length ** (1 / 3), 3), 10)))

    def patches(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The area and density of each stretch of about `PATCH_M2`. A smaller segment, such as a quadrat, is one."""
        areas, sums = [], []
        cuts = np.flatnonzero(self.starts)[1:]
        for own_areas, own_counts in zip(np.split(self.areas, cuts), np.split(counts, cuts), strict=True):
            pieces = max(round(own_areas.sum() / PATCH_M2), 1)
            patch = ((np.cumsum(own_areas) - own_areas / 2) / (own_areas.sum() + 1e-9) * pieces).astype(int)
            areas.append(np.bincount(patch, own_areas))
            sums.append(np.bincount(patch, own_counts))
        areas, sums = np.concatenate(areas), np.concatenate(sums)
        return areas[areas > 0], sums[areas > 0] / areas[areas > 0]


def total_up(book: Logbook, layout: Layout) -> Totals:
    """Also fills the logbook's oysters, numbered in the order in which they come into view."""
    counts, held = np.zeros((2, len(layout.keyframes)), int)
    heights: Counter[float] = Counter()
    seen = 0
    book.sql("delete from oysters")
    for seen, oyster in enumerate(oysters_of(book, layout), 1):
        measures = oyster.place, oyster.length, oyster.sightings, oyster.confidence, oyster.is_counted
        book.add("oysters", oyster.key, seen, oyster.keyframe, *measures)
        counts[oyster.keyframe] += oyster.is_counted
        held[list(oyster.keyframes)] += oyster.is_counted
        if oyster.length and layout.is_scaled:
            heights[round(oyster.length * 1000, 1)] += 1
    book.commit()
    return Totals(
        areas=layout.footprints * book.column("tallies", "new_share"),
        counts=counts,
        footprints=layout.footprints,
        held=held,
        covers=book.column("tallies", "cover"),
        starts=np.diff(layout.segments, prepend=0) != 0,
        heights=heights,
        frames=Counter(dict(book.sql("select status, sum(frames) from looks group by status"))),
        seen=seen,
        segments=int(layout.segments.max(initial=0)),
    )
