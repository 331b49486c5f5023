"""The networks that can be a segmenter. To add one, subclass `base.Network` in a new file and name it here."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .base import Network

# By the name that `--architecture` takes and a model stores. As text, so that `--help` need not load PyTorch.
ARCHITECTURES = {
    "proposals": "proposals.network:ProposalNetwork",
    "unet": "paper:MaskNetwork",
    "fpn": "paper:MaskNetwork",
}


def network_class(architecture: str) -> type["Network"]:
    return pkgutil.resolve_name(f"{__name__}.{ARCHITECTURES[architecture]}")
