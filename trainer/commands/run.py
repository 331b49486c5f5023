"""`oysterforge run`"""

import argparse
from pathlib import Path
from typing import Any

from ...shared.render_options import add_settings_options
from ..segmentation import recipes as segmentation
from ..workflows.run.options import DEFAULT_MINUTES, DEMO_MINUTES
from . import options
from .options import add_span


def add_parser(subparsers: Any) -> None:
    summary = "render, train, score and report, all in one"
    description = f"{summary.capitalize()}. With neither --real nor --footage it is a short demo. Run again to resume."
    parser = subparsers.add_parser("run", help=summary, description=description)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets every stage and report.html")
    parser.add_argument("--real", type=Path, metavar="DATA", help="labelled frames, to train and score on")
    options.add_classes(parser)
    parser.add_argument("--footage", type=Path, metavar="VIDEO|IMAGES", help="unlabelled, to imitate and predict on")
    add_span(parser)
    budget = f"about how long to take (default: {DEFAULT_MINUTES}, or {DEMO_MINUTES} for the demo)"
    options.add_training_options(parser, "the segmenter's steps (default: from the budget)", budget)
    text = "frames to render (default: from the budget); a higher number extends a run"
    parser.add_argument("--count", type=int, metavar="N", help=text)
    parser.add_argument("--translation-steps", type=int, metavar="N", help="default: from the budget")
    text = "also train on renders made to look real (default: only in the paper's recipe)"
    parser.add_argument("--translate", action=argparse.BooleanOptionalAction, help=text)
    recipes = list(segmentation.PRESETS)
    parser.add_argument("--recipe", choices=recipes, default="default", help="the training preset of both networks")
    options.add_network(parser)
    add_settings_options(parser)
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    from ..workflows.run.stages import run

    result = run(**options.scene_keywords(arguments))
    if result.scores:
        frames = "synthetic test frames, which say nothing about real footage" if result.demo else "real test frames"
        print(f"\nScores on {frames}:\n{result.scores}\n")
    if demo := result.demo:
        print(f"A survey of a rendered transect counted {demo.found} oysters, of {demo.true_count} that show.")
        print(f'To review it: oysterforge app "{demo.folder}"')
    print(f"Done in {result.minutes:.1f} minutes. Open {result.report}")
