"""Rendering from the command line, in a child process so that the trainer never imports Blender."""

import argparse
import importlib.util
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..shared.dataset import DatasetFolder
from ..shared.errors import INTERRUPTED, UserError
from ..shared.launch import batch_command
from ..shared.render_options import add_render_options, resolve_settings, shard_frames


def render(out: Path, arguments: Sequence[str]) -> None:
    """Render a dataset folder, with the options of `oysterforge render`."""
    parser = argparse.ArgumentParser(prog="oysterforge render")
    add_render_options(parser)
    arguments = [str(out.absolute()), *arguments]
    options = parser.parse_args(arguments)
    shard_frames(options.shard, resolve_settings(options).batch.count)  # Mistakes show before Blender has started
    command = batch_command(find_blender(options.blender), arguments)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as blender:
        try:
            status = blender.wait()
        finally:
            blender.terminate()
    if status == INTERRUPTED:
        raise KeyboardInterrupt
    if status:
        raise UserError(f"Rendering into {out} stopped (status {status}). Finished frames are kept.")


def find_blender(program: Path | None) -> str | None:
    """The Blender program to start, or None for the bpy package."""
    if program:
        inside_mac_app = program / "Contents" / "MacOS" / "Blender"
        if found := shutil.which(inside_mac_app if program.suffix == ".app" else program):
            return found
        raise UserError(f"--blender {program} is not a program. Give the path of Blender's executable.")
    if importlib.util.find_spec("bpy"):
        return None
    if found := shutil.which("blender"):
        return found
    raise UserError(
        "Rendering needs Blender, and there is none. On Python 3.11 or 3.13, run `pip install 'bpy>=4.5'`. "
        "Or install Blender 4.2 or later from blender.org, and put it on PATH or pass --blender PROGRAM."
    )


def finishing_times(folder: DatasetFolder) -> list[float]:
    return sorted(folder.frame(name).stat().st_mtime for name in folder.complete_frames())


def seconds_a_frame(finished: Sequence[float]) -> float:
    """From the gaps between `finishing_times`, which leave out Blender's start."""
    return (finished[-1] - finished[0]) / max(len(finished) - 1, 1)
