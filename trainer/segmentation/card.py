"""A segmenter's model.json. It may come from anyone, so every value is checked before it steers anything."""

import math
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from ...shared.errors import UserError
from ..training.runs import RunFolder
from .detections import Thresholds
from .recipes import ARCHITECTURES, LARGEST_SIDE, Design

KIND = "segmenter"
SMALLEST_SIDE = 16
MOST_LOOKS = 4
LOOK_LIMITS = (0.25, 2)


@dataclass(frozen=True)
class Card:
    design: Design
    side: Any  # A whole number, or None where a mask network sees pictures as they are.
    looks: list[float]
    thresholds: Thresholds
    label_rule: str
    measured: dict[str, Any] | None  # Its figures on real frames that it was not trained on, and `on` which.
    learnt: list[str]  # Digests of its real training frames.

    @classmethod
    def read(cls, folder: Path) -> "Card":
        run = RunFolder(folder)
        stored = run.read_model(KIND)
        try:
            design = Design(**stored["design"])
            looks, thresholds = stored["looks"] if design.separates else [1.0], Thresholds(**stored["thresholds"])
            notes = stored["label_rule"], stored.get("measured"), stored.get("learnt", [])
            card = cls(design, stored["side"], looks, thresholds, *notes)
            if faults := [name for name, is_sound in card._soundness().items() if not is_sound]:
                raise ValueError(f"unusable {' and '.join(faults)}")
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise UserError(f"{run.model} is incomplete or edited ({error}). Restore it, or train again.") from error
        return card

    def _soundness(self) -> dict[str, bool]:
        design, measured, (least, most) = self.design, self.measured, LOOK_LIMITS
        confidence, outline, gate = astuple(self.thresholds)
        unresized = self.side is None and not design.separates
        return {
            "design": isinstance(design.encoder, str) and design.architecture in ARCHITECTURES,
            "side": unresized or (isinstance(self.side, int) and SMALLEST_SIDE <= self.side <= LARGEST_SIDE),
            "looks": 0 < len(self.looks) <= MOST_LOOKS and all(least <= look <= most for look in self.looks),
            "thresholds": 0 <= confidence <= 1 and 0 <= outline <= 1 and math.isfinite(gate),
            "label_rule": isinstance(self.label_rule, str),
            "measured": not measured
            or (isinstance(measured["on"], str) and math.isfinite(measured["count_error"] + measured["count_bias"])),
            "learnt": isinstance(self.learnt, list) and all(isinstance(digest, str) for digest in self.learnt),
        }
