"""`balance`, from a plan to the written dataset and its report."""

from pathlib import Path
from typing import Any

from ...shared.files import files_in, write_json
from ...shared.outputs import claimed, describe_files
from ...shared.version import VERSION
from ..labels import convert
from ..labels.export import Export, flat_names
from ..training.effort import Effort
from .copies import Copies, Painter, make_copies
from .plan import Plan
from .report import write_report, write_sorting
from .request import RECORD
from .styles import Styles, train_styles

FORMAT = 1


def balance(plan: Plan, out: Path, effort: Effort) -> Copies:
    identity = convert.identity(plan.data, plan.to) | {
        "balanced": plan.classes,
        "colours": {colour: describe_files(p.path for p in pictures) for colour, pictures in plan.colours.items()},
        "seed": effort.seed,
    }
    with claimed(out / RECORD, FORMAT, identity, oysterforge=VERSION, styles=None, copies={}) as record:
        write_sorting(out / "colours.csv", plan)
        train_styles(out / "styles", plan.colours, effort)
        styles = Styles.load(out, effort.device)
        copies = make_copies(plan, Painter(plan, styles, out / ".trials", effort.seed))
        (out / "report.html").unlink(missing_ok=True)  # It marks the dataset as whole.
        _write_dataset(out, record, plan, copies, styles.identity)
        write_report(out / "report.html", plan, copies)
    return copies


def _write_dataset(out: Path, record: dict[str, Any], plan: Plan, copies: Copies, styles: str) -> None:
    originals = plan.data.samples
    samples = [*originals, *(trial.as_sample(plan.training[trial.image]) for trial in copies.kept)]
    names = flat_names(samples)
    name_of = dict(zip((sample.name for sample in originals), names, strict=False))
    made = {
        name: {"of": name_of[plan.training[trial.image].name], "colour": trial.colour}
        for name, trial in zip(names[len(originals) :], copies.kept, strict=True)
    }
    if record["styles"] and (record["styles"], record["copies"]) != (styles, made):
        _set_aside(out, record)
    write_json(out / RECORD, record | {"styles": styles, "copies": made})
    export = Export(samples, plan.data.classes, out)
    convert.WRITERS[plan.to](export)
    export.problems.tell()


def _set_aside(out: Path, record: dict[str, Any]) -> None:
    """Longer training makes other copies. The old ones, and the lists that name them, may have been edited."""
    for path in (path.relative_to(out) for path in files_in(out)):
        if path.stem in record["copies"] or path.name == "annotations.json" or path.parts[0] == "ImageSets":
            (place := out / ".replaced" / record["styles"] / path).parent.mkdir(parents=True, exist_ok=True)
            (out / path).replace(place)
    print(f"The earlier copies are now in {out / '.replaced'}.")
