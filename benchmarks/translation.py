"""The translator's speed against a plain form of the published recipe, whether labels stay true, and whether it helps.

    translation.py speed [--seconds 10] [--presets paper] [--float32] [--compile]
    translation.py planted SYNTHETIC TRANSLATOR
    translation.py judged SYNTHETIC TRANSLATOR [--judge RUN]
    translation.py site SYNTHETIC REAL --scene NAME --out DIR [--presets fast paper] [--steps N] [--seeds 3]
    translation.py --tiny

`speed` uses generated frames, and includes reading them from PNG files. `planted` spoils translated frames and counts
how many the drift check finds. `judged` scores a segmenter that never saw translated frames, before and after.
`site` aims a translator at one scene's `train` frames, without their labels. It then trains segmenters on the renders
and on their translations, and scores them on that scene's `valid` frames.
"""

import argparse
import contextlib
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, cycle, product
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional
from training import Step, steps_a_second

import oysterforge as of
from oysterforge.shared.dataset import DatasetFolder, frame_name
from oysterforge.shared.files import write_json
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.labels.labelled import Sample, read_labelled
from oysterforge.trainer.labels.splits import by_scene, images_of
from oysterforge.trainer.segmentation.metrics import MatchStatistics
from oysterforge.trainer.segmentation.prediction import score
from oysterforge.trainer.segmentation.segmenter import Segmenter
from oysterforge.trainer.training import hardware
from oysterforge.trainer.training.batches import batches
from oysterforge.trainer.training.options import TrainingOptions
from oysterforge.trainer.training.stepper import start_stepper
from oysterforge.trainer.translation.discriminators import published_discriminator
from oysterforge.trainer.translation.drift import measure_drift
from oysterforge.trainer.translation.examples import frame_domains, read_domains
from oysterforge.trainer.translation.networks import published_generator
from oysterforge.trainer.translation.recipes import PRESETS, Recipe
from oysterforge.trainer.translation.task import Translation
from oysterforge.trainer.translation.training import train_on_domains
from oysterforge.trainer.translation.translator import Translator, to_input

SMALLEST_PLANTED = 400  # Pixels of an oyster.


