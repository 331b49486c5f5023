"""The frozen vision transformer, and the cache that lets a CPU encode each picture once."""

import shutil
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import try_to_load_from_cache
from timm.models import VisionTransformer, get_pretrained_cfg
from torch import Tensor, nn

from ...shared.errors import UserError, suggestion
from ...shared.outputs import digest
from ..training.checkpoint import read_tensors, write_tensors
from ..training.hardware import has_fast_bfloat16, to_network

DEPTHS = (0.5, 0.75, 1)  # Of the blocks that are read. Middle ones know edges, the last knows things.
MOST_CACHED_BYTES = 8 * 2**30
LEAST_FREE_BYTES = 2 * 2**30


def check_encoder_name(name: str) -> None:
    """timm would also take a hub address, and a model file must not be able to name one."""
    if name.split(".")[0] not in timm.list_models() or ":" in name:
        raise UserError(f"timm has no encoder '{name}'. {suggestion(name, timm.list_models())}")


def pretrained(name: str, **options: Any) -> Any:
    """A timm model with its weights. The hub is asked only for what its cache lacks."""
    check_encoder_name(name)
    repository = f"timm/{name}"
    try:
        repository = getattr(get_pretrained_cfg(name), "hf_hub_id", repository)
        cached = try_to_load_from_cache(repository, "model.safetensors")
        source = {"file": cached} if isinstance(cached, str) else {}
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source, **options)
    except Exception as error:  # The hub's client, its HTTP library and timm each raise their own kinds.
        raise UserError(
            f"Could not fetch the encoder {name} from huggingface.co ({error}). Run this once with internet access. "
            f"Or run `hf download {repository} model.safetensors` on a machine that has it, and copy that machine's "
            ".cache/huggingface folder into your home folder."
        ) from error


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


class Encoder(nn.Module):
    """(N, H, W, 3) 8-bit pictures, with sides that `patch` divides, to (N, H / patch, W / patch, channels)."""

    mean: Tensor
    spread: Tensor

    def __init__(self, name: str, cache: Path | None = None) -> None:
        super().__init__()
        check_encoder_name(name)
        if not name.startswith(("vit_", "deit")) or not isinstance(
            body := pretrained(name, dynamic_img_size=True, weight_init="skip"), VisionTransformer
        ):
            raise UserError(f"{name} is no plain vision transformer. Choose a vit_ model, or the paper's preset.")
        self.name, self.cache, self.body = name, cache, body.eval().requires_grad_(False)
        self.blocks = [round(len(body.blocks) * depth) - 1 for depth in DEPTHS]
        self.patch, self.channels = body.patch_embed.patch_size[0], body.embed_dim * len(DEPTHS)
        settings: Any = body.pretrained_cfg
        self.register_buffer("mean", torch.tensor(settings["mean"]).view(3, 1, 1))
        self.register_buffer("spread", torch.tensor(settings["std"]).view(3, 1, 1))
        self._room = MOST_CACHED_BYTES

    @property
    def dtype(self) -> torch.dtype:
        return self.body.patch_embed.proj.weight.dtype

    def move_to(self, device: torch.device, float32: bool = False) -> None:
        self.to(device)
        if has_fast_bfloat16(device) and not float32:
            self.body.bfloat16()
            for block in self.body.blocks if device.type == "cpu" else ():
                block.attn = _HeadByHead(block.attn)

    def forward(self, images: Tensor) -> Tensor:
        if self.cache and images.is_cpu:  # A GPU encodes faster than a disk reads.
            return torch.cat([self._remembered(image, self.cache) for image in images.split(1)]).to(self.dtype)
        return self._encoded(images)

    def _encoded(self, images: Tensor) -> Tensor:
        inputs = ((to_network(images) - self.mean) / self.spread).to(self.dtype)
        blocks = self.body.forward_intermediates(
            inputs, self.blocks, norm=True, output_fmt="NLC", intermediates_only=True
        )
        return torch.cat(list(blocks), -1).unflatten(1, [side // self.patch for side in images.shape[1:3]])  # pyright: ignore[reportArgumentType]

    def _remembered(self, image: Tensor, cache: Path) -> Tensor:
        """Files are named by the pixels, so a cache that runs share is never stale."""
        kind = f"{self.name} {self.blocks} {self.dtype} {image.shape}"
        path = cache / f"{digest([kind.encode(), image.numpy().tobytes()])}.safetensors"
        if path.exists():
            return read_tensors(path)[0]["features"]
        features = self._encoded(image).bfloat16()  # Half the disk.
        cache.mkdir(parents=True, exist_ok=True)
        if features.nbytes < self._room and shutil.disk_usage(cache).free > LEAST_FREE_BYTES:
            write_tensors(path, {"features": features})
            self._room -= features.nbytes
        return features
