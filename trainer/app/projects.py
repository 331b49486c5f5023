"""An opened folder, as the editor sees it. A survey's plots and a labelling session's pictures look alike to it."""

import shlex
import sys
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ..labelling.learning import FEWEST_TO_LEARN_FROM, learnt_models, loaded
from ..labelling.objects import LabelledObject
from ..labelling.outlines import Point, Proposal, proposals_in
from ..labelling.session import Labelling, Picture
from ..survey.folder import SurveyFolder
from ..survey.footage import at_most
from ..survey.review.learning import propose
from ..survey.review.oysters import STATE_OF_CLASS, STATES, Oyster
from ..survey.review.pictures import jpeg
from ..survey.review.session import Plot, Review
from ..survey.store.reviews import Status
from . import work
from .jobs import Job, Work
from .pictures import decoded
from .prefetching import Prefetcher

if TYPE_CHECKING:
    from ..segmentation.networks.proposals.finder import EncodedPicture
    from ..segmentation.segmenter import Model, Segmenter

_MODEL_SIDE = 2048  # Larger pictures are made this small for the model, and for the first glimpse of them.
_PROPOSED_AHEAD = 3  # As many as the page has prepared.


@dataclass(frozen=True)
class Edit:
    put: Sequence[dict[str, Any]] = ()
    remove: Sequence[int] = ()
    status: Status | None = None


class Encoded(NamedTuple):
    view: "EncodedPicture"
    width: int  # Of the picture whose pixels the page counts in.


class Project(ABC):
    kind: ClassVar[str]

    def __init__(self, folder: Path, model: "Model | None") -> None:
        self.folder, self.chosen_model = folder, model
        self.jobs: dict[str, Job] = {}
        self.encodings = Prefetcher(self._encode)
        self._lock = threading.Lock()
        self._model: Segmenter | None = None

    @property
    def first_model(self) -> "Model":
        return self.chosen_model or "default"

    @property
    def latest_model(self) -> "Model":
        return [self.first_model, *learnt_models(self.folder)][-1]

    @property
    def model(self) -> "Segmenter":
        model = self._model = self._model or loaded(self.latest_model)
        return model

    def start(self, name: str, work: Work, when_done: Callable[[], object] = lambda: None) -> Job:
        """Unless a job of that name is running, as when a second tab asks."""
        with self._lock:
            if name not in self.jobs or self.jobs[name].state != "running":
                self.jobs[name] = Job(work, when_done)
            return self.jobs[name]

    def stop(self, *names: str) -> None:
        for name in self.jobs.keys() & set(names):
            self.jobs[name].cancel()

    def take_up_latest_model(self) -> None:
        self._model = None
        self.encodings.forget()

    def proposals_at(self, id: int, point: Point) -> list[Proposal]:
        """With the editor's states in place of the model's classes."""
        view, width = self.encodings.get(id)
        found = view.outlines_at([value * view.shape[1] / width for value in point])
        return [Proposal(outline, self._state(name)) for one in found for outline, name in proposals_in(one, width)]

    def close(self) -> None:
        self.stop(*self.jobs)
        self.encodings.close()

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "path": str(self.folder), "fewest_to_learn_from": FEWEST_TO_LEARN_FROM}

    @abstractmethod
    def next(self, count: int) -> list[int]: ...
    @abstractmethod
    def plot(self, id: int) -> Plot | Picture: ...
    @abstractmethod
    def edit(self, id: int, edit: Edit) -> Plot | Picture: ...
    @abstractmethod
    def skip(self, id: int) -> None: ...
    @abstractmethod
    def undo(self, id: int) -> Plot | Picture: ...
    @abstractmethod
    def redo(self, id: int) -> Plot | Picture: ...
    @abstractmethod
    def preview(self, id: int) -> bytes: ...
    @abstractmethod
    def frame(self, id: int, step: int) -> bytes: ...
    @abstractmethod
    def standing(self, precision: float) -> object: ...
    @abstractmethod
    def learn(self) -> Job: ...
    @abstractmethod
    def _encode(self, id: int) -> Encoded: ...
    @abstractmethod
    def _state(self, class_name: str) -> str: ...