def generate(root: Path, frames: int, side: int, tint: tuple[float, ...] = (1, 1, 1)) -> DatasetFolder:
    """A dataset folder of pale ellipses on noise."""
    random, folder = np.random.default_rng([side, frames]), DatasetFolder(root)
    folder.format.write(folder.record, {})
    for name in map(frame_name, range(frames)):
        instances = np.zeros((side, side), np.uint16)
        for number in range(1, side // 16):
            centre, axes = random.integers(0, side, 2).tolist(), random.integers(12, 24, 2).tolist()
            cv2.ellipse(instances, centre, axes, random.uniform(0, 180), 0, 360, [number], -1)
        image = (random.integers(40, 100, (side, side, 3)) + 60 * (instances > 0)[..., None]) * tint
        write_image(folder.image(name), image.astype(np.uint8))
        write_image(folder.instances(name), instances)
        write_image(folder.mask(name), instances > 0)
        write_json(folder.frame(name), {"oysters": []})
    return folder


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
    names = cycle(folder.complete_frames())

    def contrast(before: Tensor, after: Tensor) -> Tensor:
        losses = []
        for head, keys, queries in zip(heads, generator.encode(before), generator.encode(after), strict=True):
            places = torch.randperm(keys[0, 0].numel(), device=device)[:256]
            own = torch.arange(len(places), device=device)
            keys, queries = (functional.normalize(head(f[0].flatten(1).T[places])) for f in (keys, queries))
            losses.append(functional.cross_entropy(queries @ keys.detach().T / 0.07, own))
        return torch.stack(losses).mean()

    def step() -> Tensor:
        pixels = np.stack([of.read_image(folder.image(next(names))) for _ in range(2)])
        images = to_input(torch.from_numpy(pixels).to(device)).contiguous()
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


def timed(step: Step, seconds: float) -> np.ndarray:
    """Seconds a step, by the clock and of processor time. Other programs disturb the second far less."""
    costs = []

    def measured() -> Tensor:
        started, loss = time.process_time(), step()
        costs.append(time.process_time() - started)
        return loss

    return np.array([1 / steps_a_second(measured, seconds), np.median(costs[1:])])


def our_step(folder: DatasetFolder, recipe: Recipe, options: TrainingOptions) -> Step:
    domains = read_domains(folder.root, folder.root, recipe.cut, ())
    stepper, numbers = start_stepper(lambda: Translation(*domains, recipe, options.device), options), count()
    stream = iter(batches(stepper.task, stepper.accelerator, 0, range(10**8)))
    return lambda: stepper(next(stream), next(numbers), 10**8)["adversarial"]


def speed(arguments: argparse.Namespace) -> None:
    device, seconds, tile = hardware.choose_device(arguments.device), arguments.seconds, arguments.tile
    training = TrainingOptions(device=arguments.device, compiled=arguments.compile)
    torch.backends.cudnn.benchmark = True
    if arguments.float32:
        mock.patch.object(hardware, "has_fast_bfloat16", return_value=False).start()
    print(torch.cuda.get_device_name() if device.type == "cuda" else device, f"with {torch.get_num_threads()} threads")
    with tempfile.TemporaryDirectory() as scratch:
        folder = generate(Path(scratch, "frames"), arguments.count, tile)
        baseline = timed(plain_cut(folder, device), seconds)
        print("plain CUT: {:.3f} s a step ({:.3f} s of processor time)".format(*baseline), flush=True)
        for preset in arguments.presets:
            recipe = replace(PRESETS[preset], tile=min(PRESETS[preset].tile, tile))
            cost = timed(our_step(folder, recipe, training), seconds)
            ratio = baseline / cost * recipe.batch_size * (recipe.tile / tile) ** 2
            line = "{}: {:.3f} s a step ({:.3f}), {:.2f} times the pixels a second ({:.2f})"
            print(line.format(preset, *cost, *ratio), flush=True)
        if "default" in arguments.presets:
            run = Path(scratch, "run")
            of.train_translator(folder.root, folder.root, run, tile=32, steps=1, device=arguments.device)
            started = time.perf_counter()
            of.translate(run, folder.root, Path(scratch, "out"), device=arguments.device)
            rate = arguments.count / (time.perf_counter() - started)
            print(f"default, applied with its check and files: {rate:.1f} frames/s")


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
            MatchStatistics.of_frame(judge(version(sample.load_image(), sample.name)), sample.load_labels())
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


def site(arguments: argparse.Namespace) -> None:
    real, out, device = read_labelled(arguments.real), arguments.out, arguments.device
    footage, scored = (by_scene(real.splits.get(split, []))[arguments.scene] for split in ("train", "valid"))
    if not (footage and scored):
        raise SystemExit(f"{arguments.real} needs train and valid frames whose names start with {arguments.scene}-.")
    every = read_labelled(arguments.synthetic)
    renders = replace(every, samples=every.samples[-arguments.count :])
    recipe = replace(PRESETS["default"], tile=min(PRESETS["default"].tile, arguments.tile or 128))
    domains = frame_domains(images_of(renders.samples), images_of(footage))
    train_on_domains(out / "translator", *domains, recipe, TrainingOptions(arguments.translation_steps, device=device))
    translator, translated = Translator.load(out / "translator", device), []
    for sample in renders.samples:
        before, path = sample.load_image(), out / "translated" / sample.image.name
        if not path.exists():
            write_image(path, translator(before, sample.name))
        if not measure_drift(before, of.read_image(path), sample.load_labels().instances).reasons():
            translated.append(replace(sample, image=path))
    print(f"{len(footage)} frames are the target, and {len(scored)} are scored. Mean and range over seeds.")
    print(f"{len(translated)} of {len(renders.samples)} translations keep their labels.\n")
    print("| Network | Trained on | IoU | F1 | AP50 | Count error |\n" + "|---" * 6 + "|")
    arms = {"renders": renders, "translations": replace(renders, samples=translated)}
    options = {name: getattr(arguments, name) for name in ("steps", "batch_size", "tile", "device")}
    for preset, (arm, data) in product(arguments.presets, arms.items()):
        rows = []
        for seed in range(arguments.seeds):
            model = of.train(out / f"{preset}-{arm}-{seed}", synthetic=data, preset=preset, seed=seed, **options)
            figures = score(model, scored)["all"]
            rows.append([figures[name] for name in ("iou", "f1", "ap50", "count_error")])
        cells = (f"{c.mean():.3f} ({c.min():.3f}–{c.max():.3f})" for c in np.array(rows, float).T)
        print("| " + " | ".join([preset, arm, *cells]) + " |", flush=True)


def tiny_commands(scratch: Path) -> list[str]:
    """Every action at its smallest, on generated frames. The commands run in `scratch`."""
    renders, real = generate(scratch / "renders", 8, 112), generate(scratch / "green", 4, 112, (0.4, 1, 0.6))
    for name, split in zip(real.complete_frames(), cycle(["train", "valid"])):
        for layer in (real.image(name), real.instances(name)):
            write_image(scratch / "real" / split / layer.parent.name / f"green-{name}.png", np.array(Image.open(layer)))
    of.train_translator(renders.root, real.root, scratch / "translator", method="colour")
    return [
        "speed --seconds 0.001 --count 2 --tile 32",
        "planted renders translator --count 2",
        "judged renders translator --count 1 --judge fast",
        "site renders real --scene green --out o --presets fast --translation-steps 1 --steps 1 --seeds 1 --tile 112",
    ]


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tiny", action="store_true", help="only check that every action runs")
    actions = parser.add_subparsers()
    for action in (speed, planted, judged, site):
        options = actions.add_parser(action.__name__)
        options.set_defaults(action=action)
        options.add_argument("--device", default="auto")
        options.add_argument("--count", type=int, default=200, help="frames: the last ones of SYNTHETIC")
        if action is speed:
            options.add_argument("--seconds", type=float, default=10)
            options.add_argument("--tile", type=int, default=256)
            options.add_argument("--presets", choices=PRESETS, nargs="+", default=[*PRESETS])
            options.add_argument("--compile", action="store_true")
            options.add_argument("--float32", action="store_true", help="on a CPU, without bfloat16")
            continue
        options.add_argument("synthetic", type=Path)
        options.add_argument("real" if action is site else "translator", type=Path)
        if action is judged:
            options.add_argument("--judge", default="default", help="default: the shipped model")
        if action is site:
            options.add_argument("--scene", required=True, help="the start of its frames' names, up to a hyphen")
            options.add_argument("--out", type=Path, required=True, help="keeps the models for the next run")
            options.add_argument("--presets", nargs="+", default=["fast", "paper"], help="the segmenters'")
            options.add_argument("--seeds", type=int, default=3, help="of the segmenters")
            for option in ("--translation-steps", "--steps", "--batch-size", "--tile"):
                options.add_argument(option, type=int, help="default: the preset's")
    return parser


def main() -> None:
    arguments = (parser := build_parser()).parse_args()
    if arguments.tiny:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            for command in tiny_commands(Path(scratch)):
                (arguments := parser.parse_args(command.split())).action(arguments)
    elif "action" in arguments:
        arguments.action(arguments)
    else:
        parser.error("give an action, or --tiny")


if __name__ == "__main__":
    main()
