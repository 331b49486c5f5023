"""What jobs do. Each function runs in a process of its own, and takes the function for its progress last."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..labelling.learning import learn
from ..labelling.session import Labelling
from ..survey.folder import SurveyFolder
from ..survey.progress import Cancelled
from ..survey.progress import Progress as DiveProgress
from ..survey.review.learning import write_labelled
from ..survey.review.session import Review
from ..survey.run import survey
from .jobs import Progress

if TYPE_CHECKING:
    from ..segmentation.segmenter import Model

# Roughly the shares of a dive's time at which each stage starts and ends.
_STAGES = {
    "following the camera": (0, 0.4),
    "finding the quadrats": (0, 0.4),
    "finding oysters": (0.4, 0.8),
    "counting": (0.8, 0.85),
    "drawing plots": (0.85, 0.9),
    "drawing the mosaic": (0.9, 1),
}


def count(out: Path, dives: Sequence[Mapping[str, Any]], model: "Model | None", progress: Progress) -> None:
    """Each of `dives` has the keywords of one call of `survey`. With none, the survey resumes.

    All are recorded before any is counted, so that a survey which is stopped resumes with every one of them.
    """

    def stop(_: object) -> None:
        raise Cancelled

    progress("Checking the footage", 0, 0)
    for keywords in dives[:-1]:
        with suppress(Cancelled):
            survey(out=out, model=model, progress=stop, **keywords)
    corners = {name: points for keywords in dives for name, points in keywords.get("corners", {}).items()}
    last = {**(dives[-1] if dives else {}), "corners": corners, "overlay": False}
    survey(out=out, model=model, progress=_WholeSurvey(out, progress), **last)


class _WholeSurvey:
    """Turns the progress of each dive's stages into that of the survey."""

    def __init__(self, out: Path, progress: Progress) -> None:
        self._out, self._progress = out, progress
        self._shares: dict[str, float] = {}  # Of each dive that is to be counted.

    def __call__(self, at: DiveProgress) -> None:
        if not self._shares:  # Only now does the folder list the dives.
            self._shares = {dive.name: 0 for dive in SurveyFolder(self._out).read_dives()[1] if not dive.is_counted}
        if at.dive in self._shares and at.stage in _STAGES:
            start, end = _STAGES[at.stage]
            self._shares[at.dive] = start + (end - start) * at.done / max(at.total, 1)
        self._progress(f"{at.dive}: {at.stage}", sum(self._shares.values()), len(self._shares))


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
        labelling.rank(model, partial(progress, "Finding the least certain pictures"))
