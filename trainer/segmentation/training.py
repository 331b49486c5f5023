"""Training a segmenter."""

from dataclasses import asdict
from pathlib import Path

from ...shared.errors import UserError
from ..training.hardware import choose_device
from ..training.loop import train
from ..training.options import TrainingOptions
from ..training.runs import RunFolder
from .card import KIND, Card
from .encoder import Encoder
from .paper import MaskNetwork
from .recipes import Recipe
from .sources import TrainingData
from .task import OysterSegmentation, PaperSegmentation, Segmentation


def check_recipe(recipe: Recipe, start: Path | None) -> None:
    """Refuse what cannot be trained, before any folder is claimed."""
    if recipe.design.separates and (recipe.design.architecture != "unet" or not recipe.pretrained):
        raise UserError("--architecture fpn and --no-pretrained are for the paper's networks. Choose the paper preset.")
    if start and (theirs := Card.read(start).design) != recipe.design:
        raise UserError(
            f"{start} is a {theirs.architecture} on {theirs.encoder}, and this would be a {recipe.design.architecture} "
            f"on {recipe.design.encoder}. Give the preset, --encoder and --architecture that it was trained with."
        )


def fetch_encoder(recipe: Recipe, device: str) -> None:
    """Fail now if a long run would fail later."""
    if recipe.design.separates:
        Encoder(recipe.design.encoder, choose_device(device))
    else:
        MaskNetwork(recipe.design, recipe.pretrained)


def segmentation_task(
    data: TrainingData, recipe: Recipe, device: str, start: Path | None = None, cache: Path | None = None
) -> Segmentation:
    if not recipe.design.separates:
        return PaperSegmentation(data, recipe, start)
    return OysterSegmentation(Encoder(recipe.design.encoder, choose_device(device), cache), data, recipe, start)


def train_segmenter(
    out: Path,
    data: TrainingData,
    recipe: Recipe,
    options: TrainingOptions,
    start: Path | None = None,
    cache: Path | None = None,
) -> None:
    """`start` is a model to go on from. `cache` keeps features for other runs; without it they go at the end."""
    check_recipe(recipe, start)
    run, steps = RunFolder(out), recipe.schedule(data.frames)
    identity = {"recipe": asdict(recipe), "data": data.identity(), "from": start and RunFolder(start).weights_digest()}
    arguments = data, recipe, options.device, start, cache or run.features
    train(run, KIND, identity, lambda: segmentation_task(*arguments), options, steps)
