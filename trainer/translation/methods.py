"""What each method asks of its generators, besides fooling the discriminators."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .colours import transformed
from .losses import external_nce, patch_nce
from .networks import Generator, published_start
from .recipes import Recipe

FASTCUT_WEIGHT = 10
CYCLE_WEIGHT = 10
IDENTITY_WEIGHT = 5


class GeneratorOutput(NamedTuple):
    inputs: list[Tensor]  # For each direction, after colour matching.
    fakes: list[Tensor]
    losses: dict[str, Tensor]  # With their published weights.


def recoloured(recipe: Recipe, images: Tensor, transforms: Tensor) -> Tensor:
    return transformed(images, transforms) if recipe.match_colours else images


class Contrastive(nn.Module):
    """CUT and FastCUT (Park et al., 2020): the generator, with the projection heads that only training needs."""

    def __init__(self, generator: Generator, recipe: Recipe) -> None:
        super().__init__()
        self.generator, self.recipe, width = generator, recipe, recipe.projection
        self.heads = nn.ModuleList(
            published_start(nn.Sequential(nn.Linear(channels, width), nn.ReLU(), nn.Linear(width, width)))
            for channels in generator.tap_channels.values()
        )

    def forward(
        self, source: Tensor, target: Tensor, transforms: Tensor, other: Tensor | None = None
    ) -> GeneratorOutput:
        """`transforms` are those of examples.UnpairedExamples. `other` holds the external negatives."""
        source = recoloured(self.recipe, source, transforms[:, 0])
        count, fast = len(source), self.recipe.method == "fastcut"
        images = source if fast else torch.cat([source, target])  # Targets go through too, for the identity term.
        taps = self.generator.encode(images)
        translated = self.generator.decode(images, taps)
        queries = self.generator.encode(translated)
        keys = taps  # CUT's own code encodes the same images again for these.
        with torch.no_grad():
            negatives = [] if other is None else self.generator.encode(recoloured(self.recipe, other, transforms[:, 2]))
        if fast:
            keys, queries = self._mirrored_at_random(images, queries)

        internal, external = [], []
        for layer, head in enumerate(self.heads):
            area = keys[layer][0, 0].numel()
            places = torch.rand(area, device=images.device).topk(min(self.recipe.patches, area)).indices
            key, query = head(_patches(keys[layer].detach(), places)).detach(), head(_patches(queries[layer], places))
            internal.append(patch_nce(query, key))
            if negatives:
                negative = head(_patches(negatives[layer], places)).detach()
                external.append(external_nce(query[:count], key[:count], negative))

        weight, each_image = FASTCUT_WEIGHT if fast else 1 / 2, torch.stack(internal).mean(0)
        losses = {"nce": weight * each_image[:count].mean()}
        if not fast:
            losses["identity_nce"] = weight * each_image[count:].mean()
        if external:
            losses["external_nce"] = weight * torch.stack(external).mean()
        return GeneratorOutput([source], [translated[:count]], losses)

    def _mirrored_at_random(self, images: Tensor, queries: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """FastCUT's flip equivariance: half of the time, the keys are those of the mirror image."""
        mirror = torch.rand((), device=images.device) < 0.5
        with torch.no_grad():
            keys = self.generator.encode(torch.where(mirror, images.flip(3), images))
        return keys, [torch.where(mirror, features.flip(3), features) for features in queries]


def _patches(features: Tensor, places: Tensor) -> Tensor:
    return features.permute(0, 2, 3, 1).flatten(1, 2).index_select(1, places)


class Cycle(nn.Module):
    """CycleGAN (Zhu et al., 2017): each generator undoes the other, and leaves its own domain alone."""

    def __init__(self, there: Generator, back: Generator, recipe: Recipe) -> None:
        super().__init__()
        self.there, self.back, self.recipe = there, back, recipe

    def forward(self, source: Tensor, target: Tensor, transforms: Tensor) -> GeneratorOutput:
        inputs, fakes, cycle, identity = [], [], [], []
        for direction, (first, second, start, goal) in enumerate(
            [(self.there, self.back, source, target), (self.back, self.there, target, source)]
        ):
            inputs.append(recoloured(self.recipe, start, transforms[:, direction]))
            translated, same = first(torch.cat([inputs[-1], goal])).chunk(2)
            fakes.append(translated)
            cycle.append(
                functional.l1_loss(second(recoloured(self.recipe, translated, transforms[:, 1 - direction])), start)
            )
            identity.append(functional.l1_loss(same, goal))
        losses = {
            "cycle": CYCLE_WEIGHT * torch.stack(cycle).sum(),
            "identity": IDENTITY_WEIGHT * torch.stack(identity).sum(),
        }
        return GeneratorOutput(inputs, fakes, losses)
