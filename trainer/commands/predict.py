"""`oysterforge predict`"""

import argparse
from pathlib import Path
from typing import Any

from . import options


def add_parser(subparsers: Any) -> None:
    summary = "find the oysters in images of any size"
    parser = subparsers.add_parser("predict", help=summary, description=f"{summary.capitalize()}. Run again to resume.")
    parser.add_argument("images", type=Path, metavar="IMAGES", help="an image, a folder or a .txt list")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets instances, masks and overlays")
    options.add_model(parser)
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    from ..segmentation.prediction import predict

    counts = predict(**options.keywords(arguments)).counts
    print(f"Oysters found: {sum(counts.values())}. Images: {len(counts)}. See {arguments.out / 'overlays'}.")
