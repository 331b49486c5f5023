"""Running `batch.py` in a Blender of its own."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

from .errors import FolderConflict, UserError, explanation

BATCH_SCRIPT = Path(__file__).resolve().parents[1] / "blender_addon" / "batch.py"
_SEPARATOR = "\0"  # Sets a failure's class and message apart from what Blender prints
_PIPE_BYTES = 3000  # What a pipe holds on every system. The parent reads only once the child has ended.
_SECONDS_TO_STOP = 10  # One that is still starting does not listen yet


def batch_command(program: Path | str | None, arguments: Sequence[str]) -> list[str]:
    """With no program, this Python and its bpy package stand in for one."""
    if program:
        return [str(program), "-b", "--factory-startup", "-P", str(BATCH_SCRIPT), "--", *arguments]
    return [sys.executable, "-P", str(BATCH_SCRIPT), "--", *arguments]


def send_failure(pipe: int, error: UserError | OSError) -> None:
    """From a child to its `BatchProcess`."""
    with suppress(OSError):  # The parent may have gone
        fields = "", type(error).__name__, explanation(error)
        os.write(pipe, _SEPARATOR.join(fields).encode(errors="replace")[:_PIPE_BYTES])


class BatchProcess:
    """A child that ends as soon as its input closes. So it cannot outlive this process, however that ends."""

    def __init__(self, program: Path | str | None, arguments: Sequence[str], **options: Any) -> None:
        command = batch_command(program, [*arguments, "--attached"])
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.error: UserError | None = None  # Why it refused or failed. `stop` reads it.

    def cancel(self) -> None:
        """Returns at once."""
        cast(IO[bytes], self.process.stdin).close()

    def stop(self) -> None:
        """Cancel it if it still runs, and wait for its end."""
        self.cancel()
        try:
            self.process.wait(_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        if not (output := cast(IO[bytes], self.process.stdout)).closed:
            with output:
                _, *failure = output.read().decode(errors="replace").split(_SEPARATOR, 2)
            if failure:
                kind, message = failure
                self.error = (FolderConflict if kind == FolderConflict.__name__ else UserError)(message)
