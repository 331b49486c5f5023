"""The translator's speed against a plain form of the published recipe, and whether labels stay true.

    translation.py speed [--device cpu] [--seconds 10] [--presets paper] [--float32] [--compile]
    translation.py planted SYNTHETIC TRANSLATOR
    translation.py judged SYNTHETIC TRANSLATOR [--judge RUN]

`speed` uses generated frames, and includes reading them from PNG files. `planted` spoils translated frames and counts
how many the drift check finds. `judged` scores a segmenter that never saw translated frames, before and after.
"""

import argparse
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from training import FRAMES, Step, generate, ours, plain_loader, steps_a_second

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.trainer.labels.labelled import Sample, read_labelled
from oysterforge.trainer.segmentation.metrics import MatchStatistics
from oysterforge.trainer.segmentation.segmenter import Segmenter
from oysterforge.trainer.training import hardware
from oysterforge.trainer.training.options import TrainingOptions
from oysterforge.trainer.translation.apply import translate_dataset
from oysterforge.trainer.translation.discriminators import published_discriminator
from oysterforge.trainer.translation.drift import measure_drift
from oysterforge.trainer.translation.examples import read_domains
from oysterforge.trainer.translation.networks import published_generator
from oysterforge.trainer.translation.recipes import PRESETS
from oysterforge.trainer.translation.task import Translation
from oysterforge.trainer.translation.training import train_on_domains
from oysterforge.trainer.translation.translator import Translator

SMALLEST_PLANTED = 400  # Pixels of an oyster.


def plain_cut(folder: DatasetFolder, device: torch.device) -> Step:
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


