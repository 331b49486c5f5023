"""One optimisation step of a task, on whatever hardware Accelerate found."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from accelerate import Accelerator, DistributedType
from torch import Tensor, nn

from .hardware import start_accelerator
from .options import TrainingOptions
from .task import Part, Task

STEPS_BEFORE_RECORDING = 3


class Stepper:
    def __init__(self, task: Task, accelerator: Accelerator, seed: int, compiled: bool = False) -> None:
        self.task, self.accelerator, self.seed = task, accelerator, seed
        # These networks are so small that a GPU waits for Python to launch its kernels, unless it replays them.
        self._replays = (
            accelerator.device.type == "cuda"
            and accelerator.distributed_type == DistributedType.NO
            and accelerator.scaler is None
        )
        self.networks: dict[str, nn.Module] = {}
        self.optimisers: dict[str, torch.optim.Optimizer] = {}
        for name, part in task.parts.items():
            part.network.to(accelerator.device, memory_format=part.memory_format).train()  # pyright: ignore[reportCallIssue]
            self.networks[name], self.optimisers[name] = accelerator.prepare(part.network, self._optimiser(part))
            if compiled:
                part.network.compile(dynamic=False)
        self._steps_taken = 0
        self._recording: tuple[torch.cuda.CUDAGraph, Sequence[Tensor], dict[str, Tensor]] | None = None

    def _optimiser(self, part: Part) -> torch.optim.Optimizer:
        rate = torch.tensor(part.learning_rate, device=self.accelerator.device)  # A recorded step rereads a tensor.
        return torch.optim.AdamW(
            part.network.parameters(),
            rate,
            part.betas,
            weight_decay=part.weight_decay,
            fused=True,
            capturable=self._replays,
        )

    def __call__(self, batch: Sequence[Tensor], step: int, steps: int) -> dict[str, Tensor]:
        """Returns the losses, still on the device and valid until the next step."""
        step_seed = np.random.SeedSequence([self.seed, step, self.accelerator.process_index]).generate_state(1)
        torch.manual_seed(int(step_seed[0]))
        factor = self.task.rate_factor((step + 0.5) / steps)
        for name, optimiser in self.optimisers.items():
            optimiser.param_groups[0]["lr"].fill_(self.task.parts[name].learning_rate * factor)
        self._steps_taken += 1
        if self._replays and self._steps_taken > STEPS_BEFORE_RECORDING:
            return self._replay(batch)
        return self._update(batch)

    def _update(self, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        losses = {}
        for name, terms in self.task.updates(self.networks, batch):
            self.accelerator.backward(torch.stack(list(terms.values())).sum())
            self.optimisers[name].step()
            self.optimisers[name].zero_grad()
            losses |= {term: loss.detach() for term, loss in terms.items()}
        return losses

    def _replay(self, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        if self._recording is None:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):  # The loader's thread pins memory.
                self._recording = graph, batch, self._update(batch)
        graph, inputs, losses = self._recording
        for recorded, field in zip(inputs, batch, strict=True):
            recorded.copy_(field)
        graph.replay()
        return losses


def start_stepper(build_task: Callable[[], Task], options: TrainingOptions) -> Stepper:
    accelerator = start_accelerator(options.device)
    torch.manual_seed(options.seed)
    return Stepper(build_task(), accelerator, options.seed, options.compiled)
