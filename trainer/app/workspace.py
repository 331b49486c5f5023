"""What the user has opened. The server gives out nothing else, and the page names each by a key."""

import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ...shared.digests import digest
from ...shared.errors import UserError
from ...shared.formats import SURVEY
from ...shared.outputs import output_format
from ..labelling.session import Labelling
from ..survey.footage import Footage, open_footage
from .projects import LabelProject, Project, SurveyProject
from .recent import remember

if TYPE_CHECKING:
    from ..segmentation.segmenter import Model

Opened = TypeVar("Opened")


class NotOpened(UserError):
    """The page asked for something that the user has not opened."""


class Workspace:
    def __init__(self, model: "Model | None" = None) -> None:
        self.model: Model | None = getattr(model, "folder", model)  # Each job loads it anew, in its own process.
        self.first: str | None = None  # The key of the folder that the app was started on.
        self._projects: dict[str, Project] = {}
        self._footage: dict[str, Footage] = {}
        self._lock = threading.Lock()

    def open(self, folder: Path, out: Path | None = None) -> str:
        """A survey, a labelled set or plain pictures. Returns its key."""
        folder = folder.expanduser().resolve()
        if not folder.exists():
            raise UserError(f"{folder} does not exist. Check the path, and that its drive is connected.")
        if output_format(folder) is SURVEY:
            return self.add(SurveyProject(folder, self.model))
        return self.add(LabelProject(Labelling(folder, out), self.model))

    def add(self, project: Project) -> str:
        key = _key(project.folder)
        with self._lock:
            if self._projects.setdefault(key, project) is not project:
                project.close()
        remember(project.folder, project.kind)
        return key

    def project(self, key: str) -> Project:
        return _found(self._projects, key)

    def add_footage(self, paths: list[Path]) -> dict[str, Footage]:
        dives = {_key(*dive.files): dive for dive in open_footage(paths, None, None, None)}
        self._footage |= dives
        return dives

    def footage(self, key: str) -> Footage:
        return _found(self._footage, key)

    def close(self) -> None:
        for project in list(self._projects.values()):
            project.close()


def _key(*paths: Path) -> str:
    return digest(map(os.fsencode, paths))


def _found(opened: dict[str, Opened], key: str) -> Opened:
    if key not in opened:
        raise NotOpened("That is not open. Go to the start page, and open it again.")
    return opened[key]
