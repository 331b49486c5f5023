"""A trained translator, for pictures of any size."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from ...shared.errors import UserError
from ..data.images import Picture, as_rgb
from ..data.scaling import at_side
from ..data.tiling import cover
from ..training.hardware import choose_device, inference_precision, to_network
from ..training.runs import RunFolder
from .colours import MEASURED_SIDE, MOST_TARGETS, colour_statistics, transform_between, transformed
from .networks import GENERATORS, Generator, InstanceNorm
from .recipes import STRIDE

KIND = "translator"
PADDING = 8  # Mirrored around the picture and cut off again: a generator draws a line along the edge that it sees.
TILE = 960  # Larger pictures go through in tiles, so that memory is bounded.
OVERLAP = 192  # Half of it is more than a generator's receptive field reaches.
SAMPLE_CELLS, SAMPLE_CELL = 6, 128  # The grid of patches from which a tiled picture's normalisation is measured.


def to_input(pixels: Tensor) -> Tensor:
    """(N, H, W, 3) 8-bit to (N, 3, H, W) in [-1, 1]."""
    return to_network(pixels) * 2 - 1


class Model(nn.Module):
    """What a run folder stores for each direction: a generator, `palettes` or both.

    A palette is the colour statistics of one target frame.
    """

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
    """Gives a picture the appearance of the footage that it was trained on: `Translator.load(folder)(picture)`."""

    generator: Generator | None = field(repr=False)
    target_colours: np.ndarray | None = field(default=None, repr=False)  # The statistics of each target frame.
    source_colours: np.ndarray | None = field(default=None, repr=False)  # To use in place of each picture's own.
    keeps_tint: bool = False  # Whether to undo the generator's shift of the mean colour.
    digest: str = ""  # Of the stored weights.
    is_reverse: bool = False
    learnt: frozenset[str] = field(default=frozenset(), repr=False)  # Digests of the pictures that it imitates.

    @classmethod
    def load(cls, folder: "str | Path | Translator", device: str = "auto", reverse: bool = False) -> "Translator":
        """From the folder that training wrote. `reverse` takes a CycleGAN from the target back to the source."""
        if isinstance(folder, Translator):
            if reverse and not folder.is_reverse:
                raise UserError("This translator was loaded in the forward direction. Load it with reverse=True.")
            return folder
        run = RunFolder(Path(folder))
        stored = run.read_model(KIND)
        try:
            counts, learnt = [*map(int, stored["palettes"])], frozenset(stored["learnt"])
            if max(stored["generators"], len(counts)) > 2 or not all(0 < count <= MOST_TARGETS for count in counts):
                raise ValueError("it asks for more than a translator has")
            model = Model(stored["networks"], stored["generators"], [np.zeros((count, 3, 4)) for count in counts])
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"{run.model} is incomplete or edited ({error}). Restore it, or train again.") from error
        if reverse and len(model.generators) < 2:
            raise UserError(f"{folder} translates one way only. Train with --method cyclegan to use --reverse.")
        run.load_weights(model)
        model.generators.to(choose_device(device), memory_format=torch.channels_last).eval()  # pyright: ignore[reportCallIssue]
        return replace(model.translator(int(reverse)), digest=run.weights_digest(), is_reverse=reverse, learnt=learnt)

    def with_fixed_colours(self, pictures: Sequence[np.ndarray]) -> "Translator":
        """With one change of colour for a whole dive, which must not flicker. `pictures` are some of its frames."""
        if self.target_colours is None:
            return self
        source = colour_statistics(np.concatenate([at_side(picture, MEASURED_SIDE) for picture in pictures]))
        target = np.random.default_rng(0).choice(self.target_colours, 1)
        return replace(self, target_colours=target, source_colours=source)

    @torch.no_grad()
    def __call__(self, picture: Picture, seed: int | str = 0) -> np.ndarray:
        """(H, W, 3) 8-bit RGB of the same size. `seed`, a number or a name, picks the target colours and the grain."""
        image, seed = as_rgb(picture), zlib.crc32(seed.encode()) if isinstance(seed, str) else seed
        height, width = image.shape[:2]
        padding = [(PADDING, PADDING + -length % STRIDE) for length in (height, width)]
        values = to_input(torch.from_numpy(np.pad(image, [*padding, (0, 0)], "symmetric"))[None])
        if self.target_colours is not None:
            source = colour_statistics(image) if self.source_colours is None else self.source_colours
            transform = transform_between(source, np.random.default_rng(seed).choice(self.target_colours))
            values = transformed(values, torch.from_numpy(transform)[None])
        if self.generator is not None:
            device = next(self.generator.parameters()).device
            with torch.random.fork_rng([device] if device.type == "cuda" else []), inference_precision(device):
                torch.manual_seed(seed)
                inputs, values = values, _in_tiles(self.generator, values.to(device))
            if self.keeps_tint:
                values = values + (inputs.to(device) - values).mean((2, 3), keepdim=True)
        values = values[0, :, PADDING : PADDING + height, PADDING : PADDING + width]
        return ((values + 1) * 127.5).round().clamp(0, 255).byte().permute(1, 2, 0).cpu().numpy()


def _in_tiles(generator: Generator, image: Tensor) -> Tensor:
    if image[0, 0].numel() <= TILE**2:
        return generator(image).float()
    result = torch.empty_like(image)
    with _shared_normalisation(generator, image):
        for tile in cover(image.shape[2:], TILE, OVERLAP, on_grid=True):
            # Later tiles overwrite what lies beyond this one's core.
            top, left = (int(core.start - window.start) for window, core in zip(*tile, strict=True))
            result[..., *tile.window][..., top:, left:] = generator(image[..., *tile.window])[..., top:, left:]
    return result


@contextmanager
def _shared_normalisation(generator: Generator, image: Tensor) -> Iterator[None]:
    """Tiles that were normalised each by itself would differ in colour, so all use statistics of the whole picture."""

    def hold(norm: InstanceNorm, inputs: tuple[Tensor]) -> None:
        norm.held = norm.held or torch.var_mean(inputs[0].float(), (0, 2, 3), correction=0)

    def spread_cells(length: int) -> Tensor:
        if length <= SAMPLE_CELLS * SAMPLE_CELL:
            return torch.arange(length)
        middles = ((torch.arange(SAMPLE_CELLS) + 0.5) * length / SAMPLE_CELLS).long()
        return (middles[:, None] + torch.arange(SAMPLE_CELL) - SAMPLE_CELL // 2).flatten()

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
