"""Options that several commands share. No heavy imports: `--help` reads this."""

import argparse
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ...shared.errors import UserError
from ..segmentation.recipes import SHIPPED
from ..training.options import TrainingOptions

Number = TypeVar("Number", int, float)
MODEL_HELP = "a folder that `train` wrote, or the `model` folder of a `run` (default: the shipped model)"


def above_zero(kind: Callable[[str], Number], most: float = 1e9) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        value = kind(text)
        if not 0 < value <= most:
            raise argparse.ArgumentTypeError(f"must be above zero and at most {most:,.0f}, not {text}")
        return value

    return number


tile_side, batch_size, minutes = above_zero(int, 2048), above_zero(int, 4096), above_zero(float, 500_000)


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"must be from 0 to {2**31 - 1}, not {text}")
    return int(text)


def add_device(parser: argparse.ArgumentParser) -> None:
    choices = ("auto", "cpu", "cuda", "mps")
    parser.add_argument("--device", choices=choices, default="auto", help="auto takes a GPU if there is one")


def model_folder(text: str) -> Path:
    """A shipped model's name stands for its folder, unless the user has a folder of that name."""
    return Path(text) if Path(text).exists() else SHIPPED.get(text, Path(text))


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=model_folder, default=SHIPPED["default"], metavar="RUN", help=MODEL_HELP)
    text = "the shipped fast model, or with --model one look at each frame and not two"
    parser.add_argument("--fast", action="store_true", help=text)
    add_device(parser)


def add_classes(parser: argparse.ArgumentParser) -> None:
    text = "the label classes that are oysters, where there are several"
    parser.add_argument("--classes", nargs="+", default=(), metavar="NAME", help=text)


def add_training_options(parser: argparse.ArgumentParser, steps: str, budget: str) -> None:
    """`steps` and `budget` are the help of those options."""
    parser.add_argument("--steps", type=above_zero(int), metavar="N", help=f"{steps}; a higher number extends a run")
    parser.add_argument("--budget", type=minutes, metavar="MINUTES", help=budget)
    parser.add_argument("--seed", type=seed, default=0, metavar="S", help="default: 0")
    add_device(parser)
    parser.add_argument("--compile", action="store_true", help="compile the networks: pays off in long GPU runs")


def training_options(arguments: argparse.Namespace) -> TrainingOptions:
    return TrainingOptions(arguments.steps, arguments.budget, arguments.seed, arguments.device, arguments.compile)


def add_training(parser: argparse.ArgumentParser, presets: Iterable[str]) -> None:
    """The options of every command that trains one model."""
    parser.add_argument("--preset", choices=list(presets), default="default", help="paper is the published recipe")
    add_training_options(
        parser, "steps to train for (default: the preset's)", "train for about this long, unless --steps is set"
    )
    add_classes(parser)
    parser.add_argument("--tile", type=tile_side, metavar="PIXELS", help="side of the training tiles")
    parser.add_argument("--batch-size", type=batch_size, metavar="N", help="tiles a step, over all processes")
    parser.add_argument("--learning-rate", type=above_zero(float), metavar="RATE", help="at its peak")


def add_network(parser: argparse.ArgumentParser) -> None:
    """The options that choose the segmenter's encoder."""
    parser.add_argument(
        "--encoder", metavar="NAME", help="a timm model: a vit_ one, or for the paper's preset a convolutional one"
    )
    text = "start the paper's encoder from random weights, which needs no download"
    parser.add_argument("--no-pretrained", dest="pretrained", action="store_false", default=None, help=text)


def overridden(preset: Any, arguments: argparse.Namespace, *names: str) -> Any:
    """A preset dataclass, with those of the named options that the user gave."""
    return replace(preset, **{name: value for name in names if (value := getattr(arguments, name)) is not None})


def refuse_inside(out: Path, source: Path) -> None:
    folder = source.parent if source.suffix.lower() in (".yaml", ".yml") else source
    if out.resolve().is_relative_to(folder.resolve()):
        raise UserError(f"{out} lies in {folder}, which would hold each image twice. Put it outside.")


def seconds(text: str) -> float:
    """A time as 90, 1:30 or 0:01:30.5."""
    if not re.fullmatch(r"-?\d+(:[0-5]?\d){0,2}(\.\d+)?", text):
        raise argparse.ArgumentTypeError(f"'{text}' is no time. Write seconds (90) or minutes and seconds (1:30).")
    total = sum(float(part) * 60**place for place, part in enumerate(reversed(text.lstrip("-").split(":"))))
    return -total if text.startswith("-") else total


def add_span(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--start", type=seconds, metavar="TIME", help="skip the descent of each dive: 90 or 1:30")
    parser.add_argument(
        "--end", type=seconds, metavar="TIME", help="stop here; --end=-1:00 is a minute before a dive's end"
    )
