"""`oysterforge frames`"""

import argparse
from pathlib import Path
from typing import Any

from .options import add_span, keywords


def add_parser(subparsers: Any) -> None:
    summary = "pick sharp, different frames from dive videos"
    parser = subparsers.add_parser("frames", help=summary, description=f"{summary.capitalize()}. Run again to resume.")
    parser.add_argument("videos", type=Path, nargs="+", metavar="VIDEO", help="videos, or folders of them")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets the frames, as JPEG")
    parser.add_argument("--count", type=int, default=argparse.SUPPRESS, metavar="N", help="in all (default: 200)")
    add_span(parser)
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    from ..data.frames import extract_frames

    print(f"Frames in {arguments.out}: {len(extract_frames(**keywords(arguments)))}.")
