"""The user's own surface, camera and collections, as plain data for the reef's plan."""

import hashlib
from typing import Any

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from ..shared.errors import UserError, suggestion
from ..shared.ground import Region
from ..shared.mesh import pose_matrix, transformed
from ..shared.plan import OwnParts
from ..shared.reef import Model
from ..shared.settings import Settings
from ..shared.view import View
from .objects import mesh_arrays, own_rendered_objects, users_own, world_pose


class MeshSurface:
    """A mesh as seen from above."""

    def __init__(self, obj: Any, depsgraph: Any) -> None:
        vertices, triangles = mesh_arrays(obj, depsgraph)
        vertices = transformed(vertices, world_pose(obj))
        if not len(triangles) or np.ptp(vertices[:, :2], axis=0).prod() < 1e-6:
            raise UserError(f"The seabed surface '{obj.name}' has no area seen from above. Choose another mesh.")
        self.region = Region.box(vertices[:, :2].min(0), vertices[:, :2].max(0))
        self._top = float(vertices[:, 2].max()) + 1
        self._tree = BVHTree.FromPolygons(vertices.tolist(), triangles.tolist())

    def height(self, points: np.ndarray) -> np.ndarray:
        hits = (self._tree.ray_cast((x, y, self._top), (0, 0, -1))[0] for x, y in points.tolist())
        return np.array([np.nan if hit is None else hit.z for hit in hits])


def own_parts(scene: Any, settings: Settings) -> OwnParts:
    surface = settings.seabed.surface and _own_object(scene, "seabed.surface", settings.seabed.surface, "MESH")
    camera = settings.camera.object and _own_object(scene, "camera.object", settings.camera.object, "CAMERA")
    if camera and settings.transect.enabled:
        raise UserError("A transect moves its own camera. Clear camera.object, or turn transect.enabled off.")
    return OwnParts(
        surface=MeshSurface(surface, bpy.context.evaluated_depsgraph_get()) if surface else None,
        view=camera_view(camera, settings) if camera else None,
        oysters=_models("reef.collection", settings.reef.collection),
        clutter=_models("clutter.collection", settings.clutter.collection),
    )


def camera_view(camera: Any, settings: Settings) -> View:
    if camera.type != "CAMERA" or camera.data.type != "PERSP":
        raise UserError(f"'{camera.name}' is not a perspective camera. Set its type to Perspective.")
    width, height = settings.render.width, settings.render.height
    depsgraph = bpy.context.evaluated_depsgraph_get()
    camera = camera.evaluated_get(depsgraph)
    projection = np.array(camera.calc_matrix_camera(depsgraph, x=width, y=height))
    pose = world_pose(camera)
    pose = pose_matrix(pose[:3, :3] / np.linalg.norm(pose[:3, :3], axis=0), pose[:3, 3])
    centre = float(width / 2 * (1 - projection[0, 2])), float(height / 2 * (1 + projection[1, 2]))
    return View(pose, float(projection[0, 0] * width / 2), centre, width, height)


def fingerprint(own: OwnParts) -> str:
    """Changes when the user's objects do, and not when their file is merely saved again. Empty without any."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    parts = [model.vertices.tobytes() for model in (*own.oysters, *own.clutter)]
    for obj in own_rendered_objects():
        if obj.type == "CAMERA":
            continue
        looks = (obj.data.energy, *obj.data.color) if obj.type == "LIGHT" else [s.name for s in obj.material_slots]
        parts.append(repr((obj.name, looks, (world_pose(obj).round(5) + 0).tolist())).encode())
        if obj.type == "MESH":
            parts.append(mesh_arrays(obj, depsgraph)[0].tobytes())
    if own.view:
        parts.append(repr((own.view.focal, own.view.centre, (own.view.pose.round(5) + 0).tolist())).encode())
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16] if parts else ""


def _own_object(scene: Any, key: str, name: str, kind: str) -> Any:
    known = {obj.name: obj for obj in users_own(scene.objects) if obj.type == kind}
    if name not in known:
        raise UserError(f"{key}: the scene has no {kind.lower()} of your own named '{name}'. {suggestion(name, known)}")
    return known[name]


def _models(key: str, name: str) -> list[Model]:
    if not name:
        return []
    collections: Any = bpy.data.collections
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


def own_turn(obj: Any) -> np.ndarray:
    """The rotation and scale that the user gave a model, which its copies keep."""
    return pose_matrix(np.array(obj.matrix_basis)[:3, :3], np.zeros(3))
