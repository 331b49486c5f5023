"""`oysterforge convert`"""

import argparse
from pathlib import Path
from typing import Any

from ..labels.formats import WRITABLE


def add_parser(subparsers: Any) -> None:
    summary = f"write labelled data in another format: {', '.join(WRITABLE)}"
    description = "Write labelled data in another format, with its classes and splits. Run again to resume."
    parser = subparsers.add_parser("convert", help=summary, description=description)
    parser.add_argument("data", type=Path, metavar="DATA", help="a folder, a label file or a .txt list of images")
    parser.add_argument("--to", type=str.lower, choices=WRITABLE, required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets the images and their labels")
    parser.add_argument("--classes", nargs="+", default=[], metavar="NAME", help="keep only these (default: all)")
    parser.add_argument("--polygons", action="store_true", help="for COCO: polygons in place of run-length masks")
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    from ..labels.convert import convert

    print(convert(arguments.data, arguments.out, arguments.to, classes=arguments.classes, polygons=arguments.polygons))
