"""The training step that all methods share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...shared.digests import file_digest
from ...shared.labels import sheet
from ..data.folders import spread
from ..training.hardware import choose_device
from ..training.pictures import random_tile
from ..training.task import Part, Task, Update
from .discriminators import Discriminators
from .examples import Domain, UnpairedExamples, domain_colours
from .losses import least_squares, seabed_loss, structure_loss
from .methods import Contrastive, Cycle, GeneratorOutput
from .recipes import Recipe
from .translator import Model, Translator, to_input

BETAS = (0.5, 0.999)
SAMPLES = 6
SAMPLE_SIDE = 256


def starting_model(source: Domain, target: Domain, recipe: Recipe) -> Model:
    matches = recipe.match_colours or recipe.method == "colour"
    domains = (target, source)[: max(recipe.directions, 1)] if matches else ()
    return Model(recipe.networks, recipe.directions, [domain_colours(domain, recipe.tile) for domain in domains])


def model_settings(model: Model, source: Domain, target: Domain, recipe: Recipe) -> dict[str, Any]:
    imitated = [*target.paths, *(source.paths if recipe.directions == 2 else ())]
    return {"method": recipe.method, **model.design(), "learnt": [*map(file_digest, imitated)]}


class Translation(Task):
    def __init__(self, source: Domain, target: Domain, recipe: Recipe, device: str = "auto") -> None:
        self.source, self.target, self.recipe = source, target, recipe
        self.model = starting_model(source, target, recipe)
        self.generator, self.discriminators = self.model.generator(0), Discriminators(recipe)
        if recipe.method == "cyclegan":
            method = Cycle(self.generator, self.model.generator(1), recipe)
        else:
            method = Contrastive(self.generator, recipe)
        self.layout = layout = _fastest_layout(recipe, choose_device(device))
        self.parts = {
            "generator": Part(method, recipe.learning_rate, BETAS, memory_format=layout),
            "discriminator": Part(self.discriminators, recipe.learning_rate, BETAS, memory_format=layout),
        }
        self.examples = UnpairedExamples(source, target, recipe)
        self.batch_size = recipe.batch_size

    def updates(self, networks: Mapping[str, nn.Module], batch: Sequence[Tensor]) -> Iterator[Update]:
        transforms, oysters, *tiles = batch
        source, target, *other = (to_input(pixels).contiguous(memory_format=self.layout) for pixels in tiles)
        output = GeneratorOutput(*networks["generator"](source, target, transforms, *other))
        discriminators, directions = self.discriminators, self.recipe.directions

        fake = discriminators.maps(output.fakes)  # Serves both updates.
        shown = [layer.detach() for layer in fake]
        if pools := discriminators.pools:
            shown = discriminators.maps([pool(new.detach()) for pool, new in zip(pools, output.fakes, strict=True)])
        real = discriminators.maps([target, source][:directions])
        scores = networks["discriminator"]([torch.cat(pair) for pair in zip(shown, real, strict=True)])
        on_fake, on_real = zip(*(score.chunk(2) for score in scores), strict=True)
        loss = directions * (least_squares(on_fake, 0) + least_squares(on_real, 1)) / 2
        yield "discriminator", {"discriminator": loss}

        discriminators.heads.requires_grad_(False)
        losses = {"adversarial": directions * least_squares(discriminators(fake), 1)}
        losses |= {name: self.recipe.fidelity * loss for name, loss in output.losses.items()}
        if self.recipe.structure:
            structure = structure_loss(torch.cat(output.inputs), torch.cat(output.fakes))
            losses["structure"] = directions * self.recipe.structure * structure
        if self.recipe.seabed and discriminators.on_features:
            with torch.no_grad():
                deepest = discriminators.view(output.inputs[0])[-1]
            losses["seabed"] = self.recipe.seabed * seabed_loss(deepest, fake[len(fake) // directions - 1], oysters)
        yield "generator", losses
        discriminators.heads.requires_grad_(True)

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


def _fastest_layout(recipe: Recipe, device: torch.device) -> torch.memory_format:
    """With AVX2, the weight gradients of wide convolutions take half as long again when channels come last."""
    is_avx2 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX2"
    return torch.contiguous_format if is_avx2 and recipe.networks == "published" else torch.channels_last


def _samples(domain: Domain, tile: int) -> list[np.ndarray]:
    numbers = np.resize(spread(range(len(domain)), SAMPLES), SAMPLES)
    pictures = [domain.picture(int(number), tile) for number in numbers]
    side = min(SAMPLE_SIDE, *pictures[0].shape[:2])
    return [random_tile(picture, side, np.random.default_rng(0)) for picture in pictures]


def _translated(translator: Translator, pictures: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [translator(picture, str(number)) for number, picture in enumerate(pictures)]
