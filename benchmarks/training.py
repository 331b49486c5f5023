"""Training speed against plain PyTorch loops, on generated frames and random weights.

    python benchmarks/training.py [--device cpu] [--seconds 10] [--compile] [--only segmenter|translator]

Every figure includes reading the frames from PNG files, except those marked "one batch".
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import segmentation_models_pytorch as smp
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from oysterforge.shared import dataset
from oysterforge.shared.files import write_json
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.data.labelled import read_labelled
from oysterforge.trainer.segmentation import recipes as segmentation
from oysterforge.trainer.segmentation.task import Segmentation, TrainingData
from oysterforge.trainer.training.batches import batches, loader_workers
from oysterforge.trainer.training.effort import Effort
from oysterforge.trainer.training.hardware import choose_device, start_accelerator
from oysterforge.trainer.training.loop import start_stepper
from oysterforge.trainer.training.task import Task
from oysterforge.trainer.translation import recipes as translation
from oysterforge.trainer.translation.examples import read_domains
from oysterforge.trainer.translation.networks import published_discriminator, published_generator
from oysterforge.trainer.translation.task import Translation

FRAMES = 400
Step = Callable[[], Tensor]


def generate(folder: dataset.DatasetFolder) -> None:
    random = np.random.default_rng(0)
    write_json(folder.record, {"format": dataset.FORMAT})
    for name in map(dataset.frame_name, range(FRAMES)):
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
        self.folder = folder

    def __len__(self) -> int:
        return 10**8

    def __getitem__(self, number: int) -> tuple[Tensor, Tensor]:
        name = dataset.frame_name(number % FRAMES)
        image, mask = (torch.tensor(np.array(Image.open(path(name)))) for path in (self.folder.image, self.folder.mask))
        return image.permute(2, 0, 1) / 255, mask[None] / 255


def plain_loader(folder: dataset.DatasetFolder, batch_size: int, device: torch.device) -> Callable[[], list[Tensor]]:
    workers = loader_workers(device)
    stream = iter(DataLoader(PlainFrames(folder), batch_size, num_workers=workers, pin_memory=device.type == "cuda"))
    return lambda: [field.to(device, non_blocking=True) for field in next(stream)]


def plain_segmenter(folder: dataset.DatasetFolder, device: torch.device) -> Step:
    network = smp.Unet("tu-resnet18", encoder_weights=None).to(device)
    optimiser, jaccard = torch.optim.Adam(network.parameters(), 1e-3), smp.losses.JaccardLoss("binary")
    load = plain_loader(folder, 32, device)

    def step() -> Tensor:
        images, masks = load()
        optimiser.zero_grad()
        loss = jaccard(network(images), masks)
        loss.backward()
        optimiser.step()
        return loss

    return step


def plain_cut(folder: dataset.DatasetFolder, device: torch.device) -> Step:
    """The published step in eager float32: three optimisers, and keys and queries encoded anew for each domain."""
    generator, discriminator = published_generator(), published_discriminator()
    for parent in (*generator.modules(), *discriminator.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.GroupNorm):
                setattr(parent, name, nn.InstanceNorm2d(layer.num_channels))
    widths = generator.tap_channels.values()
    heads = nn.ModuleList(nn.Sequential(nn.Linear(width, 256), nn.ReLU(), nn.Linear(256, 256)) for width in widths)
    for_g, for_d, for_heads = (
        torch.optim.Adam(network.to(device).parameters(), 2e-4, (0.5, 0.999))
        for network in (generator, discriminator, heads)
    )
    load = plain_loader(folder, 2, device)

    def contrast(before: Tensor, after: Tensor) -> Tensor:
        losses = []
        for head, keys, queries in zip(heads, generator.encode(before), generator.encode(after), strict=True):
            places = torch.randperm(keys[0, 0].numel(), device=device)[:256]
            keys, queries = (functional.normalize(head(f[0].flatten(1).T[places])) for f in (keys, queries))
            losses.append(functional.cross_entropy(queries @ keys.detach().T / 0.07, torch.arange(256, device=device)))
        return torch.stack(losses).mean()

    def step() -> Tensor:
        images = load()[0] * 2 - 1
        (source, target), (fake, identity) = images.chunk(2), generator(images).chunk(2)
        discriminator.requires_grad_(True)
        for_d.zero_grad()
        ((discriminator(fake.detach()).square().mean() + (discriminator(target) - 1).square().mean()) / 2).backward()
        for_d.step()
        discriminator.requires_grad_(False)
        for_g.zero_grad()
        for_heads.zero_grad()
        loss = (discriminator(fake) - 1).square().mean() + (contrast(source, fake) + contrast(target, identity)) / 2
        loss.backward()
        for_g.step()
        for_heads.step()
        return loss

    return step


def ours(build_task: Callable[[], Task], effort: Effort, seconds: float) -> tuple[float, float]:
    """Steps a second with fresh batches, and on one batch that is already on the device."""
    accelerator = start_accelerator(effort.device)
    stepper, numbers = start_stepper(build_task, effort, accelerator), count()
    stream = iter(batches(stepper.task, accelerator, 0, range(10**8)))

    def step(batch: Sequence[Tensor]) -> Tensor:
        return next(iter(stepper(batch, next(numbers), 10**8).values()))

    fed = steps_a_second(lambda: step(next(stream)), seconds)
    batch = next(stream)
    return fed, steps_a_second(lambda: step(batch), seconds / 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--only", choices=("segmenter", "translator"))
    arguments = parser.parse_args()
    device, seconds = choose_device(arguments.device), arguments.seconds
    effort = Effort(device=arguments.device, compiled=arguments.compile)
    torch.backends.cudnn.benchmark = True
    print(torch.cuda.get_device_name() if device.type == "cuda" else device, f"with {os.cpu_count()} cores")

    def compare(model: str, plain: Step, tasks: dict[str, Callable[[], Task]], presets: dict) -> None:
        batch_size = presets["paper"].batch_size
        baseline = steps_a_second(plain, seconds) * batch_size
        print(f"{model}, plain loop: {baseline:.2f} tiles/s of 256²", flush=True)
        for name, build_task in tasks.items():
            fed, unfed = (rate * presets[name].batch_size for rate in ours(build_task, effort, seconds))
            tile = presets[name].tile
            ratio = fed / baseline * (tile / 256) ** 2
            print(f"{model}, {name}: {fed:.2f} tiles/s of {tile}², {ratio:.2f}x the pixels (one batch: {unfed:.2f})")

    with tempfile.TemporaryDirectory() as scratch:
        folder = dataset.DatasetFolder(Path(scratch))
        generate(folder)
        samples = read_labelled(folder.root).samples

        def segmenter(recipe: segmentation.Recipe) -> Callable[[], Task]:
            data = TrainingData.survey([], [samples], [], recipe)
            return lambda: Segmentation(data, replace(recipe, pretrained=False))

        def translator(recipe: translation.Recipe) -> Callable[[], Task]:
            return lambda: Translation(*read_domains(folder.root, folder.root, recipe.cut, ()), recipe)

        for model, plain, build, presets in (
            ("segmenter", plain_segmenter, segmenter, segmentation.PRESETS),
            ("translator", plain_cut, translator, translation.PRESETS),
        ):
            if arguments.only in (None, model):
                compare(model, plain(folder, device), {name: build(presets[name]) for name in presets}, presets)


if __name__ == "__main__":
    main()
