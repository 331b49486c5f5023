"""A finished segmenter, as its folder stores it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..training.hardware import choose_device
from ..training.runs import RunFolder
from .card import Card
from .decoder import Decoder
from .detections import Detections
from .encoder import Encoder
from .finder import OysterFinder
from .paper import BlobFinder, MaskNetwork
from .recipes import SHIPPED, Design
from .sighting import Sighter


def finder_settings(design: Design, finder: OysterFinder | BlobFinder) -> dict[str, Any]:
    looks = {"looks": finder.looks} if isinstance(finder, OysterFinder) else {}
    return {"design": asdict(design), "side": finder.side, "thresholds": asdict(finder.thresholds), **looks}


@dataclass
class Segmenter:
    finder: OysterFinder | BlobFinder
    identity: dict[str, Any]  # Tells this model's predictions from another's.
    measured: dict[str, Any] | None  # These three are as in its `Card`.
    label_rule: str
    learnt: frozenset[str]

    @classmethod
    def load(
        cls,
        folder: Path = SHIPPED["default"],
        device: str = "auto",
        fast: bool = False,
        cache: Path | None = None,
        float32: bool = False,
    ) -> "Segmenter":
        """`fast` takes only the first look, or the fast shipped model. `cache` keeps the encoder's features."""
        if fast and folder == SHIPPED["default"]:
            folder = SHIPPED["fast"]
        run, card, place = RunFolder(folder), Card.read(folder), choose_device(device)
        if card.design.separates:
            encoder = Encoder(card.design.encoder, place, cache, float32)
            network, looks = Decoder(encoder.channels, encoder.patch), card.looks[: 1 if fast else None]
            finder = OysterFinder(Sighter(encoder, network), card.side, looks, card.thresholds)
        else:
            network = MaskNetwork(card.design)
            finder = BlobFinder(network, card.side, card.thresholds)
        run.load_weights(network)
        network.to(place, memory_format=torch.channels_last).eval()  # pyright: ignore[reportCallIssue]
        identity = {"model": run.weights_digest(), **finder_settings(card.design, finder)}
        return cls(finder, identity, card.measured, card.label_rule, frozenset(card.learnt))

    def __call__(self, image: np.ndarray, oyster_px: float | None = None) -> Detections:
        """`image` is (H, W, 3) and 8-bit. `oyster_px` is an oyster's length in it, if that is known."""
        return self.finder(image, oyster_px)
