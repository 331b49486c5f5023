"""From one window of a picture to its oysters. Only tensor operations, so that ONNX can hold all of it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ....training.hardware import inference_precision
from ...card import Thresholds
from .decoder import Decoder, enlarged
from .encoder import Encoder
from .gate import passed_share, summary
from .masks import OYSTER, QUALITY, proposed_masks

CANDIDATES = 192
LEAST_SCORE = 0.04
LEAST_CELLS = 3
SAME_OYSTER, VOTES = 0.3, 0.5  # IoUs from which a proposal is dropped for a better one, and shapes that one's mask.
MOST_COVERED = 0.4
ROUNDS = 4
FINENESS = 4  # Pixels along a cell, where neighbours' borders are decided.


class Candidates(NamedTuple):
    masks: Tensor  # (M, h, w) probabilities.
    confidences: Tensor  # (M,), falling. Zero for the unused places.
    oyster: Tensor  # (h, w): the probability of any oyster.


class TilePredictor(nn.Module):
    def __init__(self, encoder: Encoder, decoder: Decoder) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def forward(self, looks: Sequence[Tensor], thresholds: Thresholds) -> Candidates:
        """`looks` are one (H, W, 3) 8-bit window at several sizes. Every other one is mirrored here and back."""
        grid = tuple(2 * side // self.encoder.patch for side in looks[0].shape[:2])
        seen, log_odds = [], []
        for number, look in enumerate(looks):
            image = look[None].flip(2) if number % 2 else look[None]
            features = self.encoder(image)
            with inference_precision(image.device, features.dtype):
                maps = self.decoder.forward(features, image)  # Not its call, which may be compiled for training.
            seen.append(_proposals(maps, grid, mirrored=bool(number % 2)))
            log_odds.append(self.decoder.gate(summary(features)))
        masks, scores, qualities, oyster = (torch.cat(parts) for parts in zip(*seen, strict=True))
        found = _merged(masks, scores, qualities, oyster.mean(0))
        return found._replace(confidences=found.confidences * passed_share(torch.cat(log_odds).mean(), thresholds.gate))


def _proposals(maps: Tensor, grid: tuple[int, ...], mirrored: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The masks, scores and qualities of the best cell in half of the patches, and the oyster map."""
    oyster, quality = maps[:, OYSTER].sigmoid(), maps[:, QUALITY].sigmoid()
    scores, cells = functional.max_pool2d((oyster * quality)[None], 2, return_indices=True)
    # Ranked against their neighbours, or a few large, plain oysters would take every place.
    standing = scores / functional.max_pool2d(scores, 3, 1, 1).clamp(min=0.25) + scores / 10
    best = standing.flatten().topk(scores.numel() // 2).indices
    scores, cells = scores.flatten()[best], cells.flatten()[best]
    logits = proposed_masks(maps, cells[None]).unflatten(2, maps.shape[2:]).clamp(-8, 8)
    masks, oyster = enlarged(logits, grid)[0].sigmoid(), enlarged(oyster[None], grid)[0]
    if mirrored:
        masks, oyster = masks.flip(2), oyster.flip(2)
    return masks, scores, quality.flatten()[cells], oyster


def _merged(masks: Tensor, scores: Tensor, qualities: Tensor, oyster: Tensor) -> Candidates:
    """Proposals that agree become one candidate, with their mean mask."""
    scores, order = scores.topk(len(scores))
    masks, qualities = masks[order].flatten(1), qualities[order]
    shared, areas = _overlaps(masks)
    ious = shared / (areas[:, None] + areas - shared).clamp(min=1)
    leading = mask_nms((ious > SAME_OYSTER).float(), 0.5, (areas >= LEAST_CELLS) & (scores > LEAST_SCORE))
    lead, leaders = (scores * leading).topk(min(CANDIDATES, len(scores)))
    votes = (ious[leaders] > VOTES) * scores * (lead[:, None] > 0)
    votes = votes / votes.sum(1, keepdim=True).clamp(min=1e-6)
    masks = votes @ masks
    inside = (masks > 0.5).float()
    confidences, order = (inside @ oyster.flatten() / inside.sum(1).clamp(min=1) * (votes @ qualities)).topk(len(votes))
    masks = masks[order]
    shared, areas = _overlaps(masks)
    apart = mask_nms(shared / areas.clamp(min=1), MOST_COVERED, areas >= LEAST_CELLS)
    confidences, order = (confidences * apart).topk(len(votes))
    return Candidates(masks[order].unflatten(1, oyster.shape), confidences, oyster)


def _overlaps(masks: Tensor) -> tuple[Tensor, Tensor]:
    inside = (masks > 0.5).float()
    return inside @ inside.T, inside.sum(1)


def mask_nms(overlaps: Tensor, limit: float, eligible: Tensor) -> Tensor:
    """1 for each that the survivors before it overlaps by less than the limit. A few rounds reach the greedy answer."""
    overlaps, alive = overlaps.triu(1), eligible.float()
    for _ in range(ROUNDS):
        alive = (eligible & (alive @ overlaps < limit)).float()
    return alive


def painted(candidates: Candidates, least_confidence: float) -> tuple[Tensor, Tensor]:
    """Each fine pixel's candidate, counted from 1, and how surely it is inside that one."""
    masks, confidences, oyster = candidates
    fine = tuple(FINENESS * side for side in oyster.shape)
    claims = confidences.sqrt() * (confidences > least_confidence)
    strongest, owners = enlarged((masks * claims[:, None, None])[None], fine)[0].max(0)
    return owners + 1, strongest / claims[owners].clamp(min=1e-6) * enlarged(oyster[None, None], fine)[0, 0]
