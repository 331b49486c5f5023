"""Rendering on a Dask cluster whose workers share the output folder."""

import math
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import cast

from tqdm import tqdm

from ..shared.dataset import DatasetFolder, frame_name
from ..shared.errors import UserError
from .rendering import render

_MOST_FRAMES_A_TASK = 50  # Starting Blender takes a second or two; a lost worker's finished frames are kept anyway


def render_on_cluster(address: str, out: Path, arguments: Sequence[str], count: int) -> None:
    """Each task renders one shard. Dask gives a lost worker's shard to another, which resumes it."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise UserError("--scheduler needs Dask. Run `pip install distributed`.") from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address} ({error}). Check the address.") from None
    with closing(client):
        slots = max(sum(cast(dict[str, int], client.nthreads()).values()), 1)
        shards = min(count, max(2 * slots, math.ceil(count / _MOST_FRAMES_A_TASK)))
        tasks = [
            client.submit(
                render, out.absolute(), [*arguments, "--workers=1", f"--shard={shard}/{shards}"], pure=False, retries=1
            )
            for shard in range(shards)
        ]
        for task in tqdm(as_completed(tasks), "Rendering", shards, unit="shard"):
            task.result()
    folder = DatasetFolder(out)
    if not all(folder.frame(frame_name(index)).exists() for index in range(count)):
        raise UserError(f"The workers' frames are not in {out}. Choose a folder that all machines share.")
