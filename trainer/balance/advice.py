"""How near to balance a choice of copies comes, and what would close the gap."""

import math
from bisect import bisect_left

import numpy as np

from .problem import LEAST_PICTURES, MOST_COLOURS, BalanceProblem
from .selection import imbalance, lower_bound, totals_with
from .water import COLOURS

BALANCED = 1.1
NEAR = 1.05


def summary(problem: BalanceProblem, copies: np.ndarray) -> list[str]:
    """A sentence on the result, and then any advice."""
    before, after = problem.counts.sum(axis=0), totals_with(problem.counts, copies)
    if not copies.any() and imbalance(before) <= BALANCED:
        return ["The classes are in balance as they are, so no image is copied."]
    lines = [
        f"{copies.sum()} copies of {np.count_nonzero(copies)} images take the largest class "
        f"from {imbalance(before):.2f} to {imbalance(after):.2f} times the smallest. "
        f"The best possible with {len(problem.colours)} colours is {problem.lower_bound:.2f}."
    ]
    if imbalance(after) <= BALANCED:
        return lines
    planned = totals_with(problem.counts, problem.best_copies)
    if imbalance(after) > NEAR * imbalance(planned):
        lines.append(
            "Copies that were dropped for artefacts cost the difference. "
            "A higher --steps, or more varied pictures in --styles, may save them."
        )
    return lines + _remedies(problem, after)


def _remedies(problem: BalanceProblem, after: np.ndarray) -> list[str]:
    def best_with(more: int) -> float:
        return lower_bound(problem.counts, problem.most_copies + more)

    largest = problem.classes[after.argmax()]
    lacking = [
        f"{math.ceil((after.max() - total) / len(problem.colours))} {name}"
        for name, total in zip(problem.classes, after, strict=True)
        if after.max() > BALANCED * total
    ]
    lines = [
        f"That falls short of balance. To get there, label about {', '.join(lacking)} in images without {largest}."
    ]
    if (one_more := best_with(1)) < problem.lower_bound / 1.01:
        wanted = " or ".join(colour for colour in COLOURS if colour not in problem.colours) or "another colour of"
        lines.append(
            f"{LEAST_PICTURES} or more unlabelled pictures of {wanted} water (--styles) would allow {one_more:.2f}."
        )
    room = MOST_COLOURS - len(problem.colours)
    if (best := best_with(room)) > BALANCED:
        lines.append(f"More colours cannot do it alone: even {MOST_COLOURS} would leave {best:.2f}.")
    elif more := bisect_left(range(room), True, key=lambda more: best_with(more) <= BALANCED):
        lines.append(f"Colours alone would do it with {len(problem.colours) + more} of them.")
    return lines
