"""The training step that all methods share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...shared.digests import file_digest, fingerprint
from ...shared.labels import sheet
from ..data.folders import spread
from ..training.loop import train
from ..training.options import TrainingOptions
from ..training.pictures import random_tile
from ..training.runs import RunFolder
from ..training.task import Part, Task, Update
from .discriminators import Discriminators
from .examples import Domain, Pairs, palettes_of
from .losses import least_squares, seabed_loss, structure_loss
from .methods import Contrastive, Cycle, Outcome
from .recipes import Recipe
from .translator import KIND, Model, Translator, to_levels

BETAS = (0.5, 0.999)
SAMPLES = 6
SAMPLE_SIDE = 256


def starting_model(source: Domain, target: Domain, recipe: Recipe) -> Model:
    matches = recipe.match_colours or recipe.method == "colour"
    domains = (target, source)[: max(recipe.directions, 1)] if matches else ()
    return Model(recipe.networks, recipe.directions, [palettes_of(domain, recipe.tile) for domain in domains])


def model_settings(model: Model, source: Domain, target: Domain, recipe: Recipe) -> dict[str, Any]:
    imitated = [*target.paths, *(source.paths if recipe.directions == 2 else ())]
    return {"method": recipe.method, **model.design(), "learnt": [*map(file_digest, imitated)]}


class Translation(Task):
    def __init__(self, source: Domain, target: Domain, recipe: Recipe) -> None:
        self.source, self.target, self.recipe = source, target, recipe
        self.model = starting_model(source, target, recipe)
        self.generator, self.discriminators = self.model.generator(0), Discriminators(recipe)
        if recipe.method == "cyclegan":
            method = Cycle(self.generator, self.model.generator(1), recipe)
        else:
            method = Contrastive(self.generator, recipe)
        self.parts = {
            "generator": Part(method, recipe.learning_rate, BETAS),
            "discriminator": Part(self.discriminators, recipe.learning_rate, BETAS),
        }
        self.examples = Pairs(source, target, recipe)
        self.batch_size = recipe.batch_size

    def updates(self, networks: Mapping[str, nn.Module], batch: Sequence[Tensor]) -> Iterator[Update]:
        grades, oysters, (source, target, *other) = *batch[:2], map(to_levels, batch[2:])
        outcome = Outcome(*networks["generator"](source, target, grades, *other))
        judge, ways = self.discriminators, self.recipe.directions

        made = judge.maps(outcome.made)  # Serves both updates.
        shown = [layer.detach() for layer in made]
        if judge.pools:
            shown = judge.maps([pool(new.detach()) for pool, new in zip(judge.pools, outcome.made, strict=True)])
        real = judge.maps([target, source][:ways])
        verdicts = networks["discriminator"]([torch.cat(pair) for pair in zip(shown, real, strict=True)])
        on_made, on_real = zip(*(verdict.chunk(2) for verdict in verdicts), strict=True)
        yield "discriminator", {"discriminator": ways * (least_squares(on_made, 0) + least_squares(on_real, 1)) / 2}

        judge.heads.requires_grad_(False)
        losses = {"adversarial": ways * least_squares(judge(made), 1)}
        losses |= {name: self.recipe.fidelity * loss for name, loss in outcome.losses.items()}
        if self.recipe.structure:
            structure = structure_loss(torch.cat(outcome.given), torch.cat(outcome.made))
            losses["structure"] = ways * self.recipe.structure * structure
        if self.recipe.seabed and judge.on_features:
            with torch.no_grad():
                deepest = judge.view(outcome.given[0])[-1]
            losses["seabed"] = self.recipe.seabed * seabed_loss(deepest, made[len(made) // ways - 1], oysters)
        yield "generator", losses
        judge.heads.requires_grad_(True)

    def rate_factor(self, progress: float) -> float:
        return 1 if progress <= self.recipe.decay_from else (1 - progress) / (1 - self.recipe.decay_from)

    def preview(self) -> np.ndarray:
        """Rows of source pictures, their translations and target pictures. CycleGAN adds the way back."""
        sources, targets = (_samples(domain, self.recipe.tile) for domain in (self.source, self.target))
        rows = [sources, _translated(self.model.translator(0), sources), targets]
        if self.recipe.directions == 2:
            rows.append(_translated(self.model.translator(1), targets))
        return sheet([picture for row in rows for picture in row], SAMPLES)

    def export(self) -> tuple[nn.Module, dict[str, Any]]:
        return self.model, model_settings(self.model, self.source, self.target, self.recipe)


def _samples(domain: Domain, tile: int) -> list[np.ndarray]:
    numbers = np.resize(spread(range(len(domain)), SAMPLES), SAMPLES)
    pictures = [domain.picture(int(number), tile) for number in numbers]
    side = min(SAMPLE_SIDE, *pictures[0].shape[:2])
    return [random_tile(picture, side, np.random.default_rng(0)) for picture in pictures]


def _translated(translator: Translator, pictures: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [translator(picture, str(number)) for number, picture in enumerate(pictures)]


def train_translator(out: Path, source: Domain, target: Domain, recipe: Recipe, options: TrainingOptions) -> None:
    run, data = RunFolder(out), {"source": fingerprint(source.paths), "target": fingerprint(target.paths)}
    identity = {"recipe": asdict(recipe), "data": data}
    if recipe.directions:
        steps = recipe.schedule(max(len(source), len(target)))
        train(run, KIND, identity, lambda: Translation(source, target, recipe), options, steps)
        return
    model = starting_model(source, target, recipe)  # Colour matching has nothing to train.
    with run.claimed({"kind": KIND, **identity}):
        run.write_model(KIND, 0, model, model_settings(model, source, target, recipe))
