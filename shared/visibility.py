"""Which oysters of a finished picture are labels, which are ignored, and which cannot be seen at all."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from .optics import blurred
from .settings import Labels
from .water import LUMA

Verdict = Literal["label", "ignored", "background"]
REFERENCE_WIDTH = 256  # Every frame is judged at this width, so that its labels do not depend on its size
_SMOOTHING = 1.0  # Pixels. It takes out sensor noise, which would pass for contrast.
_REACH = 1.5  # Pixels to each side of the outline


def outline_contrasts(image: np.ndarray, instances: np.ndarray) -> np.ndarray:
    """For each id, the mean difference in grey levels between just inside its outline and just outside.

    A silted oyster may be as bright as its surroundings on the whole, and still show plainly by its edges.
    """
    zoom = image.shape[1] / REFERENCE_WIDTH
    grey = _shrunk(_shrunk(image @ LUMA, max(round(len(image) / zoom), 1)).T, REFERENCE_WIDTH).T
    grey = blurred(grey[..., None], _SMOOTHING)[..., 0]
    count = int(instances.max()) + 1
    totals, lengths = np.zeros(count), np.zeros(count)
    for ids, values in ((instances, grey), (instances.T, grey.T)):
        rows, columns = np.nonzero(ids[:, 1:] != ids[:, :-1])
        y, x = (rows + 0.5) * len(values) / len(ids), (columns + 1) * values.shape[1] / ids.shape[1]
        steps = np.abs(_sampled(values, y, x - _REACH) - _sampled(values, y, x + _REACH))
        for side in (ids[rows, columns], ids[rows, columns + 1]):
            totals += np.bincount(side, steps, count)
            lengths += np.bincount(side, minlength=count)
    # An oyster that fills the whole picture has no outline, and shows by its texture.
    return np.where(lengths > 0, totals / np.maximum(lengths, 1), grey.std())


def _shrunk(values: np.ndarray, rows: int) -> np.ndarray:
    """Each new row is the mean over the span that it covers."""
    edges = np.linspace(0, len(values), rows + 1)
    whole = edges.astype(int).clip(max=len(values) - 1)
    integral = values.cumsum(0, dtype=float)[whole] - values[whole] * (1 - edges + whole)[:, None]
    return np.diff(integral, axis=0) * rows / len(values)


def _sampled(values: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Interpolated along each row. Pixel centres lie at halves."""
    width = values.shape[1]
    return np.interp(y.astype(int) * width + (x - 0.5).clip(0, width - 1), np.arange(values.size), values.ravel())


def verdict(oyster: Mapping[str, Any], rule: Labels, width: int) -> Verdict:
    """For an oyster in the record of a frame that is `width` pixels wide."""
    if not getattr(rule, oyster["state"]) or oyster["contrast"] < rule.min_contrast / 2:
        return "background"
    large_enough = oyster["area"] >= rule.min_area * (width / REFERENCE_WIDTH) ** 2
    plain = oyster["visible"] >= rule.min_visible and oyster["contrast"] >= rule.min_contrast
    return "label" if large_enough and plain else "ignored"
