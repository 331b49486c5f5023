"""One SQLite file, with its version."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from ....shared.errors import UserError

sqlite3.register_adapter(complex, repr)
sqlite3.register_converter("complex", lambda text: complex(text.decode()))


class Database:
    """Opens on first use, and again after `close`. Threads may share it."""

    scripts: ClassVar[Sequence[str]]  # Each leads to the next version, and a new file runs them all.
    remedy: ClassVar[str]  # For a damaged file.

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.RLock()
        self._connection: sqlite3.Connection | None = None

    def close(self) -> None:
        """What was not committed is dropped."""
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def commit(self) -> None:
        with self._connected() as connection:
            connection.commit()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, with other threads and processes kept waiting. One inside another joins it."""
        with self._connected() as connection:
            if connection.in_transaction:
                yield
            else:
                with connection:
                    connection.execute("begin immediate")
                    yield

    def _sql(self, query: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._connected() as connection:
            return connection.execute(query, values).fetchall()

    def _put(self, table: str, *values: Any) -> None:
        self._sql(f"insert or replace into {table} values ({', '.join('?' * len(values))})", values)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection or self._connect()
            except sqlite3.OperationalError as error:
                raise OSError(f"Cannot write to {self.path.parent}: {error}") from error
            except sqlite3.DatabaseError as error:
                raise UserError(f"{self.path} is damaged ({error}). {self.remedy}") from error

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path, 30, sqlite3.PARSE_DECLTYPES, check_same_thread=False)
        try:
            (stored,) = connection.execute("pragma user_version").fetchone()
            if stored > len(self.scripts):
                raise UserError(f"{self.path} was written by a later release. Upgrade oysterforge.")
            for version, script in enumerate(self.scripts[stored:], stored + 1):
                connection.executescript(f"begin; {script} pragma user_version = {version}; commit;")
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection
