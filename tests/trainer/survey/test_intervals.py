from collections import Counter

import numpy as np
import pytest
from pytest import approx
from scipy.ndimage import gaussian_filter1d

from oysterforge.trainer.survey.estimation.calibration import Calibration, draw_frames
from oysterforge.trainer.survey.estimation.intervals import estimate
from oysterforge.trainer.survey.estimation.totals import Totals

TRIALS = 600


def quadrats(counts):
    ones = np.ones(len(counts))
    return Totals(ones, counts, ones, counts, ones, ones > 0, Counter(), Counter(), 0, len(counts))


def covers(found, truth):
    return found.low <= truth <= found.high


@pytest.mark.parametrize("patch", [1, 5])
def test_the_interval_allows_for_patches_along_a_transect(patch):
    random, hits, ones = np.random.default_rng(patch), 0, np.ones(300)
    for _ in range(TRIALS):
        field = gaussian_filter1d(random.normal(size=300), patch, mode="wrap") * (2 * np.pi**0.5 * patch) ** 0.5
        counts = random.poisson(5 * np.exp(0.7 * field - 0.7**2 / 2))
        dive = Totals(ones, counts, 3 * ones, counts, ones, np.arange(300) == 0, Counter(), Counter(), 0, 1)
        hits += covers(estimate(counts.mean(), 1, dive.patchiness(counts)), 5)
    assert 0.91 < hits / TRIALS < 0.985


@pytest.mark.parametrize(
    ("recall", "false_alarms", "scatter"), [(0.5, 0, 0.3), (0.9, 6, 0.5), (0.3, 2, 0.8), (0, 0, 0)]
)
def test_corrected_intervals_cover_the_truth(recall, false_alarms, scatter):
    random, hits = np.random.default_rng(0), np.zeros(2)
    for _ in range(TRIALS):
        true = random.poisson(random.gamma(2, 5, 80))
        site = quadrats(random.poisson((true * recall + false_alarms) * random.lognormal(0, scatter, 80)))
        calibration = Calibration.of(site, dict(enumerate(true[:20])))
        hits += covers(calibration.count(site), true.sum()), covers(calibration.density(site), 10)
    assert hits.min() > 0.92 * TRIALS and hits[0] < 0.985 * TRIALS


def test_no_oysters_still_have_an_upper_limit():
    assert estimate(0, 1 / 10, None) == approx((0, 0, 0.369))
    site = quadrats(np.full(40, 2))
    assert Calibration.of(site, dict.fromkeys(range(20), 0)).density(site) == approx((0, 0, 3.69 / 20))


def test_shares_are_taken_over_square_metres():
    counts, quarter = np.array([1, 1, 1, 1, 9, 9, 9, 9, 5]), np.full(9, 0.25)
    site = Totals(quarter, counts, quarter, counts, quarter, np.arange(9) % 8 == 0, Counter(), Counter(), 0, 2)
    assert np.array(site.patches(counts)).tolist() == [[1, 1, 0.25], [4, 36, 20]]


def test_a_larger_draw_keeps_the_smaller():
    assert draw_frames(100, 30)[:20] == draw_frames(100, 20) != list(range(20))
