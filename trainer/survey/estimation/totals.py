"""A dive, or several, boiled down to a few numbers for each keyframe."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ..mapping.association import Oyster
from ..mapping.pose_graph import PoseGraph
from ..store.dives import DiveStore
from .intervals import Error, patchiness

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


def total_up(store: DiveStore, graph: PoseGraph, oysters: Sequence[Oyster]) -> Totals:
    counts, held = np.zeros((2, len(graph.keyframes)), int)
    heights: Counter[float] = Counter()
    new_shares, covers = np.reshape([*store.coverage().values()], (-1, 2)).T
    for oyster in oysters:
        counts[oyster.keyframe] += oyster.is_counted
        held[list(oyster.keyframes)] += oyster.is_counted
        if oyster.length and graph.is_scaled:
            heights[round(oyster.length * 1000, 1)] += 1
    return Totals(
        areas=graph.footprints * new_shares,
        counts=counts,
        footprints=graph.footprints,
        held=held,
        covers=covers,
        starts=np.diff(graph.segments, prepend=0) != 0,
        heights=heights,
        frames=store.frames_by_status(),
        seen=len(oysters),
        segments=int(graph.segments.max(initial=0)),
    )
