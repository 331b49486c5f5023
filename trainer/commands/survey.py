"""`oysterforge survey`"""

import argparse
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from ...shared.errors import UserError
from ..survey.request import Request, SurveyFolder
from . import options
from .options import add_span, seconds

_EXAMPLES = """examples:
  oysterforge survey dive.mp4 --out site --altitude 0.5 --fov 90 --fov-in air --tilt 30
  oysterforge survey quadrats --out site --frame-width 0.5
  oysterforge survey --check site/check"""


def between(low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= float(text) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low} to {high}, not {text}")
        return float(text)

    return number


def altitude(text: str) -> float | Path:
    return between(0.05, 10)(text) if re.fullmatch(r"[-\d.,]+ ?c?m?", text) else Path(text)


def size_class(text: str) -> str:
    if not re.fullmatch(r"(.+=)?\d+(\.\d+)?", text):
        raise argparse.ArgumentTypeError(f"'{text}' is no size class. Write its lower limit in mm, as 76 or market=76.")
    return text


def add_parser(subparsers: Any) -> None:
    summary = "count and measure the oysters in dive videos or quadrat photos"
    parser = subparsers.add_parser(
        "survey",
        help=summary,
        description=f"{summary.capitalize()}.\nRun again to resume: the folder remembers its options.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    usual, add = Request(), parser.add_argument
    add(
        "sources", type=Path, nargs="*", metavar="VIDEO|IMAGES", help="each video, and each folder of photos, is a dive"
    )
    add("--out", type=Path, metavar="DIR", help="gets report.html, the tables, mosaics and overlay videos")
    add("--ignore", type=Path, metavar="MASK", help="a black picture, with text and the vehicle painted white")
    add("--separate", action="store_true", help="photos are quadrats that never overlap (default: find out)")
    add_span(parser)
    options.add_model(parser)

    add = (
        parser.add_argument_group("scale", "Without one there are counts and cover, but no density or sizes.")
        .add_mutually_exclusive_group()
        .add_argument
    )
    add("--frame-width", type=between(0.02, 20), metavar="METRES", help="of seabed across the middle of the picture")
    add("--mm-per-pixel", type=between(0.001, 50), metavar="MM", help="in the middle of the picture, as recorded")
    add("--altitude", type=altitude, metavar="METRES|CSV", help="the lens's height above the reef, or a log of it")

    add = parser.add_argument_group("camera").add_argument
    add("--fov", type=between(5, 170), metavar="DEGREES", help="field of view, from the left edge to the right")
    add(
        "--fov-in", choices=("water", "air"), help="air: the maker's figure, behind a flat port. A dome counts as water"
    )
    add("--tilt", type=between(0, 75), metavar="DEGREES", help="forwards from straight down (default: 0)")
    add("--distortion", type=between(0, 3), metavar="K", help="barrel distortion (default: 0)")
    text = f"leave out seabed further than this from straight down (default: {usual.far_field})"
    add("--far-field", type=between(10, 80), metavar="DEGREES", help=text)
    add("--video-start", type=seconds, nargs="+", metavar="TIME", help="the log's time at each video's first frame")

    add = parser.add_argument_group("results").add_argument
    add(
        "--check",
        type=Path,
        metavar="LABELS",
        help="calibrate with the frames of DIR/check, once you have corrected them",
    )
    options.add_classes(parser)
    text = f"lower limits of shell height (default: {' '.join(usual.size_classes)})"
    add("--size-classes", type=size_class, nargs="+", metavar="NAME=MM", help=text)
    add(
        "--check-frames",
        type=options.above_zero(int),
        metavar="N",
        help=f"random frames to correct (default: {usual.check_frames})",
    )
    text = f"least sure frames to correct and train on (default: {usual.retrain_frames})"
    add("--retrain-frames", type=options.above_zero(int), metavar="N", help=text)
    add("--overlay", action=argparse.BooleanOptionalAction, help="write the overlay videos (default: yes)")
    parser.set_defaults(handler=handle, usual_model=parser.get_default("model"), model=None, separate=None, fast=None)


def handle(arguments: argparse.Namespace) -> None:
    out = arguments.out or _survey_around(arguments.check)

    from ..data.folders import located
    from ..survey.counting import Model
    from ..survey.footage import expand
    from ..survey.report import describe
    from ..survey.run import survey

    values = vars(arguments) | {"sources": [str(path) for path in expand(arguments.sources)] or None}
    if isinstance(arguments.altitude, Path):
        values |= {"altitude": None, "telemetry": arguments.altitude}
    given = {
        field.name: str(located(value)) if isinstance(value, Path) else value
        for field in fields(Request)
        if (value := values.get(field.name)) is not None
    }

    def load_model(request: Request) -> Model:
        from ..segmentation.segmenter import Segmenter  # Seconds to import, and --check does without it.

        return Segmenter.load(Path(request.model or arguments.usual_model), arguments.device, request.fast)

    summary, folder = survey(out, given, load_model, arguments.check, arguments.classes), SurveyFolder(out)
    for warning in summary["warnings"]:
        print(f"warning: {warning}", file=sys.stderr)
    print(f"{describe(summary)}\nThe report is {folder.report}.")
    if not summary["calibration"]:
        quoted = f'"{folder.check}"' if sys.platform == "win32" else shlex.quote(str(folder.check))
        print(f"To calibrate, correct the frames in {folder.check} and run: oysterforge survey --check={quoted}")


def _survey_around(labels: Path | None) -> Path:
    for folder in labels.resolve().parents if labels else ():
        if SurveyFolder(folder).record.exists():
            return folder
    raise UserError("Say which folder the survey is in, or should go to: add --out DIR.")
