"""How well predicted oysters agree with labelled ones."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..labels.labelled import Labels
from ..labels.shapes import OYSTER
from .detections import Detections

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
MATCH_IOU = 0.5
AP_IOUS = np.linspace(0.5, 0.95, 10)
AP_RECALLS = np.linspace(0, 1, 101)


class Find(NamedTuple):
    """A found oyster, with the labelled one that it overlaps most."""

    confidence: float
    iou: float
    found_class: str
    labelled_class: str | None
    on_oysters: float  # The shares of the frame that it covers.
    on_background: float


@dataclass(frozen=True)
class MatchStatistics:
    frames: int
    intersection: float
    union: float
    miscounted: int
    finds: Sequence[Find]
    labels: Sequence[str]  # The class of each labelled oyster.

    @classmethod
    def of_frame(cls, found: Detections | np.ndarray, labels: Labels) -> "MatchStatistics":
        """`found` may be a bare instance map, whose oysters are then all alike."""
        found = found if isinstance(found, Detections) else Detections(found, np.ones(found.max(initial=0)))
        counted = ~labels.ignore
        ours, theirs = found.instances[counted].astype(np.int64), labels.instances[counted]
        our_areas, their_areas = np.bincount(ours, minlength=1), np.bincount(theirs, minlength=1)
        both = (ours > 0) & (theirs > 0)
        pairs, shared = np.unique(ours[both] * len(their_areas) + theirs[both], return_counts=True)
        rows, columns = np.divmod(pairs, len(their_areas))
        ious = shared / (our_areas[rows] + their_areas[columns] - shared)
        classes = {id: labels.classes.get(id, OYSTER) for id in np.flatnonzero(their_areas).tolist() if id}
        best = {rows[pair]: (float(ious[pair]), classes[columns[pair]]) for pair in np.argsort(ious)}
        on_oysters = np.bincount(rows, shared, len(our_areas))
        finds = []
        whole_areas = found.areas
        for index in map(int, np.flatnonzero(our_areas[1:])):
            iou, labelled_class = best.get(index + 1, (0.0, None))
            # As in COCO, one that lies mostly on ignored ground is neither right nor wrong, unless it matches.
            if iou > MATCH_IOU or our_areas[index + 1] >= whole_areas[index] / 2:
                shares = np.array([on_oysters[index + 1], our_areas[index + 1] - on_oysters[index + 1]]) / counted.size
                finds.append(
                    Find(float(found.confidences[index]), iou, found.classes[index], labelled_class, *shares.tolist())
                )
        intersection, union = (float(np.count_nonzero(area) / counted.size) for area in (both, ours | theirs))
        return cls(1, intersection, union, abs(len(finds) - len(classes)), finds, list(classes.values()))

    @classmethod
    def total(cls, parts: Iterable["MatchStatistics"]) -> "MatchStatistics":
        parts = list(parts)
        sums = (
            sum(getattr(part, name) for part in parts) for name in ("frames", "intersection", "union", "miscounted")
        )
        finds, labels = [find for part in parts for find in part.finds], [n for part in parts for n in part.labels]
        return cls(*sums, finds=finds, labels=labels)

    def above(self, confidence: float) -> "MatchStatistics":
        """One frame's statistics, had only the finds above this confidence counted."""
        kept = [find for find in self.finds if find.confidence > confidence]
        dropped = [find for find in self.finds if find.confidence <= confidence]
        intersection = self.intersection - sum(find.on_oysters for find in dropped)
        union = self.union - sum(find.on_background for find in dropped)
        return MatchStatistics(1, intersection, union, abs(len(kept) - self.labelled), kept, self.labels)

    @property
    def found(self) -> int:
        return len(self.finds)

    @property
    def labelled(self) -> int:
        return len(self.labels)

    @property
    def matched(self) -> int:
        return sum(find.iou > MATCH_IOU for find in self.finds)

    def by_class(self) -> dict[str, Figures]:
        """For each labelled class: how many there are, the share found, and what the found ones were called."""
        called = sorted({find.found_class for find in self.finds})
        matches = Counter((find.labelled_class, find.found_class) for find in self.finds if find.iou > MATCH_IOU)
        return {
            name: {
                "labelled": count,
                "recall": round(sum(matches[name, other] for other in called) / count, 3),
                **{f"as {other}": matches[name, other] for other in called},
            }
            for name, count in sorted(Counter(self.labels).items())
        }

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
        confidences, ious = np.reshape([find[:2] for find in self.finds], (-1, 2)).T
        hits = np.cumsum(ious[np.argsort(-confidences, kind="stable")] >= least_iou)
        precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        return float(envelope[np.searchsorted(hits / max(self.labelled, 1), AP_RECALLS)].mean())


def table(scores: Mapping[str, Figures], title: str = "scene") -> str:
    """Rows of figures, in columns for a terminal."""
    columns = list(next(iter(scores.values())))
    rows = [[title, *columns], *([scene, *(show(row[name]) for name in columns)] for scene, row in scores.items())]
    first, *widths = (max(map(len, column)) + 2 for column in zip(*rows, strict=True))
    return "\n".join(row[0].ljust(first) + "".join(map(str.rjust, row[1:], widths)) for row in rows)


def show(figure: float | None) -> str:
    return "-" if figure is None else str(figure) if isinstance(figure, int) else f"{figure:.3f}"
