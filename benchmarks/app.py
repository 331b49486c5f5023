"""How much work a review in the app is, and how quickly the page answers.

    python benchmarks/app.py actions DATA... [--model RUN]     a simulated reviewer on labelled frames
    python benchmarks/app.py latency [--oysters 100000]        in Chromium, at rest and while the model learns
    python benchmarks/app.py --tiny

Exits with 1 if a figure is beyond its limit.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import app_latency
import app_reviewer

from oysterforge.trainer.labels.labelled import open_dataset
from oysterforge.trainer.segmentation.segmenter import Segmenter
from oysterforge.trainer.segmentation.tuning import REPLAY


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", nargs="?", choices=["actions", "latency"])
    parser.add_argument("data", nargs="*", type=Path, help="labelled sets, whose every class is an oyster")
    parser.add_argument("--model", default="default", metavar="RUN")
    parser.add_argument("--oysters", type=int, default=100_000, help="in the survey that is timed")
    parser.add_argument("--plots", type=int, default=15, help="to review, both at rest and while learning")
    parser.add_argument("--scratch", type=Path, help="keeps the timed survey for the next run")
    parser.add_argument("--tiny", action="store_true", help="only check that this runs, on generated data")
    arguments = parser.parse_args()
    if not (arguments.tiny or arguments.measure == "latency" or arguments.data):
        parser.error("give `actions DATA` or `latency`")
    model = Segmenter.load(arguments.model, float32=True)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = arguments.scratch or Path(temporary)
        if arguments.tiny:
            app_reviewer.report(open_dataset(REPLAY)[:1], model)
            app_latency.report(scratch, model, oysters=100, plots=1, width=320, learns=False)
        elif arguments.measure == "actions":
            sys.exit(not app_reviewer.report([one for data in arguments.data for one in open_dataset(data)], model))
        else:
            sys.exit(not app_latency.report(scratch, model, arguments.oysters, arguments.plots))


if __name__ == "__main__":
    main()
