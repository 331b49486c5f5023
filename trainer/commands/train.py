"""`oysterforge train`"""

import argparse
from pathlib import Path
from typing import Any

from ..segmentation.networks import ARCHITECTURES
from ..segmentation.recipes import PRESETS
from . import options


def add_parser(subparsers: Any) -> None:
    summary = "train a segmenter on real frames, synthetic ones or both"
    parser = subparsers.add_parser("train", help=summary, description=f"{summary.capitalize()}. Run again to resume.")
    parser.add_argument("--real", type=Path, metavar="DATA", help="labelled frames; a test split is never trained on")
    parser.add_argument(
        "--synthetic", type=Path, nargs="+", action="extend", default=[], metavar="DATA", help="dataset folders"
    )
    parser.add_argument("--valid", type=Path, metavar="DATA", help="sets the thresholds (default: a part of --real)")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the folder for the model")
    text = "a model to go on from, which needs far fewer steps and labels; without RUN, the shipped one"
    parser.add_argument("--from", dest="start", nargs="?", const=True, default=False, metavar="RUN", help=text)
    text = "keep the encoder's features here, for other runs to share (default: in RUN, until training ends)"
    parser.add_argument("--cache", type=Path, metavar="DIR", help=text)
    text = "a folder that `balance` wrote, not the pictures that it took: shows a quarter of the tiles in its waters"
    parser.add_argument("--styles", type=Path, metavar="RUN", help=text)
    parser.add_argument(
        "--architecture", choices=ARCHITECTURES, help="default: proposals, or unet in the paper's preset"
    )
    options.add_network(parser)
    options.add_training(parser, PRESETS)
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    from ..segmentation.training import train

    if tuning := train(**options.keywords(arguments)).tuning:
        print(tuning)
    print(f"The segmenter is in {arguments.out}. Pass it as --model to `predict`, `evaluate` or `survey`.")