class SurveyProject(Project):
    kind = "survey"

    def __init__(self, folder: Path, model: "Model | None") -> None:
        super().__init__(folder, model)
        self._review: Review | None = None
        self._new_dives: Sequence[dict[str, Any]] = ()

    @property
    def first_model(self) -> "Model":
        """The one that counted the survey, unless the user chose another."""
        return self.chosen_model or SurveyFolder(self.folder).read_dives()[0].get("model") or "default"

    @property
    def review(self) -> Review:
        with self._lock:
            review = self._review = self._review or Review(self.folder)
            return review

    def describe(self) -> dict[str, Any]:
        job, has_results = self.jobs.get("count"), SurveyFolder(self.folder).summary.exists()
        is_ready = has_results and not (job and job.state in ("running", "failed"))
        dives = list(self.review.counted.values()) if is_ready else []
        return super().describe() | {
            "name": self.folder.name,
            "states": STATES,
            "is_ready": is_ready,
            "has_results": has_results,
            "dives": [dive.name for dive in dives],
            "is_scaled": any(dive.record.options.is_scaled for dive in dives),
            "waiting": sum(corners is None for dive in dives for corners in dive.quadrats.values()),
        }

    def count(self, dives: Sequence[dict[str, Any]] = ()) -> Job:
        """Without `dives`, it goes on with those of the last call, which may have stopped before it recorded them."""
        self.stop("count", "outputs")
        self._let_go()
        self._new_dives = dives or self._new_dives
        dives = [keywords | {"redo": self._unfinished(keywords.get("sources", ()))} for keywords in dives]
        task = partial(work.count, self.folder, dives or self._new_dives, self.chosen_model)
        return self.start("count", task, self._take_up_count)

    def write_outputs(self) -> Job:
        self.stop("outputs")  # It would lack the edits since its start.
        return self.start("outputs", partial(work.write_outputs, self.folder))

    def learn(self) -> Job:
        task = partial(work.learn_from_survey, self.folder, self.first_model)
        return self.start("learn", task, self.take_up_latest_model)

    def next(self, count: int) -> list[int]:
        return self.review.next_plots(count)

    def plot(self, id: int) -> Plot:
        return self.review.plot(id)

    def edit(self, id: int, edit: Edit) -> Plot:
        return self.review.edit(id, [Oyster.of(fields) for fields in edit.put], edit.remove, edit.status)

    def skip(self, id: int) -> None:
        self.review.edit(id, status="unreadable")

    def undo(self, id: int) -> Plot:
        return self.review.undo(id)

    def redo(self, id: int) -> Plot:
        return self.review.redo(id)

    def preview(self, id: int) -> bytes:
        return self.review.picture(id)

    def frame(self, id: int, step: int) -> bytes:
        return self.review.frame(id, step)

    def standing(self, precision: float) -> object:
        return self.review.estimate(precision=precision)

    def close(self) -> None:
        super().close()
        self._let_go()

    def _encode(self, id: int) -> Encoded:
        if learnt_models(self.folder):
            propose(self.review, self.model, _PROPOSED_AHEAD)  # It passes over the plots that have been handed out.
        plot, picture = self.plot(id), decoded(self.preview(id))
        oyster_px = plot.oyster_px and plot.oyster_px * picture.shape[1] / plot.size.width
        return Encoded(self.model.encode(picture, oyster_px), plot.size.width)

    def _state(self, class_name: str) -> str:
        return STATE_OF_CLASS.get(class_name, "live")

    def _unfinished(self, files: Sequence[Path]) -> list[str]:
        """The dives of this footage that were begun with another setup, and have nothing to review yet."""
        records = SurveyFolder(self.folder).read_dives()[1]
        return [dive.name for dive in records if not dive.is_counted and Path(dive.sources[0]) in files]

    def _take_up_count(self) -> None:
        self._new_dives = ()
        self._let_go()

    def _let_go(self) -> None:
        """Of the survey's files, and of all that was read from them."""
        self.encodings.forget()
        review, self._review = self._review, None
        if review:
            review.close()


class LabelProject(Project):
    kind = "labels"

    def __init__(self, labelling: Labelling, model: "Model | None") -> None:
        super().__init__(labelling.folder.root, model)
        self.labelling = labelling

    def describe(self) -> dict[str, Any]:
        own = {"name": self.labelling.source.name, "states": self.labelling.choices.all, "is_ready": True}
        labels, model, coco = (_quoted(f"{self.folder}{ending}") for ending in ("", "-model", "-coco"))
        commands = {
            "To tune a model on them": f"oysterforge train --real {labels} --from --out {model}",
            "To write them in another format": f"oysterforge convert {labels} --to coco --out {coco}",
        }
        return super().describe() | own | {"commands": commands}

    def rank(self) -> Job | None:
        model = self.latest_model
        return self.start("rank", partial(work.rank, self.folder, model)) if self.labelling.unranked(model) else None

    def learn(self) -> Job:
        task = partial(work.learn_from_labels, self.folder, self.first_model)
        return self.start("learn", task, self.take_up_latest_model)

    def take_up_latest_model(self) -> None:
        super().take_up_latest_model()
        self.stop("rank")
        self.rank()

    def next(self, count: int) -> list[int]:
        return self.labelling.next_pictures(count)

    def plot(self, id: int) -> Picture:
        if self.labelling.lacks_proposals(id):
            self.labelling.propose(id, self.encodings.get(id).view.detections(), self.latest_model)
        return self.labelling.picture(id)

    def edit(self, id: int, edit: Edit) -> Picture:
        return self.labelling.edit(id, [LabelledObject.of(fields) for fields in edit.put], edit.remove, edit.status)

    def skip(self, id: int) -> None:
        self.labelling.skip(id)

    def undo(self, id: int) -> Picture:
        return self.labelling.undo(id)

    def redo(self, id: int) -> Picture:
        return self.labelling.redo(id)

    def preview(self, id: int) -> bytes:
        return jpeg(self._small(id))

    def frame(self, id: int, step: int) -> bytes:
        return jpeg(self.labelling.pixels(id))

    def standing(self, precision: float) -> object:
        statuses = Counter(row.status for row in self.labelling.pictures())
        return {"plots": statuses.total(), "reviewed": statuses["reviewed"], "unreadable": statuses["unreadable"]}

    def close(self) -> None:
        super().close()
        self.labelling.close()

    def _small(self, id: int) -> np.ndarray:
        return at_most(self.labelling.pixels(id, _MODEL_SIDE), _MODEL_SIDE)

    def _encode(self, id: int) -> Encoded:
        return Encoded(self.model.encode(self._small(id)), self.labelling.size(id).width)

    def _state(self, class_name: str) -> str:
        return self.labelling.choices.for_model_class(class_name)


def _quoted(word: str) -> str:
    return f'"{word}"' if sys.platform == "win32" else shlex.quote(word)
