"""The shipped segmenter beyond its test scores.

    segmenter.py speed IMAGES [--baseline CHECKOUT]   all of `predict` without bfloat16, beside another release's
    segmenter.py states DATA                          what each labelled class is called
    segmenter.py sparse SCRATCH                       recall on renders of 5 and of 100 oysters a square metre
    segmenter.py tuning DATA... [--frames 5]          a few frames of each scene tune it, and the others score it
    segmenter.py --tiny

CHECKOUT is a folder named oysterforge. `tuning` leaves any test split alone.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

import oysterforge as of
from oysterforge.trainer.data.folders import spread
from oysterforge.trainer.data.images import find_images
from oysterforge.trainer.labels.labelled import LabelledData
from oysterforge.trainer.labels.splits import by_scene
from oysterforge.trainer.segmentation.metrics import table
from oysterforge.trainer.segmentation.tuning import REPLAY

LEAST_SPEED_UP = 6
WITHOUT_BFLOAT16 = """
from oysterforge.trainer.training import hardware
hardware.has_fast_bfloat16 = lambda device: False
from oysterforge.trainer.cli import main
main()
"""


def processor_seconds() -> float:
    used = psutil.Process().cpu_times()
    return used.children_user + used.children_system


def speed(images: Path, baseline: Path | None, scratch: Path) -> bool:
    of.Segmenter.load()  # Quantises the encoder, if this computer has not done so yet.
    runs, frames, seconds = {"default": (None, []), "--fast": (None, ["--fast"])}, len(find_images(images)), {}
    for name, (checkout, flags) in (runs | ({"baseline": (baseline, [])} if baseline else {})).items():
        words = ["predict", images.resolve(), "--device=cpu", "--out", scratch / name.strip("-"), *flags]
        path = {"PYTHONPATH": str(checkout.resolve().parent)} if checkout else {}
        started, used = time.perf_counter(), processor_seconds()
        subprocess.run([sys.executable, "-c", WITHOUT_BFLOAT16, *words], env=os.environ | path, cwd=scratch, check=True)
        seconds[name], used = time.perf_counter() - started, processor_seconds() - used
        print(f"{name}: {frames / seconds[name]:.2f} frames a second; {used / frames:.3f} processor seconds a frame")
    if baseline:
        print(f"{seconds['baseline'] / seconds['default']:.1f} times the baseline")
    return not baseline or seconds["baseline"] / seconds["default"] >= LEAST_SPEED_UP


def whole(source: Path) -> LabelledData:
    """With all of its classes as oysters."""
    return of.open_dataset(source, of.open_dataset(source).classes)


def states(source: Path, model: of.Segmenter) -> None:
    data = whole(source)
    print(table(of.evaluate(data, model, split="all", classes=data.classes).classes, "class"))


def sparse(scratch: Path, model: of.Segmenter, counts: Sequence[int] = (80, 12)) -> None:
    for density, count in zip((5, 100), counts, strict=True):
        scene = of.Settings.load("reef", {"reef.density": density, "reef.bare_share": 0, "render.samples": 2})
        frames = of.render(scratch / f"density-{density}", scene, count, seed=4242)
        if any(sample.load_labels().instances.any() for sample in frames):
            print(f"{density} a square metre: recall {of.evaluate(frames, model)['all']['recall']}")


def tuning(sources: Sequence[Path], frames: int, model: of.Segmenter, scratch: Path, steps: int | None = None) -> None:
    rows = {}
    for number, data in enumerate(map(whole, sources)):
        for scene, samples in by_scene([replace(one, split=None) for one in data if one.split != "test"]).items():
            if len(samples) < 2 * frames:
                continue
            half = len(samples) // 2  # Neighbouring frames overlap, so the two parts do not interleave.
            given, rest = replace(data, samples=spread(samples[:half], frames)), replace(data, samples=samples[half:])
            started = time.perf_counter()
            tuned = of.train(scratch / f"{number}-{scene}", given, classes=data.classes, start=model, steps=steps)
            row = {"seconds": time.perf_counter() - started, "kept": int(bool(tuned.tuning and tuned.tuning.is_better))}
            for when, one in (("before", model), ("after", tuned)):
                figures = of.evaluate(rest, one, classes=data.classes)["all"]
                row |= {f"{name} {when}": figures[name] for name in ("f1", "count_error")}
            rows[scene] = row
    means = {name: float(np.mean([row[name] or 0 for row in rows.values()])) for name in next(iter(rows.values()))}
    print(table(rows | {"mean": means}))


def tiny(model: of.Segmenter, scratch: Path) -> None:
    frames = of.open_dataset(REPLAY)
    samples = [one for one in frames if one.load_labels().instances.any()][:2]
    for number, sample in enumerate(samples):
        (image := scratch / f"bed-{number}.jpg").write_bytes(sample.image.read_bytes())
        samples[number] = replace(sample, name=image.stem, image=image)
    of.convert(replace(frames, samples=samples), scratch / "two", to="coco")
    speed(samples[0].image, None, scratch)
    states(scratch / "two", model)
    sparse(scratch, model, (1, 1))
    tuning([scratch / "two"], 1, model, scratch, steps=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", nargs="?", choices=["speed", "states", "sparse", "tuning"])
    parser.add_argument("paths", type=Path, nargs="*")
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--frames", type=int, default=5)
    parser.add_argument("--model", default="default")
    parser.add_argument("--tiny", action="store_true", help="only check that every action runs")
    options = parser.parse_args()
    if not (options.tiny or options.paths):
        parser.error("give an action and its folder, or --tiny")
    model = of.Segmenter.load(options.model, float32=True)
    with tempfile.TemporaryDirectory() as scratch:
        match options.action:
            case "speed":
                sys.exit(not speed(options.paths[0], options.baseline, Path(scratch)))
            case "states":
                states(options.paths[0], model)
            case "sparse":
                sparse(options.paths[0], model)
            case "tuning":
                tuning(options.paths, options.frames, model, Path(scratch))
            case _:
                tiny(model, Path(scratch))


if __name__ == "__main__":
    main()
