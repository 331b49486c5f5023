"""Tensors in a safetensors file, with JSON notes in its header. Nothing is pickled."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from ...shared.errors import UserError
from ...shared.files import replacing
from ...shared.formats import TENSORS


def packed(tensors: Mapping[str, Tensor], **notes: Any) -> bytes:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(plain, {"notes": json.dumps(TENSORS.stamped(notes))})


def write_packed(path: Path, contents: bytes) -> None:
    with replacing(path) as partial:  # Written by Python, so that a full disk is an OSError like any other.
        partial.write_bytes(contents)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            notes = dict(json.loads((file.metadata() or {}).get("notes", "{}")))
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (safetensors.SafetensorError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged ({error}). Restore it, or train again in a new folder.") from error
    return tensors, TENSORS.migrated(notes, path)
