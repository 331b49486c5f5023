"""`oysterforge study recipes` and `oysterforge study ablation`"""

import argparse
from pathlib import Path
from typing import Any

from ...shared.render_options import add_settings_options
from ..workflows.study.options import ABLATION_SIDE, MODELS, PARAMETERS, RECIPES_SIDE, StudyOptions
from . import options


def add_parser(subparsers: Any) -> None:
    summary = "repeat the OysterNet paper's experiments on your labelled frames"
    parser = subparsers.add_parser("study", help=summary, description=f"Repeat{summary.removeprefix('repeat')}.")
    studies = parser.add_subparsers(title="studies", metavar="STUDY", required=True)

    recipes = _add_study(
        studies, "recipes", "Table I: networks on synthetic frames, real ones and both", side=RECIPES_SIDE
    )
    recipes.add_argument("--models", choices=MODELS, nargs="+", default=MODELS, help="default: all")
    recipes.add_argument("--synthetic", type=Path, metavar="DATA", help="renders to use, in place of new ones")
    recipes.add_argument("--translator", type=Path, metavar="RUN", help="a translator to use, in place of a new one")
    recipes.set_defaults(handler=handle_recipes)

    ablation = _add_study(
        studies, "ablation", "Table II: the shell model's parameters, one at a time", side=ABLATION_SIDE
    )
    ablation.add_argument("--parameters", choices=PARAMETERS, nargs="+", default=[*PARAMETERS], help="default: all")
    ablation.add_argument("--with-real", action="store_true", help="train on the real frames too, as the paper does")
    ablation.set_defaults(handler=handle_ablation)


def _add_study(studies: Any, name: str, summary: str, side: int) -> argparse.ArgumentParser:
    parser = studies.add_parser(name, help=summary, description=f"{summary}. Run again to resume.")
    parser.add_argument("--real", type=Path, required=True, metavar="DATA", help="labelled frames")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the study")
    options.add_classes(parser)
    parser.add_argument("--split", choices=("test", "valid"), default="test", help="to score on (default: test)")
    text = f"default: {StudyOptions.seeds}; a higher number extends a study"
    parser.add_argument("--seeds", type=int, default=StudyOptions.seeds, metavar="N", help=text)
    text = f"of all frames (default: {side})"
    parser.add_argument("--side", type=int, default=side, metavar="PIXELS", help=text)
    parser.add_argument("--count", type=int, metavar="N", help="renders for each training (default: from the budget)")
    text = f"default: {StudyOptions.batch_size}; the paper's is 32"
    parser.add_argument("--batch-size", type=int, default=StudyOptions.batch_size, metavar="N", help=text)
    parser.add_argument("--steps", type=int, metavar="N", help="of each training (default: from the budget)")
    text = f"for the whole study (default: {StudyOptions.budget})"
    parser.add_argument("--budget", type=float, default=StudyOptions.budget, metavar="MINUTES", help=text)
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="the first seed (default: 0)")
    options.add_device(parser)
    add_settings_options(parser)
    return parser


def handle_recipes(arguments: argparse.Namespace) -> None:
    from ..workflows.study.recipes import study_recipes

    print(study_recipes(**options.scene_keywords(arguments)))


def handle_ablation(arguments: argparse.Namespace) -> None:
    from ..workflows.study.ablation import study_ablation

    print(study_ablation(**options.scene_keywords(arguments)))
