"""`oysterforge train`"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...shared.errors import UserError
from ..segmentation.recipes import ARCHITECTURES, PRESETS, SHIPPED
from . import options


def add_parser(subparsers: Any) -> None:
    summary = "train a segmenter on real frames, synthetic ones or both"
    parser = subparsers.add_parser("train", help=summary, description=f"{summary.capitalize()}. Run again to resume.")
    parser.add_argument("--real", type=Path, metavar="DATA", help="labelled frames; a test split is never trained on")
    parser.add_argument(
        "--synthetic", type=Path, nargs="+", action="extend", default=[], metavar="DATA", help="dataset folders"
    )
    parser.add_argument("--valid", type=Path, metavar="DATA", help="sets the thresholds (default: a part of --real)")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the folder for the model")
    text = "a model to go on from, which needs far fewer steps and labels; without RUN, the shipped one"
    parser.add_argument("--from", dest="start", nargs="?", const="", metavar="RUN", help=text)
    text = "keep the encoder's features here, for other runs to share (default: in RUN, until training ends)"
    parser.add_argument("--cache", type=Path, metavar="DIR", help=text)
    text = "a folder that `balance` wrote: shows a quarter of the tiles in its water colours"
    parser.add_argument("--styles", type=Path, metavar="RUN", help=text)
    parser.add_argument("--architecture", choices=ARCHITECTURES, help="of the paper's preset (default: unet)")
    options.add_network(parser)
    options.add_training(parser, PRESETS)
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> None:
    if not arguments.real and not arguments.synthetic:
        raise UserError("There is nothing to train on. Give --real DATA, --synthetic DATA or both.")

    from ..labels.labelled import read_labelled
    from ..labels.splits import Splits, split_for_training
    from ..segmentation.sources import TrainingData, refuse_test_copies
    from ..segmentation.training import check_recipe, train_segmenter

    recipe, start = PRESETS[arguments.preset], None
    if arguments.start is not None:
        shipped = SHIPPED.get(arguments.preset, SHIPPED["default"])
        start = options.model_folder(arguments.start) if arguments.start else shipped
    recipe = recipe.for_tuning() if start else recipe if arguments.synthetic else recipe.for_few_frames()
    recipe = options.overridden(recipe, arguments, "tile", "batch_size", "learning_rate", "pretrained")
    recipe = replace(recipe, design=options.overridden(recipe.design, arguments, "architecture", "encoder"))
    check_recipe(recipe, start)

    real = Splits()
    if arguments.real:
        labelled = read_labelled(arguments.real, arguments.classes)
        real = split_for_training(labelled, arguments.real, make_valid=not arguments.valid)
    if arguments.valid:
        labelled = read_labelled(arguments.valid, arguments.classes)
        given = labelled.splits.get("valid") or split_for_training(labelled, arguments.valid, make_valid=False).train
        real = replace(real, valid=given)
    synthetic = [split_for_training(read_labelled(path), path, make_valid=False).train for path in arguments.synthetic]
    refuse_test_copies([real.train, real.valid, *synthetic], real.test)

    data = TrainingData.survey(real.train, synthetic, real.valid, recipe)
    if arguments.styles:
        from ..balance.styles import Styles
        from ..translation.frames import refuse_learnt

        styles = Styles.load(arguments.styles, "cpu")  # The loader's workers apply them.
        refuse_learnt(arguments.styles, styles.learnt, [sample.image for sample in real.test])
        data = replace(data, styles=styles)
    print(f"{len(real.train)} real and {data.frames - len(real.train)} synthetic frames; {len(real.valid)} validate.")
    train_segmenter(arguments.out, data, recipe, options.training_options(arguments), start, arguments.cache)
    print(f"The segmenter is in {arguments.out}. Pass it as --model to `predict`, `evaluate` or `survey`.")
