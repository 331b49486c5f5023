"""`oysterforge inspect`"""

import argparse
import json
from pathlib import Path
from typing import Any

from ...shared.errors import UserError
from . import options


def add_parser(subparsers: Any) -> None:
    summary = "check labelled data, and draw a sheet of its overlays"
    parser = subparsers.add_parser("inspect", help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument("data", type=Path, metavar="DATA", help="a folder, a label file or a .txt list of images")
    parser.add_argument(
        "--sheet", type=Path, default=Path("inspect-sheet.jpg"), metavar="FILE", help="default: %(default)s"
    )
    parser.add_argument("--json", action="store_true", help="print the figures and every problem as JSON")
    options.add_classes(parser)
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    from ..labels.inspection import inspect

    found = inspect(arguments.data, classes=arguments.classes, sheet=arguments.sheet)
    print(json.dumps(found.figures()) if arguments.json else found)
    if found.errors:
        raise UserError(f"{arguments.data} cannot be used until its errors ({len(found.errors)}) are mended.")
