"""Whether balancing helps the rare classes of URPC2018: AP with no balancing, plain oversampling and `balance`.

    python benchmarks/balance.py URPC2018 SCRATCH [--styles DIR] [--style-steps 800] [--steps 3000] [--seeds 3]
    python benchmarks/balance.py --tiny

The detector is a small CenterNet on ResNet-18, trained from end to end without colour augmentation, as the paper's are.
Every arm takes the same number of steps, and oversampling repeats the very images that `balance` repaints, so the
two differ in the repainting alone.
"""

import argparse
import contextlib
import io
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import Tensor, nn
from torch.nn import functional

import oysterforge as of
from oysterforge.shared.files import write_text
from oysterforge.shared.formats import BALANCED
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.data.scaling import resized
from oysterforge.trainer.labels.labelled import Sample
from oysterforge.trainer.training.hardware import choose_device, inference_precision, to_network
from oysterforge.trainer.training.pretrained import pretrained
from oysterforge.trainer.translation.discriminators import BACKBONE

TEST_CLIPS = {"G0024172", "G0024173", "G0024174", "GOPR0294", "GP010294", "YDXJ0013", "YN020002", "YN030002"}
CLASSES = ["echinus", "holothurian", "starfish", "scallop"]  # The common one first.
HEIGHT, WIDTH, STRIDE = 256, 448, 8
CROP, BATCH = 160, 8


