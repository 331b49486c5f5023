"""How well predicted oysters agree with labelled ones."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass

import numpy as np
from scipy import sparse

from ..data.labelled import Labels

Figures = dict[str, float | None]

MEANINGS = {
    "iou": "oyster area, intersection over union, with every frame counted as the same size",
    "f1": "oysters matched one to one at an IoU above 0.5",
    "count_error": "sum over frames of |found − labelled|, over the number labelled",
    "count_bias": "all found minus all labelled, over the number labelled",
}


@dataclass(frozen=True)
class Tally:
    frames: int = 0
    intersection: float = 0
    union: float = 0
    matched: int = 0
    found: int = 0
    labelled: int = 0
    miscounted: int = 0

    @classmethod
    def of_frame(cls, predicted: np.ndarray, labels: Labels) -> "Tally":
        counted = ~labels.ignore
        ours, theirs = predicted[counted], labels.instances[counted]
        our_areas, their_areas = np.bincount(ours), np.bincount(theirs)
        both = (ours > 0) & (theirs > 0)
        shape = len(our_areas) + 1, len(their_areas) + 1
        pairs = sparse.csr_array((np.ones(both.sum()), (ours[both], theirs[both])), shape=shape).tocoo()
        ious = pairs.data / (our_areas[pairs.row] + their_areas[pairs.col] - pairs.data)
        found, labelled = int(np.count_nonzero(our_areas[1:])), int(np.count_nonzero(their_areas[1:]))
        shares = (float(np.count_nonzero(area) / predicted.size) for area in (both, ours | theirs))
        return cls(1, next(shares), next(shares), int((ious > 0.5).sum()), found, labelled, abs(found - labelled))

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        return cls(*map(sum, zip(*map(astuple, tallies), strict=True)))

    def figures(self) -> Figures:
        """A figure is None where it has nothing to divide by."""
        ratios = {
            "iou": (self.intersection, self.union),
            "f1": (2 * self.matched, self.found + self.labelled),
            "count_error": (self.miscounted, self.labelled),
            "count_bias": (self.found - self.labelled, self.labelled),
        }
        return {"frames": self.frames, **{name: round(a / b, 3) if b else None for name, (a, b) in ratios.items()}}


def table(scores: Mapping[str, Figures]) -> str:
    """Figures by scene, in columns for a terminal."""
    columns = ["frames", *MEANINGS]
    rows = [["scene", *columns], *([scene, *(show(row[name]) for name in columns)] for scene, row in scores.items())]
    width = max(len(row[0]) for row in rows)
    return "\n".join(row[0].ljust(width) + "".join(cell.rjust(13) for cell in row[1:]) for row in rows)


def show(figure: float | None) -> str:
    return "-" if figure is None else str(figure) if isinstance(figure, int) else f"{figure:.3f}"
