"""Timing work on this machine, to turn minutes into counts."""

import statistics
import time
from collections.abc import Callable, Sequence
from itertools import islice
from typing import TypeVar

from .batches import batches
from .options import TrainingOptions
from .processes import on_main
from .stepper import STEPS_BEFORE_RECORDING, Stepper, start_stepper
from .task import StepTiming, Task

T = TypeVar("T")
MARGIN = 0.9  # The share of a budget to plan for. Checkpoints and the drift of a machine's speed take the rest.
TIMING_SHARE, LONGEST_TIMING = 0.01, 25  # Of the budget, and in seconds, for each measurement.
TIMING_ROUNDS = 5
GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread any first so many choices evenly.
ENDLESS = 10**9


def timing_seconds(budget_seconds: float) -> float:
    return min(TIMING_SHARE * budget_seconds, LONGEST_TIMING)


def measure_timing(build_task: Callable[[], Task], options: TrainingOptions, budget_seconds: float) -> StepTiming:
    """Time a throwaway copy of the task, for a small share of the budget."""
    stepper, seconds = start_stepper(build_task, options), timing_seconds(budget_seconds)
    return stepper.task.timing(lambda: _seconds_a_step(stepper, seconds), seconds)


def _seconds_a_step(stepper: Stepper, seconds: float) -> float:
    stream = iter(batches(stepper.task, stepper.accelerator, stepper.seed, range(ENDLESS)))

    def timed(count: int) -> float:
        started, losses = time.perf_counter(), {}
        for step, batch in enumerate(islice(stream, count)):
            losses = stepper(batch, step, ENDLESS)
        next(iter(losses.values())).item()  # Waits for a GPU.
        return on_main(lambda: time.perf_counter() - started)

    timed(2 if stepper.accelerator.device.type == "cpu" else STEPS_BEFORE_RECORDING + 1)
    count = 1 + int(seconds / TIMING_ROUNDS / timed(1))
    return statistics.median(timed(count) for _ in range(TIMING_ROUNDS)) / count  # A busy moment counts for little.


def seconds_each(work: Callable[[T], object], items: Sequence[T], seconds: float) -> float:
    """The mean over as many of the items as there is time for, and two at the least."""
    started, done = time.perf_counter(), 0
    while done < len(items) and (done < 2 or time.perf_counter() - started < seconds):
        work(items[int(done * GOLDEN % 1 * len(items))])
        done += 1
    return (time.perf_counter() - started) / max(done, 1)
