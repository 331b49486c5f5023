"""What `batch.py` does: the command line, the workers and the progress bar."""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import bpy

from ..shared.dataset import DatasetFolder, frame_name
from ..shared.errors import UserError, exit_status
from ..shared.launch import batch_command
from ..shared.progress import Progress
from ..shared.render_options import add_render_options, render_arguments, resolve_settings, shard_frames
from ..shared.settings import Settings
from .cycles_render import SAMPLES_WITHOUT_DENOISER
from .devices import gpus, has_denoiser
from .export import claim_dataset, render_frames, write_contact_sheet
from .ui import obstacles
from .ui.storage import scene_settings

_PIXELS_WORTH_A_WORKER = 6 * 256**2  # Starting one takes about as long as this much rendering
_MOST_AUTOMATIC_WORKERS = 8
# Signals are noted, and obeyed between frames. Blender's own handler would have a half-done render written,
# and an exception that is raised inside Cycles is printed and then forgotten.
_signals: list[int] = []


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="blender -b -P batch.py --", description="Render a labelled dataset.")
    add_render_options(parser)
    parser.add_argument("--worker", type=int, help=argparse.SUPPRESS)  # Set in child processes, with --workers
    options = parser.parse_args(arguments)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: _signals.append(number))
    with _without_blender_chatter():
        return exit_status(lambda: _render(options))


def _render(options: argparse.Namespace) -> None:
    scene = _open_scene(options.blend)
    settings = resolve_settings(options, scene_settings(scene))
    folder = DatasetFolder(options.out)
    frames = shard_frames(options.shard, settings.batch.count)
    cards = gpus(settings.batch.device)
    claim_dataset(folder, scene, settings)

    def missing(indices: Sequence[int]) -> list[int]:
        return [index for index in indices if not folder.frame(frame_name(index)).exists()]

    if options.worker is not None:
        parent = os.getppid()
        mine = missing(frames[options.worker :: options.workers])
        for _ in render_frames(folder, scene, settings, mine, options.worker, options.workers):
            if _signals or os.getppid() != parent:
                break
        return

    if not settings.seabed.surface and (warning := obstacles.warning(scene)):
        _say(f"warning: {warning}")
    if settings.render.denoise and not has_denoiser():
        _say(f"This Blender has no denoiser, so each frame takes {SAMPLES_WITHOUT_DENOISER} times the samples.")
    pending = missing(frames)
    progress = Progress(len(frames), len(frames) - len(pending))
    workers = min(settings.batch.workers or _automatic_workers(settings, len(pending), len(cards)), len(pending) or 1)
    shares = [missing(frames[worker::workers])[::-1] for worker in range(workers)]

    def show_progress() -> None:
        for share in shares:  # Each worker goes through its share in order
            while share and not missing(share[-1:]):
                share.pop()
        progress.show(len(frames) - sum(map(len, shares)))
        if _signals:
            raise KeyboardInterrupt

    with _children(options, workers) as children:
        for _ in render_frames(folder, scene, settings, shares[0][::-1], 0, workers):
            show_progress()
        while any(child.poll() is None for child in children):
            time.sleep(0.05)
            show_progress()
    for _ in render_frames(folder, scene, settings, missing(pending)):  # What a worker that died has left
        show_progress()
    show_progress()
    write_contact_sheet(folder)
    _say(f"{len(frames)} frames are in {folder.root}. See {folder.contact_sheet.name} there.")


def _open_scene(blend: Path | None) -> Any:
    if blend:
        try:  # The active view layer is stored with the interface
            bpy.ops.wm.open_mainfile(filepath=str(blend.resolve()), load_ui=True, use_scripts=False)
        except RuntimeError as error:
            raise UserError(f"Cannot open {blend} ({str(error).strip()}). Check the path and the file.") from None
    elif not bpy.data.filepath:  # The start-up file's cube would bury the reef
        bpy.data.batch_remove(list(bpy.data.objects))
    return bpy.context.scene


def _automatic_workers(settings: Settings, frames: int, cards: int) -> int:
    """Building a scene uses one core, so small frames go faster in separate processes than on several threads."""
    render: Any = bpy.context.scene.render
    worthwhile = frames * settings.render.width * settings.render.height // _PIXELS_WORTH_A_WORKER
    return max(1, min(cards or min(render.threads, _MOST_AUTOMATIC_WORKERS), worthwhile))


@contextmanager
def _children(options: argparse.Namespace, workers: int) -> Iterator[list[subprocess.Popen[bytes]]]:
    """The workers other than this process. They end when it leaves the block."""
    arguments = [str(options.out.resolve()), *render_arguments(options), f"--workers={workers}"]
    if bpy.data.filepath:
        arguments.append(f"--blend={bpy.data.filepath}")
    with ExitStack() as stack:
        children = []
        for worker in range(1, workers):
            command = batch_command(bpy.app.binary_path, [*arguments, f"--worker={worker}"])
            # A worker's failure is told once, when this process meets it in the same frame.
            children.append(stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)))
            stack.callback(children[-1].terminate)
        yield children


@contextmanager
def _without_blender_chatter() -> Iterator[None]:
    """Cycles prints dozens of lines a frame, from C."""
    sys.stdout.flush()
    original = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(original, 1)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
