"""Training a translator."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from ...shared.digests import fingerprint
from ...shared.errors import UserError, check_names
from ..training.loop import train
from ..training.options import TrainingOptions
from ..training.runs import RunFolder
from .examples import Domain, read_domains
from .recipes import PRESETS, Recipe
from .task import Translation, model_settings, starting_model
from .translator import KIND, Translator

log = logging.getLogger(__name__)


def train_translator(
    source: str | Path,
    target: str | Path,
    out: str | Path,
    *,
    preset: str = "default",
    method: str | None = None,
    external_negatives: bool | None = None,
    pretrained: bool | None = None,
    cut: str | None = None,
    hold_out: float = 0.2,
    classes: Sequence[str] = (),
    tile: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    steps: int | None = None,
    budget: float | None = None,
    seed: int = 0,
    device: str = "auto",
    compile: bool = False,
) -> Translator:
    """Learn to make `source` look like `target`, or resume. The options are those of `oysterforge translate train`."""
    check_names("--preset", [preset], PRESETS)
    if not 0 <= hold_out < 1:
        raise UserError(f"--hold-out must be at least 0 and below 1, not {hold_out}.")
    changes = {"method": method, "external_negatives": external_negatives, "pretrained": pretrained, "cut": cut}
    changes |= {"tile": tile, "batch_size": batch_size, "learning_rate": learning_rate}
    recipe = replace(PRESETS[preset], **{name: value for name, value in changes.items() if value is not None})
    options = TrainingOptions(steps, budget, seed, device, compile)
    sources, targets = read_domains(Path(source), Path(target), recipe.cut, classes, hold_out)
    samples = f" Watch {Path(out, 'samples')} as it trains." if recipe.directions else ""
    log.info(f"{len(sources)} source and {len(targets)} target {recipe.cut}.{samples}")
    train_on_domains(Path(out), sources, targets, recipe, options)
    return Translator.load(out, device)


def train_on_domains(out: Path, source: Domain, target: Domain, recipe: Recipe, options: TrainingOptions) -> None:
    run, data = RunFolder(out), {"source": fingerprint(source.paths), "target": fingerprint(target.paths)}
    identity = {"recipe": asdict(recipe), "data": data}
    if recipe.directions:
        steps = recipe.schedule(max(len(source), len(target)))
        train(run, KIND, identity, lambda: Translation(source, target, recipe, options.device), options, steps)
        return
    model = starting_model(source, target, recipe)  # Colour matching has nothing to train.
    with run.claimed({"kind": KIND, **identity}):
        run.write_model(KIND, 0, model, model_settings(model, source, target, recipe))
