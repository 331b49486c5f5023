"""A trained translator, for pictures of any size."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from ...shared.errors import UserError
from ..data.scaling import at_side
from ..training.hardware import choose_device, inference_precision, to_network
from ..training.runs import RunFolder
from .colours import MEASURED_SIDE, MOST_PALETTES, grade_between, graded, palette_of
from .networks import GENERATORS, Generator, InstanceNorm
from .recipes import STRIDE

KIND = "translator"
RIM = 8  # Mirrored around the picture and cut off again: a generator draws a line along the edge that it sees.
WINDOW = 768  # Larger pictures go through in windows, so that memory is bounded.
MARGIN = 96  # Seen around each window. It is further than any pixel's influence reaches.
SURVEY_CELLS, SURVEY_CELL = 6, 128


def to_levels(pixels: Tensor) -> Tensor:
    return to_network(pixels) * 2 - 1


class Model(nn.Module):
    """What a run folder stores. For each direction: a generator, the palettes of its target frames, or both."""

    def __init__(self, networks: str, generators: int, palettes: Sequence[np.ndarray]) -> None:
        super().__init__()
        self.networks = networks
        self.generators = nn.ModuleList(GENERATORS[networks]() for _ in range(generators))
        self.palettes = nn.ParameterList(nn.Parameter(torch.tensor(some), requires_grad=False) for some in palettes)

    def design(self) -> dict[str, Any]:
        return {"networks": self.networks, "generators": len(self.generators), "palettes": [*map(len, self.palettes)]}

    def generator(self, direction: int) -> Generator:
        return cast(Generator, self.generators[direction])

    def translator(self, direction: int) -> "Translator":
        return Translator(
            self.generator(direction) if self.generators else None,
            self.palettes[direction].numpy() if self.palettes else None,
        )


@dataclass(frozen=True)
class Translator:
    generator: Generator | None
    palettes: np.ndarray | None = None
    source: np.ndarray | None = None  # A palette to take for every picture's own.
    keeps_tint: bool = False  # Whether to undo the generator's shift of the mean colour.

    @classmethod
    def load(cls, folder: Path, device: str = "auto", reverse: bool = False) -> "Translator":
        run = RunFolder(folder)
        stored = run.read_model(KIND)
        try:
            counts = [*map(int, stored["palettes"])]
            if max(stored["generators"], len(counts)) > 2 or not all(0 < count <= MOST_PALETTES for count in counts):
                raise ValueError("it asks for more than a translator has")
            model = Model(stored["networks"], stored["generators"], [np.zeros((count, 3, 4)) for count in counts])
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"{run.model} is incomplete or edited ({error}). Restore it, or train again.") from error
        if reverse and len(model.generators) < 2:
            raise UserError(f"{folder} translates one way only. Train with --method cyclegan to use --reverse.")
        run.load_weights(model)
        model.generators.to(choose_device(device), memory_format=torch.channels_last).eval()  # pyright: ignore[reportCallIssue]
        return model.translator(int(reverse))

    def steadied(self, pictures: Sequence[np.ndarray]) -> "Translator":
        """With one change of colour for a whole dive, which must not flicker. `pictures` are some of its frames."""
        if self.palettes is None:
            return self
        source = palette_of(np.concatenate([at_side(picture, MEASURED_SIDE) for picture in pictures]))
        return replace(self, palettes=np.random.default_rng(0).choice(self.palettes, 1), source=source)

    @torch.no_grad()
    def __call__(self, image: np.ndarray, name: str = "") -> np.ndarray:
        """(H, W, 3) 8-bit, to the same size. `name` seeds the grain, and picks the frame to take colours from."""
        (height, width), seed = image.shape[:2], zlib.crc32(name.encode())
        padding = [(RIM, RIM + -length % STRIDE) for length in (height, width)]
        levels = to_levels(torch.from_numpy(np.pad(image, [*padding, (0, 0)], "symmetric"))[None])
        if self.palettes is not None:
            palette = np.random.default_rng(seed).choice(self.palettes)
            grade = grade_between(palette_of(image) if self.source is None else self.source, palette)
            levels = graded(levels, torch.from_numpy(grade)[None])
        if self.generator is not None:
            device = next(self.generator.parameters()).device
            torch.manual_seed(seed)
            with inference_precision(device):
                given, levels = levels, _in_windows(self.generator, levels.to(device))
            if self.keeps_tint:
                levels = levels + (given.to(device) - levels).mean((2, 3), keepdim=True)
        levels = levels[0, :, RIM : RIM + height, RIM : RIM + width]
        return ((levels + 1) * 127.5).round().clamp(0, 255).byte().permute(1, 2, 0).cpu().numpy()


def _in_windows(generator: Generator, image: Tensor) -> Tensor:
    if image[0, 0].numel() <= (WINDOW + 2 * MARGIN) ** 2:
        return generator(image).float()
    result = torch.empty_like(image)
    with _normalising_alike(generator, image):
        for top, left in product(*(range(0, length, WINDOW) for length in image.shape[2:])):
            above, beside = min(top, MARGIN), min(left, MARGIN)
            seen = generator(image[..., top - above : top + WINDOW + MARGIN, left - beside : left + WINDOW + MARGIN])
            result[..., top : top + WINDOW, left : left + WINDOW] = seen[..., above:, beside:][..., :WINDOW, :WINDOW]
    return result


@contextmanager
def _normalising_alike(generator: Generator, image: Tensor) -> Iterator[None]:
    """Each window normalised by itself would have its own colours. So all take the statistics of one patchwork."""

    def hold(norm: InstanceNorm, inputs: tuple[Tensor]) -> None:
        norm.held = norm.held or torch.var_mean(inputs[0].float(), (0, 2, 3), correction=0)

    def spread_cells(length: int) -> Tensor:
        if length <= SURVEY_CELLS * SURVEY_CELL:
            return torch.arange(length)
        middles = ((torch.arange(SURVEY_CELLS) + 0.5) * length / SURVEY_CELLS).long()
        return (middles[:, None] + torch.arange(SURVEY_CELL) - SURVEY_CELL // 2).flatten()

    norms = [layer for layer in generator.modules() if isinstance(layer, InstanceNorm)]
    hooks = [norm.register_forward_pre_hook(hold) for norm in norms]
    try:
        if norms:
            rows, columns = map(spread_cells, image.shape[2:])
            generator(image[:, :, rows][..., columns].contiguous(memory_format=torch.channels_last))
        yield
    finally:
        for norm, hook in zip(norms, hooks, strict=True):
            norm.held = None
            hook.remove()
