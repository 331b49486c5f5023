"""`oysterforge meshes`"""

import argparse
from pathlib import Path
from typing import Any

from ...shared.mesh_folder import MESH_FORMATS
from ...shared.render_options import SceneOptions, add_settings_options
from ..meshes import export_meshes


def add_parser(subparsers: Any) -> None:
    summary = "write textured shells or whole reefs, with collision meshes, for simulators"
    parser = subparsers.add_parser("meshes", help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    parser.add_argument("out", type=Path, metavar="OUT", help="the folder of models; run again to resume or extend it")
    parser.add_argument("--count", type=int, metavar="N", help="models (default: 10 shells, or 1 reef)")
    parser.add_argument("--reef", action="store_true", help="whole reefs with their seabed, in place of single shells")
    parser.add_argument("--format", type=str.lower, choices=MESH_FORMATS, default="glb", help="(default: glb)")
    parser.add_argument("--seed", dest="batch.seed", type=int, metavar="S", help="another seed gives other models")
    add_settings_options(parser)
    parser.set_defaults(handler=handle)


def handle(options: argparse.Namespace) -> None:
    scene = SceneOptions.from_arguments(options)
    models = export_meshes(options.out, scene, count=options.count, reef=options.reef, format=options.format)
    count, shells = len(models), sum(len(model.oysters) for model in models)
    print(f"Wrote {count} model{'s' * (count != 1)} with {shells:,} shell{'s' * (shells != 1)} to {options.out}.")
