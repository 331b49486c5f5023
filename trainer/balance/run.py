"""`balance`, from labelled data to a balanced dataset and its report."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...shared.digests import fingerprint
from ...shared.errors import UserError, check_names
from ...shared.formats import BALANCED
from ...shared.outputs import OutputFolder
from ..data.folders import source_files
from ..labels import convert
from ..labels.export import Export, flat_names
from ..labels.labelled import LabelledData, Source
from ..training.options import TrainingOptions
from .advice import summary
from .problem import BalanceProblem, read_problem
from .selection import totals_with

if TYPE_CHECKING:
    from .copies import Copies

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Balanced:
    out: Path | None  # None after a dry run, whose figures hold if no copy has artefacts.
    before: dict[str, int]  # Each class's instances in the training split.
    after: dict[str, int]
    copies: int
    dropped: int  # Attempts that had artefacts.
    summary: list[str]

    def __str__(self) -> str:
        rows = [("class", "before", "after"), *((name, self.before[name], self.after[name]) for name in self.before)]
        width = max(len(row[0]) for row in rows)
        table = [f"{name:{width}} {before:>8} {after:>8}" for name, before, after in rows]
        done = f"{self.dropped} attempts were dropped for artefacts. The dataset and report.html are in {self.out}."
        ending = done if self.out else "That is the plan, if no copy has artefacts."
        return "\n".join([*table, "", *self.summary, ending])


def balance(
    data: Source,
    out: str | Path | None = None,
    *,
    styles: str | Path | None = None,
    sorting: str | Path | None = None,
    classes: Sequence[str] = (),
    to: str | None = None,
    dry_run: bool = False,
    steps: int | None = None,
    budget: float | None = None,
    seed: int = 0,
    device: str = "auto",
    compile: bool = False,
) -> Balanced:
    """Add repainted copies of the images that hold rare classes. The options are those of `oysterforge balance`."""
    options = TrainingOptions(steps, budget, seed, device, compile)
    out, styles, sorting = (Path(path) if path else None for path in (out, styles, sorting))
    if not (out or dry_run):
        raise UserError("Say where the balanced dataset should go: add --out DIR, or --dry-run for the plan alone.")
    check_names("--to", [to.lower()] if to else [], convert.WRITERS)
    for source in (data.source if isinstance(data, LabelledData) else Path(data), styles):
        if out and source:
            convert.refuse_inside(out, source)
    problem = read_problem(data, styles, sorting, classes, to and to.lower())
    sizes = f"{len(problem.training)} training images. Pictures by water colour: {problem.colour_sizes()}."
    log.info("\n".join([sizes, *problem.notes]))
    if out and not dry_run:
        copies = _write(problem, out, options)
        each, dropped = copies.of_each(problem), len(copies.dropped)
    else:
        out, each, dropped = None, problem.best_copies, 0
    totals = problem.counts.sum(axis=0), totals_with(problem.counts, each)
    before, after = (dict(zip(problem.classes, counts.tolist(), strict=True)) for counts in totals)
    return Balanced(out, before, after, int(each.sum()), dropped, summary(problem, each))


def _write(problem: BalanceProblem, out: Path, options: TrainingOptions) -> "Copies":
    from .copies import Repainter, make_copies  # These import torch, which would take most of a dry run's time.
    from .report import write_report, write_sorting
    from .styles import Styles, train_styles

    identity = convert.identity(problem.data, problem.to) | {
        "balanced": problem.classes,
        "colours": {colour: fingerprint(p.path for p in pictures) for colour, pictures in problem.colours.items()},
        "seed": options.seed,
    }
    folder = OutputFolder(out, BALANCED)
    with folder.claimed(identity, styles=None, copies={}) as record:
        write_sorting(out / "colours.csv", problem)
        train_styles(out / "styles", problem.colours, options)
        styles = Styles.load(out, options.device)
        copies = make_copies(problem, Repainter(problem, styles, out / ".trials", options.seed))
        (out / "report.html").unlink(missing_ok=True)  # It marks the dataset as whole.
        _write_dataset(folder, record, problem, copies, styles.identity)
        write_report(out / "report.html", problem, copies)
    return copies


def _write_dataset(
    folder: OutputFolder, record: dict[str, Any], problem: BalanceProblem, copies: "Copies", styles: str
) -> None:
    originals = problem.data.samples
    samples = [*originals, *(attempt.as_sample(problem.training[attempt.image]) for attempt in copies.kept)]
    names = flat_names(samples)
    name_of = dict(zip((sample.name for sample in originals), names, strict=False))
    made = {
        name: {"of": name_of[problem.training[attempt.image].name], "colour": attempt.colour}
        for name, attempt in zip(names[len(originals) :], copies.kept, strict=True)
    }
    if record["styles"] and (record["styles"], record["copies"]) != (styles, made):
        folder.set_aside(_outdated(folder.root, record))
    folder.update_record(styles=styles, copies=made)
    export = Export(samples, problem.data.classes, folder.root)
    convert.WRITERS[problem.to](export)
    export.problems.tell()


def _outdated(out: Path, record: dict[str, Any]) -> Iterator[Path]:
    """Longer training makes other copies. The old ones, and the lists that name them, may have been edited."""
    for path in source_files(out):
        if path.stem in record["copies"] or path.name == "annotations.json" or path.is_relative_to(out / "ImageSets"):
            yield path
