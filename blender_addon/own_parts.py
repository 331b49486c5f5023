"""The user's own surface, camera, collections and photos, as plain data for the reef's layout."""

from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Depsgraph, Object, Scene
from mathutils.bvhtree import BVHTree

from ..shared.errors import UserError, suggestion
from ..shared.ground import Region
from ..shared.layout import OwnParts, stream
from ..shared.mesh import pose_matrix, transformed
from ..shared.reef import Model
from ..shared.settings import Settings
from ..shared.textures import texture_photos
from ..shared.trajectory import Trajectory, load_trajectory
from ..shared.view import draw_view
from .cameras import camera_view, keyframed_camera, keyframed_trajectory
from .narrowing import as_type
from .objects import mesh_arrays, world_pose
from .ownership import users_own


@dataclass(frozen=True)
class Supplies:
    """All that a batch's frames take from the user. It is gathered once: a large surface takes seconds."""

    own: OwnParts
    shell_photos: list[Path]
    seabed_photos: list[Path]


class MeshSurface:
    """A mesh as seen from above."""

    def __init__(self, obj: Object, depsgraph: Depsgraph) -> None:
        vertices, triangles = mesh_arrays(obj, depsgraph)
        vertices = transformed(vertices, world_pose(obj))
        if not len(triangles) or np.ptp(vertices[:, :2], axis=0).prod() < 1e-6:
            raise UserError(f"The seabed surface '{obj.name}' has no area seen from above. Choose another mesh.")
        self.region = Region.box(vertices[:, :2].min(0), vertices[:, :2].max(0))
        self._top = float(vertices[:, 2].max()) + 1
        self._tree = as_type(BVHTree.FromPolygons(vertices.tolist(), triangles.tolist()), BVHTree)

    def height(self, points: np.ndarray) -> np.ndarray:
        hits = (self._tree.ray_cast((x, y, self._top), (0, 0, -1))[0] for x, y in points.tolist())
        return np.array([np.nan if hit is None else hit.z for hit in hits])


def gather(scene: Scene, settings: Settings) -> Supplies:
    surface = settings.seabed.surface and _own_object(scene, "seabed.surface", settings.seabed.surface, "MESH")
    camera = settings.camera.object and _own_object(scene, "camera.object", settings.camera.object, "CAMERA")
    trajectory = _trajectory(scene, camera or None, settings) if settings.transect.enabled else None
    own = OwnParts(
        surface=MeshSurface(surface, bpy.context.evaluated_depsgraph_get()) if surface else None,
        view=trajectory.views[0] if trajectory else camera_view(camera, settings) if camera else None,
        trajectory=trajectory,
        oysters=_models("reef.collection", settings.reef.collection),
        clutter=_models("clutter.collection", settings.clutter.collection),
    )
    return Supplies(own, texture_photos(settings.shell.textures), texture_photos(settings.seabed.textures))


def _trajectory(scene: Scene, camera: Object | None, settings: Settings) -> Trajectory | None:
    if camera and settings.transect.trajectory:
        raise UserError("transect.trajectory moves its own camera. Clear either it or camera.object.")
    if camera and not keyframed_camera(scene, settings):
        raise UserError(
            "A transect moves its own camera. Keyframe or clear camera.object, or turn transect.enabled off."
        )
    if camera:
        return keyframed_trajectory(scene, camera, settings)
    if settings.transect.trajectory:
        return load_trajectory(settings, draw_view(settings, stream(settings, 0, "view")))
    return None


def _own_object(scene: Scene, key: str, name: str, kind: str) -> Object:
    known = {obj.name: obj for obj in users_own(scene.objects) if obj.type == kind}
    if name not in known:
        raise UserError(f"{key}: the scene has no {kind.lower()} of your own named '{name}'. {suggestion(name, known)}")
    return known[name]


def _models(key: str, name: str) -> list[Model]:
    if not name:
        return []
    collections = bpy.data.collections
    if name not in collections:
        raise UserError(f"{key}: the file has no collection '{name}'. {suggestion(name, collections.keys())}")
    depsgraph = bpy.context.evaluated_depsgraph_get()
    meshes = [obj for obj in users_own(collections[name].all_objects) if obj.type == "MESH"]
    models = []
    for obj in meshes:
        vertices = mesh_arrays(obj, depsgraph)[0]
        if len(vertices) >= 3:
            models.append(Model(obj.name, vertices @ own_turn(obj)[:3, :3].T))
    if not models:
        raise UserError(f"{key}: the collection '{name}' holds no mesh of your own. Add one, or choose another.")
    return models


def own_turn(obj: Object) -> np.ndarray:
    """The rotation and scale that the user gave a model, which its copies keep."""
    return pose_matrix(np.array(obj.matrix_basis)[:3, :3], np.zeros(3))
