"""How well predicted oysters agree with labelled ones."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from itertools import chain

import numpy as np

from ..labels.labelled import Labels

Figures = dict[str, float | None]

MEANINGS = {
    "iou": "oyster area, intersection over union, with every frame counted as the same size",
    "f1": "oysters matched one to one at an IoU above 0.5",
    "precision": "the share of found oysters that are matched",
    "recall": "the share of labelled oysters that are matched",
    "ap50": "COCO's mask average precision of the found oysters, at an IoU of 0.5",
    "ap": "the same, averaged over IoUs from 0.5 to 0.95",
    "count_error": "sum over frames of |found − labelled|, over the number labelled",
    "count_bias": "all found minus all labelled, over the number labelled",
}
AP_IOUS = np.linspace(0.5, 0.95, 10)
AP_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class MatchStatistics:
    frames: int = 0
    intersection: float = 0
    union: float = 0
    matched: int = 0
    found: int = 0
    labelled: int = 0
    miscounted: int = 0
    finds: tuple[tuple[float, float], ...] = ()  # Each found oyster's confidence and best IoU.

    @classmethod
    def of_frame(
        cls, predicted: np.ndarray, labels: Labels, confidences: np.ndarray | None = None
    ) -> "MatchStatistics":
        """`confidences` are those of the instances from 1 up. Without them, all are alike."""
        counted = ~labels.ignore
        ours, theirs = predicted[counted].astype(np.int64), labels.instances[counted]
        our_areas, their_areas = np.bincount(ours, minlength=1), np.bincount(theirs, minlength=1)
        both = (ours > 0) & (theirs > 0)
        pairs, shared = np.unique(ours[both] * len(their_areas) + theirs[both], return_counts=True)
        rows, columns = np.divmod(pairs, len(their_areas))
        best = np.zeros(len(our_areas))
        np.maximum.at(best, rows, shared / (our_areas[rows] + their_areas[columns] - shared))
        present = np.flatnonzero(our_areas[1:])
        ranks = np.ones(len(present)) if confidences is None else confidences[present]
        finds = tuple(zip(ranks.tolist(), best[present + 1].tolist(), strict=True))
        found, labelled = len(present), int(np.count_nonzero(their_areas[1:]))
        intersection, union = (float(np.count_nonzero(area) / predicted.size) for area in (both, ours | theirs))
        return cls(1, intersection, union, int((best > 0.5).sum()), found, labelled, abs(found - labelled), finds)

    @classmethod
    def total(cls, tallies: Iterable["MatchStatistics"]) -> "MatchStatistics":
        tallies = list(tallies)
        sums = {field.name: sum(getattr(one, field.name) for one in tallies) for field in fields(cls)[:-1]}
        return cls(**sums, finds=tuple(chain.from_iterable(one.finds for one in tallies)))

    def figures(self) -> Figures:
        """A figure is None where it has nothing to divide by."""
        precisions = [self._average_precision(least) for least in AP_IOUS]
        ratios = {
            "iou": (self.intersection, self.union),
            "f1": (2 * self.matched, self.found + self.labelled),
            "precision": (self.matched, self.found),
            "recall": (self.matched, self.labelled),
            "ap50": (precisions[0], bool(self.labelled)),
            "ap": (sum(precisions), len(precisions) * bool(self.labelled)),
            "count_error": (self.miscounted, self.labelled),
            "count_bias": (self.found - self.labelled, self.labelled),
        }
        return {"frames": self.frames, **{name: round(a / b, 3) if b else None for name, (a, b) in ratios.items()}}

    def _average_precision(self, least_iou: float) -> float:
        """No masks overlap, so an IoU of a half or more is a one-to-one match already."""
        confidences, ious = np.reshape(self.finds, (-1, 2)).T
        hits = np.cumsum(ious[np.argsort(-confidences, kind="stable")] >= least_iou)
        precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        return float(envelope[np.searchsorted(hits / max(self.labelled, 1), AP_RECALLS)].mean())


def table(scores: Mapping[str, Figures]) -> str:
    """Figures by scene, in columns for a terminal."""
    columns = ["frames", *MEANINGS]
    rows = [["scene", *columns], *([scene, *(show(row[name]) for name in columns)] for scene, row in scores.items())]
    first, *widths = (max(map(len, column)) + 2 for column in zip(*rows, strict=True))
    return "\n".join(row[0].ljust(first) + "".join(map(str.rjust, row[1:], widths)) for row in rows)


def show(figure: float | None) -> str:
    return "-" if figure is None else str(figure) if isinstance(figure, int) else f"{figure:.3f}"
