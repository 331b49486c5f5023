"""Whether balancing helps the rare classes of URPC2018: AP with no balancing, plain oversampling and `balance`.

    python benchmarks/balance.py URPC2018 SCRATCH [--styles DIR] [--seeds 3]

The detector is a small CenterNet head on cached DINOv2 features. Every arm takes the same number of steps, and
oversampling repeats the very images that `balance` repaints, so the two differ in the repainting alone.
"""

import argparse
import contextlib
import io
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from oysterforge.shared.files import read_json, write_text
from oysterforge.shared.formats import BALANCED
from oysterforge.trainer.cli import main as oysterforge
from oysterforge.trainer.data.scaling import resized
from oysterforge.trainer.labels.labelled import Sample, open_labelled
from oysterforge.trainer.segmentation.networks.proposals.encoder import Encoder
from oysterforge.trainer.training.hardware import inference_precision

TEST_CLIPS = {"G0024172", "G0024173", "G0024174", "GOPR0294", "GP010294", "YDXJ0013", "YN020002", "YN030002"}
CLASSES = ["echinus", "holothurian", "starfish", "scallop"]
ENCODER = "vit_small_patch14_reg4_dinov2.lvd142m"
HEIGHT, WIDTH, STRIDE = 364, 644, 7
STEPS, BATCH = 800, 8
CPU = torch.device("cpu")


class Frame(NamedTuple):
    features: Tensor
    boxes: np.ndarray  # Class, centre and size, in cells of the head's output.


def split_by_clip(urpc: Path, data: Path) -> None:
    shutil.copytree(urpc, data, dirs_exist_ok=True, copy_function=shutil.copyfile)
    stems = sorted(path.stem for path in (urpc / "Annotations").glob("*.xml"))
    for split in ("train", "test"):
        members = [stem for stem in stems if (stem.split("_")[0] in TEST_CLIPS) == (split == "test")]
        write_text(data / "ImageSets" / "Main" / f"{split}.txt", "\n".join(members))


@torch.no_grad()
def encode(sample: Sample, encoder: Encoder) -> Frame:
    shapes, size = sample.load_shapes()
    corners = np.reshape([shape.bounds for shape in shapes], (-1, 2, 2)) * (WIDTH, HEIGHT) / size[::-1] / STRIDE
    classes = [CLASSES.index(shape.label) for shape in shapes]
    features = encoder(torch.from_numpy(resized(sample.load_image(), HEIGHT, WIDTH))[None])[0]
    return Frame(features, np.column_stack([classes, corners.mean(axis=1), corners[:, 1] - corners[:, 0]]))


