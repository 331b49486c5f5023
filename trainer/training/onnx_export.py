"""PyTorch's ONNX exporter, without its remarks on its own insides."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

OPSET = 18


def to_onnx(
    module: nn.Module, example: Tensor, name: str, outputs: Sequence[str], opset: int = OPSET, **options: Any
) -> torch.onnx.ONNXProgram:
    remarks = logging.getLogger("torch.onnx")
    level = remarks.level
    remarks.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            module.eval()(example)  # Fills its caches with real tensors, which the graph then holds as constants.
            names: Any = {"input_names": [name], "output_names": outputs}
            program = torch.onnx.export(module, (example,), opset_version=opset, verbose=False, **names, **options)
    finally:
        remarks.setLevel(level)
    assert program
    return program
