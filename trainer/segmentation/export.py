"""A segmenter as one ONNX file, for computers without PyTorch."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ...shared.errors import UserError
from ...shared.files import replacing
from ...shared.formats import ONNX
from ...shared.version import VERSION
from ..data.scaling import resized
from .decoder import enlarged
from .finder import WINDOW, OysterFinder
from .paper import STRIDE, BlobFinder
from .segmenter import Segmenter
from .sighting import painted

OPSET = 18


class _Oysters(nn.Module):
    """`OysterFinder` on a picture that fits one window, with PyTorch's resizing in place of OpenCV's."""

    outputs = ("mask", "instances", "confidences")

    def __init__(self, finder: OysterFinder, height: int, width: int) -> None:
        super().__init__()
        self.sighter, self.thresholds = finder.sighter, finder.thresholds
        sizes = finder.look_sizes((height, width), finder.side / (height * width) ** 0.5)
        if max(sizes[0]) > 2 * WINDOW:
            raise UserError(f"This model would see {width}x{height} through many windows. Export for a crop of it.")
        self.resizers = [(_area_weights(rows, height), _area_weights(columns, width)) for rows, columns in sizes]

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        planes = image.permute(2, 0, 1).float()
        looks = [(down @ planes @ across.T).round().permute(1, 2, 0) for down, across in self.resizers]
        candidates = self.sighter(looks, self.thresholds)
        owners, sureness = painted(candidates, self.thresholds.confidence)
        mask = enlarged(sureness[None, None], image.shape[:2])[0, 0] > self.thresholds.outline
        rows, columns = (
            ((torch.arange(n) + 0.5) * m / n).long() for m, n in zip(owners.shape, mask.shape, strict=True)
        )
        confidences = candidates.confidences * (candidates.confidences > self.thresholds.confidence)
        return mask, (owners[rows][:, columns] * mask).int(), confidences


class _Blobs(nn.Module):
    outputs = ("mask",)

    def __init__(self, finder: BlobFinder, height: int, width: int) -> None:
        super().__init__()
        if finder.side:
            raise UserError("This model resizes its frames first. Export one that the paper preset trained as it is.")
        self.network, self.threshold = finder.network, finder.thresholds.outline
        mirrored = (np.pad(np.arange(n), (0, -n % STRIDE), "symmetric") for n in (height, width))
        self.rows, self.columns = map(torch.from_numpy, mirrored)

    def forward(self, image: Tensor) -> Tensor:
        logits = self.network(image[self.rows][None, :, self.columns])
        return logits[0, : image.shape[0], : image.shape[1]].sigmoid() > self.threshold


def _area_weights(new: int, old: int) -> Tensor:
    """The (new, old) matrix that resizes one axis as `resized` does."""
    return torch.from_numpy(resized(np.eye(old, dtype=np.float32), new, old))


def export_onnx(segmenter: Segmenter, out: Path, height: int, width: int) -> tuple[str, ...]:
    """Write a float32 model for (height, width, 3) 8-bit RGB pictures. Returns the names of its outputs."""
    finder = segmenter.finder
    whole = _Oysters(finder, height, width) if isinstance(finder, OysterFinder) else _Blobs(finder, height, width)
    example = torch.zeros(height, width, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # The exporter's remarks on its own insides.
        program = torch.onnx.export(
            whole.float().eval(),
            (example,),
            input_names=["image"],
            output_names=whole.outputs,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program
    notes = {"format": ONNX.version, "oysterforge": VERSION, "label_rule": segmenter.label_rule, **segmenter.identity}
    program.model.metadata_props["oysterforge"] = json.dumps(notes)
    with replacing(out) as partial:
        program.save(partial, external_data=False)
    return whole.outputs
