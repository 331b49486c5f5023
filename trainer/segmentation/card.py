"""A segmenter's model.json. It may come from anyone, so every value is checked before it steers anything."""

import math
import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

from ...shared.errors import UserError
from ..labels.shapes import OYSTER
from ..training.runs import RunFolder
from .networks import ARCHITECTURES
from .recipes import LARGEST_SIDE, Design

KIND = "segmenter"
SMALLEST_SIDE = 16
MOST_SCALES = 4
SCALE_LIMITS = (0.25, 2)


@dataclass(frozen=True)
class Thresholds:
    confidence: float = 0  # The least for an oyster to count.
    outline: float = 0.5  # How surely a pixel must be inside it.
    gate: float = 0  # The log odds of oyster ground at which a picture's confidences are halved.


@dataclass(frozen=True)
class Inference:
    """How a network's weights are used."""

    side: int | None = None  # Pictures are seen with the area of a square of this side. None takes them as they are.
    thresholds: Thresholds = field(default_factory=Thresholds)
    scales: Sequence[float] = (1.0,)  # Test-time augmentation: each view's size over the first's.
    classes: Sequence[str] = (OYSTER,)


@dataclass(frozen=True)
class Card:
    design: Design
    inference: Inference
    label_rule: str
    measured: dict[str, Any] | None  # Its figures on real frames that it was not trained on, and `on` which.
    learnt: list[str]  # Digests of its real training frames.

    @classmethod
    def read(cls, folder: Path) -> "Card":
        run = RunFolder(folder)
        stored = run.read_model(KIND)
        try:
            inference = Inference(
                stored["side"], Thresholds(**stored["thresholds"]), stored["scales"], stored["classes"]
            )
            card = cls(
                Design(**stored["design"]), inference, stored["label_rule"], stored["measured"], stored["learnt"]
            )
            if faults := [name for name, is_sound in card._soundness().items() if not is_sound]:
                raise ValueError(f"unusable {' and '.join(faults)}")
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise UserError(f"{run.model} is incomplete or edited ({error}). Restore it, or train again.") from error
        return card

    def _soundness(self) -> dict[str, bool]:
        design, inference, measured, (least, most) = self.design, self.inference, self.measured, SCALE_LIMITS
        confidence, outline, gate = astuple(inference.thresholds)
        side, scales = inference.side, inference.scales
        return {
            "design": isinstance(design.encoder, str) and design.architecture in ARCHITECTURES,
            "revision": design.revision is None or bool(re.fullmatch(r"\w+", design.revision)),
            "side": side is None or (isinstance(side, int) and SMALLEST_SIDE <= side <= LARGEST_SIDE),
            "scales": 0 < len(scales) <= MOST_SCALES and all(least <= scale <= most for scale in scales),
            "classes": _are_texts(inference.classes) and bool(inference.classes),
            "thresholds": 0 <= confidence <= 1 and 0 <= outline <= 1 and math.isfinite(gate),
            "label_rule": isinstance(self.label_rule, str),
            "measured": not measured
            or (isinstance(measured["on"], str) and math.isfinite(measured["count_error"] + measured["count_bias"])),
            "learnt": _are_texts(self.learnt),
        }


def _are_texts(values: object) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) for value in values)
