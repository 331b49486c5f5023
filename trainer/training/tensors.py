"""Tensors in a safetensors file, with JSON notes in its header. Nothing is pickled."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ...shared.errors import UserError
from ...shared.files import replacing
from ...shared.formats import TENSORS
from ...shared.migrations import UNKNOWN


def packed(tensors: Mapping[str, Tensor], **notes: Any) -> bytes:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(plain, {"notes": json.dumps(TENSORS.stamped(notes | {"checksum": _checksum(plain)}))})


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    """A copy that was cut short is often padded with zeros, and would load."""
    total = 0
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, total)
    return total


def write_packed(path: Path, contents: bytes) -> None:
    with replacing(path) as partial:  # Written by Python, so that a full disk is an OSError like any other.
        partial.write_bytes(contents)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            notes = dict(json.loads((file.metadata() or {}).get("notes", "{}")))
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
        notes = TENSORS.migrated(notes, path)
        if notes["checksum"] not in (UNKNOWN, _checksum(tensors)):
            raise ValueError("its contents are not those that were saved")
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged ({error}). Restore it, or train again in a new folder.") from error
    unused = notes.pop("unused", ())  # A migration names the weights of parts that the networks no longer have.
    return {name: tensor for name, tensor in tensors.items() if name.rpartition("/")[2] not in unused}, notes
