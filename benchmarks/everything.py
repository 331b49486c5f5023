"""Time and memory of each feature through each interface, on small, usual and ten times the usual inputs.

    python benchmarks/everything.py SCRATCH [--only WORD...]
    python benchmarks/everything.py --tiny

Every run is a new process, so its start counts. SCRATCH keeps the generated inputs for the next time.
Exits with 1 if time or memory grows faster than the job, or if `--help` or a usage error is slow.
"""

import argparse
import contextlib
import importlib
import pkgutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import cases
import psutil
from cases import Case, Command, oysterforge

from oysterforge.trainer import commands

LONGEST_ANSWER = 0.3
MOST_GROWTH = 1.3
MOST_LEVEL_GROWTH = 1.25
NOISE_SECONDS, NOISE_MEGABYTES = 0.2, 20


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(command: Command, status: int = 0) -> Cost:
    """Wall time, and the most memory that the process and its children held together."""
    with tempfile.TemporaryFile("w+") as log:
        started, most = time.perf_counter(), 0
        process = subprocess.Popen([*map(str, command)], stdout=log, stderr=log, cwd=Path(__file__).parent)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
                most = max(most, sum(member.memory_info().rss for member in family))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - started
        log.seek(0)
        if process.returncode != status:
            sys.exit(f"{' '.join(map(str, command))} ended with {process.returncode}:\n{log.read()[-2000:]}")
    return Cost(seconds, most / 2**20)


def growth(sizes: list[int], values: list[float], noise: float) -> float:
    """The large job's cost, over what a straight line through the two smaller ones predicts."""
    slope = (max(values[1] - values[0], 0) + noise) / (sizes[1] - sizes[0])
    return values[2] / (values[1] + slope * (sizes[2] - sizes[1]))


def scales(case: Case, scratch: Path) -> bool:
    sizes, costs = [case.small, case.usual, 10 * case.usual], []
    for size in sizes:
        with tempfile.TemporaryDirectory(dir=scratch) as out:
            costs.append(measure(case.command(size, scratch, Path(out, "result"))))
    seconds, megabytes = map(list, zip(*costs, strict=True))
    in_time = growth(sizes, seconds, NOISE_SECONDS)
    in_memory = megabytes[2] / megabytes[1] if case.level_memory else growth(sizes, megabytes, NOISE_MEGABYTES)
    met = in_time <= MOST_GROWTH and in_memory <= (MOST_LEVEL_GROWTH if case.level_memory else MOST_GROWTH)
    cells = [
        case.feature,
        case.interface,
        " / ".join(f"{size:,}" for size in sizes) + f" {case.unit}",
        " / ".join(f"{value:.1f}" for value in seconds),
        " / ".join(f"{value:.0f}" for value in megabytes),
        f"{in_time:.2f}",
        f"{in_memory:.2f}{' (level)' * case.level_memory}{' MISSED' * (not met)}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return met


def answers_quickly() -> bool:
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    calls = [
        (["--help"], 0),
        *(([name, "--help"], 0) for name in names),
        *(([name, "--misspelt"], 2) for name in names),
    ]
    times = {
        " ".join(words): statistics.median(measure(oysterforge(*words), status).seconds for _ in range(3))
        for words, status in calls
    }
    slowest = max(times, key=times.__getitem__)
    met = times[slowest] < LONGEST_ANSWER
    print(f"Slowest help or usage error: `{slowest}`, {times[slowest]:.2f} s{' MISSED' * (not met)}")
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="of a feature or interface, or `help`")
    parser.add_argument("--tiny", action="store_true", help="only run the first small case of each module")
    arguments = parser.parse_args()
    modules = [importlib.import_module(f"cases.{module.name}") for module in pkgutil.iter_modules(cases.__path__)]
    if arguments.tiny:
        with tempfile.TemporaryDirectory() as scratch:
            for number, case in enumerate(module.CASES[0] for module in modules):
                print(case.feature, measure(case.command(case.small, Path(scratch), Path(scratch, f"result-{number}"))))
        return
    if not arguments.scratch:
        parser.error("give SCRATCH, or --tiny")
    arguments.scratch.mkdir(parents=True, exist_ok=True)

    def wanted(name: str) -> bool:
        return any(word in name for word in arguments.only)

    met = [answers_quickly()] if wanted("help") else []
    print("| Feature | Interface | Sizes | Seconds | Megabytes | Growth of time | Of memory |" + "\n|" + "---|" * 7)
    for module in modules:
        for case in module.CASES:
            if wanted(f"{case.feature} {case.interface}"):
                met.append(scales(case, arguments.scratch.resolve()))
    sys.exit(not all(met) if met else f"No feature or interface has {' or '.join(arguments.only)} in its name.")


if __name__ == "__main__":
    main()