def targets(frame: Frame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A Gaussian peak for each object, and near the peak the way to its centre and its log size, with their weights."""
    cells = np.mgrid[: HEIGHT // STRIDE, : WIDTH // STRIDE][::-1].astype(np.float32)
    peaks, shapes, weights = (np.zeros((depth, *cells.shape[1:]), np.float32) for depth in (len(CLASSES), 4, 1))
    for kind, *box in sorted(frame.boxes, key=lambda box: -box[3] * box[4]):
        centre, size = np.reshape(box, (2, 2, 1, 1))
        peak = np.exp(-(((cells - np.floor(centre)) / np.maximum(size / 8, 0.5)) ** 2).sum(axis=0) / 2)
        peaks[int(kind)], near = np.maximum(peaks[int(kind)], peak), peak > 0.3
        shapes[:2, near], shapes[2:, near] = ((centre - cells) / 4)[:, near], np.log(size.clip(0.5))[..., 0]
        weights[0, near] = peak[near] / peak[near].sum()
    return peaks, shapes, weights


def outputs(head: nn.Module, frames: Sequence[Frame]) -> list[Tensor]:
    with inference_precision(CPU):
        maps = head(torch.stack([frame.features for frame in frames]).permute(0, 3, 1, 2))
    return functional.pixel_shuffle(maps.float(), 2).split([len(CLASSES), 4], 1)


def train_head(frames: Sequence[Frame], seed: int) -> nn.Module:
    torch.manual_seed(seed)
    layers = [nn.Conv2d(frames[0].features.shape[-1], 96, 1), nn.GELU(), nn.Conv2d(96, 96, 3, padding=1), nn.GELU()]
    head = nn.Sequential(*layers, last := nn.Conv2d(96, 4 * (len(CLASSES) + 4), 3, padding=1))
    nn.init.constant_(last.bias[: 4 * len(CLASSES)], -4)
    optimiser = torch.optim.AdamW(head.to(memory_format=torch.channels_last).parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=STEPS)
    wanted = [targets(frame) for frame in frames]
    for batch in np.random.default_rng(seed).integers(len(frames), size=(STEPS, BATCH)):
        logits, shapes = outputs(head, [frames[number] for number in batch])
        peaks, true_shapes, weights = (
            torch.from_numpy(np.stack([wanted[n][part] for n in batch])) for part in range(3)
        )
        hit, miss = functional.logsigmoid(logits), functional.logsigmoid(-logits)
        focal = torch.where(peaks == 1, hit * miss.exp() ** 2, miss * hit.exp() ** 2 * (1 - peaks) ** 4)
        loss = ((shapes - true_shapes).abs() * weights).sum() - focal.sum()
        optimiser.zero_grad()
        (loss / weights.sum().clamp(min=1)).backward()
        optimiser.step()
        schedule.step()
    return head


@torch.no_grad()
def detect(head: nn.Module, frame: Frame) -> np.ndarray:
    """Rows of class, centre, size and confidence."""
    logits, shapes = (maps[0] for maps in outputs(head, [frame]))
    best = (logits.sigmoid() * (logits == functional.max_pool2d(logits, 3, 1, 1))).flatten().topk(100)
    kind, row, column = torch.unravel_index(best.indices, logits.shape)
    shift, size = shapes[:, row, column].split(2)
    return torch.vstack([kind, torch.stack([column, row]) + 4 * shift, size.exp(), best.values]).T.numpy()


def average_precisions(head: nn.Module, frames: Sequence[Frame]) -> np.ndarray:
    """Each class's AP at an IoU of 0.5, and then COCO's mean over IoUs."""

    def entries(boxes: Sequence[np.ndarray]) -> list[dict[str, object]]:
        rows = [(image, *row) for image, some in enumerate(boxes) for row in some.tolist()]
        return [
            {"id": number, "image_id": image, "category_id": int(kind), "bbox": [x - w / 2, y - h / 2, w, h]}
            | {"area": w * h, "iscrowd": 0, "score": max(score, default=1)}
            for number, (image, kind, x, y, w, h, *score) in enumerate(rows, 1)
        ]

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        ids = {"images": len(frames), "categories": len(CLASSES)}
        truth.dataset = {name: [{"id": number} for number in range(count)] for name, count in ids.items()}
        truth.dataset |= {"info": {}, "annotations": entries([frame.boxes for frame in frames])}
        truth.createIndex()
        scoring = COCOeval(truth, truth.loadRes(entries([detect(head, frame) for frame in frames])), "bbox")
        scoring.evaluate()
        scoring.accumulate()
    precision = scoring.eval["precision"][..., 0, -1]
    return np.array([precision[0].mean(axis=0), precision.mean(axis=(0, 1))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("urpc", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--styles", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    data, balanced = arguments.scratch / "split", arguments.scratch / "balanced"
    split_by_clip(arguments.urpc, data)
    styles = ["--styles", str(arguments.styles)] if arguments.styles else []
    oysterforge(["balance", str(data), "--out", str(balanced), *styles])

    encoder = Encoder(ENCODER, CPU, arguments.scratch / "features")
    splits, copies = open_labelled(balanced).splits, read_json(balanced / BALANCED.file)["copies"]
    train, test = ({s.name: encode(s, encoder) for s in tqdm(splits[name], "Encoding")} for name in ("train", "test"))
    arms = {
        "No balancing": [frame for name, frame in train.items() if name not in copies],
        "Oversampling": [train[copies[name]["of"] if name in copies else name] for name in train],
        "`balance`": list(train.values()),
    }
    objects = np.bincount(np.concatenate([frame.boxes[:, 0] for frame in test.values()]).astype(int))
    titles = [f"{name} ({count})" for name, count in zip(CLASSES, objects, strict=True)]
    print(f"AP50 on {len(test)} test frames, as the mean and range over {arguments.seeds} seeds:\n")
    print("| " + " | ".join(["Training data", *titles, "Three rare classes", "The same, AP50:95"]) + " |")
    print("|" + "---|" * (len(titles) + 3))
    for arm, frames in arms.items():
        scores = np.array([average_precisions(train_head(frames, s), [*test.values()]) for s in range(arguments.seeds)])
        columns = [*scores[:, 0].T, *scores[..., 1:].mean(axis=2).T]
        cells = (f"{column.mean():.3f} ({column.min():.3f}–{column.max():.3f})" for column in columns)
        print("| " + " | ".join([arm, *cells]) + " |", flush=True)


if __name__ == "__main__":
    main()
