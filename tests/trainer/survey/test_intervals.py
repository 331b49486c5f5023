"""Coverage by simulation. benchmarks/survey_intervals.py does the same more finely, and on real frames."""

import numpy as np
import pytest
from pytest import approx

from oysterforge.trainer.survey.estimation.change import density_change
from oysterforge.trainer.survey.estimation.domains import Quadrats, Seabed, Transects, oysters
from oysterforge.trainer.survey.estimation.sampling import DiveSample
from oysterforge.trainer.survey.estimation.standing import plots_needed, precision_of
from oysterforge.trainer.survey.store.reviews import PlotRow

TRIALS, LIVE = 400, oysters("live")
WATERS = {"clear": (0.85, 0.5), "murky": (0.35, 1), "mud": (0.7, 8), "blind": (0, 0)}  # Recall and false finds.


def dive(random, water="clear", density=10, reviewed=12, plots=60):
    """A fifth of its oysters are boxes."""
    recall, false = WATERS[water]
    areas = random.uniform(0.6, 1.4, plots)
    expected = density * areas * random.gamma(4, 1 / 4, plots)
    live, box = random.poisson(expected), random.poisson(expected / 4)
    found = random.binomial(live + box, recall) + random.poisson(false * areas)
    rows = [PlotRow(n, "", n, "", n, "", areas[n], 1, True, 1, 0, "open", 0, 0, 0, 0) for n in range(plots)]
    return DiveSample(areas, found, np.arange(plots) < reviewed, {"live": live, "box": box}, rows)


def coverage(trial):
    random = np.random.default_rng(0)
    return np.mean([found.low <= truth <= found.high for found, truth in (trial(random) for _ in range(TRIALS))])


@pytest.mark.parametrize("waters", [*([water] for water in WATERS), list(WATERS)])
def test_dives_cover_their_own_count(waters):
    def trial(random):
        seabed = Seabed([dive(random, water) for water in waters])
        return seabed.total(LIVE).interval(), sum(sample.counts["live"].sum() for sample in seabed.samples)

    assert 0.92 < coverage(trial) < 0.985


def reef(random, densities):
    return Transects([Seabed([dive(random, random.choice(list(WATERS)), one, 6, 20)]) for one in densities])


@pytest.mark.parametrize("transects", [2, 5])
def test_a_reef_is_covered_by_its_transects(transects):
    assert 0.92 < coverage(lambda random: (reef(random, random.gamma(4, 2.5, transects)).density(LIVE), 10)) < 0.985


@pytest.mark.parametrize("reviewed", [8, 20])
def test_a_reef_is_covered_by_its_quadrats(reviewed):
    def trial(random):
        return Quadrats(Seabed([dive(random, reviewed=reviewed, plots=20)])).density(LIVE), 10

    assert 0.92 < coverage(trial) < 0.985


def test_mortality_and_a_share_of_area_are_covered():
    def mortality(random):
        sample = dive(random)
        return Seabed([sample]).mortality(), sample.counts["box"].sum() / sum(sample.counts.values()).sum()

    def share(random):
        sample = dive(random, "murky", plots=300)
        return Seabed([sample]).share_above(8), np.average(
            sample.counts["live"] >= 8 * sample.areas, weights=sample.areas
        )

    assert 0.92 < coverage(mortality) < 0.99 and 0.92 < coverage(share) < 0.995


@pytest.mark.parametrize("paired", [True, False])
def test_a_change_is_covered(paired):
    def trial(random):
        before = random.gamma(4, 2.5, 3)
        after = before * 1.5 if paired else random.gamma(4, 3.75, 3)
        return density_change(reef(random, before), reef(random, after), LIVE, paired).difference, 5

    assert 0.91 < coverage(trial) < 0.99


def test_ground_without_oysters_has_an_upper_limit_until_all_is_reviewed():
    random = np.random.default_rng(0)
    some, every = (Seabed([dive(random, "mud", 0, reviewed)]).density(LIVE) for reviewed in (20, 60))
    assert some.value == some.low == 0 and some.high == approx(3 / 20, rel=0.35) and every.high == 0


def test_the_plots_still_needed_are_foretold():
    reached = []
    for seed in range(40):
        start = dive(np.random.default_rng(seed), "murky", reviewed=15, plots=400)
        later = dive(np.random.default_rng(seed), "murky", reviewed=15 + plots_needed([start], 0.1), plots=400)
        reached.append(precision_of(Seabed([later]).density(LIVE)))
    assert np.median(reached) == approx(0.1, rel=0.15)