def speed(arguments: argparse.Namespace) -> None:
    device, seconds = hardware.choose_device(arguments.device), arguments.seconds
    training = TrainingOptions(device=arguments.device, compiled=arguments.compile)
    torch.backends.cudnn.benchmark = True
    if arguments.float32:
        mock.patch.object(hardware, "has_fast_bfloat16", return_value=False).start()
    print(torch.cuda.get_device_name() if device.type == "cuda" else device, f"with {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        folder, run = DatasetFolder(Path(scratch, "frames")), Path(scratch, "run")
        generate(folder)
        baseline = steps_a_second(plain_cut(folder, device), seconds)
        print(f"plain CUT: {1 / baseline:.3f} s a step", flush=True)

        def compare(preset: str) -> None:
            recipe = PRESETS[preset]
            domains = read_domains(folder.root, folder.root, recipe.cut, ())
            rate = ours(lambda: Translation(*domains, recipe), training, seconds)
            ratio = rate * recipe.batch_size * (recipe.tile / 256) ** 2 / baseline
            print(f"{preset}: {1 / rate:.3f} s a step, {ratio:.2f} times the pixels a second", flush=True)

        for preset in arguments.presets:
            compare(preset)
        if "default" not in arguments.presets:
            return
        domains = read_domains(folder.root, folder.root, "frames", ())
        train_on_domains(run, *domains, PRESETS["default"], replace(training, steps=1, compiled=False))
        started = time.perf_counter()
        translate_dataset(Translator.load(run, arguments.device), folder.root, Path(scratch, "out"))
        print(f"default, applied with its check and files: {FRAMES / (time.perf_counter() - started):.1f} frames/s")


def last_frames(arguments: argparse.Namespace) -> list[Sample]:
    return read_labelled(arguments.synthetic).samples[-arguments.count :]


def pasted(image: np.ndarray, patch: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """With a soft edge, as a network would draw it."""
    opacity = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1)[..., None]
    return (image * (1 - opacity) + patch * opacity).round().astype(np.uint8)


def spoilt(
    image: np.ndarray, instances: np.ndarray, donor: tuple[np.ndarray, np.ndarray], random: np.random.Generator
) -> Iterator[tuple[str, np.ndarray]]:
    """The picture with each fault that it has room for. `donor` is a frame in the same colours, and its labels."""

    def some_oyster(labels: np.ndarray, allowed: Callable[[np.ndarray], bool]) -> np.ndarray | None:
        masks = [labels == number for number in random.permutation(np.unique(labels[labels > 0]))]
        return next((mask for mask in masks if mask.sum() >= SMALLEST_PLANTED and allowed(mask)), None)

    def warped(layer: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        return cv2.warpAffine(layer, matrix, layer.shape[1::-1], borderMode=cv2.BORDER_REFLECT)

    if (mask := some_oyster(instances, lambda mask: True)) is not None:
        around = cv2.dilate(mask.view(np.uint8), np.ones((7, 7), np.uint8))
        erased = cv2.inpaint(image, around, 5, cv2.INPAINT_TELEA)
        yield "one oyster erased", erased
        angle, centre = random.uniform(0, 2 * np.pi), np.argwhere(mask).mean(0)[::-1]
        shifts = {n: np.array([[1, 0, n * np.cos(angle)], [0, 1, n * np.sin(angle)]]).round() for n in (3, 6)}
        yield "frame shifted by 3 pixels", warped(image, shifts[3])
        changes = {f"one oyster shifted by {n} pixels": matrix for n, matrix in shifts.items()}
        changes["one oyster grown by a quarter"] = cv2.getRotationMatrix2D(centre.tolist(), 0, 1.25)
        for fault, matrix in changes.items():
            yield fault, pasted(erased, warped(image, matrix), warped(around, matrix))
    if (mask := some_oyster(donor[1], lambda mask: (instances[mask] > 0).mean() < 0.1)) is not None:
        yield "one oyster invented", pasted(image, donor[0], mask)


def planted(arguments: argparse.Namespace) -> None:
    translator, samples = Translator.load(arguments.translator, arguments.device), last_frames(arguments)
    random, failed = np.random.default_rng(0), defaultdict(list)
    for sample, other in zip(samples, [samples[-1], *samples], strict=False):
        before, instances = sample.load_image(), sample.load_labels().instances
        after = translator(before, sample.name)
        donor = translator(other.load_image(), sample.name), other.load_labels().instances
        for fault, picture in [("no fault", after), *spoilt(after, instances, donor, random)]:
            failed[fault].append(bool(measure_drift(before, picture, instances).reasons()))
    for fault, results in failed.items():
        print(f"{fault}: {sum(results)} of {len(results)} set aside ({np.mean(results):.0%})")


def judged(arguments: argparse.Namespace) -> None:
    translator, judge = Translator.load(arguments.translator, arguments.device), Segmenter.load(arguments.judge)
    for title, version in {"renders": Translator(None), "translated": translator}.items():
        tallies = [
            MatchStatistics.of_frame(judge(version(sample.load_image(), sample.name)).instances, sample.load_labels())
            for sample in last_frames(arguments)
        ]
        figures, bare = (
            MatchStatistics.total(tallies).figures(),
            MatchStatistics.total(tally for tally in tallies if not tally.labelled),
        )
        print(
            f"{title}: IoU {figures['iou']}, F1 {figures['f1']}. On {bare.frames} frames without oysters it finds "
            f"{bare.found}, in {bare.union / max(bare.frames, 1):.2%} of the pixels",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    actions = parser.add_subparsers(required=True)
    for action in (speed, planted, judged):
        options = actions.add_parser(action.__name__)
        options.set_defaults(action=action)
        options.add_argument("--device", default="auto")
        if action is speed:
            options.add_argument("--seconds", type=float, default=10)
            options.add_argument("--presets", choices=PRESETS, nargs="+", default=[*PRESETS])
            options.add_argument("--compile", action="store_true")
            options.add_argument(
                "--float32", action="store_true", help="on a CPU, without bfloat16, like the plain loop"
            )
        else:
            options.add_argument("synthetic", type=Path)
            options.add_argument("translator", type=Path)
            options.add_argument("--count", type=int, default=200, help="the folder's last frames")
        if action is judged:
            options.add_argument("--judge", default="default", help="default: the shipped model")
    arguments = parser.parse_args()
    arguments.action(arguments)


if __name__ == "__main__":
    main()
