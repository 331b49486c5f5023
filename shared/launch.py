"""Running `batch.py` in a Blender of its own."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, cast

BATCH_SCRIPT = Path(__file__).resolve().parents[1] / "blender_addon" / "batch.py"
ERROR_FOLLOWS = "\0"  # Sets a child's message apart from what Blender prints
_SECONDS_TO_STOP = 10  # One that is still starting does not listen yet


def batch_command(program: Path | str | None, arguments: Sequence[str]) -> list[str]:
    """With no program, this Python and its bpy package stand in for one."""
    if program:
        return [str(program), "-b", "--factory-startup", "-P", str(BATCH_SCRIPT), "--", *arguments]
    return [sys.executable, "-P", str(BATCH_SCRIPT), "--", *arguments]


class BatchProcess:
    """A child that ends as soon as its input closes. So it cannot outlive this process, however that ends."""

    def __init__(self, program: Path | str | None, arguments: Sequence[str], **options: Any) -> None:
        command = batch_command(program, [*arguments, "--attached"])
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.error = ""  # Why it refused or failed, in its own words. `stop` reads it.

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
                told = output.read().decode(errors="replace").partition(ERROR_FOLLOWS)[2]
                self.error = told.removeprefix("error: ").strip()
