"""From a batch of tiles to their oysters. Only tensor operations, so that ONNX can hold all of it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ....training.hardware import inference_precision
from .decoder import Decoder, enlarged
from .encoder import Encoder
from .masks import CLASSES, OYSTER, QUALITY, proposed_masks

CANDIDATES = 192
LEAST_SCORE = 0.04
LEAST_CELLS = 3
NMS_IOU, VOTING_IOU = 0.3, 0.5  # From which a proposal is dropped for a better one, and shapes that one's mask.
MOST_COVERED = 0.4
NMS_ROUNDS = 4


class Candidates(NamedTuple):
    """Of N tiles, or of one without the first axis."""

    masks: Tensor  # (N, M, h, w) probabilities.
    confidences: Tensor  # (N, M), falling. Zero for the unused places.
    classes: Tensor  # (N, M) numbers.
    objectness: Tensor  # (N, h, w): the probability of any oyster.


class TilePredictor(nn.Module):
    def __init__(self, encoder: Encoder, decoder: Decoder) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def forward(self, views: Sequence[Tensor]) -> list[Tensor]:
        """The decoder's maps of the same (N, H, W, 3) tiles at each test-time scale. Every other view is mirrored."""
        maps = []
        for number, view in enumerate(views):
            images = view.flip(2) if number % 2 else view
            features = self.encoder(images)
            with inference_precision(images.device, features.dtype):
                maps.append(self.decoder.forward(features, images))  # Not its call, which may be compiled for training.
        return maps


def candidates_in(maps: Sequence[Tensor]) -> Candidates:
    """From what `TilePredictor` gives."""
    grid = maps[0].shape[2:]
    views = [_proposals(one, grid, mirrored=bool(number % 2)) for number, one in enumerate(maps)]
    masks, scores, qualities, objectness = (torch.cat(parts, 1) for parts in zip(*views, strict=True))
    masks, confidences = _voted(masks.flatten(2), scores, qualities, objectness.mean(1).flatten(1))
    classes = (masks @ maps[0][:, CLASSES].flatten(2).mT).argmax(2)
    return Candidates(masks.unflatten(2, grid), confidences, classes, objectness.mean(1))


def needed(is_wanted: Tensor, most: int) -> int:
    """How many places the fullest row takes. An exported graph has fixed shapes, and leaves the rest unused."""
    most = min(most, is_wanted.shape[-1])
    return most if torch.compiler.is_exporting() else max(min(int(is_wanted.sum(-1).max()), most), 1)


def _proposals(maps: Tensor, grid: Sequence[int], mirrored: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The masks, scores and qualities of the best cell in half of the patches, and the objectness."""
    objectness, quality = maps[:, OYSTER, None].sigmoid(), maps[:, QUALITY, None].sigmoid()
    scores, cells = _best_of_patches(objectness * quality)
    # Ranked against their neighbours, or a few large, plain oysters would take every place.
    ranks = (scores / functional.max_pool2d(scores, 3, 1, 1).clamp(min=0.25) + scores / 10).flatten(1)
    scores = scores.flatten(1)
    is_wanted = scores > LEAST_SCORE
    best = (ranks * is_wanted).topk(needed(is_wanted, scores.shape[1] // 2)).indices
    scores, cells = (scores * is_wanted).gather(1, best), cells.flatten(1).gather(1, best)
    logits = proposed_masks(maps, cells).unflatten(2, maps.shape[2:]).clamp(-8, 8)
    masks, objectness = enlarged(logits, grid).sigmoid(), enlarged(objectness, grid)
    if mirrored:
        masks, objectness = masks.flip(3), objectness.flip(3)
    return masks, scores, quality.flatten(1).gather(1, cells), objectness


def _best_of_patches(scores: Tensor) -> tuple[Tensor, Tensor]:
    """2 × 2 max pooling with indices, which TensorRT does not take as one operation."""
    numbers = torch.arange(scores[0].numel(), device=scores.device).view_as(scores[:1]).expand_as(scores)
    corners = [(..., slice(row, None, 2), slice(column, None, 2)) for row in (0, 1) for column in (0, 1)]
    best, corner = torch.cat([scores[one] for one in corners], 1).max(1, keepdim=True)
    return best, torch.cat([numbers[one] for one in corners], 1).gather(1, corner)


def _voted(masks: Tensor, scores: Tensor, qualities: Tensor, objectness: Tensor) -> tuple[Tensor, Tensor]:
    """NMS with mask voting: proposals that agree become one candidate, with their mean mask and a confidence."""
    scores, order = scores.topk(scores.shape[1])
    masks, qualities = _rows(masks, order), qualities.gather(1, order)
    ious, areas = mask_ious(masks)
    leads = mask_nms((ious > NMS_IOU).float(), 0.5, (areas >= LEAST_CELLS) & (scores > 0))
    lead_scores, leaders = (scores * leads).topk(needed(leads > 0, CANDIDATES))
    votes = (_rows(ious, leaders) > VOTING_IOU) * scores[:, None] * (lead_scores[..., None] > 0)
    votes = votes / votes.sum(2, keepdim=True).clamp(min=1e-6)
    masks = votes @ masks
    inside = (masks > 0.5).float()
    confidences = (inside @ objectness[..., None]) / inside.sum(2, keepdim=True).clamp(min=1)
    confidences, order = (confidences * (votes @ qualities[..., None]))[..., 0].topk(votes.shape[1])
    masks = _rows(masks, order)
    shared, areas = _intersections(masks)
    apart = mask_nms(shared / areas[:, None].clamp(min=1), MOST_COVERED, areas >= LEAST_CELLS)
    confidences, order = (confidences * apart).topk(votes.shape[1])
    return _rows(masks, order), confidences


def _rows(values: Tensor, order: Tensor) -> Tensor:
    """(N, M, D) values in each tile's own (N, K) order."""
    firsts = torch.arange(len(values), device=values.device)[:, None] * values.shape[1]
    return values.flatten(0, 1).index_select(0, (order + firsts).flatten()).unflatten(0, order.shape)


def _intersections(masks: Tensor) -> tuple[Tensor, Tensor]:
    inside = (masks > 0.5).float()
    return inside @ inside.mT, inside.sum(-1)


def mask_ious(masks: Tensor) -> tuple[Tensor, Tensor]:
    """Of each pair of (..., M, cells) masks, and their areas."""
    shared, areas = _intersections(masks)
    return shared / (areas[..., None] + areas[..., None, :] - shared).clamp(min=1), areas


def mask_nms(overlaps: Tensor, limit: float, eligible: Tensor) -> Tensor:
    """1 for each that the survivors before it overlap by less than the limit. A few rounds reach the greedy answer."""
    overlaps, alive = overlaps.triu(1), eligible.float()
    for _ in range(NMS_ROUNDS):
        alive = (eligible & ((alive[..., None, :] @ overlaps)[..., 0, :] < limit)).float()
    return alive
