"""Digests that change when the user's own objects would render differently, and not when their file is saved again."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Image, Node, Object, bpy_struct

from ..shared.digests import digest, fingerprint
from ..shared.layout import OwnParts
from .narrowing import mesh_of, present
from .objects import mesh_arrays, own_rendered_objects, world_pose

_IRRELEVANT_PROPERTIES = frozenset({"rna_type", "select", "frame_current", "animation_data", "show_cone", "use_nodes"})
_OF_AN_OBJECT = ("color", "is_holdout", "is_shadow_catcher", "visible_camera", "visible_diffuse", "visible_shadow")
_Light = bpy.types.PointLight | bpy.types.SunLight | bpy.types.SpotLight | bpy.types.AreaLight
_SHAPED = ("MESH", "CURVE", "SURFACE", "FONT")
# The field of each kind of mesh attribute, its width and its type
_FIELDS = {
    "FLOAT": ("value", 1, np.float32),
    "INT": ("value", 1, np.int32),
    "BOOLEAN": ("value", 1, bool),
    "FLOAT2": ("vector", 2, np.float32),
    "FLOAT_VECTOR": ("vector", 3, np.float32),
    "FLOAT_COLOR": ("color", 4, np.float32),
    "BYTE_COLOR": ("color", 4, np.float32),
}


def objects_digest(own: OwnParts) -> str:
    """Of their names, poses and vertices. Empty without any."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    parts = [model.vertices.tobytes() for model in (*own.oysters, *own.clutter)]
    for obj in own_rendered_objects():
        if obj.type == "CAMERA":
            continue
        data = obj.data
        shading = (data.energy, *data.color) if isinstance(data, _Light) else [s.name for s in obj.material_slots]
        parts.append(repr((obj.name, shading, _rounded(world_pose(obj)))).encode())
        if obj.type == "MESH":
            parts.append(mesh_arrays(obj, depsgraph)[0].tobytes())
    if own.view:
        parts.append(repr((own.view.focal, own.view.centre, _rounded(own.view.pose))).encode())
    return digest(parts) if parts else ""


def materials_digest(own: OwnParts) -> str:
    """Of their materials, images, lights, faces, UVs and paint, and of what they instance. Empty without any."""
    depsgraph, appearances = bpy.context.evaluated_depsgraph_get(), _Appearances()
    shown = {obj for obj in own_rendered_objects() if obj.type != "CAMERA"}
    models = {bpy.data.objects[model.name] for model in (*own.oysters, *own.clutter)}
    parts = [appearances.of(obj.evaluated_get(depsgraph)) for obj in shown | models]
    for instance in depsgraph.object_instances if shown else ():
        if instance.is_instance and present(instance.parent).original in shown:
            parts.append(f"{appearances.of(present(instance.object))} {_rounded(np.array(instance.matrix_world))}")
    return digest(part.encode() for part in sorted(parts)) if parts else ""


class _Appearances:
    """Follows whatever a surface's colour comes from. Names, and the layout of the node editor, are left out."""

    def __init__(self) -> None:
        self._known: dict[int, str] = {}

    def of(self, obj: Object) -> str:
        materials = [slot.material for slot in obj.material_slots]
        data = self._once(present(obj.data), _surface(obj)) if obj.type in _SHAPED else obj.type == "LIGHT" and obj.data
        return repr(self._plain([data, materials, [getattr(obj, name) for name in _OF_AN_OBJECT]]))

    def _once(self, owner: bpy_struct, parts: Iterator[object]) -> str:
        """`parts` are only gone through for an owner that is new."""
        key = owner.as_pointer()
        if key not in self._known:
            self._known[key] = ""  # The two nodes of a zone point at each other
            self._known[key] = digest(
                part if isinstance(part, bytes) else repr(self._plain(part)).encode() for part in parts
            )
        return self._known[key]

    def _plain(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float):
            return f"{value:.5g}"
        if isinstance(value, set):
            return sorted(value)
        if isinstance(value, bpy.types.ID):
            original = present(value.original)
            return self._once(original, self._of_block(original))
        if isinstance(value, bpy.types.Node):
            return self._once(value, _of_node(value))
        return [*map(self._plain, _properties(value) if isinstance(value, bpy.types.bpy_struct) else value)]

    def _of_block(self, block: ID) -> Iterator[object]:
        if isinstance(block, bpy.types.NodeTree):
            yield sorted(self._plain(node) for node in block.nodes if hasattr(node, "is_active_output"))
        elif isinstance(block, bpy.types.Material):
            has_nodes = bpy.app.version >= (5, 0) or block.use_nodes
            yield block.node_tree if has_nodes else block.diffuse_color, block.displacement_method
        elif isinstance(block, bpy.types.Image):
            yield from _of_image(block)
        elif isinstance(block, bpy.types.Light):
            yield from _properties(block, bpy.types.ID)
        elif isinstance(block, bpy.types.Object):  # Texture coordinates may follow one
            yield _rounded(world_pose(block))


def _of_node(node: Node) -> Iterator[object]:
    yield node.bl_idname, node.mute, _properties(node, bpy.types.Node)
    for socket in node.inputs:
        links = [
            (link.from_node, present(link.from_socket).identifier) for link in socket.links or () if not link.is_muted
        ]
        yield links or getattr(socket, "default_value", None)
    yield [getattr(socket, "default_value", None) for socket in node.outputs]  # Where RGB and Value nodes keep theirs


def _of_image(image: Image) -> Iterator[object]:
    yield present(image.colorspace_settings).name, image.alpha_mode
    if image.packed_files:
        yield from (present(packed.packed_file).data for packed in image.packed_files)
    elif image.source == "GENERATED":
        yield image.generated_type, image.generated_color, image.generated_width, image.generated_height
    else:
        path = bpy.path.abspath(image.filepath, library=image.library)
        tiles = glob.glob(glob.escape(path).replace("<UDIM>", "*").replace("<UVTILE>", "*"))  # noqa: PTH207
        yield fingerprint(map(Path, sorted(tiles)))


def _surface(obj: Object) -> Iterator[bytes]:
    mesh = mesh_of(obj) if obj.type == "MESH" else obj.to_mesh()
    for attribute in sorted(mesh.attributes if mesh else (), key=lambda attribute: attribute.name):
        is_selection = attribute.name.startswith(".") and attribute.name != ".corner_vert"
        if attribute.data_type in _FIELDS and not is_selection:
            field, width, kind = _FIELDS[attribute.data_type]
            elements = getattr(attribute, "data")  # Only the subclasses declare it
            values = np.empty(width * len(elements), kind)
            elements.foreach_get(field, values)
            if values.any():  # Blender adds and drops attributes that are all zero as it pleases
                yield values.tobytes()


def _properties(owner: bpy_struct, less: type[bpy_struct] | None = None) -> list[object]:
    """The values that a user can set, other than those that every `less` has."""
    left_out = _IRRELEVANT_PROPERTIES.union(less.bl_rna.properties.keys() if less else ())
    return [
        getattr(owner, entry.identifier)
        for entry in owner.bl_rna.properties
        if entry.identifier not in left_out
        and not entry.is_runtime  # An add-on's, which a batch may not have enabled
        and (entry.type in ("POINTER", "COLLECTION") or not entry.is_readonly)
    ]


def _rounded(matrix: np.ndarray) -> list[list[float]]:
    return (matrix.round(5) + 0).tolist()
