"""`oysterforge app`"""

import argparse
from pathlib import Path
from typing import Any

from .options import keywords


def add_parser(subparsers: Any) -> None:
    summary = "go from footage to a reviewed report, or label pictures, in your browser"
    parser = subparsers.add_parser("app", help=summary, description=f"{summary.capitalize()}.")
    add = parser.add_argument
    text = "a survey, a labelled set or plain pictures (default: choose in the page)"
    add("folder", type=Path, nargs="?", metavar="FOLDER", help=text)
    add("--port", type=int, default=0, metavar="N", help="default: any free one")
    add("--no-browser", dest="browser", action="store_false", help="only print the link")
    add("--model", metavar="RUN", help="your own model, for new surveys and for labelling (default: the shipped one)")
    add("--out", type=Path, metavar="DIR", help="where reviewed labels go (default: FOLDER-reviewed)")
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    from ..app.server import app

    app(**keywords(arguments))
