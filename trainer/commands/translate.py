"""`oysterforge translate train` and `oysterforge translate apply`"""

import argparse
from pathlib import Path
from typing import Any

from .. import options
from ..translation.recipes import CUTS, PRESETS


def add_parser(subparsers: Any) -> None:
    summary = "make rendered frames look like your footage"
    parser = subparsers.add_parser("translate", help=summary, description=f"{summary.capitalize()}, with CUT.")
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    train = actions.add_parser("train", help="learn the look of the target")
    train.add_argument("source", type=Path, metavar="SOURCE", help="a rendered dataset folder")
    train.add_argument("target", type=Path, metavar="TARGET", help="real frames; a test split is left out")
    train.add_argument("--out", type=Path, required=True, metavar="RUN", help="the folder for the model")
    train.add_argument("--cut", choices=CUTS, help="train on whole frames, or on single oysters, which needs labels")
    options.add_training(train, PRESETS)
    train.set_defaults(handler=handle_train)

    apply = actions.add_parser("apply", help="translate a dataset and carry its labels over")
    apply.add_argument("model", type=Path, metavar="RUN", help="a folder that `translate train` wrote")
    apply.add_argument("source", type=Path, metavar="SOURCE", help="a rendered dataset folder")
    apply.add_argument("--out", type=Path, required=True, metavar="DIR", help="the translated dataset folder")
    options.add_device(apply)
    apply.set_defaults(handler=handle_apply)


def handle_train(arguments: argparse.Namespace) -> None:
    from ..translation.examples import read_domains
    from ..translation.task import train_translator

    recipe = options.overridden(PRESETS[arguments.preset], arguments, "cut", "tile", "batch_size", "learning_rate")
    source, target = read_domains(arguments.source, arguments.target, recipe.cut, arguments.classes)
    print(f"{len(source)} source and {len(target)} target {recipe.cut}.")
    train_translator(arguments.out, source, target, recipe, options.effort_of(arguments))
    print(f"The translator is in {arguments.out}. Use it with `oysterforge translate apply`.")


def handle_apply(arguments: argparse.Namespace) -> None:
    from ..translation.translator import translate_dataset

    translate_dataset(arguments.model, arguments.source, arguments.out, arguments.device)
    print(f"The translated dataset is in {arguments.out}. Its contact-sheet.jpg shows frames before and after.")
