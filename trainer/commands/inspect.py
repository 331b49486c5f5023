"""`oysterforge inspect`"""

import argparse
import json
from dataclasses import replace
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
    if arguments.sheet.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise UserError(f"--sheet {arguments.sheet} is no picture's name. End it in .jpg or .png.")

    from ..labels.inspection import check_sheet_path, describe, examine, write_sheet
    from ..labels.labelled import open_labelled

    check_sheet_path(arguments.sheet)
    data = open_labelled(arguments.data)
    if not (data.samples or data.problems.errors):
        data.checked(arguments.data)  # Names the strays, and says that there is nothing else.
    data = data.picking(arguments.classes)
    figures, sound = examine(data)
    if sound:
        write_sheet(arguments.sheet, sound)

    if arguments.json:
        print(json.dumps(figures))
    else:
        print(*describe(figures), "", sep="\n")
        for heading, files in data.problems.warnings.items():
            print(f"{heading}:", *_some(files), sep="\n  ")
        if data.problems.errors:
            print("Errors:", *_some(data.problems.errors), sep="\n  ")
        elif not data.problems.warnings:
            print("No problems found.")
        if reason := replace(data, samples=sound).why_not_trainable():
            print(f"For training: {arguments.data} {reason}")
        if sound:
            print(f"Overlays are in {arguments.sheet}.")
    if data.problems.errors:
        raise UserError(f"{arguments.data} cannot be used until its errors ({len(data.problems.errors)}) are mended.")


def _some(lines: list[str], most: int = 20) -> list[str]:
    return lines[:most] + [f"and {len(lines) - most} more, which --json lists"] * (len(lines) > most)
