"""The training loop of every model."""

import functools
import logging
import math
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from ...shared.errors import UserError, is_out_of_memory
from ..data.images import write_image
from .batches import batches
from .budget import MARGIN, measure_timing
from .checkpoint import Progress, has_healthy_state, is_healthy, load_checkpoint, packed_checkpoint
from .hardware import start_accelerator
from .options import TrainingOptions
from .processes import on_main
from .runs import RunFolder
from .stepper import Stepper, start_stepper
from .task import VALIDATIONS, Task
from .tensors import write_packed

log = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 60
CURVE_POINTS = 100
LONGEST_UNCHECKED_STEPS = 200
PREVIEWS = 10
FEWEST_STEPS_TO_PREVIEW = 50


def train(
    run: RunFolder,
    kind: str,
    identity: Mapping[str, Any],
    build_task: Callable[[], Task],
    options: TrainingOptions,
    preset_steps: int,
) -> None:
    """Start, resume or extend a run, and leave its finished model in the folder."""
    accelerator, started = start_accelerator(options.device), time.monotonic()
    stepper = functools.cache(lambda: start_stepper(build_task, options))
    on_main(run.refuse_foreign)
    if not on_main(run.record.exists):
        stepper()  # A misspelt encoder or a failed download must not claim the folder.
    with ExitStack() as held:
        on_main(lambda: held.enter_context(run.claimed({"kind": kind, "seed": options.seed, **identity})))
        steps = on_main(lambda: run.extended_counts({"steps": options.steps}).get("steps")) or options.steps
        steps = steps or _affordable_steps(build_task, options, started) or preset_steps
        on_main(lambda: run.counts == {"steps": steps} or run.update_record(counts={"steps": steps}))
        if on_main(run.finished_steps) == steps:
            on_main(lambda: log.info(f"The {kind} in {run.root} is already trained for {steps} steps."))
        else:
            try:
                _take_steps(run, stepper(), steps, f"Training the {kind}")
                stepper().task.cross_validate(lambda build: _trained_in_memory(start_stepper(build, options), steps))
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
                raise UserError(f"{accelerator.device} ran out of memory. Lower --batch-size or --tile.") from error
            on_main(lambda: run.write_model(kind, steps, *stepper().task.export()))
        if accelerator.is_main_process:
            run.discard([run.features])
    accelerator.end_training()


def _affordable_steps(build_task: Callable[[], Task], options: TrainingOptions, started: float) -> int | None:
    if not options.minutes:
        return None
    seconds = options.minutes * 60
    timing = measure_timing(build_task, options, seconds)
    return on_main(lambda: timing.steps_within(MARGIN * seconds - (time.monotonic() - started)))


def _take_steps(run: RunFolder, stepper: Stepper, steps: int, title: str) -> None:
    task, accelerator, is_main = stepper.task, stepper.accelerator, stepper.accelerator.is_main_process
    task.prepare(steps)
    progress = load_checkpoint(run.checkpoint, stepper) if on_main(run.checkpoint.exists) else Progress()
    record_every = min(math.ceil(steps / CURVE_POINTS), LONGEST_UNCHECKED_STEPS)
    validate_every, preview_every = math.ceil(steps / VALIDATIONS), max(steps // PREVIEWS, FEWEST_STEPS_TO_PREVIEW)
    saved_at, on_trial = time.monotonic(), None
    stream = batches(task, accelerator, stepper.seed, range(progress.step, steps))
    with tqdm(stream, title, steps, initial=progress.step, unit="step", disable=not is_main) as bar:
        for step, batch in enumerate(bar, progress.step + 1):
            losses, last = stepper(batch, step - 1, steps), step == steps
            progress.step = step
            progress.recent.append(accelerator.reduce(torch.stack(list(losses.values())), "mean"))  # pyright: ignore[reportArgumentType]
            records = step % record_every == 0 or last
            if (records or on_trial) and not is_healthy(torch.stack(progress.recent)):
                raise _diverged(run, step)
            if on_trial:  # Only the next step's losses show that a state is good, so it was held back until now.
                write_packed(run.checkpoint, on_trial)
                saved_at, on_trial = time.monotonic(), None
            if records:
                row = dict(zip(losses, torch.stack(progress.recent).mean(0).tolist(), strict=True))
                progress.history.append({"step": step, **row})
                progress.recent.clear()
                bar.set_postfix(row, refresh=False)
            validates, previews = step % validate_every == 0 or last, step % preview_every == 0
            saves = is_main and (time.monotonic() - saved_at >= CHECKPOINT_SECONDS or last)
            if (validates or previews or saves) and not has_healthy_state(stepper):
                raise _diverged(run, step)
            if not is_main:
                continue
            if validates and (figures := task.validate()):
                progress.history.append({"step": step, **figures})
            if previews:
                _show(task, run.sample(f"{step:07d}"))
            if saves:
                _show(task, run.sample("latest"))
                run.write_history(progress.history)
                on_trial = packed_checkpoint(stepper, progress)
    if on_trial:
        write_packed(run.checkpoint, on_trial)


def _trained_in_memory(stepper: Stepper, steps: int) -> Task:
    task, accelerator = stepper.task, stepper.accelerator
    task.prepare(steps)
    stream = batches(task, accelerator, stepper.seed, range(steps))
    bar = tqdm(stream, "Cross-validating", steps, leave=False, unit="step", disable=not accelerator.is_main_process)
    for step, batch in enumerate(bar):
        stepper(batch, step, steps)
    return task


def _show(task: Task, path: Path) -> None:
    if (picture := task.preview()) is not None:
        write_image(path, picture)


def _diverged(run: RunFolder, step: int) -> UserError:
    remedy = "with a lower --learning-rate or another --seed."
    kept = f"The last good state is kept in {run.checkpoint}. Train into a new folder"
    return UserError(
        f"Training diverged by step {step}: its losses or weights have blown up. "
        f"{kept if run.checkpoint.exists() else 'Train again'} {remedy}"
    )
