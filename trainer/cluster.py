"""Rendering on a Dask cluster whose workers share the output folder."""

import logging
import math
import time
from contextlib import closing
from pathlib import Path
from typing import cast

from tqdm import tqdm

from ..shared.dataset import DatasetFolder
from ..shared.errors import UserError
from ..shared.render_options import SceneOptions
from .rendering import render_scene, rendering

log = logging.getLogger(__name__)
_MOST_FRAMES_A_TASK = 50  # Starting Blender takes a second or two; a lost worker's finished frames are kept anyway


def render_on_cluster(address: str, out: Path, scene: SceneOptions) -> DatasetFolder:
    """Each task renders one shard, under this process's lock. Dask gives a lost worker's shard to another."""
    if scene.blend and not scene.base and not any("batch.count" in changes for changes in scene.changes):
        raise UserError("With --scheduler and --blend, give --count too: this machine does not open the file.")
    count = scene.settings().batch.count
    for warning in [] if scene.blend else scene.settings().without_effect():  # The workers' own go to their logs.
        log.warning(warning)
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise UserError("--scheduler needs Dask. Run `pip install distributed`.") from None
    folder = DatasetFolder(out.absolute())
    folder.refuse_foreign()
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address} ({error}). Check the address.") from None
    with closing(client):
        slots = sum(cast(dict[str, int], client.nthreads()).values())
        shards = min(count, max(2 * slots, math.ceil(count / _MOST_FRAMES_A_TASK)))
        if not slots:
            log.info(f"Waiting for a worker to join {address}.")
        with folder.locked():
            unfinished = sorted({index % shards for index in folder.missing(range(count))})
            tasks = [
                client.submit(_render_shard, folder.root, scene, f"{shard}/{shards}", pure=False, retries=1)
                for shard in unfinished
            ]
            for task in tqdm(as_completed(tasks), "Rendering", len(tasks), unit="shard"):
                task.result()
        # No frame is left for it. It checks the folder's settings and writes the contact sheet.
        client.submit(render_scene, folder.root, scene, pure=False).result()
    log.info(folder.summary(count))
    return folder


def _render_shard(out: Path, scene: SceneOptions, shard: str) -> None:
    from distributed import get_worker

    if not (out / ".lock").exists():
        raise UserError(f"A worker cannot see {out}. Choose a folder that all machines share, under the same path.")
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    try:
        with rendering(out, scene, shard, as_worker=True) as batch:
            # Dask cannot stop a task that runs. It only marks it, once the client has gone.
            while batch.process.poll() is None and task.state != "cancelled":
                time.sleep(0.05)
    except KeyboardInterrupt:  # It would end the Dask worker
        raise UserError(f"A shard was stopped on {worker.address}. Run the same command again to resume.") from None
