"""Listing folders for the page's file chooser. A browser's own tells no paths. Only names leave here."""

import os
import sys
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import platformdirs

from ...shared.errors import UserError
from ...shared.file_kinds import is_photo, is_video
from ...shared.files import is_hidden, natural_key
from ..survey.folder import SurveyFolder

_MOST_LISTED = 2000
_OTHER_KINDS = {".json": "lens", ".csv": "log", ".tsv": "log", ".txt": "log", ".tlog": "log", ".bin": "log"}


def listing(folder: Path) -> dict[str, Any]:
    """What a folder holds that the app can use. Photos are only counted, since it is their folder that is chosen."""
    folder = folder.expanduser().absolute()
    try:
        paths = sorted((path for path in folder.iterdir() if not is_hidden(path.name)), key=natural_key)
    except (OSError, ValueError) as error:
        raise UserError(f"{folder} cannot be opened ({getattr(error, 'strerror', error)}). Check the path.") from error
    entries = [{"name": path.name, "path": str(path), "kind": kind} for path in paths if (kind := _kind(path))]
    entries.sort(key=lambda entry: entry["kind"] not in ("folder", "survey"))
    return {
        "path": str(folder),
        "parent": str(folder.parent),
        "kind": _kind(folder),
        "entries": entries[:_MOST_LISTED],
        "unlisted": len(entries[_MOST_LISTED:]),
        "photos": sum(map(is_photo, paths)),
        "places": [{"name": name, "path": str(path)} for name, path in _places().items()],
    }


def _kind(path: Path) -> str | None:
    # Unlike a path's own methods, these pass over what may not be looked into.
    if os.path.isdir(path):  # noqa: PTH112
        return "survey" if os.path.isfile(SurveyFolder(path).record) else "folder"  # noqa: PTH113
    return "video" if is_video(path) else _OTHER_KINDS.get(path.suffix.lower())


def _places() -> dict[str, Path]:
    """Where footage usually is, memory cards included."""
    home = Path.home()
    places = {
        "Home": home,
        "Desktop": platformdirs.user_desktop_path(),
        "Documents": platformdirs.user_documents_path(),
        "Videos": platformdirs.user_videos_path(),
        "Downloads": platformdirs.user_downloads_path(),
    }
    if sys.platform == "win32":
        places |= {f"{letter}:": Path(f"{letter}:/") for letter in ascii_uppercase}
    else:
        mounts = Path("/Volumes"), Path("/media", home.name), Path("/run/media", home.name)
        places |= {drive.name: drive for mount in mounts for drive in mount.glob("*")}
    return {name: path for name, path in places.items() if os.path.isdir(path)}  # noqa: PTH112
