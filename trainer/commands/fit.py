"""`oysterforge fit`"""

import argparse
from pathlib import Path
from typing import Any

from .options import add_classes


def add_parser(subparsers: Any) -> None:
    summary = "fit scene settings to shell scans or to your own frames"
    parser = subparsers.add_parser("fit", help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument(
        "sources", type=Path, nargs="+", metavar="SCANS|DATA", help="scans, labelled data, photos or videos"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="SETTINGS.toml", help="a new file, for --config")
    parser.add_argument("--textures", type=Path, metavar="DIR", help="also cut textures from labelled frames into DIR")
    add_classes(parser)
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    from ..fitting.sources import fit_sources

    fit_sources(arguments.sources, arguments.out, arguments.textures, arguments.classes)
    print(f"Wrote {arguments.out}. Render with it through --config.")
