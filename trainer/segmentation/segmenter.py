"""A finished segmenter, as its folder stores it."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from ..data.images import Picture, as_rgb
from ..training.hardware import choose_device
from ..training.runs import RunFolder
from .card import Card
from .detections import Detections
from .networks import network_class
from .networks.base import Network, Runtime
from .recipes import SHIPPED, model_folder


def stored_settings(network: Network) -> dict[str, Any]:
    """All but the weights that decides what a network finds."""
    return {"design": asdict(network.design), **asdict(network.inference)}


@dataclass
class Segmenter:
    """Call it on a picture to find the oysters."""

    folder: Path
    network: Network = field(repr=False)
    identity: dict[str, Any] = field(repr=False)  # Tells this model's predictions from another's.
    measured: dict[str, Any] | None = field(repr=False)  # These three are as in its `Card`.
    label_rule: str = field(repr=False)
    learnt: frozenset[str] = field(repr=False)

    @classmethod
    def load(
        cls,
        folder: str | Path = "default",
        device: str = "auto",
        fast: bool = False,
        cache: Path | None = None,
        float32: bool = False,
    ) -> "Segmenter":
        """From a folder that `train` wrote, or else the shipped model.

        `fast` takes the fast shipped model, or no test-time augmentation. `cache` keeps the encoder's features.
        """
        folder = model_folder(folder)
        run = RunFolder(SHIPPED["fast"] if fast and folder == SHIPPED["default"] else folder)
        card, runtime = Card.read(run.root), Runtime(choose_device(device), cache, float32)
        inference = replace(card.inference, scales=card.inference.scales[: 1 if fast else None])
        network = network_class(card.design.architecture)(card.design, inference, runtime)
        run.load_weights(network.module)
        network.module.to(runtime.device, memory_format=torch.channels_last).eval()  # pyright: ignore[reportCallIssue]
        identity = {"model": run.weights_digest(), **stored_settings(network)}
        return cls(run.root, network, identity, card.measured, card.label_rule, frozenset(card.learnt))

    def __call__(self, image: Picture, oyster_px: float | None = None) -> Detections:
        """From a path, an array, a PIL image or a tensor. `oyster_px` is an oyster's length in it, if that is known."""
        return self.network.detect(as_rgb(image), oyster_px)


Model = Segmenter | str | Path


def as_segmenter(model: Model, device: str = "auto", fast: bool = False) -> Segmenter:
    return model if isinstance(model, Segmenter) else Segmenter.load(model, device, fast)
