"""From a click to outlines, out of the proposals of the cells around it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...card import Inference
from ...detections import Detections
from .canvas import painted
from .masks import CLASSES, QUALITY, proposed_masks
from .pyramid import PyramidTile
from .tile_predictor import mask_ious

ALTERNATIVES = 3
REACH = 4  # Cells from the click to the farthest that proposes.
SPREAD = 1.5  # Cells. A proposal's weight falls with its distance as a Gaussian of this deviation.
BIASES = {0.0: 1.0, -1.5: 0.6, 1.5: 0.6}  # Added to a proposal's logits to shrink and grow it, and their weights.
MATCH_IOU, SOFTNESS = 0.6, 0.08
OUTLINE = 0.5


def outlines_at(
    point: Sequence[float], shape: Sequence[int], tiles: Sequence[tuple[PyramidTile, Tensor]], inference: Inference
) -> list[Detections]:
    """Each alternative is the proposal that agrees with the most of those that the earlier ones leave unexplained."""
    x, y = point[:2]
    holding = [one for one in tiles if all(s.start <= at < s.stop for s, at in zip(one[0].core, (y, x), strict=True))]
    if not holding:
        return []
    levels = [(place, maps, *_proposals_at((y, x), place, maps)) for place, maps in holding]
    # A finer level knows a small oyster better, and sees only a part of a large one.
    fitting = [one for one in levels if _usual_size(one[0], *one[2:]) < one[0].largest]
    place, maps, masks, weights = fitting[-1]
    agreement = ((mask_ious(masks.flatten(1))[0] - MATCH_IOU) / SOFTNESS).sigmoid()
    found, total = [], weights.sum()
    while len(found) < ALTERNATIVES and (gains := agreement @ weights).max() > 0.01 * total:
        best = int(gains.argmax())
        found.append(_detection(masks[best], float(gains[best] / total), place, maps, shape, inference))
        weights = weights * (1 - agreement[best])
    return [one for one in found if one.instances.any()]


def _proposals_at(point: Sequence[float], place: PyramidTile, maps: Tensor) -> tuple[Tensor, Tensor]:
    """Masks (K, h, w) that hold the (y, x) point, with their weights."""
    grid = maps.shape[1:]
    down, across = (
        torch.arange(cells, device=maps.device) + 0.5 - (at - span.start) * cells / (span.stop - span.start)
        for at, span, cells in zip(point, place.window, grid, strict=True)
    )
    distances = torch.hypot(down[:, None], across).flatten()
    cells, clicked = (distances <= REACH).nonzero()[:, 0], distances.argmin()
    logits = proposed_masks(maps[None], cells[None])[0].clamp(-8, 8)
    masks = torch.cat([(logits + bias).sigmoid() for bias in BIASES])
    weights = maps[QUALITY].flatten()[cells].sigmoid() * (-((distances[cells] / SPREAD) ** 2) / 2).exp()
    weights = torch.cat([weights * share for share in BIASES.values()]) * masks[:, clicked] ** 2
    return masks.unflatten(1, grid), weights


def _usual_size(place: PyramidTile, masks: Tensor, weights: Tensor) -> float:
    cells = (masks > 0.5).sum((1, 2)).sqrt() @ weights / weights.sum().clamp(min=1e-9)
    return float(cells) * place.sizes[0][0] / masks.shape[1]


def _detection(
    mask: Tensor, confidence: float, place: PyramidTile, maps: Tensor, shape: Sequence[int], inference: Inference
) -> Detections:
    instances = torch.zeros(*shape, dtype=torch.int32, device=mask.device)
    sure, size = torch.ones_like(mask), instances[place.window].shape
    instances[place.window] = painted(mask[None], sure[0, :1], sure, OUTLINE, size)
    name = inference.classes[int((maps[CLASSES] * mask).sum((1, 2)).argmax())]
    return Detections(instances.cpu().numpy(), torch.tensor([confidence]).numpy(), classes=[name])
