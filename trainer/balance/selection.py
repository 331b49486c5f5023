"""How many copies of each image bring the classes nearest to balance.

`counts` is (images, classes), and every class has an instance. An image gets from `least` to `most` copies.
"""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, OptimizeResult, linprog, milp

SLACK = 1.005  # This near to the lower bound, lifting the other small classes counts for more.
EXCESS_COST = 100  # Of each instance by which the largest class passes that ratio. One that a class lacks costs 1.
COPY_COST = 0.5
MOST_UNDECIDED = 100
MOST_NODES = 200


def imbalance(totals: np.ndarray) -> float:
    return float(totals.max() / totals.min())


def totals_with(counts: np.ndarray, copies: np.ndarray) -> np.ndarray:
    return (1 + copies) @ counts


def lower_bound(counts: np.ndarray, most: np.ndarray, least: np.ndarray | None = None) -> float:
    """No choice of copies gives a lower imbalance. Dinkelbach's method, with fractions of copies allowed."""
    problem = _LinearProgramme(counts, np.zeros_like(most) if least is None else least, most)
    ratio = imbalance(problem.totals)
    while True:
        *_, largest, smallest, _ = problem.relaxed(np.r_[np.zeros(len(problem.kinds)), 1, -ratio, 0], 1).x
        if largest / smallest > ratio * (1 - 1e-6):
            return ratio
        ratio = float(largest / smallest)


def choose_copies(counts: np.ndarray, most: np.ndarray, least: np.ndarray | None = None) -> np.ndarray:
    """First the ratio of the largest class to the smallest, then what each class lacks, then the fewest copies."""
    least = np.zeros_like(most) if least is None else least
    problem, ratio = _LinearProgramme(counts, least, most), SLACK * lower_bound(counts, most, least)
    costs = np.r_[COPY_COST - problem.kinds.sum(axis=1), counts.shape[1], 0, EXCESS_COST * counts.shape[1]]
    relaxed = problem.relaxed(costs, ratio)

    # Most kinds of image are plainly wanted or plainly not. Only the nearest calls need whole numbers worked out.
    is_copies = np.arange(len(costs)) < len(problem.kinds)
    certainty = np.abs(relaxed.lower.marginals + relaxed.upper.marginals)[is_copies]
    settled = np.argsort(certainty, kind="stable")[MOST_UNDECIDED:]
    lower, upper = np.zeros(len(costs)), problem.upper.copy()
    lower[settled] = upper[settled] = relaxed.x[settled].round()
    rows, limits = problem.constraints(ratio)
    whole = milp(
        costs,
        integrality=is_copies,
        bounds=Bounds(lower, upper),  # pyright: ignore[reportArgumentType]
        constraints=LinearConstraint(rows, ub=limits),  # pyright: ignore[reportArgumentType]
        options={"node_limit": MOST_NODES, "mip_rel_gap": 1e-3},  # A time limit would make the choice unrepeatable.
    )
    extra = (relaxed.x if whole.x is None else whole.x)[is_copies].round().astype(int)
    return _dealt_out(extra, problem.kind_of, least, most)


class _LinearProgramme:
    """The variables are the further copies of each kind of image, the largest class, the smallest, and the excess."""

    def __init__(self, counts: np.ndarray, least: np.ndarray, most: np.ndarray) -> None:
        self.kinds, self.kind_of = np.unique(counts, axis=0, return_inverse=True)
        self.totals = totals_with(counts, least)
        self.upper = np.r_[np.bincount(self.kind_of, most - least), [np.inf] * 3]

    def constraints(self, ratio: float) -> tuple[np.ndarray, np.ndarray]:
        def each_class(*factors: float) -> np.ndarray:
            return np.tile(factors, (len(self.totals), 1))

        rows = [
            np.hstack([self.kinds.T, each_class(-1, 0, 0)]),
            np.hstack([-self.kinds.T, each_class(0, 1, 0)]),
            np.r_[np.zeros(len(self.kinds)), 1, -ratio, -1],
        ]
        return np.vstack(rows), np.r_[-self.totals, self.totals, 0]

    def relaxed(self, costs: np.ndarray, ratio: float) -> OptimizeResult:
        return linprog(costs, *self.constraints(ratio), bounds=np.column_stack([np.zeros(len(costs)), self.upper]))


def _dealt_out(extra: np.ndarray, kind_of: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Each kind's copies over its images, evenly: a second image is worth more than a second copy."""
    copies, extra = least.copy(), extra.copy()
    for level in range(most.max(initial=0)):
        for image in np.flatnonzero((copies == level) & (copies < most)):
            if extra[kind_of[image]]:
                extra[kind_of[image]] -= 1
                copies[image] += 1
    return copies
