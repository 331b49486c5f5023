"""The folders that were opened last. The list is a convenience, so no trouble with it stops any work."""

import logging
import time
from pathlib import Path
from typing import NamedTuple

import platformdirs

from ...shared.errors import UserError
from ...shared.formats import RECENT

log = logging.getLogger(__name__)
_KEPT = 12


class Opened(NamedTuple):
    path: str
    kind: str  # survey or labels
    time: float


def _file() -> Path:
    return platformdirs.user_state_path("oysterforge", appauthor=False) / "recent.json"


def recent() -> list[Opened]:
    """Newest first."""
    try:
        return [Opened(str(path), str(kind), float(when)) for path, kind, when in RECENT.read(_file())["folders"]]
    except (UserError, OSError, LookupError, TypeError, ValueError):
        return []


def remember(folder: Path, kind: str) -> None:
    folders = [Opened(str(folder), kind, time.time()), *(entry for entry in recent() if entry.path != str(folder))]
    try:
        RECENT.write(_file(), {"folders": folders[:_KEPT]})
    except (UserError, OSError) as error:
        log.warning(f"The list of recent folders could not be saved: {error}")
