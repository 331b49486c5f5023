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
    """Yields clean-up callbacks that run when the block ends or is stopped. `attached` is for a `BatchProcess`.

    Threads do the waiting, as the main one may be inside Cycles for minutes, where no exception can reach it.
    Files are whole or absent, so no moment is a bad one. The process must end with `os._exit`, as `batch.py` does.
    """
    cleanup, exit_lock = ExitStack(), threading.Lock()
    scratch = tempfile.TemporaryDirectory(prefix="oysterforge-", ignore_cleanup_errors=True)
    tempfile.tempdir = cleanup.enter_context(scratch)
    cleanup.callback(_remove_if_empty, Path(bpy.app.tempdir))  # Blender does not get to shut down

    def stop_after(event: Callable[[], object]) -> None:
        event()
        with exit_lock:
            try:
                cleanup.close()
                if not attached:
                    print(STOPPED, file=sys.stderr, flush=True)
            finally:
                os._exit(INTERRUPTED)

    for event in [_wait_for_signal(), *([_wait_for_closed_input()] if attached else [])]:
        threading.Thread(target=stop_after, args=[event], daemon=True).start()
    try:
        yield cleanup
    finally:
        exit_lock.acquire()  # Never released, so a late signal cannot change the exit status
        cleanup.close()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _wait_for_signal() -> Callable[[], object]:
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())
    for number in (signal.SIGINT, signal.SIGTERM):  # Blender's own handler would have a half-done render written
        signal.signal(number, lambda *_: None)
    return lambda: receiver.recv(1)


def _wait_for_closed_input() -> Callable[[], object]:
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # On Windows, a library cannot load while standard input is read
    return lambda: os.read(pipe, 1)
