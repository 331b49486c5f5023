"""`oysterforge export`"""

import argparse
from pathlib import Path
from typing import Any

from ...shared.errors import UserError
from ...shared.render_options import parse_size
from . import options

LARGEST_SIDE = 8192


def add_parser(subparsers: Any) -> None:
    summary = "write a segmenter as one ONNX file, for a vehicle's computer"
    parser = subparsers.add_parser("export", help=summary, description=f"Write{summary.removeprefix('write')}.")
    parser.add_argument(
        "model", nargs="?", type=options.model_folder, default="default", metavar="RUN", help=options.MODEL_HELP
    )
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL.onnx", help="a new file")
    parser.add_argument("--size", default="416", metavar="N|WxH", help="of the camera's frames (default: 416)")
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    width, height = parse_size(arguments.size)
    if max(width, height) > LARGEST_SIDE:
        raise UserError(f"--size {arguments.size} is too large. Export for at most {LARGEST_SIDE} pixels a side.")
    if arguments.out.suffix.lower() != ".onnx":
        raise UserError(f"{arguments.out} is not the name of an ONNX file. End it in .onnx.")
    if arguments.out.exists():
        raise UserError(f"{arguments.out} exists already. Delete it, or choose another name.")

    from ..segmentation.export import export_onnx
    from ..segmentation.segmenter import Segmenter

    outputs = export_onnx(Segmenter.load(arguments.model, "cpu", float32=True), arguments.out, height, width)
    print(f"{arguments.out} takes `image`, {height} × {width} × 3 8-bit RGB, and gives {', '.join(outputs)}.")
