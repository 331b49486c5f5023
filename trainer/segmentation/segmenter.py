"""A finished segmenter, as its folder stores it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ...shared.errors import check_range
from ..data.images import Picture, as_rgb
from ..training.hardware import choose_device
from ..training.runs import RunFolder
from .card import Card, Comparison
from .detections import Detections
from .networks import network_class
from .networks.base import Network, Runtime
from .recipes import SHIPPED, model_folder

if TYPE_CHECKING:
    from .networks.proposals.finder import EncodedPicture

BATCH_BYTES = 32 * 2**20


def stored_settings(network: Network) -> dict[str, Any]:
    """All but the weights that decides what a network finds."""
    return {"design": asdict(network.design), **asdict(network.inference)}


@dataclass
class Segmenter:
    """Call it on a picture to find the oysters."""

    folder: Path
    network: Network = field(repr=False)
    identity: dict[str, Any] = field(repr=False)  # Tells this model's predictions from another's.
    measured: dict[str, Any] | None = field(repr=False)  # These four are as in its `Card`.
    label_rule: str = field(repr=False)
    learnt: frozenset[str] = field(repr=False)
    tuning: Comparison | None = field(repr=False)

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

        `fast` trades some accuracy for speed. `cache` keeps the encoder's features. `float32` does without bfloat16.
        """
        return cls.on(Runtime(choose_device(device), cache, float32), folder, fast)

    @classmethod
    def on(cls, runtime: Runtime, folder: str | Path = "default", fast: bool = False) -> "Segmenter":
        run = RunFolder(model_folder(folder))
        card, is_shipped = Card.read(run.root), run.root == SHIPPED
        inference = card.inference.faster() if fast or (is_shipped and str(folder) == "fast") else card.inference
        network = network_class(card.design.architecture)(card.design, inference, runtime)
        run.load_weights(network.module)
        network.module.to(runtime.device, memory_format=torch.channels_last).eval()  # pyright: ignore[reportCallIssue]
        identity = {"model": run.weights_digest(), **stored_settings(network)}
        return cls(run.root, network, identity, card.measured, card.label_rule, frozenset(card.learnt), card.tuning)

    @property
    def classes(self) -> Sequence[str]:
        return self.network.inference.classes

    def __call__(self, image: Picture, oyster_px: float | None = None) -> Detections:
        """From a path, an array, a PIL image or a tensor. `oyster_px` is an oyster's length in it, if that is known."""
        check_range("oyster_px", oyster_px)
        return self.network.detect(as_rgb(image), oyster_px)

    def encode(self, image: Picture, oyster_px: float | None = None) -> "EncodedPicture":
        """The slow part of a call. The result gives its `detections()`, and `outlines_at(point)` for any oyster."""
        check_range("oyster_px", oyster_px)
        return self.network.encode(as_rgb(image), oyster_px)

    def stream(self, images: Iterable[Picture]) -> Iterator[tuple[np.ndarray, Detections]]:
        """Each picture's pixels with its oysters. A GPU takes them in batches."""
        batch: list[np.ndarray] = []
        for image in images:
            batch.append(as_rgb(image))
            if len(batch) == self.network.batch_size or sum(one.nbytes for one in batch) > BATCH_BYTES:
                yield from zip(batch, self.network.detect_batch(batch), strict=True)
                batch = []
        yield from zip(batch, self.network.detect_batch(batch), strict=True)


Model = Segmenter | str | Path


def as_segmenter(model: Model, device: str = "auto", fast: bool = False) -> Segmenter:
    return model if isinstance(model, Segmenter) else Segmenter.load(model, device, fast)
