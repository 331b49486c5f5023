"""`oysterforge translate train`, `apply` and `score`"""

import argparse
import json
from pathlib import Path
from typing import Any

from ..translation.recipes import CUTS, METHODS, PRESETS
from . import options

RUN_HELP = "a folder that `translate train` wrote"


def add_parser(subparsers: Any) -> None:
    summary = "make rendered frames look like your footage"
    parser = subparsers.add_parser("translate", help=summary, description=f"{summary.capitalize()}.")
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    train = actions.add_parser("train", help="learn the appearance of real frames")
    train.add_argument("source", type=Path, metavar="SOURCE", help="a rendered dataset folder")
    train.add_argument("target", type=Path, metavar="TARGET", help="real frames; valid and test splits are left out")
    train.add_argument("--out", type=Path, required=True, metavar="RUN", help="the folder for the model")
    train.add_argument("--method", choices=METHODS, help="default: cut; colour only matches colours, at once")
    text = "add the contrastive loss against patches of another frame"
    train.add_argument("--external-negatives", action="store_true", default=None, help=text)
    train.add_argument("--cut", choices=CUTS, help="train on whole frames, or on single oysters, which needs labels")
    text = "the share of the target's frames to keep back for `translate score` (default: 0.2)"
    train.add_argument("--hold-out", type=float, default=argparse.SUPPRESS, metavar="SHARE", help=text)
    text = "discriminate on pixels, not on ResNet-18's features: no download, and a weaker result"
    train.add_argument("--no-pretrained", dest="pretrained", action="store_false", default=None, help=text)
    options.add_training(train, PRESETS)
    train.set_defaults(handler=handle_train)

    apply = actions.add_parser("apply", help="translate a dataset, and carry over the labels that stay true")
    apply.add_argument("model", type=Path, metavar="RUN", help=RUN_HELP)
    apply.add_argument("source", type=Path, metavar="SOURCE", help="a rendered dataset folder, or plain pictures")
    apply.add_argument("--out", type=Path, required=True, metavar="DIR", help="the translated folder")
    apply.add_argument("--reverse", action="store_true", help="translate from target to source (cyclegan)")
    apply.add_argument("--keep-drifted", action="store_true", help="measure drift, but set no frame aside")
    options.add_device(apply)
    apply.set_defaults(handler=handle_apply)

    score = actions.add_parser("score", help="measure how near to real frames the translations come, by KID")
    score.add_argument("model", type=Path, metavar="RUN", help=RUN_HELP)
    score.add_argument("source", type=Path, metavar="SOURCE", help="a rendered dataset folder, not yet translated")
    score.add_argument("real", type=Path, metavar="REAL", help="real frames; those that it learnt from are left out")
    text = "train, valid or test (default: train and valid)"
    score.add_argument("--split", nargs="+", default=argparse.SUPPRESS, metavar="NAME", help=text)
    text = "about how many to take of each set (default: 300)"
    score.add_argument("--crops", type=int, default=argparse.SUPPRESS, metavar="N", help=text)
    score.add_argument("--json", action="store_true", help="print the figures as JSON")
    options.add_device(score)
    score.set_defaults(handler=handle_score)


def handle_train(arguments: argparse.Namespace) -> None:
    from ..translation.training import train_translator

    train_translator(**options.keywords(arguments))
    print(f"The translator is in {arguments.out}. Use it with `oysterforge translate apply`.")


def handle_apply(arguments: argparse.Namespace) -> None:
    from ..translation.apply import translate

    print(translate(**options.keywords(arguments)))
    print(f"Done. {arguments.out / 'contact-sheet.jpg'} shows frames before and after.")


def handle_score(arguments: argparse.Namespace) -> None:
    from ..translation.score import score_translator

    scores = score_translator(**options.keywords(arguments, "json"))
    print(json.dumps(scores.record()) if arguments.json else scores)
