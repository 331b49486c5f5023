"""`oysterforge run`"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...shared.render_options import SceneOptions, add_settings_options
from ..segmentation import recipes as segmentation
from ..translation import recipes as translation
from ..workflows.run.request import DEFAULT_MINUTES, DEMO_MINUTES, Request, RunLayout
from . import options
from .options import add_span


def add_parser(subparsers: Any) -> None:
    summary = "render, translate, train, score and report, all in one"
    description = f"{summary.capitalize()}. With neither --real nor --footage it is a short demo. Run again to resume."
    parser = subparsers.add_parser("run", help=summary, description=description)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets every stage and report.html")
    parser.add_argument("--real", type=Path, metavar="DATA", help="labelled frames, to train and score on")
    options.add_classes(parser)
    parser.add_argument("--footage", type=Path, metavar="VIDEO|IMAGES", help="unlabelled, to imitate and predict on")
    add_span(parser)
    budget = f"about how long to take (default: {DEFAULT_MINUTES}, or {DEMO_MINUTES} for the demo)"
    options.add_training_options(parser, "the segmenter's steps (default: from the budget)", budget)
    count = options.above_zero(int)
    text = "frames to render (default: from the budget); a higher number extends a run"
    parser.add_argument("--count", type=count, metavar="N", help=text)
    parser.add_argument("--translation-steps", type=count, metavar="N", help="default: from the budget")
    text = "also train on renders made to look real (default: in the demo and the paper's recipe)"
    parser.add_argument("--translate", action=argparse.BooleanOptionalAction, help=text)
    recipes = list(segmentation.PRESETS)
    parser.add_argument("--recipe", choices=recipes, default="default", help="the preset of both networks")
    options.add_network(parser)
    add_settings_options(parser)
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    started = time.monotonic()  # The budget covers loading PyTorch.

    from ..workflows.run.stages import run

    preset = segmentation.PRESETS[arguments.recipe]
    segmenter = options.overridden(preset, arguments, "pretrained")
    segmenter = replace(segmenter, design=options.overridden(preset.design, arguments, "encoder"))
    start_model = segmentation.SHIPPED.get(arguments.recipe) if segmenter.design == preset.design else None
    translator = translation.PRESETS["paper" if arguments.recipe == "paper" else "default"]
    request = Request(
        out=RunLayout(arguments.out),
        segmenter=segmenter.for_tuning() if start_model else segmenter,
        translator=options.overridden(translator, arguments, "pretrained"),
        start_model=start_model,
        training=options.training_options(arguments),
        scene=SceneOptions.from_arguments(arguments),
        real=arguments.real,
        classes=arguments.classes,
        footage=arguments.footage,
        start=arguments.start,
        end=arguments.end,
        frames=arguments.count,
        translation_steps=arguments.translation_steps,
    )
    usual = request.is_demo or arguments.recipe == "paper" or arguments.translation_steps
    translates = usual if arguments.translate is None else arguments.translate
    run(request if translates else replace(request, translator=None, translation_steps=None), started)
