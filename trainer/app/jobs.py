"""Long work in a process of its own, so that the page stays quick and Cancel is immediate."""

import json
import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, Literal, cast

from ...shared.errors import OUT_OF_MEMORY, UserError, explanation, is_out_of_memory

Progress = Callable[[str, float, float], None]  # The stage, and how much of how much of the whole is done.
Work = Callable[[Progress], Any]  # It can be pickled, and returns what JSON can hold.
_NICENESS = 10
_SECONDS_TO_JUDGE = 2
_CRASHED = (
    "The work stopped without a reason, perhaps for lack of memory. Close other programs and try again: "
    "what was finished is kept. The terminal that runs oysterforge may say more."
)


class Job:
    """The child ends as soon as its input closes, so it cannot outlive the server."""

    def __init__(self, work: Work, when_done: Callable[[], object] = lambda: None) -> None:
        self.state: Literal["running", "done", "failed", "cancelled"] = "running"
        self.result: Any = None
        self._error: str | None = None
        self._warnings: list[str] = []
        self._stage, self._share = "Starting", None
        self._first_share: tuple[float, float] | None = None  # With the time that it came at.
        self._seconds_left: float | None = None
        orders = pickle.dumps(work)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TQDM_DISABLE": "1"},
            creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),
        )
        self._input = cast(IO[bytes], self._process.stdin)
        self._input.write(orders)
        self._input.flush()
        self._listener = threading.Thread(target=self._listen, args=[when_done], daemon=True)
        self._listener.start()

    def status(self) -> dict[str, Any]:
        progress = {"stage": self._stage, "share": self._share, "seconds_left": self._seconds_left}
        outcome = {"result": self.result, "error": self._error, "warnings": list(self._warnings)}
        return {"state": self.state, **progress, **outcome}

    def cancel(self) -> None:
        """Returns once the child has ended, and so has let go of its folder. A failed job is given up."""
        if self.state in ("running", "failed"):
            self.state = "cancelled"
            self._process.kill()
        self._listener.join()

    def _listen(self, when_done: Callable[[], object]) -> None:
        outcome, value = "failed", _CRASHED
        with self._process, suppress(ValueError):  # A kill may cut the last line short.
            for kind, content in map(json.loads, cast(IO[bytes], self._process.stdout)):
                if kind == "progress":
                    self._advance(*content)
                elif kind == "warning":
                    self._warnings.append(content)
                else:
                    outcome, value = kind, content
                    break
        if self.state == "cancelled":
            return
        if outcome == "done":
            self.result = value
            when_done()
            self.state = "done"
        else:
            self._error, self.state = value, "failed"

    def _advance(self, stage: str, done: float, total: float) -> None:
        share, now = min(done / total, 1) if total else None, time.monotonic()
        self._stage, self._share = stage, share
        if share is not None:
            started, first = self._first_share = self._first_share or (now, share)  # Resumed work starts part-way.
            if share > first and now - started > _SECONDS_TO_JUDGE:
                self._seconds_left = (now - started) * (1 - share) / (share - first)


def failure_message(error: Exception) -> str:
    if isinstance(error, UserError | OSError):
        return explanation(error)
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    return (
        f"Something went wrong in oysterforge ({type(error).__name__}: {error!s:.200}). Your saved work is safe. "
        "Try again, and if it recurs, report what the terminal shows."
    )


def _work_for_parent() -> None:
    # Private copies: libraries print to standard output, and their own children inherit both.
    orders, messages = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.platform != "win32":
        os.nice(_NICENESS)

    def send(kind: str, content: object) -> None:
        messages.write(json.dumps([kind, content]) + "\n")

    def end_with_parent() -> None:
        os.read(orders.fileno(), 1)
        os._exit(0)

    class Warnings(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            send("warning", record.getMessage())

    logging.getLogger("oysterforge").addHandler(Warnings(logging.WARNING))
    work: Work = pickle.load(orders)
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        send("done", work(lambda *progress: send("progress", progress)))
    except Exception as error:
        if not isinstance(error, UserError | OSError):
            sys.excepthook(type(error), error, error.__traceback__)
        send("failed", failure_message(error))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):  # The server is stopping too.
        _work_for_parent()
