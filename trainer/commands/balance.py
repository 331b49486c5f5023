"""`oysterforge balance`"""

import argparse
from pathlib import Path
from typing import Any

from ..labels.formats import WRITABLE
from ..translation.recipes import STYLE_RECIPE
from . import options


def add_parser(subparsers: Any) -> None:
    summary = "even out a dataset's classes, by repainting images of the rare ones in other water colours"
    parser = subparsers.add_parser("balance", help=summary, description=f"{summary.capitalize()}. Run again to resume.")
    parser.add_argument("data", type=Path, metavar="DATA", help="images with boxes or masks; only `train` grows")
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets the balanced dataset, the styles and a report")
    text = "unlabelled pictures of water colours that the data lacks (`train --styles` takes this command's --out)"
    parser.add_argument("--styles", type=Path, metavar="DIR", help=text)
    text = "your own sorting: a table of image and colour, or a folder with a subfolder for each colour"
    parser.add_argument("--sorting", type=Path, metavar="CSV|DIR", help=text)
    text = "balance only these; the labels of all are kept (default: all)"
    parser.add_argument("--classes", nargs="+", default=(), metavar="NAME", help=text)
    parser.add_argument("--to", type=str.lower, choices=WRITABLE, help="default: the data's own format")
    parser.add_argument("--dry-run", action="store_true", help="show the plan, and write nothing")
    steps = f"steps for each pair of colours (default: {STYLE_RECIPE.steps})"
    options.add_training_options(parser, steps, "train all the styles in about this long, unless --steps is set")
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    from ..balance.run import balance

    print(f"\n{balance(**options.keywords(arguments))}")