class Frame(NamedTuple):
    pixels: np.ndarray
    boxes: np.ndarray  # Class, centre and size, in cells of the detector's output.

    @classmethod
    def of(cls, sample: Sample) -> "Frame":
        shapes, size = sample.load_shapes()
        corners = np.reshape([shape.bounds for shape in shapes], (-1, 2, 2)) * (WIDTH, HEIGHT) / size[::-1] / STRIDE
        classes = [CLASSES.index(shape.label) for shape in shapes]
        boxes = np.column_stack([classes, corners.mean(axis=1), corners[:, 1] - corners[:, 0]])
        return cls(resized(sample.load_image(), HEIGHT, WIDTH), boxes)

    def random_crop(self, random: np.random.Generator) -> "Frame":
        """Mirrored half of the time."""
        top, left = random.integers([HEIGHT - CROP + 1, WIDTH - CROP + 1])
        pixels = self.pixels[top : top + CROP, left : left + CROP]
        boxes = self.boxes - np.array([0, left, top, 0, 0]) / STRIDE
        if random.random() < 0.5:
            pixels, boxes[:, 1] = pixels[:, ::-1], CROP / STRIDE - boxes[:, 1]
        return Frame(pixels, boxes[((boxes[:, 1:3] >= 0) & (boxes[:, 1:3] < CROP / STRIDE)).all(axis=1)])

    def targets(self) -> np.ndarray:
        """A Gaussian peak for each object, and near the peak the way to its centre, its log size and their weight."""
        cells = np.indices([side // STRIDE for side in self.pixels.shape[:2]], np.float32)[::-1]
        peaks, shapes, weights = (np.zeros((depth, *cells.shape[1:]), np.float32) for depth in (len(CLASSES), 4, 1))
        for kind, *box in sorted(self.boxes, key=lambda box: -box[3] * box[4]):
            centre, size = np.reshape(box, (2, 2, 1, 1))
            peak = np.exp(-(((cells - np.floor(centre)) / np.maximum(size / 8, 0.5)) ** 2).sum(axis=0) / 2)
            peaks[int(kind)], near = np.maximum(peaks[int(kind)], peak), peak > 0.3
            shapes[:2, near], shapes[2:, near] = (centre - cells - 0.5)[:, near], np.log(size.clip(0.5))[..., 0]
            weights[0, near] = peak[near] / peak[near].sum()
        return np.concatenate([peaks, shapes, weights])


class Detector(nn.Module):
    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device, self.backbone = device, pretrained(BACKBONE, features_only=True, out_indices=(2, 3))
        self.fine, self.coarse, last = nn.Conv2d(128, 64, 1), nn.Conv2d(256, 64, 1), nn.Conv2d(64, len(CLASSES) + 4, 1)
        self.head = nn.Sequential(nn.Conv2d(64, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU(), last)
        nn.init.constant_(last.get_parameter("bias")[: len(CLASSES)], -4)
        self.to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]

    def forward(self, frames: Sequence[Frame]) -> list[Tensor]:
        pixels = torch.from_numpy(np.stack([frame.pixels for frame in frames])).to(self.device)
        with inference_precision(self.device):
            fine, coarse = self.backbone(4 * to_network(pixels) - 2)
            maps = self.head(self.fine(fine) + functional.interpolate(self.coarse(coarse), scale_factor=2))
        return maps.float().cpu().split([len(CLASSES), 4], 1)

    @torch.no_grad()
    def detect(self, frame: Frame) -> np.ndarray:
        """Rows of class, centre, size and confidence."""
        logits, shapes = (maps[0] for maps in self([frame]))
        best = (logits.sigmoid() * (logits == functional.max_pool2d(logits, 3, 1, 1))).flatten().topk(100)
        kind, row, column = torch.unravel_index(best.indices, logits.shape)
        shift, size = shapes[:, row, column].split(2)
        return torch.vstack([kind, torch.stack([column, row]) + 0.5 + shift, size.exp(), best.values]).T.numpy()


def train_detector(frames: Sequence[Frame], steps: int, seed: int, device: torch.device) -> Detector:
    torch.manual_seed(seed)
    detector, random = Detector(device).train(), np.random.default_rng(seed)
    optimiser = torch.optim.AdamW(detector.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps, pct_start=0.15)
    for batch in random.integers(len(frames), size=(steps, BATCH)):
        crops = [frames[number].random_crop(random) for number in batch]
        logits, shapes = detector(crops)
        wanted = torch.from_numpy(np.stack([crop.targets() for crop in crops]))
        peaks, true_shapes, weights = wanted.split([len(CLASSES), 4, 1], 1)
        hit, miss = functional.logsigmoid(logits), functional.logsigmoid(-logits)
        focal = torch.where(peaks == 1, hit * miss.exp() ** 2, miss * hit.exp() ** 2 * (1 - peaks) ** 4)
        loss = ((shapes - true_shapes).abs() * weights).sum() - focal.sum()
        optimiser.zero_grad()
        (loss / weights.sum().clamp(min=1)).backward()
        optimiser.step()
        schedule.step()
    return detector.eval()


def average_precisions(detector: Detector, frames: Sequence[Frame]) -> np.ndarray:
    """Each class's AP at an IoU of 0.5, and then COCO's mean over IoUs."""

    def entries(boxes: Sequence[np.ndarray]) -> list[dict[str, object]]:
        rows = [(image, *row) for image, some in enumerate(boxes) for row in some.tolist()]
        return [
            {"id": number, "image_id": image, "category_id": int(kind), "bbox": [x - w / 2, y - h / 2, w, h]}
            | {"area": w * h, "iscrowd": 0, "score": max(score, default=1)}
            for number, (image, kind, x, y, w, h, *score) in enumerate(rows, 1)
        ]

    with contextlib.redirect_stdout(io.StringIO()):
        truth: Any = COCO()
        ids = {"images": len(frames), "categories": len(CLASSES)}
        truth.dataset = {name: [{"id": number} for number in range(count)] for name, count in ids.items()}
        truth.dataset |= {"info": {}, "annotations": entries([frame.boxes for frame in frames])}
        truth.createIndex()
        scoring = COCOeval(truth, truth.loadRes(entries([*map(detector.detect, frames)])), "bbox")
        scoring.evaluate()
        scoring.accumulate()
    precision = scoring.eval["precision"][..., 0, -1]
    return np.array([precision[0].mean(axis=0), precision.mean(axis=(0, 1))])


def split_by_clip(urpc: Path, data: Path) -> None:
    shutil.copytree(urpc, data, dirs_exist_ok=True, copy_function=shutil.copyfile)
    stems = sorted(path.stem for path in (urpc / "Annotations").glob("*.xml"))
    for split in ("train", "test"):
        members = [stem for stem in stems if (stem.split("_")[0] in TEST_CLIPS) == (split == "test")]
        write_text(data / "ImageSets" / "Main" / f"{split}.txt", "\n".join(members))


def generate(data: Path) -> None:
    """Noise in two water colours, with boxes."""
    random = np.random.default_rng(0)
    write_text(data / "classes.txt", "\n".join(CLASSES))
    for number in range(26):
        split, tint = data / ("train" if number < 24 else "test"), [(0.4, 1, 0.6), (0.3, 0.95, 1)][number % 2]
        picture = resized(random.integers(100, 180, (16, 28, 1), np.uint8), 64, 112)[..., None] * tint
        write_image(split / "images" / f"{number}.png", picture.astype(np.uint8))
        kinds = range(len(CLASSES)) if number > 21 else [0]
        write_text(split / "labels" / f"{number}.txt", "".join(f"{k} {0.2 + k / 5} 0.5 0.1 0.2\n" for k in kinds))


def compare(data: Path, out: Path, options: argparse.Namespace) -> None:
    print(of.balance(data, out, styles=options.styles, steps=options.style_steps, device=options.device))
    splits, copies = of.open_dataset(out).splits, BALANCED.read(out / BALANCED.file)["copies"]
    train, test = ({sample.name: Frame.of(sample) for sample in splits[name]} for name in ("train", "test"))
    by_stem = {Path(name).name: frame for name, frame in train.items()}
    arms = {
        "No balancing": [frame for name, frame in by_stem.items() if name not in copies],
        "Oversampling": [by_stem[copies[name]["of"] if name in copies else name] for name in by_stem],
        "`balance`": list(train.values()),
    }
    objects = np.bincount(np.concatenate([frame.boxes[:, 0] for frame in test.values()]).astype(int))
    titles = [f"{name} ({count})" for name, count in zip(CLASSES, objects, strict=True)]
    print(f"\nAP50 on {len(test)} test frames, as the mean and range over {options.seeds} seeds:\n")
    print("| " + " | ".join(["Training data", *titles, "Three rare classes", "The same, AP50:95"]) + " |")
    print("|" + "---|" * (len(titles) + 3))
    device = choose_device(options.device)
    for arm, frames in arms.items():
        detectors = (train_detector(frames, options.steps, seed, device) for seed in range(options.seeds))
        scores = np.array([average_precisions(detector, [*test.values()]) for detector in detectors])
        columns = [*scores[:, 0].T, *scores[..., 1:].mean(axis=2).T]
        cells = (f"{column.mean():.3f} ({column.min():.3f}–{column.max():.3f})" for column in columns)
        print("| " + " | ".join([f"{arm} ({len(frames)} frames)", *cells]) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("urpc", type=Path, nargs="?")
    parser.add_argument("scratch", type=Path, nargs="?", help="keeps the balanced dataset for the next run")
    parser.add_argument("--styles", type=Path, help="unlabelled pictures of other water")
    parser.add_argument("--style-steps", type=int, help="for each pair of colours")
    parser.add_argument("--steps", type=int, default=3000, help="for each detector")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--tiny", action="store_true", help="only check that this runs, on generated frames")
    options = parser.parse_args()
    if options.tiny:
        options.style_steps, options.steps, options.seeds = 1, 2, 1
        with tempfile.TemporaryDirectory() as scratch:
            generate(Path(scratch, "data"))
            compare(Path(scratch, "data"), Path(scratch, "balanced"), options)
    elif options.scratch:
        split_by_clip(options.urpc, options.scratch / "split")
        compare(options.scratch / "split", options.scratch / "balanced", options)
    else:
        parser.error("give URPC2018 and SCRATCH, or --tiny")


if __name__ == "__main__":
    main()
