"""A segmenter as one ONNX file, for computers without PyTorch."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch

from ...shared.errors import UserError, check_range
from ...shared.files import replacing
from ...shared.formats import ONNX
from ...shared.version import VERSION
from ..training.onnx_export import to_onnx
from .networks.base import Runtime
from .segmenter import Model, Segmenter

LARGEST_SIDE = 8192


@dataclass(frozen=True)
class OnnxFile:
    path: Path
    outputs: tuple[str, ...]


def export(
    model: Model, out: str | Path, size: tuple[int, int] = (416, 416), *, with_classes: bool = False
) -> OnnxFile:
    """Write a float32 model for 8-bit RGB pictures of this width and height. `with_classes` adds that output."""
    out, (width, height) = Path(out), size
    for side in size:
        check_range("--size", side, LARGEST_SIDE)
    if out.suffix.lower() != ".onnx":
        raise UserError(f"{out} is not the name of an ONNX file. End it in .onnx.")
    if out.exists():
        raise UserError(f"{out} exists already. Delete it, or choose another name.")
    runtime = Runtime(torch.device("cpu"), float32=True, int8=False)
    segmenter = Segmenter.on(runtime, model.folder if isinstance(model, Segmenter) else model)
    graph, outputs = segmenter.network.onnx_graph(height, width)
    program = to_onnx(graph, torch.zeros(height, width, 3, dtype=torch.uint8), "image", outputs)
    if "classes" in outputs and not with_classes:
        program.model.graph.outputs.pop(outputs.index("classes"))
        outputs = tuple(name for name in outputs if name != "classes")
    notes = {"format": ONNX.version, "oysterforge": VERSION, "label_rule": segmenter.label_rule, **segmenter.identity}
    program.model.metadata_props["oysterforge"] = json.dumps(notes)
    with replacing(out) as partial:
        program.save(partial, external_data=False)
    return OnnxFile(out, outputs)
