"""The training loop of every model."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from tqdm import tqdm

from ...shared.errors import UserError
from ...shared.files import read_record, write_json
from ...shared.outputs import claimed
from ...shared.version import VERSION
from ..data.images import write_image
from .batches import batches
from .checkpoint import History, load_checkpoint, save_checkpoint, training_state
from .effort import Effort
from .hardware import start_accelerator
from .runs import FORMAT, RunFolder
from .stepper import STEPS_BEFORE_RECORDING, Stepper
from .task import Task

CHECKPOINT_SECONDS = 60
CURVE_POINTS = 100
LONGEST_UNCHECKED_STEPS = 200
VALIDATIONS = 5
PREVIEWS = 10
FEWEST_STEPS_TO_PREVIEW = 50
TIMING_ROUNDS = 5
MARGIN = 0.95  # The share of a budget to plan for. Checkpoints and the drift of a machine's speed take the rest.


def train(
    run: RunFolder,
    kind: str,
    identity: Mapping[str, Any],
    build_task: Callable[[], Task],
    effort: Effort,
    preset_steps: int,
) -> None:
    """Start, resume or extend a run, and leave its finished model in the folder."""
    accelerator = start_accelerator(effort.device)
    if not run.record.exists():
        build_task()  # A misspelt encoder or a failed download must not claim the folder.
    with ExitStack() as held:
        if accelerator.is_main_process:
            identity = {"kind": kind, "seed": effort.seed, **identity}
            held.enter_context(claimed(run.record, FORMAT, identity, oysterforge=VERSION))
        record = from_main(read_record(run.record, FORMAT) if accelerator.is_main_process else None)
        steps = _planned_steps(run, record.get("steps"), build_task, effort) or preset_steps
        if accelerator.is_main_process:
            write_json(run.record, record | {"steps": steps})
        if run.finished_steps() == steps:
            accelerator.print(f"The {kind} in {run.root} is already trained for {steps} steps.")
        else:
            stepper = start_stepper(build_task, effort, accelerator)
            _take_steps(run, stepper, steps, f"Training the {kind}")
            if accelerator.is_main_process:
                run.write_model(kind, steps, *stepper.task.export())
    accelerator.end_training()


def start_stepper(build_task: Callable[[], Task], effort: Effort, accelerator: Accelerator) -> Stepper:
    torch.manual_seed(effort.seed)
    return Stepper(build_task(), accelerator, effort.seed, effort.compiled)


def from_main(value: Any) -> Any:
    """The main process's value, in every process."""
    return broadcast_object_list([value])[0]


def _planned_steps(run: RunFolder, stored: int | None, build_task: Callable[[], Task], effort: Effort) -> int | None:
    """A budget becomes a step count once. After that, only a higher `steps` changes it."""
    if stored and effort.steps and effort.steps < stored:
        raise UserError(f"{run.root} was started for {stored} steps. Ask for that or more, or choose a new folder.")
    if effort.steps or stored or not effort.minutes:
        return effort.steps or stored
    started, seconds = time.monotonic(), effort.minutes * 60
    pace = seconds_per_step(build_task, effort, seconds)
    return from_main(max(1, int((MARGIN * seconds - (time.monotonic() - started)) / pace)))


def seconds_per_step(build_task: Callable[[], Task], effort: Effort, budget_seconds: float) -> float:
    """Time a throwaway copy of the task, loading included, for a small share of the budget."""
    accelerator = start_accelerator(effort.device)
    stepper = start_stepper(build_task, effort, accelerator)
    stream = iter(batches(stepper.task, accelerator, effort.seed, range(10**9)))

    def timed(count: int) -> float:
        started = time.perf_counter()
        for step, batch in enumerate(islice(stream, count)):
            losses = stepper(batch, step, 10**9)
        next(iter(losses.values())).item()  # pyright: ignore[reportPossiblyUnboundVariable]
        return from_main(time.perf_counter() - started)

    timed(2 if accelerator.device.type == "cpu" else STEPS_BEFORE_RECORDING + 1)
    count = 1 + int(min(budget_seconds / 100, 25) / TIMING_ROUNDS / timed(1))
    return statistics.median(timed(count) for _ in range(TIMING_ROUNDS)) / count  # A busy moment counts for little.


def _take_steps(run: RunFolder, stepper: Stepper, steps: int, title: str) -> None:
    task, accelerator = stepper.task, stepper.accelerator
    done, history = load_checkpoint(run.checkpoint, stepper) if run.checkpoint.exists() else (0, [])
    record_every = min(math.ceil(steps / CURVE_POINTS), LONGEST_UNCHECKED_STEPS)
    validate_every, preview_every = math.ceil(steps / VALIDATIONS), max(steps // PREVIEWS, FEWEST_STEPS_TO_PREVIEW)
    recent: list[torch.Tensor] = []
    saved_at = time.monotonic()
    stream = batches(task, accelerator, stepper.seed, range(done, steps))
    with tqdm(stream, title, steps, initial=done, unit="step", disable=not accelerator.is_main_process) as progress:
        for step, batch in enumerate(progress, done + 1):
            losses = stepper(batch, step - 1, steps)
            recent.append(torch.stack(list(losses.values())))
            last = step == steps
            if step % record_every == 0 or last:
                means = accelerator.reduce(torch.stack(recent).mean(0), "mean").tolist()  # pyright: ignore[reportAttributeAccessIssue]
                if not all(map(math.isfinite, means)):
                    raise _diverged(run, step)
                row = dict(zip(losses, means, strict=True))
                history.append({"step": step, **row})
                progress.set_postfix(row, refresh=False)
                recent.clear()
            if not accelerator.is_main_process:
                continue
            if (step % validate_every == 0 or last) and (figures := task.validate()):
                history.append({"step": step, **figures})
            if step % preview_every == 0:
                _show(task, run.sample(f"{step:07d}"))
            if time.monotonic() - saved_at >= CHECKPOINT_SECONDS or last:
                _save(run, stepper, step, history)
                _show(task, run.sample("latest"))
                saved_at = time.monotonic()


def _show(task: Task, path: Path) -> None:
    if (picture := task.preview()) is not None:
        write_image(path, picture)


def _save(run: RunFolder, stepper: Stepper, step: int, history: History) -> None:
    if not all(tensor.isfinite().all() for tensor in training_state(stepper).values()):
        raise _diverged(run, step)
    run.write_history(history)
    save_checkpoint(run.checkpoint, stepper, step, history)


def _diverged(run: RunFolder, step: int) -> UserError:
    kept = f"The last good state is kept in {run.checkpoint}. " if run.checkpoint.exists() else ""
    return UserError(
        f"Training diverged by step {step}: its numbers are no longer finite. {kept}"
        "Train into a new folder with another --seed or a lower --learning-rate."
    )
