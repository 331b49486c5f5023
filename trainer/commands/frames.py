"""`oysterforge frames`"""

import argparse
import re
from pathlib import Path
from typing import Any


def seconds(text: str) -> float:
    """A time as 90, 1:30 or 0:01:30.5."""
    if not re.fullmatch(r"-?\d+(:[0-5]?\d){0,2}(\.\d+)?", text):
        raise argparse.ArgumentTypeError(f"'{text}' is no time. Write seconds (90) or minutes and seconds (1:30).")
    total = sum(float(part) * 60**place for place, part in enumerate(reversed(text.lstrip("-").split(":"))))
    return -total if text.startswith("-") else total


def add_span(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--start", type=seconds, metavar="TIME", help="skip the descent of each dive: 90 or 1:30")
    parser.add_argument(
        "--end", type=seconds, metavar="TIME", help="stop here; --end=-1:00 is a minute before a dive's end"
    )


def add_parser(subparsers: Any) -> None:
    summary = "pick sharp, different frames from dive videos"
    parser = subparsers.add_parser("frames", help=summary, description=f"{summary.capitalize()}. Run again to resume.")
    parser.add_argument("videos", type=Path, nargs="+", metavar="VIDEO", help="videos, or folders of them")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets the frames, as JPEG")
    parser.add_argument("--count", type=int, default=200, metavar="N", help="frames in all (default: %(default)s)")
    add_span(parser)
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    from ..data.frames import extract_frames

    frames = extract_frames(arguments.videos, arguments.out, arguments.count, arguments.start, arguments.end)
    print(f"Frames in {arguments.out}: {len(frames)}.")
