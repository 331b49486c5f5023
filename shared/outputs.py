"""Output folders: one command writes to each at a time, and only ever from the same inputs."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from .errors import UserError
from .files import PARTIAL, is_hidden, read_record, write_json


@contextmanager
def claimed(
    record_path: Path, version: int, identity: Mapping[str, Any], share: str = "", **notes: Any
) -> Iterator[dict[str, Any]]:
    """Start an output folder, or resume one that was started with the same `identity`, and keep others out of it.

    The record holds the identity and the notes, which may differ between runs. Yields the stored record.
    Commands that each name another `share` of the work may hold the folder together.
    """
    refuse_foreign(record_path, version)
    with sole_use(record_path.parent, share):
        yield claim_folder(record_path, version, identity, **notes)


def claim_folder(record_path: Path, version: int, identity: Mapping[str, Any], **notes: Any) -> dict[str, Any]:
    """The record's part of `claimed`, for a command that already has the folder to itself."""
    refuse_foreign(record_path, version)
    if not record_path.exists():
        write_json(record_path, {"format": version, **identity, **notes})
    stored = read_record(record_path, version)
    changes = list(_differences({key: stored.get(key) for key in identity}, json.loads(json.dumps(identity))))
    if changes:
        raise UserError(
            f"{record_path.parent} was started with other inputs: {'; '.join(changes[:4])}. "
            "Use the same ones to resume, or choose a new folder."
        )
    return stored


def refuse_foreign(record_path: Path, version: int) -> None:
    """Refuse a folder that holds files, but not this record."""
    folder = record_path.parent
    occupied = folder.exists() and any(not is_hidden(path.name) for path in folder.iterdir())
    if record_path.exists():  # Looked at second: another shard may be starting the folder right now.
        read_record(record_path, version)
    elif occupied:
        raise UserError(f"{folder} already holds other files. Choose a new or empty folder.")


@contextmanager
def sole_use(folder: Path, share: str = "") -> Iterator[None]:
    """Refuse a folder that another command is writing to, and clear away what a killed one half wrote."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        held.enter_context(_locked(folder / ".lock", alone=not share))
        if share:
            held.enter_context(_locked(folder / f".lock-{share}", alone=True))
        else:
            _remove_partial_files(folder)
        yield


@contextmanager
def _locked(path: Path, alone: bool) -> Iterator[None]:
    """SQLite's file lock works on every system, ends with its process, and is part of Blender's Python."""
    if not path.exists():  # Opening and closing the file would end a lock that this process holds on it.
        path.touch()  # Fails in the system's own words, where SQLite would give no cause.
    with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
        try:
            begin = "BEGIN EXCLUSIVE" if alone else "BEGIN; SELECT * FROM sqlite_master"
            connection.executescript(f"PRAGMA journal_mode = OFF; {begin}")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise OSError(f"Cannot lock {path}: {error}") from error
            raise UserError(
                f"{path.parent} is in use by another command. Wait for it, or choose another folder."
            ) from error
        yield


def _remove_partial_files(folder: Path) -> None:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not Path(parent, name, ".lock").exists()]  # Those have an owner.
        for name in names:
            if name.startswith(PARTIAL):
                Path(parent, name).unlink(missing_ok=True)


def _differences(stored: Any, wanted: Any, name: str = "") -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        for key in stored | wanted:
            yield from _differences(stored.get(key), wanted.get(key), f"{name}.{key}".lstrip("."))
    elif stored != wanted:
        yield f"{name} was {stored!s:.60}, now {wanted!s:.60}"


def digest(pieces: Iterable[bytes]) -> str:
    total = hashlib.sha256()
    for piece in pieces:
        total.update(piece)
    return total.hexdigest()[:16]


def _hashed(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def file_digest(path: Path) -> str:
    return _hashed(path).hex()[:16]


def describe_files(paths: Iterable[Path]) -> str:
    """Tells one set of files from another without reading them, and survives a move of their folder."""
    entries = [f"{path.name}:{path.stat().st_size}/".encode() for path in paths]
    return f"{len(entries)} files, {digest(entries)}"


def describe_contents(paths: Iterable[Path]) -> str:
    """The same by reading them. A corrected label is often exactly as long as it was."""
    files = dict.fromkeys(paths)
    return f"{len(files)} files, {digest(map(_hashed, files))}"


def extended_count(folder: Path, option: str, asked: int | None, planned: int) -> int:
    """A resumed folder follows its stored count, unless a higher one is asked for."""
    if asked and asked < planned:
        raise UserError(f"{folder} was started with {option} {planned}. Ask for that or more, or choose a new folder.")
    return asked or planned
