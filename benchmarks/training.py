"""The segmenter's training speed against a plain PyTorch loop, on generated frames.

    python benchmarks/training.py [--device cpu] [--seconds 10] [--compile] [--tiny]

Every figure includes reading the frames from PNG files, except those marked "one batch".
Frozen encoders run at every step, as on a GPU: there is no cache of features.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import count, repeat
from pathlib import Path

import cv2
import numpy as np
import segmentation_models_pytorch as smp
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from oysterforge.shared import dataset
from oysterforge.shared.files import write_json
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.labels.labelled import read_labelled
from oysterforge.trainer.labels.splits import Splits
from oysterforge.trainer.segmentation.recipes import PRESETS, Recipe
from oysterforge.trainer.segmentation.sources import TrainingData
from oysterforge.trainer.segmentation.task import Segmentation
from oysterforge.trainer.training.batches import batches, loader_workers
from oysterforge.trainer.training.hardware import choose_device
from oysterforge.trainer.training.options import TrainingOptions
from oysterforge.trainer.training.stepper import start_stepper

FRAMES = 400
Step = Callable[[], Tensor]


def generate(folder: dataset.DatasetFolder, frames: int = FRAMES) -> None:
    random = np.random.default_rng(0)
    folder.format.write(folder.record, {})
    for name in map(dataset.frame_name, range(frames)):
        instances = np.zeros((256, 256), np.uint16)
        for number in range(1, 16):
            centre, axes = random.integers(0, 256, 2).tolist(), random.integers(12, 36, 2).tolist()
            cv2.ellipse(instances, centre, axes, random.uniform(0, 180), 0, 360, number, -1)
        image = random.integers(40, 100, (256, 256, 3)) + 60 * (instances > 0)[..., None]
        write_image(folder.image(name), image.astype(np.uint8))
        write_image(folder.instances(name), instances)
        write_image(folder.mask(name), instances > 0)
        write_json(folder.frame(name), {})


def steps_a_second(step: Step, seconds: float) -> float:
    on_gpu = step().is_cuda
    for _ in range(100 if on_gpu else 0):
        step()
    step().item()
    started, done = time.perf_counter(), 0
    while time.perf_counter() - started < seconds:
        loss, done = step(), done + 1
    loss.item()
    return done / (time.perf_counter() - started)


class PlainFrames(Dataset):
    def __init__(self, folder: dataset.DatasetFolder) -> None:
        self.folder, self.names = folder, folder.complete_frames()

    def __len__(self) -> int:
        return 10**8

    def __getitem__(self, number: int) -> tuple[Tensor, Tensor]:
        name = self.names[number % len(self.names)]
        image, mask = (torch.tensor(np.array(Image.open(path(name)))) for path in (self.folder.image, self.folder.mask))
        return image.permute(2, 0, 1) / 255, mask[None] / 255


def plain_loader(folder: dataset.DatasetFolder, batch_size: int, device: torch.device) -> Callable[[], list[Tensor]]:
    workers = loader_workers(device)
    stream = iter(DataLoader(PlainFrames(folder), batch_size, num_workers=workers, pin_memory=device.type == "cuda"))
    return lambda: [field.to(device, non_blocking=True) for field in next(stream)]


def plain_segmenter(folder: dataset.DatasetFolder, batch_size: int, device: torch.device) -> Step:
    network = smp.Unet("tu-resnet18", encoder_weights=None).to(device)
    optimiser, jaccard = torch.optim.Adam(network.parameters(), 1e-3), smp.losses.JaccardLoss("binary")
    load = plain_loader(folder, batch_size, device)

    def step() -> Tensor:
        images, masks = load()
        optimiser.zero_grad()
        loss = jaccard(network(images), masks)
        loss.backward()
        optimiser.step()
        return loss

    return step


def ours(data: TrainingData, recipe: Recipe, training: TrainingOptions, seconds: float, fresh: bool) -> float:
    """Steps a second with fresh batches, or else on one batch that is already on the device."""
    stepper, numbers = start_stepper(lambda: Segmentation(data, recipe, training.device), training), count()
    stepper.task.prepare(recipe.steps)
    stream = iter(batches(stepper.task, stepper.accelerator, 0, range(10**8)))
    stream = stream if fresh else repeat(next(stream))
    return steps_a_second(lambda: next(iter(stepper(next(stream), next(numbers), 10**8).values())), seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--tiny", action="store_true", help="only check that this runs")
    arguments = parser.parse_args()
    device, seconds = choose_device(arguments.device), 0.01 if arguments.tiny else arguments.seconds
    presets = {name: PRESETS[name].changed(batch_size=1 if arguments.tiny else None) for name in ("default", "paper")}
    training = TrainingOptions(device=arguments.device, compiled=arguments.compile)
    torch.backends.cudnn.benchmark = True
    print(torch.cuda.get_device_name() if device.type == "cuda" else device, f"with {os.cpu_count()} cores")

    with tempfile.TemporaryDirectory() as scratch:
        folder = dataset.DatasetFolder(Path(scratch))
        generate(folder, 2 if arguments.tiny else FRAMES)
        samples = read_labelled(folder.root).samples
        batch_size = presets["paper"].batch_size
        baseline = steps_a_second(plain_segmenter(folder, batch_size, device), seconds) * batch_size
        print(f"plain loop: {baseline:.2f} tiles/s of 256²", flush=True)
        for name, preset in presets.items():
            recipe = replace(preset, pretrained=name != "paper")
            data = TrainingData.of(Splits([]), [samples], recipe)
            fed, unfed = (ours(data, recipe, training, seconds, fresh) * recipe.batch_size for fresh in (True, False))
            ratio = fed / baseline * (recipe.tile / 256) ** 2
            print(f"{name}: {fed:.2f} tiles/s of {recipe.tile}², {ratio:.2f}x the pixels (one batch: {unfed:.2f})")


if __name__ == "__main__":
    main()
