"""`oysterforge evaluate`"""

import argparse
import json
from pathlib import Path
from typing import Any

from . import options


def add_parser(subparsers: Any) -> None:
    summary = "score a segmenter against labelled frames"
    parser = subparsers.add_parser("evaluate", help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument("data", type=Path, metavar="DATA", help="labelled frames")
    options.add_model(parser)
    parser.add_argument("--split", choices=("train", "valid", "test", "all"), help="default: test, valid or else all")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the predictions and their overlays here")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    options.add_classes(parser)
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    from ..segmentation.prediction import evaluate

    result = evaluate(**options.keywords(arguments, "json"))
    if arguments.json:
        print(json.dumps(result.scenes | {"all": result["all"] | {"classes": result.classes}}))
    else:
        print(f"{arguments.data}, {result.split} frames\n{result}")
