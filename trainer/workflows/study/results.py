"""A study's figures over seeds, and the files that it leaves."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from ....shared.files import replacing, write_text
from ....shared.formats import SCORES
from .trials import Scores

Results = Mapping[str, Mapping[int, Scores]]
"""By the name of a trial, then by seed."""

PUBLISHED = RESULTS, TABLE, PLOT = "results.json", "table.md", "plot.png"
MEASURES = {"iou": "IoU", "f1": "F1"}
BLUE, ORANGE, GREY = "#2a6fb0", "#d9822b", "#8a8a8a"


@dataclass(frozen=True)
class StudyResult:
    folder: Path
    trials: Results
    table: str  # In Markdown, with a sentence on the study's size.

    def __str__(self) -> str:
        return f"\n{self.table}\nThe table and the plot are in {self.folder}."


def by_seed(results: Results, name: str, figure: str) -> list[float]:
    return [scores["all"][figure] or 0 for scores in results[name].values()]


def with_spread(values: Sequence[float], sign: str = "") -> str:
    return f"{statistics.mean(values):{sign}.3f}" + (f" ± {statistics.stdev(values):.3f}" if len(values) > 1 else "")


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def publish(out: Path, results: Results, table: str, size: str, plot: Figure) -> StudyResult:
    SCORES.write(out / RESULTS, {"size": size, "trials": results})
    write_text(out / TABLE, table := f"{table}\n\n{size}\n")
    for axes in plot.axes:
        axes.spines[["top", "right"]].set_visible(False)
    with replacing(out / PLOT) as partial:
        plot.savefig(partial, dpi=130)
    return StudyResult(out, results, table)
