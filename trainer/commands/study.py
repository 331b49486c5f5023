"""`oysterforge study recipes` and `oysterforge study ablation`"""

import argparse
from pathlib import Path
from typing import Any

from ...shared.render_options import SceneOptions, add_settings_options
from ..training.options import TrainingOptions
from ..workflows.study.request import MODELS, PARAMETERS, Request
from . import options

MINUTES = 60


def add_parser(subparsers: Any) -> None:
    summary = "repeat the OysterNet paper's experiments on your labelled frames"
    parser = subparsers.add_parser("study", help=summary, description=f"Repeat{summary.removeprefix('repeat')}.")
    studies = parser.add_subparsers(title="studies", metavar="STUDY", required=True)

    recipes = _add_study(studies, "recipes", "Table I: networks on synthetic frames, real ones and both", side=256)
    recipes.add_argument("--models", choices=MODELS, nargs="+", default=MODELS, help="default: all")
    recipes.add_argument("--synthetic", type=Path, metavar="DATA", help="renders to use, in place of new ones")
    recipes.add_argument("--translator", type=Path, metavar="RUN", help="a translator to use, in place of a new one")
    recipes.set_defaults(handler=handle_recipes)

    ablation = _add_study(studies, "ablation", "Table II: the shell model's parameters, one at a time", side=140)
    ablation.add_argument("--parameters", choices=PARAMETERS, nargs="+", default=[*PARAMETERS], help="default: all")
    ablation.add_argument("--with-real", action="store_true", help="train on the real frames too, as the paper does")
    ablation.set_defaults(handler=handle_ablation)


def _add_study(studies: Any, name: str, summary: str, side: int) -> argparse.ArgumentParser:
    parser = studies.add_parser(name, help=summary, description=f"{summary}. Run again to resume.")
    count = options.above_zero(int)
    parser.add_argument("--real", type=Path, required=True, metavar="DATA", help="labelled frames")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the study")
    options.add_classes(parser)
    parser.add_argument("--split", choices=("test", "valid"), default="test", help="to score on (default: test)")
    text = "default: 3; a higher number extends a study"
    parser.add_argument("--seeds", type=options.above_zero(int, 1000), default=3, metavar="N", help=text)
    text = f"of all frames (default: {side})"
    parser.add_argument("--side", type=options.tile_side, default=side, metavar="PIXELS", help=text)
    parser.add_argument("--count", type=count, metavar="N", help="renders for each training (default: from the budget)")
    text = "default: 8; the paper's is 32"
    parser.add_argument("--batch-size", type=options.batch_size, default=8, metavar="N", help=text)
    parser.add_argument("--steps", type=count, metavar="N", help="of each training (default: from the budget)")
    text = f"for the whole study (default: {MINUTES})"
    parser.add_argument("--budget", type=options.minutes, default=MINUTES, metavar="MINUTES", help=text)
    parser.add_argument("--seed", type=options.seed, default=0, metavar="S", help="the first seed (default: 0)")
    options.add_device(parser)
    add_settings_options(parser)
    return parser


def _request(arguments: argparse.Namespace) -> Request:
    return Request(
        out=arguments.out,
        real=arguments.real,
        classes=arguments.classes,
        split=arguments.split,
        side=arguments.side,
        seeds=arguments.seeds,
        frames=arguments.count,
        batch_size=arguments.batch_size,
        training=TrainingOptions(arguments.steps, arguments.budget, arguments.seed, arguments.device),
        scene=SceneOptions.from_arguments(arguments),
    )


def handle_recipes(arguments: argparse.Namespace) -> None:
    from ..workflows.study.recipes import Recipes

    Recipes(_request(arguments), arguments.models, arguments.synthetic, arguments.translator).run()


def handle_ablation(arguments: argparse.Namespace) -> None:
    from ..workflows.study.ablation import Ablation

    Ablation(_request(arguments), arguments.parameters, arguments.with_real).run()
