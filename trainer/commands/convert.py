"""`oysterforge convert`"""

import argparse
from pathlib import Path
from typing import Any

from . import options


def add_parser(subparsers: Any) -> None:
    summary = "write labelled data as COCO, YOLO or VOC"
    description = "Write labelled data as COCO, YOLO or VOC, with its classes and splits. Run again to resume."
    parser = subparsers.add_parser("convert", help=summary, description=description)
    parser.add_argument("data", type=Path, metavar="DATA", help="a folder, a label file or a .txt list of images")
    parser.add_argument("--to", type=str.lower, choices=("coco", "yolo", "voc"), required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets the images and their labels")
    parser.add_argument("--classes", nargs="+", default=[], metavar="NAME", help="keep only these (default: all)")
    parser.add_argument("--polygons", action="store_true", help="for COCO: polygons in place of run-length masks")
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    options.refuse_inside(arguments.out, arguments.data)

    from ..labels.convert import convert
    from ..labels.labelled import open_labelled

    data = open_labelled(arguments.data)
    data = data.with_backgrounds() if arguments.to == "yolo" else data
    data = data.checked(arguments.data).picking(arguments.classes)
    convert(data, arguments.to, arguments.out, arguments.polygons)
    print(
        f"Wrote {arguments.to.upper()} to {arguments.out}. Images: {len(data.samples)}. Classes: {len(data.classes)}."
    )
