"""Meshes and oysters as Blender objects, and back as arrays."""

from collections.abc import Sequence
from itertools import chain

import bpy
import numpy as np
from bpy.types import ID, Collection, Depsgraph, LayerCollection, Material, Object, Scene
from mathutils import Matrix

from ..shared.mesh import Mesh
from .materials import PAINT
from .narrowing import as_type, current_context, mesh_of
from .ownership import GENERATED, users_own

# Custom properties. An object with a state is an oyster, wherever it came from.
STATE = "oyster_state"
OYSTER_ID = "oyster_id"
_CREASE = np.radians(42)
_IDS = range(1, 2**16)


def new_mesh_objects(
    names: Sequence[str],
    meshes: Sequence[Mesh],
    materials: Sequence[Material],
    collection: Collection,
    poses: Sequence[np.ndarray],
) -> list[Object]:
    """Each step is done for all before the next, which keeps thousands of objects from taking quadratic time.

    Giving a mesh its material visits every object. And without a window, Blender never empties its list of redraws
    but walks it for each later deletion, which is many times faster when the entries lie together in memory.
    """
    firsts = {}  # Objects with the same mesh share its data, and so the first one's material
    for name, mesh, material in zip(names, meshes, materials, strict=True):
        firsts.setdefault(id(mesh), (name, mesh, material))
    blocks = {key: bpy.data.meshes.new(name) for key, (name, _, _) in firsts.items()}
    for key, (_, _, material) in firsts.items():
        blocks[key].materials.append(material)
    for data in blocks.values():
        data.update()
    objects = [bpy.data.objects.new(name, blocks[id(mesh)]) for name, mesh in zip(names, meshes, strict=True)]
    for obj, pose in zip(objects, poses, strict=True):
        collection.objects.link(obj)
        obj.matrix_world = Matrix(pose.tolist())
    for key, (_, mesh, _) in firsts.items():
        blocks[key][GENERATED] = True
        fill_mesh(blocks[key], mesh)
    return objects


def new_mesh_object(name: str, mesh: Mesh, material: Material, collection: Collection) -> Object:
    return new_mesh_objects([name], [mesh], [material], collection, [np.eye(4)])[0]


def fill_mesh(data: bpy.types.Mesh, mesh: Mesh) -> None:
    """Replace a Blender mesh's geometry."""
    corners = np.ascontiguousarray(mesh.triangles, np.int32).ravel()
    data.clear_geometry()
    data.vertices.add(len(mesh.vertices))
    data.loops.add(len(corners))
    data.polygons.add(len(mesh.triangles))
    # Attributes take whole buffers; `vertices` and `loops` would be set one by one.
    _positions(data).data.foreach_set("vector", _floats(mesh.vertices))
    as_type(data.attributes[".corner_vert"], bpy.types.IntAttribute).data.foreach_set("value", corners)
    data.polygons.foreach_set("loop_start", np.arange(0, len(corners), 3, dtype=np.int32))
    data.uv_layers.new(name="UVMap", do_init=False).uv.foreach_set("vector", _floats(mesh.uv.take(corners, axis=0)))
    paint = as_type(data.attributes.new(PAINT, "FLOAT_COLOR", "POINT"), bpy.types.FloatColorAttribute)
    paint.data.foreach_set("color", _floats(mesh.paint))
    data.update(calc_edges=True)
    if mesh.creased:
        data.set_sharp_from_angle(angle=_CREASE)


def new_object(name: str, data: ID, collection: Collection) -> Object:
    obj = bpy.data.objects.new(name, data)
    collection.objects.link(obj)
    return obj


def mesh_arrays(obj: Object, depsgraph: Depsgraph) -> tuple[np.ndarray, np.ndarray]:
    """An object's vertices (V, 3) in its own frame, with modifiers applied, and its triangles (T, 3)."""
    return data_arrays(mesh_of(obj.evaluated_get(depsgraph)))


def data_arrays(data: bpy.types.Mesh) -> tuple[np.ndarray, np.ndarray]:
    vertices = np.empty((len(data.vertices), 3), np.float32)
    triangles = np.empty((len(data.loop_triangles), 3), np.int32)
    if len(vertices):
        _positions(data).data.foreach_get("vector", vertices.ravel())
        data.loop_triangles.foreach_get("vertices", triangles.ravel())
    return vertices, triangles


def world_pose(obj: Object) -> np.ndarray:
    return np.array(obj.matrix_world)


def rendered_collections() -> list[Collection]:
    """Those that a render of the view layer shows, the scene's own among them."""

    def shown(layer: LayerCollection) -> list[Collection]:
        if layer.exclude or layer.collection.hide_render:
            return []
        return [layer.collection, *(collection for child in layer.children for collection in shown(child))]

    return shown(current_context().view_layer.layer_collection)


def rendered_objects() -> set[Object]:
    """One that is only hidden in the viewport is among them."""
    return {obj for collection in rendered_collections() for obj in collection.objects if not obj.hide_render}


def own_rendered_objects() -> list[Object]:
    return users_own(rendered_objects())


def oysters_in(scene: Scene) -> list[Object]:
    return [obj for obj in scene.objects if STATE in obj and obj.type == "MESH"]


def number_oysters(scene: Scene) -> dict[int, Object]:
    """Every oyster by a distinct 16-bit id. A duplicate carries its original's id, and gets the next free one."""
    numbered: dict[int, Object] = {}
    waiting = []
    for obj in sorted(oysters_in(scene), key=lambda obj: obj.name):
        wanted = obj.get(OYSTER_ID)
        if not (isinstance(wanted, int) and wanted in _IDS) or numbered.setdefault(wanted, obj) != obj:
            waiting.append(obj)
    highest = max(numbered, default=0)
    free = chain(_IDS[highest:], (number for number in _IDS[:highest] if number not in numbered))
    return numbered | dict(zip(free, waiting, strict=False))


def _positions(data: bpy.types.Mesh) -> bpy.types.FloatVectorAttribute:
    return as_type(data.attributes["position"], bpy.types.FloatVectorAttribute)


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32).ravel()
