"""A transformer's blocks in 8-bit integers, through ONNX Runtime."""

import functools
import logging
import threading
from pathlib import Path

import huggingface_hub
import onnxruntime
import torch
from torch import Tensor, nn

from .....shared.digests import file_digest
from .....shared.files import replacing
from ....training.onnx_export import to_onnx

log = logging.getLogger(__name__)
METHOD = 1  # Names the cached files. Raise it when the quantisation changes.
# A layer stays in float32 if its input spans more standard deviations than this. DINOv2's register tokens do, in a few
# layers, and would leave the patches a handful of the 256 levels.
WIDEST_INPUT = 80
GELU_OPSET = 20
_building = threading.Lock()


class Int8Blocks(nn.Module):
    """Stands in for `blocks`, which are quantised once and kept beside the hub's downloads."""

    def __init__(self, blocks: nn.Module, name: str, tokens: Tensor) -> None:
        """`tokens` are any picture's, since the outliers that they reveal belong to the network."""
        super().__init__()
        folder, name = huggingface_hub.cached_assets_path("oysterforge"), f"{name}-int8-{METHOD}"
        with _building:
            sound = (path for path in folder.glob(f"{name}.*.onnx") if path.suffixes[-2][1:] == file_digest(path))
            self._file = next(sound, None) or _quantised(blocks, tokens, folder / name)

    def forward(self, tokens: Tensor) -> Tensor:
        session = _session(self._file, torch.get_num_threads())
        # One picture at a time, since the levels are spread over all that a call holds.
        outputs = (session.run(None, {"tokens": one.numpy()})[0] for one in tokens.split(1))
        return torch.cat([torch.as_tensor(output) for output in outputs])


@functools.lru_cache(maxsize=4)
def _session(file: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # PyTorch needs the cores next.
    return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])


def _quantised(blocks: nn.Module, tokens: Tensor, stem: Path) -> Path:
    """Returns a file whose name holds its digest."""
    from onnxruntime.quantization import quantize_dynamic  # Slow to import, and needed once.

    log.info("Preparing the encoder for this computer, once.")
    spans = _input_spans(blocks, tokens)
    model = to_onnx(blocks, tokens, "tokens", ["features"], GELU_OPSET, dynamic_shapes=({1: "count"},)).model_proto
    del model.graph.value_info[:]  # The quantiser infers shapes anew, and stumbles over these.
    weights = {tensor.name for tensor in model.graph.initializer}
    linear = [node.name for node in model.graph.node if node.op_type == "MatMul" and node.input[1] in weights]
    kept = [name for name, span in zip(linear, spans, strict=True) if span > WIDEST_INPUT]
    with replacing(unnamed := stem.with_name(f"{stem.name}.onnx")) as partial:
        # With 7-bit weights no sum overflows on processors that lack VNNI.
        quantize_dynamic(model, partial, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_exclude=kept)
        named = stem.with_name(f"{stem.name}.{file_digest(partial)}.onnx")
    return unnamed.replace(named)


def _input_spans(blocks: nn.Module, tokens: Tensor) -> list[float]:
    """Of each linear layer in turn, in standard deviations of the last half of the tokens, which are patches."""
    spans = []

    def measure(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        spans.append(float((inputs[0].max() - inputs[0].min()) / inputs[0].chunk(2, 1)[1].std()))

    hooks = [layer.register_forward_pre_hook(measure) for layer in blocks.modules() if isinstance(layer, nn.Linear)]
    blocks(tokens)
    for hook in hooks:
        hook.remove()
    return spans
