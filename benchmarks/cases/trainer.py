"""Training, predicting, scoring, exporting, whole runs and studies, on rendered frames."""

import itertools
import math
import shutil
from pathlib import Path

from cases import Case, Command, kept, oysterforge, python
from oysterforge.shared.dataset import DatasetFolder, frame_name

RENDERS = 48  # The package's own, of 336². Larger sets repeat them.


def frames(count: int, scratch: Path, first: int = 0) -> Path:
    def repeat(path: Path) -> None:
        import oysterforge as of
        from oysterforge.trainer.data.images import write_image
        from oysterforge.trainer.segmentation.tuning import REPLAY

        renders, folder = of.open_dataset(REPLAY), DatasetFolder(path)
        for part in ("images", "instances"):
            (path / part).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            sample, name = renders[(first + number) % len(renders)], frame_name(number)
            # Bytes after a JPEG's end change no pixel, and keep it from being left out as a copy.
            folder.image(name).with_suffix(".jpg").write_bytes(sample.image.read_bytes() + name.encode())
            if number < len(renders):
                write_image(folder.instances(name), sample.load_labels().instances)
            else:
                shutil.copyfile(folder.instances(frame_name(number % len(renders))), folder.instances(name))

    return kept(scratch / f"trainer-frames-{first}-{count}", repeat)


def mosaic(count: int, scratch: Path) -> Path:
    """Its oysters are small, so it is seen in tiles."""

    def make(path: Path) -> None:
        from oysterforge.shared.labels import sheet
        from oysterforge.trainer.data.images import find_images, read_image, write_image

        parts = itertools.cycle(map(read_image, find_images(frames(RENDERS, scratch)).values()))
        write_image(path, sheet(list(itertools.islice(parts, count)), math.isqrt(count), gap=0))

    return kept(scratch / f"trainer-mosaic-{count}.jpg", make)


def predict_in_python(images: str, oyster_px: int = 0) -> None:
    import oysterforge as of
    from oysterforge.trainer.data.images import find_images

    segmenter = of.Segmenter.load()
    for path in find_images(Path(images)).values():
        segmenter(path, oyster_px or None)


def predict(count: int, scratch: Path, out: Path) -> Command:
    return oysterforge("predict", frames(count, scratch), "--out", out)


def predict_fast(count: int, scratch: Path, out: Path) -> Command:
    return [*predict(count, scratch, out), "--fast"]


def segment_mosaic(count: int, scratch: Path, out: Path) -> Command:
    """At a given scale. The pyramid has a limit, so without one the work for a pixel depends on the size."""
    return python(predict_in_python, mosaic(count, scratch), 100)


def segment(count: int, scratch: Path, out: Path) -> Command:
    return python(predict_in_python, frames(count, scratch))


def evaluate(count: int, scratch: Path, out: Path) -> Command:
    return oysterforge("evaluate", frames(count, scratch), "--fast")


def export(kilopixels: int, scratch: Path, out: Path) -> Command:
    return oysterforge("export", "fast", "--size", math.isqrt(1000 * kilopixels), "--out", out.with_suffix(".onnx"))


def train(steps: int, scratch: Path, out: Path, count: int = RENDERS) -> Command:
    return oysterforge("train", "--synthetic", frames(count, scratch), "--preset=fast", "--steps", steps, "--out", out)


def tune(count: int, scratch: Path, out: Path) -> Command:
    return oysterforge("train", "--real", frames(count, scratch), "--from", "--out", out)


def train_on_many(count: int, scratch: Path, out: Path) -> Command:
    return train(5, scratch, out, count)


def train_paper(steps: int, scratch: Path, out: Path) -> Command:
    return [*train(steps, scratch, out), "--preset=paper", "--batch-size=4"]


def run(count: int, scratch: Path, out: Path) -> Command:
    words = "--recipe=fast", "--size=128", "--count", count, "--steps", count
    return oysterforge("run", "--real", frames(10, scratch), *words, "--out", out)


def study(kind: str, steps: int, scratch: Path, out: Path) -> Command:
    words = "--side=64", "--batch-size=2", "--seeds=1", "--steps", steps
    return oysterforge("study", kind, "--real", frames(10, scratch), *words, "--out", out)


def study_recipes(steps: int, scratch: Path, out: Path) -> Command:
    return [*study("recipes", steps, scratch, out), "--models=unet", "--synthetic", frames(20, scratch, first=10)]


def study_ablation(steps: int, scratch: Path, out: Path) -> Command:
    return [*study("ablation", steps, scratch, out), "--parameters=scale", "--count=2"]


CASES = [
    Case("predict", "command line", "frames", 1, 8, predict, level_memory=True),
    Case("predict --fast", "command line", "frames", 1, 20, predict_fast, level_memory=True),
    Case("Segmenter", "Python", "frames", 1, 10, segment, level_memory=True),
    Case("Segmenter, one large picture", "Python", "parts of 336²", 4, 25, segment_mosaic),
    Case("evaluate --fast", "command line", "frames", 1, 10, evaluate, level_memory=True),
    Case("export fast", "command line", "kilopixels", 20, 200, export),
    Case("train --preset fast", "command line", "steps", 2, 15, train),
    Case("train --preset fast, 5 steps", "command line", "frames", 500, 5000, train_on_many, level_memory=True),
    Case("train --from", "command line", "frames", 2, 5, tune),
    Case("train --preset paper, batches of 4", "command line", "steps", 1, 4, train_paper),
    Case("run --recipe fast at 128²", "command line", "frames and steps", 1, 5, run),
    Case("study recipes, UNet at 64²", "command line", "steps", 1, 3, study_recipes),
    Case("study ablation, five values at 64²", "command line", "steps", 1, 4, study_ablation),
]
