"""Shells and reefs as models for simulators. A child Blender bakes them."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from ..shared.formats import MESH_MODEL
from ..shared.mesh_folder import MeshFolder, MeshOptions
from .rendering import Scene, as_scene, rendering


@dataclass(frozen=True)
class MeshOyster:
    name: str  # Of its node or object in the files
    id: int
    state: str
    size_mm: list[float]  # Length, width and depth
    pose: list[list[float]]  # 4 × 4, from its own frame to a world with z up


@dataclass(frozen=True)
class MeshModel:
    visual: Path
    collision: Path
    oysters: list[MeshOyster]


def export_meshes(
    out: str | Path,
    settings: Scene = None,
    *,
    count: int | None = None,
    reef: bool = False,
    format: str = "glb",
) -> list[MeshModel]:
    """Write single shells (10 by default) or whole reefs (1) as `glb` or `obj`, in metres and with baked textures.

    Run it again to resume, or with a higher count to add more.
    """
    options = MeshOptions((1 if reef else 10) if count is None else count, reef, format)
    folder, scene = MeshFolder(Path(out)), as_scene(settings)
    folder.refuse_foreign()
    with rendering(folder.root, scene, job=[f"--meshes={json.dumps(asdict(options))}"]) as batch:
        batch.process.wait()
    return [
        MeshModel(
            folder.visual(name, format),
            folder.collision(name, format),
            [MeshOyster(**oyster) for oyster in MESH_MODEL.read(folder.description(name))["oysters"]],
        )
        for name in options.names
    ]
