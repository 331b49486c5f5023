"""The segmenter's scores on real frames, by how many labels it is given. It also builds the shipped models.

    accuracy.py OYSTERS --work DIR [--seeds 3] [--only REGIME ...] [--ship]

OYSTERS holds train/, valid/, test/, train16.txt and no-oysters.txt. Every step is a command that a user can run, and
each resumes. Renders and encoder features are shared by all regimes and seeds.
"""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from oysterforge.shared.files import read_json, write_json
from oysterforge.trainer.cli import main as oysterforge
from oysterforge.trainer.data.images import find_images, read_image
from oysterforge.trainer.labels.labelled import read_labelled
from oysterforge.trainer.segmentation.metrics import Figures
from oysterforge.trainer.segmentation.prediction import evaluate
from oysterforge.trainer.segmentation.recipes import SHIPPED
from oysterforge.trainer.segmentation.segmenter import Segmenter
from oysterforge.trainer.training.runs import RunFolder

RENDERS = {"reef": (1000, 0), "clusters": (500, 5), "silted": (400, 6), "barren": (400, 5)}  # Frames and seed.
REGIMES = ("synthetic", "fast", "16+synthetic", "131+synthetic", "16", "131")
FIGURES = ("iou", "f1", "count_error", "count_bias", "ap50", "ap", "false_oysters", "false_cover")


def train(regime: str, seed: int, data: Path, work: Path) -> Path:
    out, synthetic = work / f"{regime}-{seed}", ["--synthetic", *(work / name for name in RENDERS)]
    labels, _, tuned = regime.partition("+")
    words = {
        "synthetic": [*synthetic, "--valid", data],
        "fast": [*synthetic, "--valid", data, "--preset", "fast"],
        "16": ["--real", data / "train16.txt"],
        "131": ["--real", data],
    }[labels]
    if tuned:
        words += [*synthetic, "--from", train("synthetic", seed, data, work)]
    if not RunFolder(out).model.exists():
        oysterforge(
            [str(word) for word in ("train", *words, "--seed", seed, "--cache", work / "features", "--out", out)]
        )
    return out


def score(model: Path, data: Path, cache: Path) -> dict[str, Figures]:
    if not (path := model / "scores.json").exists():
        segmenter = Segmenter.load(model, cache=cache)
        if not read_json(RunFolder(model).record)["data"]["synthetic"]:  # It borrowed a gate that renders taught.
            segmenter.finder = replace(segmenter.finder, thresholds=replace(segmenter.finder.thresholds, gate=-100))
        scores = evaluate(segmenter, read_labelled(data).splits["test"])
        bare = (segmenter(read_image(image)) for image in find_images(data / "no-oysters.txt").values())
        oysters, cover = np.mean([(len(one.confidences), (one.instances > 0).mean()) for one in bare], axis=0)
        scores["all"] |= {"false_oysters": round(oysters, 3), "false_cover": round(cover, 4)}
        write_json(path, scores)
    return read_json(path)


def ship(model: Path, name: str) -> None:
    """The copy quotes its test scores, which say more than those of the frames that set its thresholds."""
    ours, shipped, figures = RunFolder(model), RunFolder(SHIPPED[name]), read_json(model / "scores.json")["all"]
    shutil.copyfile(ours.weights, shipped.weights)
    measured = {"on": f"{figures['frames']} real test frames", **figures}
    write_json(shipped.model, read_json(ours.model) | {"measured": measured})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=REGIMES, default=REGIMES)
    parser.add_argument("--ship", action="store_true", help="copy seed 0 of `synthetic` and `fast` into the package")
    options = parser.parse_args()
    data, work = options.data, options.work

    for name, (count, seed) in RENDERS.items():
        oysterforge(["render", str(work / name), f"--preset={name}", f"--count={count}", f"--seed={seed}"])
    rows = []
    for regime in options.only:
        runs = [score(train(regime, seed, data, work), data, work / "features") for seed in range(options.seeds)]
        columns = ([run["all"][name] for run in runs] for name in FIGURES)
        rows.append([regime, *(f"{np.mean(one):.3f} ± {np.ptp(one) / 2:.3f}" for one in columns)])
    print("Mean ± half the range over seeds", *("\t".join(row) for row in [["regime", *FIGURES], *rows]), sep="\n")
    if options.ship:
        ship(work / "synthetic-0", "default")
        ship(work / "fast-0", "fast")


if __name__ == "__main__":
    main()
