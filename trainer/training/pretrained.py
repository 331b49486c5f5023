"""Published networks, by their names in timm."""

from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import timm
from timm.models import get_pretrained_cfg
from torch import Tensor

from ...shared.digests import file_digest
from ...shared.errors import UserError, suggestion

WEIGHTS = "model.safetensors"
# The commit of each network that the presets use, and its file's digest. A publisher may replace a name's weights.
PINNED = {
    "timm/vit_base_patch14_reg4_dinov2.lvd142m": ("3b06466a5548c52b8b98822e1390987695fcbf82", "c24ecfb4a1d8ca79"),
    "timm/vit_small_patch14_reg4_dinov2.lvd142m": ("c04b5193082a8d5b0c4856c7937384a48136c5de", "dca70548ecd7b03f"),
    "timm/resnet18.a1_in1k": ("491b427b45c94c7fb0e78b5474cc919aff584bbf", "80c49dee3da4822c"),
    "timm/inception_v3.tv_in1k": ("393d84cc85c467d8fbc0dc81a65c04e87a32572c", "9c452c63a67fd03a"),
}
_DIGESTS = dict(PINNED.values())


def check_encoder_name(name: str) -> None:
    """timm would also take a hub address or a folder, and a model file must not be able to name one."""
    known = timm.list_models(include_tags="." in name)
    if name not in known:
        raise UserError(f"timm has no encoder '{name:.100}'. {suggestion(name[:100], known):.100}")


def _weights_file(name: str, revision: str | None) -> Path:
    """Left to itself, timm would fall back on pickled files. The hub is asked only for what its cache lacks."""
    check_encoder_name(name)
    if not (repository := getattr(get_pretrained_cfg(name), "hf_hub_id", None)):
        raise UserError(f"timm has no published weights for {name}. Choose another --encoder.")
    revision = revision or PINNED.get(repository, ["main"])[0]
    try:
        cached = huggingface_hub.try_to_load_from_cache(repository, WEIGHTS, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(huggingface_hub.hf_hub_download(repository, WEIGHTS, revision=revision))
    except Exception as error:  # The hub's client and its HTTP library each raise their own kinds.
        raise UserError(
            f"Could not fetch the encoder {name} from huggingface.co ({error}). Run this once with internet access. "
            f"Or run `hf download {repository} {WEIGHTS} --revision {revision}` on a machine that has it, and copy "
            "that machine's .cache/huggingface folder into your home folder."
        ) from error


def revision_of(name: str, revision: str | None = None) -> str:
    """The commit that a name stands for: the given one, or the pinned one, or else the latest when first fetched."""
    return _weights_file(name, revision).parent.name


def published_weights(name: str, revision: str | None = None) -> dict[str, Tensor]:
    path = _weights_file(name, revision)
    try:
        if (pinned := _DIGESTS.get(path.parent.name)) and file_digest(path) != pinned:
            raise ValueError("its contents are not the published ones")
        return safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, ValueError) as error:
        raise UserError(f"{path.resolve()} is damaged ({error}). Delete it, and run again.") from error


def pretrained(name: str, revision: str | None = None, **options: Any) -> Any:
    """A timm model with its weights."""
    weights = {"state_dict": published_weights(name, revision)}
    return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=weights, **options)
