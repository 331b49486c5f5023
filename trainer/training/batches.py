"""Batches that depend only on the seed and the step, so that resuming needs no stored random state."""

import math
import os
from collections.abc import Iterable, Sequence
from itertools import product

import cv2
import numpy as np
import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader, Dataset

from ...shared.errors import UserError
from .task import Examples, Task

MOST_WORKERS = 14
DELIVERY = 64  # Examples that a worker hands over at once. Handing over a small batch takes longer than a GPU's step.


class _Batches(Dataset):
    def __init__(self, examples: Examples, seed: int, slots: range) -> None:
        self.examples, self.seed, self.slots = examples, seed, slots

    def __getitem__(self, steps: range) -> list[torch.Tensor] | UserError:
        """The examples of several steps, end to end."""
        cv2.setNumThreads(0)  # OpenCV's pool would fight PyTorch's for the cores.
        try:
            drawn = [self.examples(np.random.default_rng([self.seed, *place])) for place in product(steps, self.slots)]
        except UserError as error:
            return error  # Raised in a worker, it would reach the user wrapped in a traceback.
        return [torch.from_numpy(np.stack(field)) for field in zip(*drawn, strict=True)]


def loader_workers(device: torch.device) -> int:
    """None on a CPU, where they would only take cores from the network."""
    spare_cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1
    return 0 if device.type == "cpu" else min(max(spare_cores, 1), MOST_WORKERS)


def batches(task: Task, accelerator: Accelerator, seed: int, steps: range) -> Iterable[Sequence[torch.Tensor]]:
    """This process's share of the batch of each step."""
    share = math.ceil(task.batch_size / accelerator.num_processes)
    first = accelerator.process_index * share
    workers = loader_workers(accelerator.device)
    together = math.ceil(DELIVERY / share) if workers else 1
    loader = DataLoader(
        _Batches(task.examples, seed, range(first, first + share)),
        batch_size=None,
        sampler=(steps[start : start + together] for start in range(0, len(steps), together)),
        num_workers=workers,
        pin_memory=accelerator.device.type == "cuda",
    )
    for delivery in loader:
        if isinstance(delivery, UserError):
            raise delivery
        yield from zip(
            *(field.to(accelerator.device, non_blocking=True).split(share) for field in delivery), strict=True
        )
