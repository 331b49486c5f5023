"""What jobs do. Each function runs in a process of its own, and takes the function for its progress last."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..labelling.learning import learn
from ..labelling.session import Labelling
from ..survey.progress import Cancelled
from ..survey.review.learning import write_labelled
from ..survey.review.session import Review
from ..survey.run import survey
from .jobs import Progress

if TYPE_CHECKING:
    from ..segmentation.segmenter import Model, Segmenter


def loaded(model: "Model") -> "Segmenter":
    if not isinstance(model, str | Path):
        return model
    from ..segmentation.segmenter import Segmenter  # Seconds to import.

    return Segmenter.load(model)


def count(out: Path, dives: Sequence[Mapping[str, Any]], model: "Model | None", progress: Progress) -> None:
    """Each of `dives` has the keywords of one call of `survey`. With none, the survey resumes.

    All are recorded before any is counted, so that a survey which is stopped resumes with every one of them.
    """

    def stop(_: object) -> None:
        raise Cancelled

    for done, keywords in enumerate(dives[:-1]):
        progress("Checking the footage", done, len(dives))
        with suppress(Cancelled):
            survey(out=out, model=model, progress=stop, **keywords)
    corners = {name: points for keywords in dives for name, points in keywords.get("corners", {}).items()}
    last = {**(dives[-1] if dives else {}), "corners": corners, "overlay": False}
    survey(out=out, model=model, progress=lambda at: progress(f"{at.dive}: {at.stage}", at.done, at.total), **last)


def write_outputs(folder: Path, progress: Progress) -> None:
    progress("Writing the report and the tables", 0, 0)
    with Review(folder) as review:
        review.write_outputs()


def learn_from_survey(folder: Path, start: "Model", progress: Progress) -> dict[str, Any]:
    progress("Learning", 0, 0)
    with Review(folder) as review:
        return asdict(learn(folder, partial(write_labelled, review), start))


def learn_from_labels(folder: Path, start: "Model", progress: Progress) -> dict[str, Any]:
    progress("Learning", 0, 0)
    with Labelling(folder) as labelling:
        return asdict(learn(folder, labelling.copy_reviewed, start))


def rank(folder: Path, model: "Model", progress: Progress) -> None:
    with Labelling(folder) as labelling:
        labelling.rank(loaded(model), partial(progress, "Finding the least certain pictures"))
