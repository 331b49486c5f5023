"""The names in a dataset folder, where the renderer and the trainer meet."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .files import files_in
from .formats import DATASET, FolderFormat
from .outputs import OutputFolder


def frame_name(index: int) -> str:
    return f"{index:06d}"


@dataclass(frozen=True)
class DatasetFolder(OutputFolder):
    format: FolderFormat = DATASET

    @property
    def contact_sheet(self) -> Path:
        return self.root / "contact-sheet.jpg"

    @property
    def transect(self) -> Path:
        return self.root / "transect.json"

    @property
    def poses(self) -> Path:
        return self.root / "poses.txt"

    @property
    def right(self) -> "DatasetFolder":
        """The frames of a stereo pair's right camera."""
        return DatasetFolder(self.root / "right")

    def image(self, name: str) -> Path:
        return self.root / "images" / f"{name}.png"

    def mask(self, name: str) -> Path:
        return self.root / "masks" / f"{name}.png"

    def instances(self, name: str) -> Path:
        return self.root / "instances" / f"{name}.png"

    def ignore(self, name: str) -> Path:
        """Absent where a frame has no pixels to leave out of losses and scores."""
        return self.root / "ignore" / f"{name}.png"

    def depth(self, name: str) -> Path:
        return self.root / "depth" / f"{name}.png"

    def normals(self, name: str) -> Path:
        return self.root / "normals" / f"{name}.png"

    def water_free(self, name: str) -> Path:
        return self.root / "water-free" / f"{name}.png"

    def frame(self, name: str) -> Path:
        """Written last: a frame is complete once this file exists."""
        return self.root / "frames" / f"{name}.json"

    def summary(self, count: int) -> str:
        return f"Finished {count:,} frame{'s' * (count != 1)} in {self.root}. See {self.contact_sheet.name} there."

    def is_outdated(self) -> bool:
        """Whether an earlier release rendered frames into it that this one cannot make."""
        return self.record.exists() and self.read_record().get("outdated", False)

    def missing(self, indices: Iterable[int]) -> list[int]:
        return [index for index in indices if not self.frame(frame_name(index)).exists()]

    def complete_frames(self) -> list[str]:
        """Names of the finished frames. Those of predictions may hold subfolders."""
        frames = self.root / "frames"
        start = len(frames.as_posix()) + 1
        return [path.as_posix()[start : -len(".json")] for path in files_in(frames) if path.suffix == ".json"]
