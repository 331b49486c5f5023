"""Every cell of the decoder's maps proposes the mask of the oyster that it lies on.

A proposal is an ellipse, corrected by how well the cell's query agrees with each other cell's key. Both are one product
of two vectors, so all masks are one matrix product.
"""

import torch
from torch import Tensor
from torch.nn import functional

EMBEDDING = 16
OYSTER, QUALITY = 0, 1  # Logits: that the cell is on an oyster, and the IoU of its proposal with that oyster.
ELLIPSE = slice(2, 8)
QUERY, KEY = slice(8, 8 + EMBEDDING), slice(8 + EMBEDDING, 8 + 2 * EMBEDDING)
CHANNELS = KEY.stop
CLASSES = slice(CHANNELS, None)  # A logit for each class follows.
CELLS_A_UNIT = 4  # With the next two, this starts every proposal as a disc five cells in radius.
START_PRECISION, START_HEIGHT = 1.5, 2.5
IGNORED = -1


def proposed_masks(maps: Tensor, cells: Tensor) -> Tensor:
    """Maps (N, CHANNELS, h, w) and (N, K) flat cell numbers to mask logits (N, K, h * w)."""
    rows, columns = ((torch.arange(n, device=maps.device) - (n - 1) / 2) / CELLS_A_UNIT for n in maps.shape[2:])
    y, x = (axis.flatten() for axis in torch.meshgrid(rows, columns, indexing="ij"))
    flat = maps[:, :CHANNELS].flatten(2).transpose(1, 2)
    chosen = flat.gather(1, cells[..., None].expand(-1, -1, CHANNELS))
    right, down, log_a, log_c, skew, height = chosen[..., ELLIPSE].unbind(-1)
    u, v = x[cells] + right, y[cells] + down
    a, c = (START_PRECISION * log.clamp(-6, 4).exp() for log in (log_a, log_c))
    b = skew.tanh() * (a * c).sqrt()
    # height − a (x − u)² − 2b (x − u)(y − v) − c (y − v)², by powers of x and y.
    constant = START_HEIGHT + height - (a * u * u + 2 * b * u * v + c * v * v)
    ellipses = torch.stack([-a, -2 * b, -c, 2 * (a * u + b * v), 2 * (b * u + c * v), constant], -1)
    powers = torch.stack([x * x, x * y, y * y, x, y, torch.ones_like(x)], -1).expand(len(maps), -1, -1)
    return torch.cat([chosen[..., QUERY], ellipses], -1) @ torch.cat([flat[..., KEY], powers], -1).transpose(1, 2)


def proposal_losses(maps: Tensor, instances: Tensor, anchors: Tensor, classes: Tensor) -> dict[str, Tensor]:
    """`instances` is (N, h, w). `anchors` are the (N, K) cells that propose, and `classes` those of their oysters.

    `instances` and `classes` are IGNORED where nothing is known.
    """
    cross_entropy = functional.binary_cross_entropy_with_logits
    instances = instances.flatten(1)
    ids, known = instances.gather(1, anchors), (instances != IGNORED).float()
    wanted = (instances[:, None] == ids[..., None]).float()
    logits = proposed_masks(maps, anchors).clamp(min=-15) * known[:, None] - 15 * (1 - known[:, None])
    masks, areas = logits.sigmoid(), wanted.sum(-1)
    dice = 1 - (2 * (masks * wanted).sum(-1) + 1) / (masks.sum(-1) + areas + 1)
    pixel_loss = cross_entropy(logits, wanted, reduction="none").sum(-1) / (areas + 20)
    drawn = (logits > 0).float()
    shared = (drawn * wanted).sum(-1)
    quality = maps[:, QUALITY].flatten(1).gather(1, anchors)
    iou_loss = cross_entropy(quality, shared / (drawn.sum(-1) + areas - shared), reduction="none")
    shares = (ids > 0) / ((ids > 0).sum() + 1)  # The anchors of a bare tile count for nothing.
    class_logits = wanted @ maps[:, CLASSES].flatten(2).mT / areas[..., None]
    class_loss = functional.cross_entropy(class_logits.mT, classes, ignore_index=IGNORED, reduction="none")
    return {
        "oyster": 2 * cross_entropy(maps[:, OYSTER].flatten(1), (instances > 0).float(), known),
        "outline": (shares * (2 * dice + pixel_loss / 4)).sum(),
        "quality": (shares * iou_loss).sum(),
        "class": (shares * class_loss).sum(),
    }
