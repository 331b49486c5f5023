"""The command that runs `batch.py` in a Blender of its own."""

import sys
from collections.abc import Sequence
from pathlib import Path

BATCH_SCRIPT = Path(__file__).resolve().parents[1] / "blender_addon" / "batch.py"


def batch_command(program: Path | str | None, arguments: Sequence[str]) -> list[str]:
    """With no program, this Python and its bpy package stand in for one."""
    if program:
        return [str(program), "-b", "--factory-startup", "-P", str(BATCH_SCRIPT), "--", *arguments]
    return [sys.executable, "-P", str(BATCH_SCRIPT), "--", *arguments]
