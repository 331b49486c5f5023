"""Rendering from the command line, in a child process so that the trainer never imports Blender."""

import argparse
import importlib.util
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..shared.dataset import DatasetFolder
from ..shared.errors import INTERRUPTED, UserError
from ..shared.launch import BatchProcess
from ..shared.render_options import add_render_options, resolve_settings, shard_frames


def render(out: Path, arguments: Sequence[str]) -> None:
    """Render a dataset folder, with the options of `oysterforge render`."""
    with rendering(out, arguments) as batch:
        batch.process.wait()


@contextmanager
def rendering(out: Path, arguments: Sequence[str], as_worker: bool = False) -> Iterator[BatchProcess]:
    """Blender at work, until the block ends. A worker leaves the folder's lock and its contact sheet to the caller."""
    parser = argparse.ArgumentParser(prog="oysterforge render")
    add_render_options(parser)
    arguments = [str(out.absolute()), *arguments]
    options = parser.parse_args(arguments)
    shard_frames(options.shard, resolve_settings(options).batch.count)  # Mistakes show before Blender has started
    batch = BatchProcess(find_blender(options.blender), arguments + ["--workers=1", "--worker=0"] * as_worker)
    try:
        yield batch
    finally:
        batch.stop()
    if (status := batch.process.returncode) == INTERRUPTED:
        raise KeyboardInterrupt
    if status:
        raise UserError(
            batch.error
            or f"Blender ended with status {status}, perhaps for want of memory. "
            f"The finished frames in {out} are kept: run the same command again to resume."
        )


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
