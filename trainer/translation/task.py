"""CUT's losses and its training step."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...shared.errors import UserError
from ..training.effort import Effort
from ..training.hardware import to_network
from ..training.loop import train
from ..training.runs import RunFolder, describe_files
from ..training.task import Part, Task, Update
from .examples import Domain, Pairs
from .networks import NETWORKS, STRIDE, Generator, published_start
from .recipes import Recipe

KIND = "translator"
TEMPERATURE = 0.07
BETAS = (0.5, 0.999)
SMALLEST_TILE = 32


def patch_nce(queries: Tensor, keys: Tensor) -> Tensor:
    """CUT's equation 3 for each image of (N, patches, C): a patch must pick its own place among the others."""
    similarity = functional.normalize(queries.float(), dim=2) @ functional.normalize(keys.float(), dim=2).mT
    return -(similarity.float() / TEMPERATURE).log_softmax(2).diagonal(dim1=1, dim2=2).mean(1)


def least_squares(verdicts: Tensor, wanted: float) -> Tensor:
    return (verdicts - wanted).square().mean()


class ContrastiveGenerator(nn.Module):
    """The generator with the projection heads that only training needs."""

    def __init__(self, generator: Generator, patches: int, width: int) -> None:
        super().__init__()
        self.generator, self.patches = generator, patches
        self.heads = nn.ModuleList(
            published_start(nn.Sequential(nn.Linear(channels, width), nn.ReLU(), nn.Linear(width, width)))
            for channels in generator.tap_channels.values()
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The translations, and the PatchNCE loss of each."""
        before = self.generator.encode(images)  # Serves the decoder and the keys; CUT's own code computes it twice.
        translated = self.generator.decode(images, before[-1])
        losses = []
        for head, keys, queries in zip(self.heads, before, self.generator.encode(translated), strict=True):
            keys, queries = (features.permute(0, 2, 3, 1).flatten(1, 2) for features in (keys, queries))
            places = torch.rand(keys.shape[1], device=keys.device).topk(min(self.patches, keys.shape[1])).indices
            keys, queries = (head(features.index_select(1, places)) for features in (keys.detach(), queries))
            with torch.autocast(images.device.type, enabled=False):  # The temperature magnifies rounding.
                losses.append(patch_nce(queries, keys.detach()))
        return translated, torch.stack(losses).mean(0)


class Translation(Task):
    def __init__(self, source: Domain, target: Domain, recipe: Recipe) -> None:
        if recipe.tile % STRIDE or recipe.tile < SMALLEST_TILE:
            raise UserError(f"--tile is {recipe.tile}. Use a multiple of {STRIDE}, from {SMALLEST_TILE} up.")
        self.recipe = recipe
        build_generator, build_discriminator = NETWORKS[recipe.networks]
        self.generator, self.discriminator = build_generator(), build_discriminator()
        contrastive = ContrastiveGenerator(self.generator, recipe.patches, recipe.projection)
        self.parts = {
            "generator": Part(contrastive, recipe.learning_rate, BETAS),
            "discriminator": Part(self.discriminator, recipe.learning_rate, BETAS),
        }
        self.examples = Pairs(source, target, recipe.tile)
        self.batch_size = recipe.batch_size

    def updates(self, networks: Mapping[str, nn.Module], batch: Sequence[Tensor]) -> Iterator[Update]:
        images = to_network(torch.cat(list(batch))) * 2 - 1
        translated, contrast = networks["generator"](images)  # Targets go through too, for the identity term.
        fake, real = translated.chunk(2)[0], images.chunk(2)[1]

        on_fake, on_real = networks["discriminator"](torch.cat([fake.detach(), real])).chunk(2)
        yield "discriminator", {"discriminator": (least_squares(on_fake, 0) + least_squares(on_real, 1)) / 2}

        self.discriminator.requires_grad_(False)
        adversarial = least_squares(self.discriminator(fake), 1)
        nce, identity = (half.mean() / 2 for half in contrast.chunk(2))
        yield "generator", {"adversarial": adversarial, "nce": nce, "identity_nce": identity}
        self.discriminator.requires_grad_(True)

    def rate_factor(self, progress: float) -> float:
        return 1 if progress <= self.recipe.decay_from else (1 - progress) / (1 - self.recipe.decay_from)

    def export(self) -> tuple[nn.Module, dict[str, Any]]:
        return self.generator, {"networks": self.recipe.networks}


def train_translator(out: Path, source: Domain, target: Domain, recipe: Recipe, effort: Effort) -> None:
    data = {"source": describe_files(source.paths), "target": describe_files(target.paths)}
    identity = {"recipe": asdict(recipe), "data": data}
    steps = recipe.schedule(max(len(source), len(target)))
    train(RunFolder(out), KIND, identity, lambda: Translation(source, target, recipe), effort, steps)
