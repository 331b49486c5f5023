"""`oysterforge render`"""

import argparse
import sys
from typing import Any

from ...shared.errors import UserError
from ...shared.render_options import add_render_options, render_arguments, resolve_settings
from ..rendering import render


def add_parser(subparsers: Any) -> None:
    summary = "render a labelled synthetic dataset in Blender"
    parser = subparsers.add_parser("render", help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    add_render_options(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="render on this Dask cluster, into a shared folder")
    parser.set_defaults(handler=handle)


def handle(options: argparse.Namespace) -> None:
    if not options.scheduler:
        render(options.out, render_arguments(options))
        return
    from ..cluster import render_on_cluster

    if options.shard:
        raise UserError("--scheduler deals out the shards itself. Leave out --shard.")
    if options.blend and options.count is None:
        raise UserError("With --scheduler and --blend, give --count too: this machine does not open the file.")
    settings = resolve_settings(options)
    for warning in [] if options.blend else settings.without_effect():  # The workers' own go to their logs
        print(f"warning: {warning}", file=sys.stderr)
    render_on_cluster(options.scheduler, options.out, render_arguments(options), settings.batch.count)
