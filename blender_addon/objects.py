"""Meshes and oysters as Blender objects, and back as arrays."""

from collections.abc import Iterable
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ..shared.mesh import Mesh
from .materials import GENERATED, PAINT

# Custom properties. An object with a state is an oyster, wherever it came from.
STATE = "oyster_state"
OYSTER_ID = "oyster_id"


def new_mesh(name: str, mesh: Mesh, material: Any) -> Any:
    data: Any = bpy.data.meshes.new(name)
    data[GENERATED] = True
    data.materials.append(material)
    fill_mesh(data, mesh)
    return data


def fill_mesh(data: Any, mesh: Mesh) -> None:
    """Replace a Blender mesh's geometry."""
    corners = np.ascontiguousarray(mesh.triangles, np.int32).ravel()
    data.clear_geometry()
    data.vertices.add(len(mesh.vertices))
    data.loops.add(len(corners))
    data.polygons.add(len(mesh.triangles))
    # Attributes take whole buffers; `vertices` and `loops` would be set one by one.
    data.attributes["position"].data.foreach_set("vector", _floats(mesh.vertices))
    data.attributes[".corner_vert"].data.foreach_set("value", corners)
    data.polygons.foreach_set("loop_start", np.arange(0, len(corners), 3, dtype=np.int32))
    data.uv_layers.new(name="UVMap", do_init=False).uv.foreach_set("vector", _floats(mesh.uv.take(corners, axis=0)))
    data.attributes.new(PAINT, "FLOAT_COLOR", "POINT").data.foreach_set("color", _floats(mesh.paint))
    data.update(calc_edges=True)


def new_object(name: str, data: Any, collection: Any, pose: np.ndarray | None = None) -> Any:
    obj: Any = bpy.data.objects.new(name, data)
    if pose is not None:
        obj.matrix_world = Matrix(pose.tolist())
    collection.objects.link(obj)
    return obj


def mesh_arrays(obj: Any, depsgraph: Any) -> tuple[np.ndarray, np.ndarray]:
    """An object's vertices (V, 3) in its own frame, with modifiers applied, and its triangles (T, 3)."""
    data = obj.evaluated_get(depsgraph).data
    vertices = np.empty((len(data.vertices), 3), np.float32)
    triangles = np.empty((len(data.loop_triangles), 3), np.int32)
    if len(vertices):
        data.attributes["position"].data.foreach_get("vector", vertices.ravel())
        data.loop_triangles.foreach_get("vertices", triangles.ravel())
    return vertices, triangles


def world_pose(obj: Any) -> np.ndarray:
    return np.array(obj.matrix_world)


def rendered_collections() -> list[Any]:
    """Those that a render of the view layer shows, the scene's own among them."""

    def shown(layer: Any) -> list[Any]:
        if layer.exclude or layer.collection.hide_render:
            return []
        return [layer.collection, *(collection for child in layer.children for collection in shown(child))]

    return shown(bpy.context.view_layer.layer_collection)


def users_own(objects: Iterable[Any]) -> list[Any]:
    """Those that the next reef keeps. A generated object is the user's once it leaves the reef's collection."""
    in_reef = {obj for collection in bpy.data.collections if GENERATED in collection for obj in collection.objects}
    return sorted({obj for obj in objects if GENERATED not in obj or obj not in in_reef}, key=lambda obj: obj.name)


def own_rendered_objects() -> list[Any]:
    """One that is only hidden in the viewport is among them."""
    return users_own(obj for collection in rendered_collections() for obj in collection.objects if not obj.hide_render)


def oysters_in(scene: Any) -> list[Any]:
    return [obj for obj in scene.objects if STATE in obj and obj.type == "MESH"]


def number_oysters(scene: Any) -> dict[int, Any]:
    """Every oyster by a distinct id. A duplicate carries its original's id, and gets the next free one."""
    numbered: dict[int, Any] = {}
    waiting = []
    for obj in sorted(oysters_in(scene), key=lambda obj: obj.name):
        if obj.get(OYSTER_ID, 0) < 1 or numbered.setdefault(obj[OYSTER_ID], obj) != obj:
            waiting.append(obj)
    return numbered | dict(enumerate(waiting, max(numbered, default=0) + 1))


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32).ravel()
