"""Applying a trained translator."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from ...shared import dataset
from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from ...shared.files import claim_folder, replacing
from ...shared.labels import sheet
from ..data.folders import spread
from ..data.images import read_image, write_image
from ..training.hardware import choose_device, inference_precision, to_network
from ..training.pictures import at_side
from ..training.runs import RunFolder, sole_use
from .networks import NETWORKS, STRIDE, Generator
from .task import KIND

SMALLEST_SIDE = 16


@dataclass(frozen=True)
class Translator:
    generator: Generator

    @classmethod
    def load(cls, folder: Path, device: str = "auto") -> "Translator":
        run = RunFolder(folder)
        networks = run.read_model(KIND).get("networks")
        if networks not in NETWORKS:
            raise UserError(f"{run.model} names unknown networks, '{networks}'. Restore it, or upgrade oysterforge.")
        generator = NETWORKS[networks][0]()
        run.load_weights(generator)
        return cls(generator.to(choose_device(device), memory_format=torch.channels_last).eval())  # pyright: ignore[reportCallIssue]

    @torch.no_grad()
    def __call__(self, image: np.ndarray) -> np.ndarray:
        """(H, W, 3) 8-bit, to the same size."""
        height, width = image.shape[:2]
        padding = [(0, max(-length % STRIDE, SMALLEST_SIDE - length)) for length in (height, width)]
        padded = torch.from_numpy(np.pad(image, [*padding, (0, 0)], "symmetric"))
        device = next(self.generator.parameters()).device
        with inference_precision(device):
            translated = self.generator(to_network(padded[None].to(device)) * 2 - 1)[0, :, :height, :width].float()
        return ((translated + 1) * 127.5).round().clamp(0, 255).byte().permute(1, 2, 0).cpu().numpy()


def translate_dataset(model: Path, source: Path, out: Path, device: str = "auto") -> None:
    """Write a copy of a dataset folder with translated images and the same labels."""
    original, copy = DatasetFolder(source), DatasetFolder(out)
    record, names = original.read_record(), original.complete_frames()
    if not names or not original.image(names[0]).is_file():
        raise UserError(f"{source} holds no finished frame. Choose a folder that `oysterforge render` wrote.")
    translator = Translator.load(model, device)
    identity = {key: value for key, value in record.items() if key != "format"}
    identity["translators"] = [*record.get("translators", []), RunFolder(model).weights_digest()]
    with sole_use(out):
        claim_folder(copy.record, dataset.FORMAT, identity)
        for name in tqdm([name for name in names if not copy.frame(name).exists()], "Translating", unit="frame"):
            write_image(copy.image(name), translator(read_image(original.image(name))))
            for layer in (DatasetFolder.mask, DatasetFolder.instances, DatasetFolder.depth, DatasetFolder.frame):
                _carry_over(layer(original, name), layer(copy, name))
        _carry_over(original.transect, copy.transect)
        pairs = [read_image(folder.image(name)) for name in spread(names, 12) for folder in (original, copy)]
        write_image(copy.contact_sheet, sheet([at_side(picture, 256) for picture in pairs], columns=6))


def _carry_over(source: Path, target: Path) -> None:
    if source.exists():
        with replacing(target) as partial:
            shutil.copyfile(source, partial)
