"""`balance`, from a plan to the written dataset and its report."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...shared.digests import fingerprint
from ...shared.formats import BALANCED
from ...shared.outputs import OutputFolder
from ..data.folders import source_files
from ..labels import convert
from ..labels.export import Export, flat_names
from ..training.options import TrainingOptions
from .copies import Copies, Painter, make_copies
from .plan import Plan
from .report import write_report, write_sorting
from .styles import Styles, train_styles


def balance(plan: Plan, out: Path, options: TrainingOptions) -> Copies:
    identity = convert.identity(plan.data, plan.to) | {
        "balanced": plan.classes,
        "colours": {colour: fingerprint(p.path for p in pictures) for colour, pictures in plan.colours.items()},
        "seed": options.seed,
    }
    folder = OutputFolder(out, BALANCED)
    with folder.claimed(identity, styles=None, copies={}) as record:
        write_sorting(out / "colours.csv", plan)
        train_styles(out / "styles", plan.colours, options)
        styles = Styles.load(out, options.device)
        copies = make_copies(plan, Painter(plan, styles, out / ".trials", options.seed))
        (out / "report.html").unlink(missing_ok=True)  # It marks the dataset as whole.
        _write_dataset(folder, record, plan, copies, styles.identity)
        write_report(out / "report.html", plan, copies)
    return copies


def _write_dataset(folder: OutputFolder, record: dict[str, Any], plan: Plan, copies: Copies, styles: str) -> None:
    originals = plan.data.samples
    samples = [*originals, *(trial.as_sample(plan.training[trial.image]) for trial in copies.kept)]
    names = flat_names(samples)
    name_of = dict(zip((sample.name for sample in originals), names, strict=False))
    made = {
        name: {"of": name_of[plan.training[trial.image].name], "colour": trial.colour}
        for name, trial in zip(names[len(originals) :], copies.kept, strict=True)
    }
    if record["styles"] and (record["styles"], record["copies"]) != (styles, made):
        folder.set_aside(_outdated(folder.root, record))
    folder.update_record(styles=styles, copies=made)
    export = Export(samples, plan.data.classes, folder.root)
    convert.WRITERS[plan.to](export)
    export.problems.tell()


def _outdated(out: Path, record: dict[str, Any]) -> Iterator[Path]:
    """Longer training makes other copies. The old ones, and the lists that name them, may have been edited."""
    for path in source_files(out):
        if path.stem in record["copies"] or path.name == "annotations.json" or path.is_relative_to(out / "ImageSets"):
            yield path
