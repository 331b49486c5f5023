"""A batch that renders in another Blender, from a copy of the open file."""

import subprocess
import tempfile
from pathlib import Path

import bpy

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from ...shared.launch import BatchProcess
from ...shared.progress import Progress
from .base import explanation_with_button


class Job:
    def __init__(self, folder: DatasetFolder, count: int) -> None:
        self.folder, self.count = folder, count
        self.progress = Progress(count, self._finished_frames())
        self.cancelled = self.failed = False
        self.outcome = ""  # Empty while it runs
        self._scratch = tempfile.TemporaryDirectory(prefix="oysterforge-", ignore_cleanup_errors=True)
        copy, self._log = (Path(self._scratch.name) / name for name in ("scene.blend", "log.txt"))
        try:  # A copy holds unsaved changes, and leaves the user free to go on working
            bpy.ops.wm.save_as_mainfile(filepath=str(copy), copy=True, compress=False, relative_remap=True)
        except RuntimeError as error:
            raise UserError(f"Cannot copy the scene to {copy} ({str(error).strip()}). Check the free space.") from None
        with self._log.open("wb") as log:
            self.batch = BatchProcess(
                bpy.app.binary_path,
                [str(folder.root), f"--blend={copy}"],
                stderr=log,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    @property
    def status(self) -> str:
        """Short enough for the sidebar: the frames and the time left, without the rate."""
        return "Stopping" if self.cancelled else ", ".join(self.progress.status.split(", ")[::2])

    def refresh(self) -> None:
        if self.outcome:
            return
        status = self.batch.process.poll()
        self.progress.done = self._finished_frames()
        if status is None:
            return
        self.batch.stop()
        if not status:
            self.outcome = self.folder.summary(self.count)
        elif self.cancelled:
            self.outcome = f"Cancelled after {self.progress.done} of {self.count} frames. Render Batch resumes it."
        else:
            self.failed, self.outcome = True, self._failure(status)
        self._scratch.cleanup()

    def cancel(self) -> None:
        """Returns at once."""
        self.batch.cancel()
        self.cancelled = True

    def stop(self) -> None:
        """Cancel, and wait for the end."""
        self.cancel()
        self.batch.stop()
        self.refresh()

    def _finished_frames(self) -> int:
        names = (path.stem for path in self.folder.frame("0").parent.glob("[0-9]*.json"))
        return sum(name.isdecimal() and int(name) < self.count for name in names)

    def _failure(self, status: int) -> str:
        if self.batch.error:
            return explanation_with_button(self.batch.error)
        print(self._log.read_text(encoding="utf-8", errors="replace"))
        return (
            f"The batch stopped with status {status}; the system console has its log. "
            "Finished frames are kept, and Render Batch resumes it."
        )
