"""The frozen vision transformer."""

import functools
from typing import Any

import timm
import torch
from timm.layers.pos_embed import resample_abs_pos_embed
from timm.models import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from .....shared.digests import digest
from .....shared.errors import UserError
from ....training.hardware import has_fast_bfloat16, to_network
from ....training.pretrained import published_weights, revision_of
from ...recipes import Design
from ..base import Runtime
from .features import FeatureCache
from .quantisation import Int8Blocks

DEPTHS = (0.5, 0.75, 1)  # Of the blocks that are read. Middle ones know edges, the last knows things.


@functools.lru_cache(maxsize=2)
def _frozen_transformer(name: str, revision: str | None, device: torch.device, dtype: torch.dtype) -> VisionTransformer:
    """Nothing changes it, so planning, training and predicting share one."""
    with torch.device("meta"):  # Spares the drawing of random weights, which takes longer than reading the real ones.
        is_plain = name.startswith(("vit_", "deit"))
        body = is_plain and timm.create_model(name, dynamic_img_size=True, weight_init="skip")
    if type(body) is not VisionTransformer or body.pos_embed is None:
        raise UserError(f"{name} is no plain vision transformer. Choose a vit_ model, or the paper's preset.")
    weights = {key: value.to(device, dtype, copy=True) for key, value in published_weights(name, revision).items()}
    if missing := body.load_state_dict(weights, strict=False, assign=True).missing_keys:
        raise UserError(f"The published weights of {name} lack {missing[0]}. Choose another --encoder.")
    return body.eval().requires_grad_(False)


def _positions(body: Any, rows: int, columns: int) -> Tensor:
    """The class and register tokens, then each patch's position embedding."""
    prefix = [token for token in (body.cls_token, body.reg_token) if token is not None]
    placed = 0 if body.no_embed_class else body.num_prefix_tokens
    positions = resample_abs_pos_embed(body.pos_embed, [rows, columns], body.patch_embed.grid_size, placed)
    tokens = torch.cat([*prefix, torch.zeros_like(positions[:, placed:])], 1)
    return tokens + functional.pad(positions, (0, 0, body.num_prefix_tokens - placed, 0))


class _Blocks(nn.Module):
    """Tokens (N, T, C) to the outputs of the blocks that are read, side by side."""

    def __init__(self, body: VisionTransformer) -> None:
        super().__init__()
        self.first_norm, self.blocks, self.norm = body.norm_pre, body.blocks, body.norm
        self.read = [round(len(body.blocks) * depth) for depth in DEPTHS]

    def forward(self, tokens: Tensor) -> Tensor:
        outputs = [self.first_norm(tokens)]
        for block in self.blocks:
            outputs.append(block(outputs[-1]))
        return torch.cat([self.norm(outputs[number]) for number in self.read], -1)


class Encoder(nn.Module):
    """(N, H, W, 3) pictures from 0 to 255, with sides that `patch` divides, to (N, H / patch, W / patch, channels)."""

    mean: Tensor
    spread: Tensor

    def __init__(self, design: Design, runtime: Runtime) -> None:
        super().__init__()
        name, device = design.encoder, runtime.device
        self.name, self.device, self.revision = name, device, revision_of(name, design.revision)
        self.is_int8 = design.int8 and runtime.int8 and device.type == "cpu"
        self.precision = torch.bfloat16 if has_fast_bfloat16(device) and not runtime.float32 else torch.float32
        self.dtype = torch.float32 if self.is_int8 else self.precision
        self.body = body = _frozen_transformer(name, self.revision, device, self.dtype)
        self._positions = functools.lru_cache(32)(functools.partial(_positions, body))  # Constants, to ONNX too.
        self.blocks: nn.Module = _Blocks(body)
        self.cache = FeatureCache(runtime.cache) if runtime.cache and device.type == "cpu" else None  # A GPU is faster.
        self.patch, self.channels = body.patch_embed.patch_size[0], body.embed_dim * len(DEPTHS)
        settings: Any = body.pretrained_cfg
        self.register_buffer("mean", torch.tensor(settings["mean"], device=device).view(3, 1, 1))
        self.register_buffer("spread", torch.tensor(settings["std"], device=device).view(3, 1, 1))
        if self.is_int8:
            noise = torch.rand(1, 12 * self.patch, 12 * self.patch, 3, generator=torch.Generator().manual_seed(0))
            self.blocks = Int8Blocks(self.blocks, f"{name}-{self.revision}", self._tokens(96 + 64 * noise))

    def forward(self, images: Tensor) -> Tensor:
        if self.cache:
            return torch.cat([self._remembered(image, self.cache) for image in images.split(1)]).to(self.precision)
        return self._encoded(images).to(self.precision)

    def _tokens(self, images: Tensor) -> Tensor:
        patches = self.body.patch_embed(((to_network(images) - self.mean) / self.spread).to(self.dtype))
        tokens = functional.pad(patches.flatten(1, 2), (0, 0, self.body.num_prefix_tokens, 0))
        return tokens + self._positions(*patches.shape[1:3])

    def _encoded(self, images: Tensor) -> Tensor:
        features = self.blocks(self._tokens(images))[:, self.body.num_prefix_tokens :]
        return features.unflatten(1, [side // self.patch for side in images.shape[1:3]])

    def _remembered(self, image: Tensor, cache: FeatureCache) -> Tensor:
        """Files are named by the pixels, so a cache that runs share is never stale."""
        kind = f"{self.name} {self.revision} {DEPTHS} {'int8' if self.is_int8 else self.dtype} {image.shape}"
        key = digest([kind.encode(), image.numpy().tobytes()])
        return cache.get(key, lambda: self._encoded(image).bfloat16())  # Half the disk.
