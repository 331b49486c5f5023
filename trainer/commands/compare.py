"""`oysterforge compare`"""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any


def add_parser(subparsers: Any) -> None:
    summary = "give the change in each reef between two reviewed surveys"
    parser = subparsers.add_parser("compare", help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument("before", type=Path, metavar="EARLIER", help="the folder of the earlier survey")
    parser.add_argument("after", type=Path, metavar="LATER", help="the folder of the later survey")
    text = "gets report.html, changes.csv and changes.png"
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=text)
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    from ..survey.comparison import compare
    from ..survey.outputs.wording import NOUNS, number, ranged

    folder, reefs, left_out = compare(arguments.before, arguments.after, arguments.out)
    for sentence in left_out:
        print(f"warning: {sentence}", file=sys.stderr)
    for reef in reefs:
        before, after, difference = reef.changes[reef.measure]
        figures = f"from {number(before.value)} to {number(after.value)} {NOUNS[reef.measure]}"
        print(f"{reef.title}: {reef.verdict}, {figures}. The change is {ranged(asdict(difference))}.")
    print(f"Brackets hold 95% intervals. The report is {folder.report}.")
