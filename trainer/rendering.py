"""Rendering, in a child process so that the trainer never imports Blender."""

import importlib.util
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..shared.dataset import DatasetFolder
from ..shared.errors import INTERRUPTED, UserError
from ..shared.launch import BatchProcess
from ..shared.render_options import SceneOptions, shard_frames
from ..shared.settings import Settings

if TYPE_CHECKING:
    from .labels.labelled import LabelledData

Scene = Settings | SceneOptions | None


def as_scene(scene: Scene) -> SceneOptions:
    return scene if isinstance(scene, SceneOptions) else SceneOptions(scene)


def render(
    out: str | Path,
    settings: Scene = None,
    count: int | None = None,
    *,
    seed: int | None = None,
    shard: str | None = None,
    scheduler: str | None = None,
) -> "LabelledData":
    """Start, resume or extend a dataset folder, and open it as a labelled set."""
    from .labels.labelled import open_dataset  # Slow to import, and the command line does without it.

    render_dataset(Path(out), as_scene(settings).changed({"batch.count": count, "batch.seed": seed}), shard, scheduler)
    return open_dataset(Path(out))


def render_dataset(out: Path, scene: SceneOptions, shard: str | None, scheduler: str | None) -> DatasetFolder:
    """On this machine, or on the Dask cluster at the address `scheduler`."""
    if not scheduler:
        return render_scene(out, scene, shard=shard)
    if shard:
        raise UserError("--scheduler deals out the shards itself. Leave out --shard.")
    from .cluster import render_on_cluster

    return render_on_cluster(scheduler, out, scene)


def render_scene(out: Path, scene: SceneOptions, count: int | None = None, shard: str | None = None) -> DatasetFolder:
    """Start, resume or extend a dataset folder. Without a `count`, the scene's own holds."""
    with rendering(out, scene.changed({"batch.count": count}), shard) as batch:
        batch.process.wait()
    return DatasetFolder(out)


@contextmanager
def rendering(
    out: Path, scene: SceneOptions, shard: str | None = None, as_worker: bool = False, job: Sequence[str] = ()
) -> Iterator[BatchProcess]:
    """Blender at work, until the block ends. A worker leaves the folder's lock and its contact sheet to the caller."""
    shard_frames(shard, 0)  # A mistake shows before Blender has started.
    arguments = [str(out.absolute()), *scene.arguments(), *job, *([f"--shard={shard}"] if shard else [])]
    batch = BatchProcess(find_blender(scene.blender), arguments + ["--workers=1", "--worker=0"] * as_worker)
    try:
        yield batch
    finally:
        batch.stop()
    if (status := batch.process.returncode) == INTERRUPTED:
        raise KeyboardInterrupt
    if status:
        raise batch.error or UserError(
            f"Blender ended with status {status}, perhaps for want of memory. "
            f"What is finished in {out} is kept: run the same command again to resume."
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
