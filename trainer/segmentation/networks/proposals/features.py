"""The cache that lets a CPU encode each picture once."""

import contextlib
import logging
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from torch import Tensor

from .....shared.errors import UserError
from .....shared.files import PARTIAL
from ....training.tensors import packed, read_tensors, write_packed

log = logging.getLogger(__name__)
SUFFIX = ".safetensors"
MOST_BYTES = 8 * 2**30
LEAST_FREE_BYTES = 2 * 2**30
MISSES_A_COUNT = 100  # Other processes may be filling the folder too.
ABANDONED_SECONDS = 3600


class FeatureCache:
    """It only saves time: what is missing, damaged or cannot be written is computed."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._misses, self._room, self._is_full = folder, 0, 0, False

    def get(self, key: str, compute: Callable[[], Tensor]) -> Tensor:
        path = self.folder / f"{key}{SUFFIX}"
        with contextlib.suppress(OSError, UserError):
            return read_tensors(path)[0]["features"]
        features = compute()
        if self._misses % MISSES_A_COUNT == 0:
            self._room = self.room()
        self._misses += 1
        self._room -= features.nbytes
        with contextlib.suppress(OSError):
            if self._room > 0:
                write_packed(path, packed({"features": features}))
                return features
        if not self._is_full:
            self._is_full = True
            log.warning(f"{self.folder} can take no more features, which slows training.")
        return features

    def room(self) -> int:
        """Bytes that may still be stored. Counting them clears away what a killed run half wrote."""
        used, disk = 0, next(filter(Path.exists, [self.folder, *self.folder.absolute().parents]))
        for entry in os.scandir(self.folder) if self.folder.exists() else ():
            with contextlib.suppress(FileNotFoundError):
                if entry.name.startswith(PARTIAL) and time.time() - entry.stat().st_mtime > ABANDONED_SECONDS:
                    Path(entry).unlink()
                elif entry.name.endswith(SUFFIX):
                    used += entry.stat().st_size
        return max(min(MOST_BYTES - used, shutil.disk_usage(disk).free - LEAST_FREE_BYTES), 0)
