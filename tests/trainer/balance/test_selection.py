from itertools import product

import numpy as np
import pytest

from oysterforge.trainer.balance.selection import choose_copies, imbalance, lower_bound, totals_with


@pytest.mark.parametrize(
    ("counts", "most", "copies"),
    [
        ([[3], [1]], [3, 3], [0, 0]),  # One class.
        ([[2, 0], [0, 2]], [3, 3], [0, 0]),  # In balance already.
        ([[9, 0], [0, 1]], [3, 3], [0, 3]),
        ([[9, 0], [0, 1]], [0, 0], [0, 0]),
        ([[6, 0], [0, 2]], [3, 3], [0, 2]),  # No further than balance.
        ([[4, 0], [0, 1], [0, 1]], [3, 3, 3], [0, 1, 1]),  # Two images, and not one twice.
        ([[9, 0], [0, 1], [2, 1]], [3, 3, 3], [0, 3, 3]),
        ([[9, 0], [0, 1], [30, 1]], [3, 3, 3], [0, 3, 0]),  # Its one rare animal is not worth its crowd.
        ([[20, 0, 0], [0, 1, 0], [0, 0, 6]], [2, 2, 2], [0, 2, 2]),  # A hopeless class does not stop the others.
    ],
)
def test_choices(counts, most, copies):
    assert choose_copies(np.array(counts), np.array(most)).tolist() == copies


@pytest.mark.parametrize("seed", range(25))
def test_small_problems_match_a_full_search(seed):
    random = np.random.default_rng(seed)
    counts = np.vstack([random.poisson([4, 1, 1], (5, 3)) * (random.random((5, 3)) < 0.6), [1, 1, 1]])
    most = random.integers(0, 4, 6)
    least = most * (random.random(6) < 0.15)
    every = product(*(range(low, high + 1) for low, high in zip(least, most, strict=True)))
    best = min(imbalance(totals_with(counts, np.array(copies))) for copies in every)
    copies = choose_copies(counts, most, least)
    assert ((least <= copies) & (copies <= most)).all()
    assert lower_bound(counts, most, least) <= best + 1e-6
    assert imbalance(totals_with(counts, copies)) <= 1.03 * best


@pytest.mark.parametrize("classes", [4, 20])
def test_large_problems_come_within_a_hundredth_of_the_bound(classes):
    random = np.random.default_rng(0)
    counts = random.poisson(np.geomspace(8, 0.5, classes), (2000, classes)) * (random.random((2000, classes)) < 0.3)
    most = np.full(2000, 3)
    reached, best = imbalance(totals_with(counts, choose_copies(counts, most))), lower_bound(counts, most)
    assert best <= reached <= 1.01 * best < imbalance(counts.sum(axis=0)) / 2
