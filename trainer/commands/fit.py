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
    trials = "renders to try when choosing scenes, view, haze and clutter; 0 for none (default: 120)"
    parser.add_argument("--trials", type=int, default=argparse.SUPPRESS, metavar="N", help=trials)
    parser.add_argument("--blender", type=Path, metavar="PROGRAM", help="(default: the bpy package, else from PATH)")
    add_classes(parser)
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    from ..fitting.run import fit

    options = {
        key: value for key, value in vars(arguments).items() if key in ("textures", "classes", "trials", "blender")
    }
    result = fit(arguments.sources, arguments.out, **options)
    if result.scans:
        rows: list[tuple[Any, ...]] = [
            (path.name, scan.width, scan.depth, scan.iou, scan.surface_error) for path, scan in result.scans.items()
        ]
        rows.append(("mean", *map(mean, list(zip(*rows, strict=True))[1:])))
        print(f"{'scan':24} width  depth  outline IoU  surface error (all in shell lengths)")
        for name, width, depth, iou, error in rows:
            print(f"{name:24} {width:.3f}  {depth:.3f}  {iou:11.3f}  {error:13.3f}")
    if result.search:
        before, after = result.search.distance_before, result.search.distance_after
        print(f"The renders' distance from your frames went from {before:.3f} to {after:.3f}. See {result.sheet}.")
    print(f"Wrote {arguments.out}. Render with it through --config.")
