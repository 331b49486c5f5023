"""`oysterforge survey`"""

import argparse
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from ..survey.options import NAMED_LENSES, SurveyOptions
from . import options
from .options import add_span, seconds

_EXAMPLES = """examples:
  oysterforge survey dive.mp4 --out site --altitude 0.5 --lens gopro-wide-hypersmooth
  oysterforge survey quadrats --out site --quadrat 0.5
  oysterforge survey --sheet dives.xlsx --out programme
  oysterforge survey --check site/check"""


def altitude(text: str) -> float | Path:
    return float(text) if re.fullmatch(r"[-\d.,]+ ?c?m?", text) else Path(text)


def add_parser(subparsers: Any) -> None:
    summary = "count and measure the oysters in dive videos or quadrat photos"
    parser = subparsers.add_parser(
        "survey",
        help=summary,
        description=f"{summary.capitalize()}.\nRun again to resume, or with more footage to add dives.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    usual, add = SurveyOptions(), parser.add_argument
    add(
        "sources", type=Path, nargs="*", metavar="VIDEO|IMAGES", help="each video, and each folder of photos, is a dive"
    )
    add("--sheet", type=Path, help="a CSV or Excel file with a row for each dive, in place of VIDEO|IMAGES")
    add("--out", type=Path, metavar="DIR", help="gets report.html, the tables, mosaics and overlay videos")
    add("--ignore", type=Path, metavar="MASK", help="a black picture, with text and the vehicle painted white")
    add("--separate", action="store_true", help="photos are quadrats that never overlap (default: find out)")
    add_span(parser)
    options.add_model(parser)
    add("--redo", nargs="+", default=(), metavar="DIVE", help="count these dives anew, and review them anew")
    add("--drop", nargs="+", default=(), metavar="DIVE", help="leave these dives out of the results")

    add = parser.add_argument_group("place", "A reef's transects are its replicates.").add_argument
    for name in ("site", "reef", "transect"):
        add(f"--{name}", metavar="NAME")
    add("--date", metavar="YYYY-MM-DD")
    for name in ("latitude", "longitude"):
        add(f"--{name}", type=float, metavar="DEGREES")

    add = (
        parser.add_argument_group("scale", "Without one there are counts and cover, but no density or sizes.")
        .add_mutually_exclusive_group()
        .add_argument
    )
    add("--frame-width", type=float, metavar="METRES", help="of seabed across the middle of the picture")
    add("--mm-per-pixel", type=float, metavar="MM", help="in the middle of the picture, as recorded")
    add("--altitude", type=altitude, metavar="METRES|LOG", help="the lens's height above the reef, or a log of it")
    add("--quadrat", type=float, metavar="METRES", help="the inner side of the square frame in each photo")
    text = "X1 Y1 X2 Y2 METRES [TIME]: pixels that lie so far apart on a tape, or laser dots, in the frame at TIME"
    add("--two-points", type=seconds, nargs="+", metavar="N", help=text)

    add = parser.add_argument_group("camera").add_argument
    add("--lens", metavar="PROFILE", help=f"an OpenCV or Gyroflow calibration, or {', '.join(NAMED_LENSES)}")
    add("--crop", type=float, metavar="SHARE", help="of the lens's width that stabilisation keeps (default: 1)")
    add("--fov", type=float, metavar="DEGREES", help="field of view, from the left edge to the right")
    add(
        "--fov-in", choices=("water", "air"), help="air: the maker's figure, behind a flat port. A dome counts as water"
    )
    add("--tilt", type=float, metavar="DEGREES", help="forwards from straight down (default: from the motion)")
    add("--fisheye", action="store_true", default=None, help="--fov is that of a fisheye")
    add("--distortion", type=float, metavar="K", help="barrel distortion (default: from the motion)")
    text = f"leave out seabed further than this from straight down (default: {usual.far_field})"
    add("--far-field", type=float, metavar="DEGREES", help=text)
    add("--altitude-column", metavar="NAME", help="the log's column that holds the height above the seabed")
    add("--log", type=Path, metavar="LOG", help="a CSV or MAVLink log with positions, if --altitude is none")
    add("--video-start", type=seconds, nargs="+", metavar="TIME", help="the log's time at each video's first frame")

    add = parser.add_argument_group("results").add_argument
    add("--check", type=Path, metavar="LABELS", help="take in the plots of DIR/check that are marked as reviewed")
    add("--overrule", action="store_true", help="let them replace reviews that were made in another tool")
    options.add_classes(parser)
    text = f"lower limits of shell height (default: {' '.join(usual.size_classes)})"
    add("--size-classes", nargs="+", metavar="NAME=MM", help=text)
    text = f"random plots of each dive to write to DIR/check (default: {usual.check_frames})"
    add("--check-frames", type=int, metavar="N", help=text)
    text = f"least sure frames to correct and train on (default: {usual.retrain_frames})"
    add("--retrain-frames", type=int, metavar="N", help=text)
    add("--overlay", action=argparse.BooleanOptionalAction, help="write the overlay videos (default: yes)")
    parser.set_defaults(handler=handle, model=None, separate=None, fast=None)


def handle(arguments: argparse.Namespace) -> None:
    from ..survey.outputs.wording import describe
    from ..survey.run import survey

    folder, summary = survey(**options.keywords(arguments))
    for warning in summary["warnings"]:
        print(f"warning: {warning}", file=sys.stderr)
    print(f"{describe(summary)}\nThe report is {folder.report}.")
    if summary["review"]["lacking"]:
        root, check = _quoted(folder.root), _quoted(folder.check)
        print(f"For an estimate, review some plots: oysterforge app {root}")
        print(f"Or correct and mark those in {folder.check}, and run: oysterforge survey --check={check}")


def _quoted(path: Path) -> str:
    return f'"{path}"' if sys.platform == "win32" else shlex.quote(str(path))
