"""How much rendered frames teach about real oysters: the `fast` segmenter at a small size, trained on them alone.

    realism.py REAL FOLDER [FOLDER ...] --out DIR [--seeds 3] [--steps 400] [--side 168]

Each FOLDER is a dataset folder, rendered or translated, or several joined by commas. Scores are on REAL's train and
valid splits, averaged by scene, so they can guide design. Run it again to resume.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from oysterforge.shared.digests import digest
from oysterforge.trainer.labels.labelled import read_labelled
from oysterforge.trainer.segmentation.recipes import PRESETS
from oysterforge.trainer.segmentation.sources import TrainingData
from oysterforge.trainer.training.options import TrainingOptions
from oysterforge.trainer.workflows.study.results import markdown, with_spread
from oysterforge.trainer.workflows.study.trials import Scores, at_size, score_trial, sized

FIGURES = ("iou", "f1", "ap50", "count_bias")


def mean_by_scene(scores: Scores, figure: str) -> float:
    scenes = [figures for scene, figures in scores.items() if scene != "all"] or [scores["all"]]
    return float(np.mean([figures[figure] or 0 for figures in scenes]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("real", type=Path)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--side", type=int, default=168)
    options = parser.parse_args()
    recipe = replace(sized(PRESETS["fast"], options.side), views=options.steps)
    real = at_size([sample for sample in read_labelled(options.real).samples if sample.split != "test"], options.side)
    rows = []
    for folders in options.folders:
        synthetic = [at_size(read_labelled(Path(folder)).samples, options.side) for folder in folders.split(",")]
        data = TrainingData.survey([], synthetic, [], recipe)
        trials = options.out / digest([repr((recipe, options.steps, data.identity(), options.real)).encode()])
        runs = [
            score_trial(
                trials / str(seed), data, recipe, TrainingOptions(options.steps, seed=seed), real, options.out / "cache"
            )
            for seed in range(options.seeds)
        ]
        rows.append([folders, *(with_spread([mean_by_scene(run, figure) for run in runs]) for figure in FIGURES)])
    print(markdown(["frames", *FIGURES], rows))


if __name__ == "__main__":
    main()
