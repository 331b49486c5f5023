"""Files that are whole or absent, and versioned records."""

import json
import logging
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import UserError, open_elsewhere

log = logging.getLogger(__name__)
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif"}
    | {".heic", ".heif", ".hif", ".avif", ".jp2", ".ppm", ".pgm", ".pnm", ".tga"}
)
PARTIAL = ".partial-"
_SYSTEM_NAMES = frozenset(
    {"thumbs.db", "desktop.ini", "__macosx", "$recycle.bin", "system volume information", "lost+found"}
    | {"@eadir", "#recycle"}  # The thumbnails and the bin of a Synology drive.
)


def is_hidden(name: str) -> bool:
    """Whether a file is the system's or half-written, and so no part of anyone's data."""
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES


def natural_key(path: Path) -> list[int | str]:
    """Sorts frame2 before frame10, in the same order on every system."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path.as_posix()))]


def files_in(folder: Path) -> list[Path]:
    """Every visible file below a folder, in natural order. A folder that links lead to is listed once."""

    def tell(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            log.warning(f"{error.filename} cannot be opened ({error.strerror}), so what it holds is left out.")

    found: list[Path] = []
    starts, seen = [folder], set(folder.resolve().parents)  # A link back up would bring in all that lies beside it.
    for start in starts:  # Links wait their turn, so that a folder keeps its own name.
        for parent, folders, names in os.walk(start, onerror=tell):
            base = Path(parent)
            if (place := base.resolve()) in seen:
                folders.clear()
                continue
            seen.add(place)
            folders[:] = sorted(name for name in folders if not is_hidden(name))
            starts += [base / name for name in folders if (base / name).is_symlink()]
            found += [base / name for name in names if not is_hidden(name)]
    return sorted(found, key=natural_key)


def images_in(folder: Path) -> list[Path]:
    return [path for path in files_in(folder) if path.suffix.lower() in IMAGE_SUFFIXES]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path with the same suffix to write to. It becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield partial
        try:
            partial.replace(path)
        except PermissionError as error:  # The folder took the new file, so it is the old one that Windows holds on to.
            raise UserError(open_elsewhere(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """A file name that is not UTF-8 is written with escapes, which JSON reads back."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def write_json(path: Path, value: object, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON ({error}). Restore it or export it again.") from error
