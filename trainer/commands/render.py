"""`oysterforge render`"""

import argparse
from typing import Any

from ...shared.render_options import SceneOptions, add_render_options
from ..rendering import render_dataset


def add_parser(subparsers: Any) -> None:
    summary = "render a labelled synthetic dataset in Blender"
    parser = subparsers.add_parser("render", help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    add_render_options(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="render on this Dask cluster, into a shared folder")
    parser.set_defaults(handler=handle)


def handle(options: argparse.Namespace) -> None:
    render_dataset(options.out, SceneOptions.from_arguments(options), options.shard, options.scheduler)
