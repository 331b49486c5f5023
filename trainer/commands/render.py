import argparse
from typing import Any

from ...shared.errors import UserError
from ...shared.render_options import add_render_options, render_arguments, resolve_settings
from ..rendering import render


def add_parser(subparsers: Any) -> None:
    summary = "render a labelled synthetic dataset in Blender"
    parser = subparsers.add_parser("render", help=summary, description=summary)
    add_render_options(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="render on this Dask cluster, into a shared folder")
    parser.set_defaults(handler=_render)


def _render(options: argparse.Namespace) -> None:
    if not options.scheduler:
        render(options.out, render_arguments(options))
        return
    from ..cluster import render_on_cluster

    if options.shard:
        raise UserError("--scheduler deals out the shards itself. Leave out --shard.")
    if options.blend and options.count is None:
        raise UserError("With --scheduler and --blend, give --count too: this machine does not open the file.")
    count = resolve_settings(options).batch.count
    render_on_cluster(options.scheduler, options.out, render_arguments(options), count)
