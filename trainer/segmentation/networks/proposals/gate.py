"""Whether a picture shows oyster ground at all.

The decoder outlines any shell-sized lump, rocks too. A stiff linear classifier of the whole picture's mean features
carries over from renders to real footage far better than anything that the decoder learns about rocks.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

L2_WEIGHT = 0.3  # The weight of the squared norm in the loss.
STEEPNESS = 5
OPEN = 20.0


def summary(features: Tensor) -> Tensor:
    """(N, h, w, C) to (N, C)."""
    return features.mean((1, 2), dtype=torch.float32)


class Gate(nn.Module):
    """Lets everything through until it is fitted."""

    weight: Tensor
    bias: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(channels))
        self.register_buffer("bias", torch.tensor(OPEN))

    @property
    def is_fitted(self) -> bool:
        return bool(self.weight.any())

    def forward(self, summaries: Tensor) -> Tensor:
        """The log odds of oysters."""
        return summaries @ self.weight + self.bias

    def fit(self, summaries: Tensor, has_oysters: Tensor) -> None:
        """Logistic regression with both kinds weighted alike."""
        counts = torch.stack([(~has_oysters).sum(), has_oysters.sum()])
        mean, spread = summaries.mean(0), summaries.std(0) + 1e-6
        inputs, shares = (summaries - mean) / spread, (len(summaries) / 2 / counts)[has_oysters.long()]
        weight, bias = (torch.zeros_like(start, requires_grad=True) for start in (self.weight, self.bias))
        optimiser = torch.optim.LBFGS([weight, bias], max_iter=40, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            pixel_loss = functional.binary_cross_entropy_with_logits(
                inputs @ weight + bias, has_oysters.float(), shares
            )
            total = pixel_loss + L2_WEIGHT * weight.square().sum()
            total.backward()
            return total

        optimiser.step(loss)
        self.weight = weight.detach() / spread
        self.bias = bias.detach() - mean @ self.weight


def passed_share(log_odds: Tensor, threshold: float) -> Tensor:
    """The factor on a picture's confidences: one half at the threshold."""
    return torch.sigmoid(STEEPNESS * (log_odds - threshold))
