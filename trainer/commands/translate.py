"""`oysterforge translate train`, `apply` and `score`"""

import argparse
import json
from pathlib import Path
from typing import Any

from ...shared.errors import UserError
from ..translation.recipes import CUTS, METHODS, PRESETS
from . import options

RUN_HELP = "a folder that `translate train` wrote"


def share(text: str) -> float:
    if not 0 <= float(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 0 and below 1, not {text}")
    return float(text)


def add_parser(subparsers: Any) -> None:
    summary = "make rendered frames look like your footage"
    parser = subparsers.add_parser("translate", help=summary, description=f"{summary.capitalize()}.")
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    train = actions.add_parser("train", help="learn the look of the target")
    train.add_argument("source", type=Path, metavar="SOURCE", help="a rendered dataset folder")
    train.add_argument("target", type=Path, metavar="TARGET", help="real frames; valid and test splits are left out")
    train.add_argument("--out", type=Path, required=True, metavar="RUN", help="the folder for the model")
    train.add_argument("--method", choices=METHODS, help="default: cut; colour only matches colours, at once")
    text = "add the contrastive loss against patches of another frame"
    train.add_argument("--external-negatives", action="store_true", default=None, help=text)
    train.add_argument("--cut", choices=CUTS, help="train on whole frames, or on single oysters, which needs labels")
    text = "the share of the target's frames to keep back for `translate score` (default: 0.2)"
    train.add_argument("--hold-out", type=share, default=0.2, metavar="SHARE", help=text)
    text = "judge pixels, not ResNet-18's features: no download, and a weaker result"
    train.add_argument("--no-pretrained", dest="pretrained", action="store_false", default=None, help=text)
    options.add_training(train, PRESETS)
    train.set_defaults(handler=handle_train)

    apply = actions.add_parser("apply", help="translate a dataset, and carry over the labels that stay true")
    apply.add_argument("model", type=Path, metavar="RUN", help=RUN_HELP)
    apply.add_argument("source", type=Path, metavar="SOURCE", help="a rendered dataset folder, or plain pictures")
    apply.add_argument("--out", type=Path, required=True, metavar="DIR", help="the translated folder")
    apply.add_argument("--reverse", action="store_true", help="from the target's look to the source's (cyclegan)")
    apply.add_argument("--keep-drifted", action="store_true", help="measure drift, but set no frame aside")
    options.add_device(apply)
    apply.set_defaults(handler=handle_apply)

    score = actions.add_parser("score", help="measure how near to real frames the translations come, by KID")
    score.add_argument("model", type=Path, metavar="RUN", help=RUN_HELP)
    score.add_argument("source", type=Path, metavar="SOURCE", help="a rendered dataset folder, not yet translated")
    score.add_argument("real", type=Path, metavar="REAL", help="real frames; those that it learnt from are left out")
    splits = ("train", "valid", "test")
    score.add_argument("--split", choices=splits, nargs="+", default=splits[:2], help="default: train and valid")
    text = "about how many to take of each set (default: 300)"
    score.add_argument("--crops", type=options.above_zero(int), default=300, metavar="N", help=text)
    score.add_argument("--json", action="store_true", help="print the figures as JSON")
    options.add_device(score)
    score.set_defaults(handler=handle_score)


def handle_train(arguments: argparse.Namespace) -> None:
    names = "method", "external_negatives", "pretrained", "cut", "tile", "batch_size", "learning_rate"
    recipe = options.overridden(PRESETS[arguments.preset], arguments, *names)

    from ..translation.examples import read_domains
    from ..translation.task import train_translator

    source, target = read_domains(arguments.source, arguments.target, recipe.cut, arguments.classes, arguments.hold_out)
    samples = f" Watch {arguments.out / 'samples'} as it trains." if recipe.directions else ""
    print(f"{len(source)} source and {len(target)} target {recipe.cut}.{samples}")
    train_translator(arguments.out, source, target, recipe, options.training_options(arguments))
    print(f"The translator is in {arguments.out}. Use it with `oysterforge translate apply`.")


def handle_apply(arguments: argparse.Namespace) -> None:
    from ...shared.dataset import DatasetFolder
    from ..data.images import is_dataset_folder
    from ..translation.apply import translate_dataset, translate_photos

    job = arguments.model, arguments.source, arguments.out, arguments.device, arguments.reverse
    if is_dataset_folder(arguments.source):
        summary = translate_dataset(*job, arguments.keep_drifted)
        print(summary)
        if not summary.kept:
            raise UserError(
                f"{arguments.model} broke the labels of every frame: see {arguments.out / 'set-aside'}. "
                "Train it for longer, or use the default preset."
            )
    else:
        print(f"{translate_photos(*job)} pictures. It is no dataset folder, so no labels were checked or copied.")
    print(f"Done. {DatasetFolder(arguments.out).contact_sheet} shows frames before and after.")


def handle_score(arguments: argparse.Namespace) -> None:
    from ..translation.score import score_translator, table

    folders = arguments.model, arguments.source, arguments.real
    scores = score_translator(*folders, arguments.split, arguments.crops, arguments.device)
    print(json.dumps(scores) if arguments.json else table(scores))
