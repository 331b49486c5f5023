"""A segmenter's model.json. It may come from anyone, so every value is checked before it steers anything."""

import math
import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ...shared.errors import UserError
from ..labels.shapes import OYSTER
from ..training.runs import RunFolder
from .metrics import show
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


@dataclass(frozen=True)
class Inference:
    """How a network's weights are used."""

    side: int | None = None  # Pictures are seen with the area of a square of this side. None takes them as they are.
    thresholds: Thresholds = field(default_factory=Thresholds)
    scales: Sequence[float] = (1.0,)  # Test-time augmentation: each view's size over the first's.
    classes: Sequence[str] = (OYSTER,)
    detail: float = 0.6  # The share of a large picture's own resolution at which its pyramid ends.
    fast_share: float = 1  # Of the side and the detail, which `--fast` keeps.

    def faster(self) -> "Inference":
        side, detail = self.side and round(self.side * self.fast_share), round(self.detail * self.fast_share, 3)
        return replace(self, side=side, scales=self.scales[:1], detail=detail)


@dataclass(frozen=True)
class Comparison:
    """A tuned model beside its start, on frames that it did not learn from."""

    frames: int
    before: dict[str, Any] | None  # As `evaluate` gives them. None where the frames are too few to quote.
    after: dict[str, Any] | None
    is_better: bool  # Otherwise the starting model was kept.

    def __str__(self) -> str:
        if not self.frames:
            return "One frame cannot show whether tuning helps, so the starting model is kept. Label three or more."
        verdict = (
            "The tuned model is kept." if self.is_better else "Tuning did not help, so the starting model is kept."
        )
        if not (self.before and self.after):
            return f"{self.frames} frames are too few to quote an accuracy. {verdict}"
        names = {"f1": "F1", "iou": "IoU", "count_error": "count error"}
        changes = (f"{title} {show(self.before[name])} to {show(self.after[name])}" for name, title in names.items())
        return f"From before to after tuning, on {self.frames} frames left out of it: {', '.join(changes)}. {verdict}"


@dataclass(frozen=True)
class Card:
    design: Design
    inference: Inference
    label_rule: str
    measured: dict[str, Any] | None  # Its figures on real frames that it was not trained on, and `on` which.
    learnt: list[str]  # Digests of its real training frames.
    tuning: Comparison | None

    @classmethod
    def read(cls, folder: Path) -> "Card":
        run = RunFolder(folder)
        stored = run.read_model(KIND)
        try:
            values = {one.name: stored[one.name] for one in fields(Inference)}
            inference = replace(Inference(**values), thresholds=Thresholds(**stored["thresholds"]))
            card = cls(
                Design(**stored["design"]),
                inference,
                stored["label_rule"],
                stored["measured"],
                stored["learnt"],
                stored["tuning"] and Comparison(**stored["tuning"]),
            )
            if faults := [name for name, is_sound in card._soundness().items() if not is_sound]:
                raise ValueError(f"unusable {' and '.join(faults)}")
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise UserError(f"{run.model} is incomplete or edited ({error}). Restore it, or train again.") from error
        return card

    def _soundness(self) -> dict[str, bool]:
        design, inference, measured, (least, most) = self.design, self.inference, self.measured, SCALE_LIMITS
        confidence, outline = astuple(inference.thresholds)
        side, scales = inference.side, inference.scales
        return {
            "design": isinstance(design.encoder, str)
            and design.architecture in ARCHITECTURES
            and design.int8 in (True, False),
            "revision": design.revision is None or bool(re.fullmatch(r"\w+", design.revision)),
            "side": side is None or (isinstance(side, int) and SMALLEST_SIDE <= side <= LARGEST_SIDE),
            "scales": 0 < len(scales) <= MOST_SCALES and all(least <= scale <= most for scale in scales),
            "classes": _are_texts(inference.classes) and bool(inference.classes),
            "thresholds": 0 <= confidence <= 1 and 0 <= outline <= 1,
            "detail": 0 <= inference.detail <= 1 and 0.25 <= inference.fast_share <= 1,
            "label_rule": isinstance(self.label_rule, str),
            "measured": not measured
            or (isinstance(measured["on"], str) and math.isfinite(measured["count_error"] + measured["count_bias"])),
            "learnt": _are_texts(self.learnt),
        }


def _are_texts(values: object) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) for value in values)
