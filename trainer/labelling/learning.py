"""Tuning a model on what a person has reviewed. The models that helped are kept, numbered, beside the review."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ...shared.errors import UserError

if TYPE_CHECKING:
    from ..segmentation.card import Comparison
    from ..segmentation.segmenter import Model, Segmenter

FEWEST_TO_LEARN_FROM = 3


def loaded(model: "Model") -> "Segmenter":
    if not isinstance(model, str | Path):
        return model
    from ..segmentation.segmenter import Segmenter  # Seconds to import.

    return Segmenter.load(model)


def learnt_models(folder: Path) -> list[Path]:
    """Oldest first."""
    numbered = (path for path in folder.glob("models/*") if path.name.isdecimal())
    return sorted(numbered, key=lambda path: int(path.name))


def learn(
    folder: Path, write_labelled: Callable[[Path], int], start: "Model" = "default", steps: int | None = None
) -> "Comparison":
    """`write_labelled` fills a folder with the review, and says with how many pictures.

    Each round starts from the first model again. A later one has seen the pictures that it would be compared on.
    """
    from ..segmentation.training import train  # Seconds to import.

    scratch = folder / "models" / ".learning"
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        if write_labelled(scratch / "labels") < FEWEST_TO_LEARN_FROM:
            raise UserError(f"There is too little to learn from. Review at least {FEWEST_TO_LEARN_FROM} first.")
        comparison = train(scratch / "model", real=scratch / "labels", start=start, steps=steps).tuning
        assert comparison
        if comparison.is_better:
            last = max((int(path.name) for path in learnt_models(folder)), default=0)
            (scratch / "model").rename(scratch.with_name(str(last + 1)))
        return comparison
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
