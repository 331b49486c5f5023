"""Output folders: one command writes to each at a time, and only ever from the same inputs."""

import json
import logging
import os
import re
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

from .errors import FolderConflict, UserError
from .files import PARTIAL, is_hidden, read_json
from .formats import EARLIER, FOLDER_FORMATS, FolderFormat
from .migrations import UNKNOWN, Record
from .version import VERSION

log = logging.getLogger(__name__)
_LOCK = ".lock"
_RECORD_START = re.compile(rb'\{\s*"format": \d+\s*[,}]')


@dataclass(frozen=True)
class OutputFolder:
    """A command's folder. A subclass names the files in it."""

    root: Path
    format: FolderFormat
    scratch: ClassVar[tuple[str, ...]] = ()  # Names in the folder that are worth nothing without a result.

    @property
    def record(self) -> Path:
        return self.root / self.format.file

    def read_record(self) -> Record:
        if not self.record.is_file():
            raise UserError(f"{self.root} has no {self.format.file}. Choose a folder that oysterforge wrote.")
        return self.format.read(self.record)

    def earlier_record(self) -> Record:
        """The record, if an earlier release started the folder. Its defaults then hold, so that the work resumes."""
        record = self.read_record() if self.record.is_file() else {}
        return record if record.get("oysterforge", VERSION) != VERSION else {}

    def update_record(self, **changes: Any) -> None:
        self.format.write(self.record, self.read_record() | changes)

    def refuse_foreign(self) -> None:
        """Refuse a folder that holds files, but not our record."""
        occupied = self.root.exists() and bool(self._contents())
        if self.record.exists():  # Looked at second: another shard may be starting the folder right now.
            self.read_record()
        elif occupied:
            raise FolderConflict(f"{self.root} already holds other files. Choose a new or empty folder.")

    @contextmanager
    def claimed(self, identity: Mapping[str, Any], share: str = "", **notes: Any) -> Iterator[Record]:
        """Start the folder, or resume one that was started with the same `identity`, and keep others out of it.

        A new record holds the identity and the notes. Yields the stored record. Commands that each name another
        `share` of the work may hold the folder together. A mistake that shows before there is any result is rolled
        back, so that the folder is free for the corrected command.
        """
        self.refuse_foreign()
        with self.locked(share):
            record = self.check_identity(identity, **notes)
            try:
                yield record
            except UserError:
                if not share and all(path.name in (self.format.file, *self.scratch) for path in self._contents()):
                    self.discard(self._contents())
                raise

    def check_identity(self, identity: Mapping[str, Any], **notes: Any) -> Record:
        """The record's part of `claimed`, for a worker whose parent holds the lock."""
        self.refuse_foreign()
        identity = json.loads(json.dumps(identity))
        if not self.record.exists():
            self.format.write(self.record, {**identity, "oysterforge": VERSION, **notes})
        stored = self.read_record()
        if changes := list(differences({key: stored.get(key) for key in identity}, identity)):
            raise FolderConflict(
                f"{self.root} was started with other inputs: {'; '.join(changes[:4])}. "
                "Use the same ones to resume, or choose a new folder."
            )
        if (record := {**stored, **identity}) != read_json(self.record):  # It was migrated.
            self.format.write(self.record, record)
        return record

    @contextmanager
    def locked(self, share: str = "") -> Iterator[None]:
        """Refuse a folder that another command is writing to, and clear away what a killed one half wrote."""
        self.root.mkdir(parents=True, exist_ok=True)
        with ExitStack() as held:
            held.enter_context(_locked(self.root / _LOCK, alone=not share))
            if share:
                held.enter_context(_locked(self.root / f"{_LOCK}-{share}", alone=True))
            else:
                _remove_partial_files(self.root)
            yield

    @property
    def counts(self) -> dict[str, int]:
        """How much work the folder was planned for, by option, such as `steps` or `steps:unet`.

        A budget in minutes becomes counts once, so that a resumed run ends as an unbroken one would.
        Store them with `update_record(counts=...)`.
        """
        return self.read_record().get("counts", {})

    def extended_counts(self, asked: Mapping[str, int | None]) -> dict[str, int]:
        """The stored counts, raised to those that are asked for. A lower one is refused."""
        counts = self.counts
        for key, planned in counts.items():
            option = key.partition(":")[0]
            if (wanted := asked.get(option) or planned) < planned:
                raise FolderConflict(
                    f"{self.root} was started with --{option} {planned}. Ask for that or more, or choose a new folder."
                )
            counts[key] = wanted
        return counts

    def set_aside(self, results: Iterable[Path]) -> None:
        """Move outdated results to the next folder in `earlier`, with a copy of the record that they came from."""
        if present := [path for path in results if path.exists()]:
            earlier = next(path for n in count(1) if not (path := self.root / "earlier" / str(n)).exists())
            EARLIER.write(earlier / EARLIER.file, {"record": self.read_record()})
            for path in present:
                (place := earlier / path.relative_to(self.root)).parent.mkdir(parents=True, exist_ok=True)
                path.rename(place)
            log.info(f"The results so far are kept in {earlier}.")

    def discard(self, paths: Iterable[Path]) -> None:
        """Delete what can be made again. The record goes last, so that a kill leaves no files without one."""
        for path in sorted(paths, key=self.record.__eq__):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    def _contents(self) -> list[Path]:
        return [path for path in self.root.iterdir() if not is_hidden(path.name)]


def output_format(folder: Path) -> FolderFormat | None:
    """What kind of output folder this is, by its record. Other tools use the same file names, for other contents."""
    for format in FOLDER_FORMATS:
        if (record := folder / format.file).is_file():
            with record.open("rb") as file:
                if _RECORD_START.match(file.read(64)):
                    return format
    return None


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
        folders[:] = [name for name in folders if not Path(parent, name, _LOCK).exists()]  # Those have an owner.
        for name in names:
            if name.startswith(PARTIAL):
                Path(parent, name).unlink(missing_ok=True)


def differences(stored: Any, wanted: Any, name: str = "") -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        for key in stored | wanted:
            yield from differences(stored.get(key), wanted.get(key), f"{name}.{key}".lstrip("."))
    elif isinstance(stored, list) and isinstance(wanted, list) and len(stored) == len(wanted):
        if any(any(differences(*pair)) for pair in zip(stored, wanted, strict=True)):
            yield f"{name} was {stored!s:.60}, now {wanted!s:.60}"
    elif stored not in (wanted, UNKNOWN):
        yield f"{name} was {stored!s:.60}, now {wanted!s:.60}"
