"""How often a survey's 95 % intervals cover the truth, and how much review it takes to reach ±20 %.

    python benchmarks/survey_intervals.py [--real DATA PREDICTIONS]... [--rendered SCRATCH] [--trials N] [--tiny]

Each population is a set of plots with a true count and a model's count. Simulated ones are always used. `--real` adds
each scene of a labelled set, with a frame as a plot. PREDICTIONS is what `oysterforge predict` made of its images. A
file name up to its first hyphen is its scene. `--rendered` adds the transects that benchmarks/survey.py left in SCRATCH
with `--masks model`, with every plot reviewed by the renderer's labels.

A dive is 100 plots drawn from a population, and its truth is its own count. A reef is transects whose densities vary
by half around its truth, each from any of the populations of one kind. Exits with 1 outside 93 to 97 %.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from survey import TrueMasks

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.trainer.labels.labelled import open_dataset
from oysterforge.trainer.segmentation.prediction import PredictionFolder, prediction_names
from oysterforge.trainer.survey.estimation.domains import Seabed, Transects, oysters
from oysterforge.trainer.survey.estimation.intervals import Estimate
from oysterforge.trainer.survey.estimation.sampling import DiveSample
from oysterforge.trainer.survey.estimation.standing import precision_of
from oysterforge.trainer.survey.review.learning import propose
from oysterforge.trainer.survey.review.session import Review

PLOTS, REVIEWED, TRANSECTS = 100, (5, 10, 20, 50), (2, 3, 5, 10)
LONG_DIVE = 1000  # Plots, for the effort: with few, reviewing them all would reach any precision.
TARGET, PRECISION, BETWEEN_TRANSECTS = (0.93, 0.97), 0.2, 0.5
LIVE = oysters("live")


class Plots(NamedTuple):
    areas: np.ndarray
    found: np.ndarray
    true: np.ndarray

    def drawn(self, random: np.random.Generator, count: int = PLOTS) -> "Plots":
        chosen = random.integers(len(self.areas), size=count)
        return Plots(*(column[chosen] for column in self))

    def reviewed(self, count: int) -> Seabed:
        return Seabed([DiveSample(self.areas, self.found, np.arange(len(self.areas)) < count, {"live": self.true})])

    @property
    def density(self) -> float:
        return self.true.sum() / self.areas.sum()


def simulated() -> Iterator[tuple[str, Plots]]:
    random, count = np.random.default_rng(0), 20_000
    kinds = {  # Oysters in a plot, their patchiness, the share that is found, false finds, and the model's unevenness.
        "clear water": (10, 0.5, 0.85, 0.5, 0.1),
        "murky water": (10, 0.5, 0.35, 1, 0.5),
        "false finds on mud": (3, 0.8, 0.7, 5, 0.5),
        "patchy reef": (8, 1.2, 0.7, 0.5, 0.3),
        "the model finds nothing": (10, 0.5, 0, 0, 0),
        "nearly bare": (0.3, 1, 0.7, 0.5, 0.3),
        "no oysters": (0, 1, 0, 2, 0.5),
    }
    for name, (mean, patchiness, recall, false, unevenness) in kinds.items():
        areas, water = random.uniform(0.6, 1.4, count), random.lognormal(0, unevenness, count)
        true = random.poisson(mean * areas * random.gamma(patchiness**-2, patchiness**2, count))
        found = random.binomial(true, (recall * water).clip(0, 1)) + random.poisson(false * areas / water)
        yield name, Plots(areas, found.astype(float), true.astype(float))


def real(data: Path, predictions: PredictionFolder) -> Iterator[tuple[str, Plots]]:
    samples, scenes = open_dataset(data).samples, defaultdict(list)
    for name, sample in zip(prediction_names(samples), samples, strict=True):
        maps = predictions.read_instances(name), sample.load_labels().instances
        scenes[sample.image.stem.split("-")[0]].append([1, *(len(np.union1d(one, [0])) - 1 for one in maps)])
    return ((name, Plots(*np.array(rows, float).T)) for name, rows in scenes.items() if len(rows) >= 10)


def rendered(scratch: Path) -> Iterator[tuple[str, Plots]]:
    for folder in sorted(scratch.glob("*-model")):
        with Review(folder) as review:
            propose(review, TrueMasks(DatasetFolder(scratch / folder.name.removesuffix("-model"))), sys.maxsize)
            for id in review.next_plots(sys.maxsize):
                review.edit(id, status="reviewed")
            rows = [(row.area, row.found, row.live + row.box + row.shell) for row in review.plots()]
        yield folder.name.removesuffix("-model"), Plots(*np.array(rows, float).T)


def covers(found: Estimate, truth: float) -> bool:
    return found.low - 1e-9 <= truth <= found.high + 1e-9


def dive_covers(plots: Plots, reviewed: int, random: np.random.Generator) -> bool:
    dive = plots.drawn(random)
    return covers(dive.reviewed(reviewed).density(LIVE), dive.density)


def any_dive_covers(populations: Sequence[Plots], reviewed: int, random: np.random.Generator) -> bool:
    return dive_covers(populations[random.integers(len(populations))], reviewed, random)


def dives_cover(populations: Sequence[Plots], reviewed: int, random: np.random.Generator) -> bool:
    """One dive of each population, taken together."""
    dives = [plots.drawn(random) for plots in populations]
    seabed = Seabed([dive.reviewed(reviewed).samples[0] for dive in dives])
    return covers(seabed.total(LIVE).interval(), sum(dive.true.sum() for dive in dives))


def reef_covers(populations: Sequence[Plots], transects: int, random: np.random.Generator) -> bool:
    seabeds = []
    for density in random.gamma(BETWEEN_TRANSECTS**-2, BETWEEN_TRANSECTS**2, transects):
        plots = populations[random.integers(len(populations))]
        dive = plots.drawn(random)
        seabeds.append(dive._replace(areas=dive.areas * plots.density / density).reviewed(10))
    return covers(Transects(seabeds).density(LIVE), 1)


def effort(plots: Plots, random: np.random.Generator) -> tuple[float, bool]:
    """The oysters in the plots that it takes to reach the precision, and whether the interval then covers the truth."""
    dive, count = plots.drawn(random, LONG_DIVE), 3
    while precision_of(found := dive.reviewed(count).density(LIVE)) > PRECISION:
        count = min(count + 1 + count // 20, LONG_DIVE)
    return dive.true[:count].sum(), covers(found, dive.density)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--real", nargs=2, type=Path, action="append", default=[], metavar=("DATA", "PREDICTIONS"))
    parser.add_argument("--rendered", type=Path, metavar="SCRATCH")
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--tiny", action="store_true", help="a few trials, to see that it runs")
    arguments = parser.parse_args()
    trials, random, missed = 10 if arguments.tiny else arguments.trials, np.random.default_rng(1), []
    kinds = {
        "simulated": dict(simulated()),
        "real": {name: plots for data, out in arguments.real for name, plots in real(data, PredictionFolder(out))},
        "rendered": dict(rendered(arguments.rendered)) if arguments.rendered else {},
    }

    def coverage(trial: Callable[..., bool], *given: object, has_oysters: bool = True) -> str:
        share = np.mean([trial(*given, random) for _ in range(trials)])
        # An interval that starts at zero always covers bare ground.
        missed.append(share < TARGET[0] or (share > TARGET[1] and has_oysters))
        return f"{share:.1%}" + ("*" if missed[-1] else "")

    for kind, populations in ((kind, populations) for kind, populations in kinds.items() if populations):
        print(f"\n{kind}: dives, with {', '.join(map(str, REVIEWED))} of {PLOTS} plots reviewed")
        for name, plots in populations.items():
            shares = [coverage(dive_covers, plots, count, has_oysters=plots.true.any()) for count in REVIEWED]
            print(f"  {name} ({plots.true.mean():.1f} a plot, the model {plots.found.mean():.1f}): {', '.join(shares)}")
        blind = [plots._replace(found=0 * plots.found) for plots in populations.values() if plots.true.any()]
        shares = [coverage(any_dive_covers, blind, count) for count in REVIEWED]
        print(f"  any of them, where the model finds nothing: {', '.join(shares)}")
        shares = [coverage(dives_cover, list(populations.values()), count) for count in REVIEWED]
        print(f"  one dive of each, together: {', '.join(shares)}")
        reefs = [plots for plots in populations.values() if plots.true.any()]
        shares = [coverage(reef_covers, reefs, count) for count in TRANSECTS]
        print(f"{kind}: reefs of {', '.join(map(str, TRANSECTS))} transects: {', '.join(shares)}")
        print(f"{kind}: median reviewed oysters for ±{PRECISION:.0%}, and the coverage on stopping there")
        for name, plots in ((name, plots) for name, plots in populations.items() if plots.true.any()):
            both = plots, plots._replace(found=0 * plots.found)
            (ours, hits), (plain, _) = (
                np.transpose([effort(one, random) for _ in range(trials // 10)]) for one in both
            )
            print(f"  {name}: {np.median(ours):.0f} ({hits.mean():.0%}), and without the model {np.median(plain):.0f}")
    print("\n* is outside the target." * any(missed))
    sys.exit(int(any(missed) and not arguments.tiny))


if __name__ == "__main__":
    main()
