"""Published networks, by their names in timm."""

from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import timm
from timm.models import get_pretrained_cfg
from torch import Tensor

from ...shared.errors import UserError, suggestion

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


def published_weights(name: str) -> dict[str, Tensor]:
    path = _weights_file(name)
    try:
        return safetensors.torch.load_file(path)
    except safetensors.SafetensorError as error:
        raise UserError(f"{Path(path).resolve()} is damaged ({error}). Delete it, and run again.") from error


def pretrained(name: str, **options: Any) -> Any:
    """A timm model with its weights."""
    check_encoder_name(name)
    return timm.create_model(
        name, pretrained=True, pretrained_cfg_overlay={"state_dict": published_weights(name)}, **options
    )
