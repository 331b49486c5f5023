"""Rendering on a Dask cluster whose workers share the output folder."""

import math
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import cast

from tqdm import tqdm

from ..shared.dataset import FORMAT, DatasetFolder
from ..shared.errors import UserError
from ..shared.outputs import refuse_foreign, sole_use
from .rendering import render, rendering

_MOST_FRAMES_A_TASK = 50  # Starting Blender takes a second or two; a lost worker's finished frames are kept anyway


def render_on_cluster(address: str, out: Path, arguments: Sequence[str], count: int) -> None:
    """Each task renders one shard, under this process's lock. Dask gives a lost worker's shard to another."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise UserError("--scheduler needs Dask. Run `pip install distributed`.") from None
    folder = DatasetFolder(out.absolute())
    refuse_foreign(folder.record, FORMAT)
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address} ({error}). Check the address.") from None
    with closing(client):
        slots = sum(cast(dict[str, int], client.nthreads()).values())
        shards = min(count, max(2 * slots, math.ceil(count / _MOST_FRAMES_A_TASK)))
        if not slots:
            print(f"Waiting for a worker to join {address}.")
        with sole_use(folder.root):
            unfinished = sorted({index % shards for index in folder.missing(range(count))})
            tasks = [
                client.submit(
                    _render_shard, folder.root, [*arguments, f"--shard={shard}/{shards}"], pure=False, retries=1
                )
                for shard in unfinished
            ]
            for task in tqdm(as_completed(tasks), "Rendering", len(tasks), unit="shard"):
                task.result()
        # No frame is left for it. It checks the folder's settings and writes the contact sheet.
        client.submit(render, folder.root, arguments, pure=False).result()
    print(folder.summary(count))


def _render_shard(out: Path, arguments: Sequence[str]) -> None:
    from distributed import get_worker

    if not (out / ".lock").exists():
        raise UserError(f"A worker cannot see {out}. Choose a folder that all machines share, under the same path.")
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    try:
        with rendering(out, arguments, as_worker=True) as batch:
            # Dask cannot stop a task that runs. It only marks it, once the client has gone.
            while batch.process.poll() is None and task.state != "cancelled":
                time.sleep(0.05)
    except KeyboardInterrupt:  # It would end the Dask worker
        raise UserError(f"A shard was stopped on {worker.address}. Run the same command again to resume.") from None
