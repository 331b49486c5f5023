"""A folder of meshes for simulators: what is asked for, and the names in it."""

from dataclasses import dataclass
from pathlib import Path

from .errors import UserError, suggestion
from .formats import MESHES, FolderFormat
from .outputs import OutputFolder

MESH_FORMATS = ("glb", "obj")
_MAX_COUNT = 9999


@dataclass(frozen=True)
class MeshOptions:
    count: int
    reef: bool = False  # Whole reefs, and not single shells
    format: str = "glb"

    def __post_init__(self) -> None:
        if self.format not in MESH_FORMATS:
            raise UserError(f"There is no mesh format '{self.format}'. {suggestion(self.format, MESH_FORMATS)}")
        if not 1 <= self.count <= _MAX_COUNT:
            raise UserError(f"The count cannot be {self.count}. Use a whole number from 1 to {_MAX_COUNT}.")

    @property
    def names(self) -> list[str]:
        return [f"{'reef' if self.reef else 'oyster'}-{index:04d}" for index in range(self.count)]


@dataclass(frozen=True)
class MeshFolder(OutputFolder):
    """Each model has a folder of its own, as simulators expect."""

    format: FolderFormat = MESHES

    def visual(self, name: str, format: str) -> Path:
        return self.root / name / f"visual.{format}"

    def collision(self, name: str, format: str) -> Path:
        return self.root / name / f"collision.{format}"

    def description(self, name: str) -> Path:
        """Written last: a model is complete once this file exists."""
        return self.root / name / "oysters.json"
