"""`oysterforge fit`"""

import argparse
from pathlib import Path
from statistics import mean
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
    from ..fitting.run import fit

    result = fit(arguments.sources, arguments.out, textures=arguments.textures, classes=arguments.classes)
    if result.scans:
        rows = [
            (path.name, scan.width, scan.depth, scan.iou, scan.surface_error) for path, scan in result.scans.items()
        ]
        rows.append(("mean", *map(mean, list(zip(*rows, strict=True))[1:])))
        print(f"{'scan':24} width  depth  outline IoU  surface error (all in shell lengths)")
        for name, width, depth, iou, error in rows:
            print(f"{name:24} {width:.3f}  {depth:.3f}  {iou:11.3f}  {error:13.3f}")
    print(f"Wrote {arguments.out}. Render with it through --config.")
