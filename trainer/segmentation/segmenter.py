"""A finished segmenter, as its folder stores it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...shared.errors import UserError
from ..training.hardware import choose_device
from ..training.runs import RunFolder
from .decoder import Decoder
from .encoder import Encoder
from .finder import OysterFinder
from .instances import Found, Thresholds
from .paper import BlobFinder, MaskNetwork
from .recipes import SHIPPED, Design
from .sighting import Sighter

KIND = "segmenter"


def finder_settings(design: Design, finder: OysterFinder | BlobFinder) -> dict[str, Any]:
    looks = {"looks": finder.looks} if isinstance(finder, OysterFinder) else {}
    return {"design": asdict(design), "side": finder.side, "thresholds": asdict(finder.thresholds), **looks}


def stored_design(folder: Path) -> Design:
    run = RunFolder(folder)
    try:
        return Design(**run.read_model(KIND)["design"])
    except (KeyError, TypeError) as error:
        raise _unusable(run, error) from error


def _unusable(run: RunFolder, error: Exception) -> UserError:
    return UserError(f"{run.model} is incomplete or edited ({error}). Restore it, or train again.")


@dataclass
class Segmenter:
    finder: OysterFinder | BlobFinder
    identity: dict[str, Any]  # Tells this model's predictions from another's.
    measured: dict[str, Any] | None  # Its figures on real frames that it was not trained on, and `on` which.
    label_rule: str
    learnt: frozenset[str]  # Digests of its real training frames.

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
        run, design, place = RunFolder(folder), stored_design(folder), choose_device(device)
        stored = run.read_model(KIND)
        try:
            side, thresholds, label_rule = stored["side"], Thresholds(**stored["thresholds"]), stored["label_rule"]
            looks = stored["looks"][: 1 if fast else None] if design.separates else ()
        except (KeyError, TypeError) as error:
            raise _unusable(run, error) from error
        if design.separates:
            encoder = Encoder(design.encoder, cache)
            encoder.move_to(place, float32)
            network = Decoder(encoder.channels, encoder.patch)
            finder = OysterFinder(Sighter(encoder, network), side, looks, thresholds)
        else:
            network = MaskNetwork(design)
            finder = BlobFinder(network, side, thresholds)
        run.load_weights(network)
        network.to(place, memory_format=torch.channels_last).eval()  # pyright: ignore[reportCallIssue]
        identity = {"model": run.weights_digest(), **finder_settings(design, finder)}
        return cls(finder, identity, stored.get("measured"), label_rule, frozenset(stored.get("learnt", ())))

    def __call__(self, image: np.ndarray, oyster_px: float | None = None) -> Found:
        """`image` is (H, W, 3) and 8-bit. `oyster_px` is an oyster's length in it, if that is known."""
        return self.finder(image, oyster_px)
