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
    text = "keep only these classes, or states such as live and gaping (default: all)"
    parser.add_argument("--classes", nargs="+", default=[], metavar="NAME", help=text)
    text = "percentages of train, valid and test, such as 80/10/10; neighbouring frames stay together"
    parser.add_argument("--split", metavar="SHARES", help=text)
    parser.add_argument("--boxes", action="store_true", help="write every object as a box")
    parser.add_argument("--polygons", action="store_true", help="for COCO: polygons in place of run-length masks")
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    from ..labels.convert import convert

    options = {name: getattr(arguments, name) for name in ("classes", "split", "polygons", "boxes")}
    print(convert(arguments.data, arguments.out, arguments.to, **options))
