"""`oysterforge balance`"""

import argparse
from pathlib import Path
from typing import Any

from ...shared.errors import UserError
from ..balance.request import Request
from ..translation.recipes import STYLE_RECIPE
from . import options


def add_parser(subparsers: Any) -> None:
    summary = "even out a dataset's classes, by repainting images of the rare ones in other water colours"
    parser = subparsers.add_parser("balance", help=summary, description=f"{summary.capitalize()}. Run again to resume.")
    parser.add_argument("data", type=Path, metavar="DATA", help="images with boxes or masks; only `train` grows")
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets the balanced dataset, the styles and a report")
    parser.add_argument("--styles", type=Path, metavar="DIR", help="unlabelled pictures of colours that the data lacks")
    text = "your own sorting: a table of image and colour, or a folder with a subfolder for each colour"
    parser.add_argument("--sorting", type=Path, metavar="CSV|DIR", help=text)
    text = "balance only these; the labels of all are kept (default: all)"
    parser.add_argument("--classes", nargs="+", default=(), metavar="NAME", help=text)
    parser.add_argument("--to", type=str.lower, choices=("coco", "yolo", "voc"), help="default: the data's own format")
    parser.add_argument("--dry-run", action="store_true", help="show the plan, and write nothing")
    steps = f"steps for each pair of colours (default: {STYLE_RECIPE.steps})"
    options.add_training_options(parser, steps, "train all the styles in about this long, unless --steps is set")
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    out = arguments.out
    if not (out or arguments.dry_run):
        raise UserError("Say where the balanced dataset should go: add --out DIR, or --dry-run for the plan alone.")
    for source in filter(None, (arguments.data, arguments.styles)) if out else ():
        options.refuse_inside(out, source)

    from ..balance.advice import class_table, verdict
    from ..balance.plan import make_plan

    plan = make_plan(Request(arguments.data, arguments.styles, arguments.sorting, arguments.classes, arguments.to))
    print(
        f"{len(plan.training)} training images. Pictures by water colour: {plan.colour_sizes()}.", *plan.notes, sep="\n"
    )
    if arguments.dry_run:
        copies, ending = plan.best_copies, "That is the plan, if no copy has artefacts."
    else:
        from ..balance.run import balance

        made = balance(plan, out, options.training_options(arguments))
        copies = made.of_each(plan)
        ending = f"{len(made.dropped)} tries were dropped for artefacts. The dataset and report.html are in {out}."
    print("", class_table(plan, copies), "", *verdict(plan, copies), ending, sep="\n")
