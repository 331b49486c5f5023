"""Ending a windowless Blender at once, on Ctrl-C or when the process that started it lets go."""

import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import bpy

from ..shared.errors import INTERRUPTED, STOPPED


@contextmanager
def stoppable(attached: bool) -> Iterator[ExitStack]:
    """Yields what to tidy away, whether the block ends or is stopped. `attached` is for a `BatchProcess`.

    Threads do the waiting, as the main one may be inside Cycles for minutes, where no exception can reach it.
    Files are whole or absent, so no moment is a bad one. The process must end with `os._exit`, as `batch.py` does.
    """
    tidying, ending = ExitStack(), threading.Lock()
    scratch = tempfile.TemporaryDirectory(prefix="oysterforge-", ignore_cleanup_errors=True)
    tempfile.tempdir = tidying.enter_context(scratch)
    tidying.callback(_remove_if_empty, Path(bpy.app.tempdir))  # Blender does not get to shut down

    def stop_after(event: Callable[[], object]) -> None:
        event()
        with ending:
            try:
                tidying.close()
                if not attached:
                    print(STOPPED, file=sys.stderr, flush=True)
            finally:
                os._exit(INTERRUPTED)

    for event in [_signalled(), *([_input_closed()] if attached else [])]:
        threading.Thread(target=stop_after, args=[event], daemon=True).start()
    try:
        yield tidying
    finally:
        ending.acquire()  # For good: from here on, the result stands
        tidying.close()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _signalled() -> Callable[[], object]:
    listener, speaker = socket.socketpair()
    speaker.setblocking(False)
    signal.set_wakeup_fd(speaker.detach())
    for number in (signal.SIGINT, signal.SIGTERM):  # Blender's own handler would have a half-done render written
        signal.signal(number, lambda *_: None)
    return lambda: listener.recv(1)


def _input_closed() -> Callable[[], object]:
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # On Windows, a library cannot load while standard input is read
    return lambda: os.read(pipe, 1)
