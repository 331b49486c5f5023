"""The segmenter's scores on real frames, by how many labels it is given. It also builds the shipped model.

    accuracy.py OYSTERS --work DIR [--seeds 3] [--only REGIME ...] [--ship]
    accuracy.py --tiny

OYSTERS holds train/, valid/, test/, train16.txt and no-oysters.txt, and has a folder no-oysters/ beside it.
Every step resumes. Renders and encoder features are shared by all regimes and seeds.
"""

import argparse
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import oysterforge as of
from oysterforge.shared.files import read_json, write_json
from oysterforge.trainer.data.images import find_images
from oysterforge.trainer.segmentation.metrics import Figures
from oysterforge.trainer.segmentation.recipes import SHIPPED
from oysterforge.trainer.segmentation.tuning import REPLAY
from oysterforge.trainer.training.runs import RunFolder

# The shipped model's frames, by preset. Together they have the proportions of `mixed`.
RENDERS = {"mixed": (1000, {"mix.overgrown": 0}), "overgrown": (170, {})}
SIDE, REPLAYED = 336, 48
REGIMES = ("synthetic", "fast", "16+synthetic", "131+synthetic", "16", "131")
FIGURES = ("iou", "f1", "count_error", "count_bias", "ap50", "false_on_seabed", "false_on_reefs")


def train(regime: str, seed: int, data: Path, work: Path, steps: int | None) -> Path:
    regime = "synthetic" if regime == "fast" else regime
    out, (labels, _, tuned) = work / f"{regime}-{seed}", regime.partition("+")
    if not RunFolder(out).model.exists():
        real = {"16": data / "train16.txt", "131": data}.get(labels)
        start = train("synthetic", seed, data, work, steps) if tuned else False
        synthetic = [work / name for name in RENDERS] if "synthetic" in regime else []
        of.train(out, real, synthetic, start=start, steps=steps, seed=seed, cache=work / "features")
    return out


def score(model: Path, fast: bool, data: Path, work: Path) -> dict[str, Figures]:
    if not (path := model / f"scores{'-fast' * fast}.json").exists():
        segmenter = of.Segmenter.load(model, fast=fast, float32=True)
        scores = of.evaluate(data, segmenter, split="test", out=work / f"{model.name}{'-fast' * fast}-test").scenes
        for name, bare in (("seabed", data / "no-oysters.txt"), ("reefs", data.with_name("no-oysters"))):
            counts = [found.count for _, found in segmenter.stream(find_images(bare).values())]
            scores["all"][f"false_on_{name}"] = round(float(np.mean(counts)), 3)
        write_json(path, scores)
    return read_json(path)


def ship(model: Path, renders: Path) -> None:
    """The copy quotes its test scores. Some of its renders go with it, for tuning to replay."""
    ours, shipped, figures = RunFolder(model), RunFolder(SHIPPED), read_json(model / "scores.json")["all"]
    shutil.copyfile(ours.weights, shipped.weights)
    measured = {"on": f"{figures['frames']} real test frames", **figures}
    write_json(shipped.model, read_json(ours.model) | {"measured": measured})
    data = of.open_dataset(renders)
    with tempfile.TemporaryDirectory() as scratch:
        samples = [replace(one, image=Path(scratch, f"{one.image.stem}.jpg")) for one in data[:REPLAYED]]
        for small, sample in zip(samples, data, strict=False):
            Image.fromarray(sample.load_image()).save(small.image, quality=88)
        of.convert(replace(data, samples=samples), converted := Path(scratch, "coco"), to="coco")
        shutil.rmtree(REPLAY)
        shutil.copytree(converted, REPLAY, ignore=shutil.ignore_patterns(".*", "converted.json"))


def measure(data: Path, work: Path, regimes: list[str], seeds: int, steps: int | None = None) -> None:
    rows = [["regime", *FIGURES]]
    for regime in regimes:
        runs = [score(train(regime, seed, data, work, steps), regime == "fast", data, work) for seed in range(seeds)]
        columns = ([run["all"][name] for run in runs] for name in FIGURES)
        rows.append([regime, *(f"{np.mean(one):.3f} ± {np.ptp(one) / 2:.3f}" for one in columns)])
    print("Mean ± half the range over seeds", *("\t".join(row) for row in rows), sep="\n")


def tiny(work: Path) -> None:
    frames = of.open_dataset(REPLAY)
    for split, samples in (("test", frames[:2]), ("train", frames[2:4])):
        of.convert(replace(frames, samples=samples), work / "oysters" / split, to="coco")
    for name in RENDERS:
        shutil.copytree(work / "oysters" / "train", work / name)
    shutil.copytree(work / "oysters" / "test" / "images", work / "no-oysters")
    (work / "oysters" / "no-oysters.txt").write_text(str(frames[0].image))
    measure(work / "oysters", work, ["synthetic"], 1, steps=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--work", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=REGIMES, default=REGIMES)
    parser.add_argument("--ship", action="store_true", help="copy seed 0 of `synthetic` into the package")
    parser.add_argument("--tiny", action="store_true", help="only check that this runs")
    options = parser.parse_args()
    if options.tiny:
        with tempfile.TemporaryDirectory() as scratch:
            return tiny(Path(scratch))
    if not (options.data and options.work):
        parser.error("give OYSTERS and --work, or --tiny")
    size = {"render.width": SIDE, "render.height": SIDE}
    for name, (count, changes) in RENDERS.items():
        of.render(options.work / name, of.Settings.load(name, size | changes), count)
    measure(options.data, options.work, options.only, options.seeds)
    if options.ship:
        ship(options.work / "synthetic-0", options.work / "mixed")


if __name__ == "__main__":
    main()
