"""What `batch.py` does: the command line, the workers and the progress bar."""

import argparse
import io
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import bpy
from bpy.types import Scene

from ..shared.dataset import DatasetFolder
from ..shared.errors import UserError, exit_status
from ..shared.launch import BatchProcess, send_failure
from ..shared.layout import check_limits
from ..shared.mesh_folder import MeshFolder, MeshOptions
from ..shared.progress import Progress
from ..shared.render_options import SceneOptions, add_render_options, shard_frames
from ..shared.settings import Settings
from .cameras import with_camera_path
from .claims import check_dataset, claimed_dataset
from .cycles_render import SAMPLES_WITHOUT_DENOISER
from .devices import gpus, has_denoiser
from .export import render_frames, write_contact_sheet, write_poses
from .lifetime import stoppable
from .meshes import write_models
from .narrowing import current_context
from .obstacles import batch_warnings
from .own_parts import Supplies, gather
from .storage import scene_settings

_MIN_PIXELS_PER_WORKER = 6 * 256**2  # Starting one takes about as long as this much rendering
_MAX_AUTOMATIC_WORKERS = 8


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="blender -b -P batch.py --", description="Render a labelled dataset.")
    add_render_options(parser)
    parser.add_argument("--attached", action="store_true", help=argparse.SUPPRESS)  # This is a `BatchProcess`
    parser.add_argument("--worker", type=int, help=argparse.SUPPRESS)  # One of --workers, whose parent has the lock
    parser.add_argument("--meshes", type=json.loads, help=argparse.SUPPRESS)  # `MeshOptions`, in place of frames
    options = parser.parse_args(arguments)
    to_parent = _silence_stdout()

    def run() -> None:
        try:
            with stoppable(options.attached) as cleanup:
                _render(options, cleanup)
        except (UserError, OSError) as error:
            if options.attached:  # The parent reports it as its own
                send_failure(to_parent, error)
                sys.stderr = io.StringIO()
            raise

    return exit_status(run)


def _render(options: argparse.Namespace, cleanup: ExitStack) -> None:
    scene = _open_scene(options.blend)
    settings = SceneOptions.from_arguments(options).settings(scene_settings(scene))
    settings = with_camera_path(scene, settings)
    if settings.transect.enabled and settings.camera.object:  # Where the file's playhead stands changes nothing
        scene.frame_set(scene.frame_start)
    if options.meshes:
        write_models(MeshFolder(options.out), scene, settings, MeshOptions(**options.meshes))
        return
    folder, frames = DatasetFolder(options.out), shard_frames(options.shard, settings.batch.count)
    cards, supplies = gpus(settings.batch.device), gather(scene, settings)
    if options.worker is not None:
        check_dataset(folder, settings, supplies)
        mine = folder.missing(frames[options.worker :: settings.batch.workers])
        for _ in render_frames(folder, scene, settings, supplies, mine, options.worker, settings.batch.workers):
            pass
        return

    if folder.is_outdated() and not folder.missing(frames):  # As when a run is resumed after an upgrade
        _say(f"{folder.root} has these frames from an earlier release. They are left as they are.")
        return
    check_limits(settings, frames, supplies.own)
    share = f"{frames.start}-of-{frames.step}" if options.shard else ""
    with claimed_dataset(folder, settings, supplies, share):
        for warning in [*settings.without_effect(), *batch_warnings(scene, settings)]:
            _say(f"warning: {warning}")
        if settings.render.denoise and not has_denoiser():
            _say(f"This Blender has no denoiser, so each frame takes {SAMPLES_WITHOUT_DENOISER} times the samples.")
        pending = len(folder.missing(frames))
        workers = min(settings.batch.workers or _automatic_workers(settings, pending, len(cards)), pending or 1)
        with cleanup.enter_context(ExitStack()) as stopping:
            children = [_start_worker(options, settings, worker, workers, stopping) for worker in range(1, workers)]
            _render_with_workers(children, folder, scene, settings, supplies, frames)
        write_contact_sheet(folder)
        if settings.transect.enabled:
            write_poses(folder)
    _say(folder.summary(len(frames)))


def _render_with_workers(
    children: Sequence[BatchProcess],
    folder: DatasetFolder,
    scene: Scene,
    settings: Settings,
    supplies: Supplies,
    frames: range,
) -> None:
    """Be worker 0, show the progress of all, and then render what a worker that died has left."""
    workers = len(children) + 1
    shares = [folder.missing(frames[worker::workers])[::-1] for worker in range(workers)]
    progress = Progress(len(frames), len(frames) - sum(map(len, shares)))

    def show_progress() -> None:
        for share in shares:  # Each is gone through in order
            while share and not folder.missing(share[-1:]):
                share.pop()
        progress.show(len(frames) - sum(map(len, shares)))

    for _ in render_frames(folder, scene, settings, supplies, shares[0][::-1], 0, workers):
        show_progress()
    while any(child.process.poll() is None for child in children):
        time.sleep(0.02)
        show_progress()
    for _ in render_frames(folder, scene, settings, supplies, folder.missing(frames)):
        show_progress()
    show_progress()


def _open_scene(blend: Path | None) -> Scene:
    if blend:
        try:  # The active view layer is stored with the interface
            bpy.ops.wm.open_mainfile(filepath=str(blend.resolve()), load_ui=True, use_scripts=False)
        except RuntimeError as error:
            raise UserError(f"Cannot open {blend} ({str(error).strip()}). Check the path and the file.") from None
    elif not bpy.data.filepath:  # The start-up file's cube would bury the reef
        bpy.data.batch_remove(list(bpy.data.objects))
    return current_context().scene


def _automatic_workers(settings: Settings, frames: int, cards: int) -> int:
    """Building a scene uses one core, so small frames go faster in separate processes than on several threads."""
    render = current_context().scene.render
    worthwhile = frames * settings.render.width * settings.render.height // _MIN_PIXELS_PER_WORKER
    return max(1, min(cards or min(render.threads, _MAX_AUTOMATIC_WORKERS), worthwhile, frames))


def _start_worker(
    options: argparse.Namespace, settings: Settings, worker: int, workers: int, stopping: ExitStack
) -> BatchProcess:
    scene = SceneOptions(settings, blend=Path(bpy.data.filepath) if bpy.data.filepath else None)
    arguments = [str(options.out.resolve()), *scene.arguments(), f"--workers={workers}", f"--worker={worker}"]
    arguments += [f"--shard={options.shard}"] if options.shard else []
    # A worker's failure is told once, when this process meets it in the same frame.
    child = BatchProcess(bpy.app.binary_path, arguments, stderr=subprocess.DEVNULL)
    stopping.callback(child.stop)
    return child


def _silence_stdout() -> int:
    """Cycles prints dozens of lines a frame, from C. Returns what was standard output."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    return original


def _say(message: str) -> None:
    print(message, file=sys.stderr)
