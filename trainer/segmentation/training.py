"""Training a segmenter."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from ...shared.errors import UserError
from ..labels.labelled import Source as Labelled
from ..labels.labelled import read_labelled
from ..labels.splits import Splits, images_of, split_for_training
from ..training import loop
from ..training.options import TrainingOptions
from ..training.pretrained import revision_of
from ..training.runs import RunFolder
from .card import KIND, Card
from .networks import network_class
from .prompts import with_outlines
from .recipes import SHIPPED, Recipe, choose_recipe, model_folder
from .segmenter import Model, Segmenter
from .sources import TrainingData
from .task import FEWEST_TO_QUOTE
from .tuning import segmentation_task

log = logging.getLogger(__name__)


def train(
    out: str | Path,
    real: Labelled | None = None,
    synthetic: Labelled | Sequence[Labelled] = (),
    *,
    valid: Labelled | None = None,
    classes: Sequence[str] = (),
    start: Model | bool = False,
    preset: str = "default",
    architecture: str | None = None,
    encoder: str | None = None,
    pretrained: bool | None = None,
    tile: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    styles: str | Path | None = None,
    cache: str | Path | None = None,
    steps: int | None = None,
    budget: float | None = None,
    seed: int = 0,
    device: str = "auto",
    compile: bool = False,
) -> Segmenter:
    """Train a segmenter into the folder `out`, or resume it. The options are those of `oysterforge train`.

    `start` is `--from`: a model to go on from, or True for the shipped one.
    """
    options = TrainingOptions(steps, budget, seed, device, compile)
    recipe = choose_recipe(preset, architecture, encoder)
    sources = [synthetic] if isinstance(synthetic, Labelled) else synthetic
    if real is None and not sources:
        raise UserError("There is nothing to train on. Give --real DATA, --synthetic DATA or both.")
    start_folder = _start_folder(start)
    if start_folder:
        theirs = Card.read(start_folder).design
        is_inherited = theirs.architecture == recipe.design.architecture and not encoder
        recipe = (replace(recipe, design=theirs) if is_inherited else recipe).for_tuning()
    elif not sources:
        recipe = recipe.for_few_frames()
    if (started := recipe.as_started(RunFolder(Path(out)).earlier_record().get("recipe"))) is not recipe:
        recipe, start_folder = started, None if start_folder == SHIPPED else start_folder
    changes = {"pretrained": pretrained, "tile": tile, "batch_size": batch_size, "learning_rate": learning_rate}
    recipe = checked_recipe(recipe.changed(**changes), start_folder)

    splits = Splits() if real is None else _real_splits(real, classes, recipe, start_folder, valid is None)
    if valid is not None:
        given = read_labelled(valid, classes)
        splits = replace(splits, valid=given.splits.get("valid") or split_for_training(given, make_valid=False).train)
    renders = [split_for_training(read_labelled(source), make_valid=False).train for source in sources]
    data = TrainingData.of(splits, renders, recipe)
    if styles:
        from ..balance.styles import Styles  # Slow to import, and seldom used.
        from ..translation.frames import refuse_learnt

        data = replace(data, styles=(loaded := Styles.load(Path(styles), "cpu")))  # The loader's workers apply them.
        refuse_learnt(Path(styles), loaded.learnt, images_of(splits.test))
    log.info(f"{len(splits.train)} real and {sum(map(len, renders))} synthetic frames; {len(splits.valid)} validate.")
    train_segmenter(Path(out), data, recipe, options, start_folder, Path(cache) if cache else None)
    return Segmenter.load(Path(out), device)


def _real_splits(
    real: Labelled, classes: Sequence[str], recipe: Recipe, start: Path | None, make_valid: bool
) -> Splits:
    takes_prompts = recipe.tunes and network_class(recipe.design.architecture).takes_prompts
    data = read_labelled(real, classes, prompts=takes_prompts)
    splits = split_for_training(data, make_valid=make_valid)
    if recipe.tunes and len(splits.valid) < FEWEST_TO_QUOTE:  # Tuning then leaves each frame out in turn.
        splits = split_for_training(data, make_valid=False)
    if not (start and takes_prompts):
        return splits
    model = Segmenter.load(start, "cpu", float32=True)  # The same outlines each time, so that the run can resume.
    train, valid = ([with_outlines(sample, model) for sample in part] for part in (splits.train, splits.valid))
    return Splits(train, valid, splits.test)


def _start_folder(start: Model | bool) -> Path | None:
    if isinstance(start, bool):
        return SHIPPED if start else None
    return start.folder if isinstance(start, Segmenter) else model_folder(start)


def checked_recipe(recipe: Recipe, start: Path | None) -> Recipe:
    """With its encoder fetched and pinned. What cannot be trained is refused now, before any folder is claimed."""
    design, stride = recipe.design, network_class(recipe.design.architecture).stride
    if stride > 1 and (recipe.tile % stride or recipe.tile < 2 * stride):
        raise UserError(f"--tile is {recipe.tile}. Use a multiple of {stride}, from {2 * stride} up.")
    if start:
        theirs = Card.read(start).design
        if (theirs.architecture, theirs.encoder) != (design.architecture, design.encoder):
            raise UserError(
                f"{start} is a {theirs.architecture} network on {theirs.encoder}, and this would be a "
                f"{design.architecture} network on {design.encoder}. "
                "Give the preset, --encoder and --architecture that it was trained with."
            )
        design = theirs
    revision = revision_of(design.encoder, design.revision) if recipe.pretrained else None
    return replace(recipe, design=replace(design, revision=revision))


def train_segmenter(
    out: Path,
    data: TrainingData,
    recipe: Recipe,
    options: TrainingOptions,
    start: Path | None = None,
    cache: Path | None = None,
) -> None:
    """`start` is a model to go on from. `cache` keeps features for other runs; without it they go at the end."""
    run, recipe = RunFolder(out), checked_recipe(recipe, start)
    identity = {"recipe": asdict(recipe), "data": data.identity(), "from": start and RunFolder(start).weights_digest()}
    task = partial(segmentation_task, data, recipe, options.device, start, cache or run.features)
    loop.train(run, KIND, identity, task, options, recipe.schedule(data.frames))
