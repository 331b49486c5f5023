"""Published networks by their names in timm, and the frozen vision transformer among them."""

import functools
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import timm
import torch
from timm.models import VisionTransformer, get_pretrained_cfg
from torch import Tensor, nn

from ...shared.errors import UserError, suggestion
from ...shared.outputs import digest
from ..training.hardware import has_fast_bfloat16, to_network
from .features import FeatureCache

DEPTHS = (0.5, 0.75, 1)  # Of the blocks that are read. Middle ones know edges, the last knows things.
WEIGHTS = "model.safetensors"


def check_encoder_name(name: str) -> None:
    """timm would also take a hub address or a folder, and a model file must not be able to name one."""
    known = timm.list_models(include_tags="." in name)
    if name not in known:
        raise UserError(f"timm has no encoder '{name:.100}'. {suggestion(name[:100], known):.100}")


def _weights_file(name: str) -> str:
    """Left to itself, timm would fall back on pickled files. The hub is asked only for what its cache lacks."""
    if not (repository := getattr(get_pretrained_cfg(name), "hf_hub_id", None)):
        raise UserError(f"timm has no published weights for {name}. Choose another --encoder.")
    try:
        cached = huggingface_hub.try_to_load_from_cache(repository, WEIGHTS)
        return cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(repository, WEIGHTS)
    except Exception as error:  # The hub's client and its HTTP library each raise their own kinds.
        raise UserError(
            f"Could not fetch the encoder {name} from huggingface.co ({error}). Run this once with internet access. "
            f"Or run `hf download {repository} {WEIGHTS}` on a machine that has it, and copy that machine's "
            ".cache/huggingface folder into your home folder."
        ) from error


def _weights(name: str) -> dict[str, Tensor]:
    path = _weights_file(name)
    try:
        return safetensors.torch.load_file(path)
    except safetensors.SafetensorError as error:
        raise UserError(f"{Path(path).resolve()} is damaged ({error}). Delete it, and run again.") from error


def pretrained(name: str, **options: Any) -> Any:
    """A timm model with its weights."""
    check_encoder_name(name)
    return timm.create_model(name, pretrained=True, pretrained_cfg_overlay={"state_dict": _weights(name)}, **options)


class _HeadByHead(nn.Module):
    """timm's attention, a head at a time. Each fits a CPU's cache, and is three times as fast as PyTorch's kernel."""

    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.whole = attention

    def forward(self, tokens: Tensor, **_: Any) -> Tensor:
        whole = self.whole
        queries, keys, values = whole.qkv(tokens).unflatten(2, (3, whole.num_heads, -1)).permute(2, 3, 0, 1, 4)
        heads = zip(whole.q_norm(queries) * whole.scale, whole.k_norm(keys), values, strict=True)
        return whole.proj(whole.norm(torch.cat([(q @ k.mT).softmax(-1) @ v for q, k, v in heads], -1)))


@functools.lru_cache(maxsize=2)
def _frozen_transformer(name: str, device: torch.device, dtype: torch.dtype) -> VisionTransformer:
    """Nothing changes it, so planning, training and predicting share one."""
    check_encoder_name(name)
    with torch.device("meta"):  # Spares the drawing of random weights, which takes longer than reading the real ones.
        is_plain = name.startswith(("vit_", "deit"))
        body = is_plain and timm.create_model(name, dynamic_img_size=True, weight_init="skip")
    if not isinstance(body, VisionTransformer):
        raise UserError(f"{name} is no plain vision transformer. Choose a vit_ model, or the paper's preset.")
    weights = {key: value.to(device, dtype, copy=True) for key, value in _weights(name).items()}
    if missing := body.load_state_dict(weights, strict=False, assign=True).missing_keys:
        raise UserError(f"The published weights of {name} lack {missing[0]}. Choose another --encoder.")
    for block in body.blocks if device.type == "cpu" and dtype == torch.bfloat16 else ():
        block.attn = _HeadByHead(block.attn)
    return body.eval().requires_grad_(False)


class Encoder(nn.Module):
    """(N, H, W, 3) 8-bit pictures, with sides that `patch` divides, to (N, H / patch, W / patch, channels)."""

    mean: Tensor
    spread: Tensor

    def __init__(self, name: str, device: torch.device, cache: Path | None = None, float32: bool = False) -> None:
        super().__init__()
        self.name, self.device = name, device
        self.dtype = torch.bfloat16 if has_fast_bfloat16(device) and not float32 else torch.float32
        self.body = body = _frozen_transformer(name, device, self.dtype)
        self.cache = FeatureCache(cache) if cache and device.type == "cpu" else None  # A GPU outruns a disk.
        self.blocks = [round(len(body.blocks) * depth) - 1 for depth in DEPTHS]
        self.patch, self.channels = body.patch_embed.patch_size[0], body.embed_dim * len(DEPTHS)
        settings: Any = body.pretrained_cfg
        self.register_buffer("mean", torch.tensor(settings["mean"], device=device).view(3, 1, 1))
        self.register_buffer("spread", torch.tensor(settings["std"], device=device).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        if self.cache:
            return torch.cat([self._remembered(image, self.cache) for image in images.split(1)]).to(self.dtype)
        return self._encoded(images)

    def _encoded(self, images: Tensor) -> Tensor:
        inputs = ((to_network(images) - self.mean) / self.spread).to(self.dtype)
        blocks = self.body.forward_intermediates(
            inputs, self.blocks, norm=True, output_fmt="NLC", intermediates_only=True
        )
        return torch.cat(list(blocks), -1).unflatten(1, [side // self.patch for side in images.shape[1:3]])  # pyright: ignore[reportArgumentType]

    def _remembered(self, image: Tensor, cache: FeatureCache) -> Tensor:
        """Files are named by the pixels, so a cache that runs share is never stale."""
        kind = f"{self.name} {self.blocks} {self.dtype} {image.shape}"
        key = digest([kind.encode(), image.numpy().tobytes()])
        return cache.get(key, lambda: self._encoded(image).bfloat16())  # Half the disk.
