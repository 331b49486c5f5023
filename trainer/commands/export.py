"""`oysterforge export`"""

import argparse
from pathlib import Path
from typing import Any

from ...shared.render_options import parse_size
from . import options


def add_parser(subparsers: Any) -> None:
    summary = "write a segmenter as one ONNX file, for a vehicle's computer"
    parser = subparsers.add_parser("export", help=summary, description=f"Write{summary.removeprefix('write')}.")
    parser.add_argument("model", nargs="?", default="default", metavar="RUN", help=options.MODEL_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL.onnx", help="a new file")
    parser.add_argument("--size", default="416", metavar="N|WxH", help="of the camera's frames (default: 416)")
    parser.add_argument("--with-classes", action="store_true", help="add an output with each oyster's class")
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    width, height = parse_size(arguments.size)

    from ..segmentation.export import export

    written = export(arguments.model, arguments.out, (width, height), with_classes=arguments.with_classes)
    print(f"{written.path} takes `image`, {height} × {width} × 3 8-bit RGB, and gives {', '.join(written.outputs)}.")
