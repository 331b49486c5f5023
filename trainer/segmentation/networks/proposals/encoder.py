"""The frozen vision transformer."""

import functools
from typing import Any

import timm
import torch
from timm.models import VisionTransformer
from torch import Tensor, nn

from .....shared.digests import digest
from .....shared.errors import UserError
from ....training.hardware import has_fast_bfloat16, to_network
from ....training.pretrained import published_weights, revision_of
from ...recipes import Design
from ..base import Runtime
from .features import FeatureCache

DEPTHS = (0.5, 0.75, 1)  # Of the blocks that are read. Middle ones know edges, the last knows things.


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
def _frozen_transformer(name: str, revision: str | None, device: torch.device, dtype: torch.dtype) -> VisionTransformer:
    """Nothing changes it, so planning, training and predicting share one."""
    with torch.device("meta"):  # Spares the drawing of random weights, which takes longer than reading the real ones.
        is_plain = name.startswith(("vit_", "deit"))
        body = is_plain and timm.create_model(name, dynamic_img_size=True, weight_init="skip")
    if not isinstance(body, VisionTransformer):
        raise UserError(f"{name} is no plain vision transformer. Choose a vit_ model, or the paper's preset.")
    weights = {key: value.to(device, dtype, copy=True) for key, value in published_weights(name, revision).items()}
    if missing := body.load_state_dict(weights, strict=False, assign=True).missing_keys:
        raise UserError(f"The published weights of {name} lack {missing[0]}. Choose another --encoder.")
    for block in body.blocks if device.type == "cpu" and dtype == torch.bfloat16 else ():
        block.attn = _HeadByHead(block.attn)
    return body.eval().requires_grad_(False)


class Encoder(nn.Module):
    """(N, H, W, 3) 8-bit pictures, with sides that `patch` divides, to (N, H / patch, W / patch, channels)."""

    mean: Tensor
    spread: Tensor

    def __init__(self, design: Design, runtime: Runtime) -> None:
        super().__init__()
        name, device, cache, float32 = design.encoder, runtime.device, runtime.cache, runtime.float32
        self.name, self.device, self.revision = name, device, revision_of(name, design.revision)
        self.dtype = torch.bfloat16 if has_fast_bfloat16(device) and not float32 else torch.float32
        self.body = body = _frozen_transformer(name, self.revision, device, self.dtype)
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
        kind = f"{self.name} {self.revision} {self.blocks} {self.dtype} {image.shape}"
        key = digest([kind.encode(), image.numpy().tobytes()])
        return cache.get(key, lambda: self._encoded(image).bfloat16())  # Half the disk.
