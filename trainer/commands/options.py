"""Options that several commands share. No heavy imports: `--help` reads this."""

import argparse
import re
from collections.abc import Iterable
from typing import Any

from ...shared.render_options import SceneOptions
from ..training.options import DEVICES

MODEL_HELP = "a folder that `train` wrote, or the `model` folder of a `run` (default: the shipped model)"


def keywords(arguments: argparse.Namespace, *less: str) -> dict[str, Any]:
    """The flags as keyword arguments, for a library function whose parameters have the same names."""
    return {name: value for name, value in vars(arguments).items() if name not in ("handler", *less)}


def scene_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    """The same, with the flags of `add_settings_options` as one `scene`."""
    scene_flags = "blend", "preset", "config", "set", "size", "batch.workers", "blender", "scene"
    return keywords(arguments, *scene_flags) | {"scene": SceneOptions.from_arguments(arguments)}


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=DEVICES, default="auto", help="auto takes a GPU if there is one")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="default", metavar="RUN", help=MODEL_HELP)
    text = "the shipped fast model, or with --model one look at each frame and not two"
    parser.add_argument("--fast", action="store_true", help=text)
    add_device(parser)


def add_classes(parser: argparse.ArgumentParser) -> None:
    text = "the label classes that are oysters, where there are several"
    parser.add_argument("--classes", nargs="+", default=(), metavar="NAME", help=text)


def add_training_options(parser: argparse.ArgumentParser, steps: str, budget: str) -> None:
    """`steps` and `budget` are the help of those options."""
    parser.add_argument("--steps", type=int, metavar="N", help=f"{steps}; a higher number extends a run")
    parser.add_argument("--budget", type=float, metavar="MINUTES", help=budget)
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="default: 0")
    add_device(parser)
    parser.add_argument("--compile", action="store_true", help="compile the networks: pays off in long GPU runs")


def add_training(parser: argparse.ArgumentParser, presets: Iterable[str]) -> None:
    """The options of every command that trains one model."""
    text = "a training preset, not one of the scene presets that `render` takes; paper is the published recipe"
    parser.add_argument("--preset", choices=list(presets), default="default", help=text)
    add_training_options(
        parser, "steps to train for (default: the preset's)", "train for about this long, unless --steps is set"
    )
    add_classes(parser)
    parser.add_argument("--tile", type=int, metavar="PIXELS", help="side of the training tiles")
    parser.add_argument("--batch-size", type=int, metavar="N", help="tiles a step, over all processes")
    parser.add_argument("--learning-rate", type=float, metavar="RATE", help="at its peak")


def add_network(parser: argparse.ArgumentParser) -> None:
    """The options that choose the segmenter's encoder."""
    parser.add_argument(
        "--encoder", metavar="NAME", help="a timm model: a vit_ one, or for the paper's preset a convolutional one"
    )
    text = "start the paper's encoder from random weights, which needs no download"
    parser.add_argument("--no-pretrained", dest="pretrained", action="store_false", default=None, help=text)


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
