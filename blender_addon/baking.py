"""Any material as two textures, which every viewer and simulator can show."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import bpy
import numpy as np
from bpy.types import ID, Image, Material, Mesh, Object, Scene
from mathutils import Matrix

from ..shared.errors import UserError
from .materials import empty_node_tree
from .narrowing import as_type, current_context, present, set_socket
from .objects import data_arrays
from .ownership import Block
from .pictures import image_pixels, write_picture

_UV = "Baked"
_TEXEL = 0.001  # Metres
_LONGEST_SIDE = 2048
_SMOOTHING_STEPS = 6
_MARGIN = 3  # Texels of colour around each island
_ROUGHNESS = 0.8


class Workspace:
    """A scene of its own, so that Cycles sees one object at a time and the user's scene stays as it is."""

    def __init__(self) -> None:
        self._blocks: list[ID] = []
        self.scene: Scene = self.temporary(bpy.data.scenes.new("Oysterforge meshes"))
        setattr(self.scene.render, "engine", "CYCLES")
        cycles = present(self.scene.cycles)
        cycles.samples, cycles.use_denoising = 1, False

    def temporary(self, block: Block) -> Block:
        self._blocks.append(block)
        return block

    @contextmanager
    def showing(self, objects: list[Object]) -> Iterator[None]:
        """These objects alone, selected, for Blender's operators."""
        layer = self.scene.view_layers[0]
        for obj in objects:
            self.scene.collection.objects.link(obj)
            obj.select_set(True, view_layer=layer)
        layer.objects.active = objects[0]
        window = current_context().window or current_context().window_manager.windows[0]
        before, window.scene = window.scene, self.scene
        try:
            with current_context().temp_override(window=window):
                yield
        finally:
            window.scene = before
            for obj in objects:
                self.scene.collection.objects.unlink(obj)

    def close(self) -> None:
        bpy.data.batch_remove(self._blocks[1:])
        bpy.data.scenes.remove(self.scene)


def bake(workspace: Workspace, source: Object, mesh: Mesh, stem: Path, least_side: int) -> None:
    """Give `mesh`, a copy of the source's, one material with textures, which are saved beside `stem`."""
    obj = workspace.temporary(source.copy())  # Materials may read the object's colour and properties
    obj.data, obj.parent, obj.hide_render, obj.hide_viewport, obj.hide_select = mesh, None, False, False, False
    obj.animation_data_clear()
    obj.modifiers.clear()
    obj.constraints.clear()
    obj.matrix_world = source.matrix_world
    if not obj.material_slots:
        mesh.materials.append(None)
    targets = []
    for slot, original in zip(obj.material_slots, [*source.material_slots, None], strict=False):
        material = original and original.material
        slot.link = "DATA"
        slot.material = material = workspace.temporary(material.copy() if material else bpy.data.materials.new(_UV))
        if bpy.app.version < (5, 0):
            material.use_nodes = True
        nodes = present(material.node_tree).nodes
        nodes.active = target = as_type(nodes.new("ShaderNodeTexImage"), bpy.types.ShaderNodeTexImage)
        targets.append(target)

    areas = np.empty(len(mesh.polygons), np.float32)
    mesh.polygons.foreach_get("area", areas)
    wanted = np.sqrt(2 * areas.sum()) * max(source.matrix_world.to_scale()[:]) / _TEXEL  # Islands fill about half
    side = int(2 ** np.round(np.log2(np.clip(wanted, least_side, _LONGEST_SIDE))))

    def baked(kind: Literal["DIFFUSE", "NORMAL"], name: str) -> Image:
        path = stem.with_name(f"{stem.name}_{name}.png")
        image = workspace.temporary(bpy.data.images.new(path.stem, side, side, is_data=kind == "NORMAL"))
        for target in targets:
            target.image = image
        bpy.ops.object.bake(type=kind, pass_filter={"COLOR"}, uv_layer=_UV, margin=2 * _MARGIN, margin_type="EXTEND")
        write_picture(path, image_pixels(image))
        saved = workspace.temporary(bpy.data.images.load(str(path)))
        present(saved.colorspace_settings).is_data = kind == "NORMAL"
        return saved

    try:
        with workspace.showing([obj]):
            _unwrap(mesh, side)
            colour, normals = baked("DIFFUSE", "colour"), baked("NORMAL", "normals")
    except RuntimeError as error:
        raise UserError(f"Cannot bake '{source.name}' ({str(error).strip()}). Check its mesh, or hide it.") from None
    _keep_only_baked_layers(mesh)
    mesh.materials.clear()
    mesh.materials.append(workspace.temporary(_textured_material(stem.name, colour, normals)))


def _unwrap(mesh: Mesh, side: int) -> None:
    """Into a new layer, since a material's own coordinates may repeat and overlap."""
    mesh.uv_layers.active = mesh.uv_layers.new(name=_UV)
    vertices = data_arrays(mesh)[0]
    mesh.transform(Matrix.Scale(1000, 4))  # Blender takes very small faces for empty ones
    with _editing():  # Unsmoothed, each ledge of a shell would become an island, and their margins fill the texture
        bpy.ops.mesh.reveal()
        bpy.ops.mesh.select_all(action="SELECT")
        bpy.ops.mesh.vertices_smooth(factor=0.5, repeat=_SMOOTHING_STEPS)
        bpy.ops.uv.smart_project(angle_limit=np.radians(75), correct_aspect=False)
    mesh.vertices.foreach_set("co", vertices.ravel())
    with _editing():
        bpy.ops.uv.select_all(action="SELECT")
        bpy.ops.uv.average_islands_scale()
        bpy.ops.uv.pack_islands(margin_method="ADD", margin=_MARGIN / side, shape_method="AABB")


@contextmanager
def _editing() -> Iterator[None]:
    bpy.ops.object.mode_set(mode="EDIT")
    try:
        yield
    finally:
        bpy.ops.object.mode_set(mode="OBJECT")


def _keep_only_baked_layers(mesh: Mesh) -> None:
    """Viewers would multiply the texture by any vertex colours."""
    for name in [layer.name for layer in (*mesh.uv_layers, *mesh.color_attributes) if layer.name != _UV]:
        mesh.attributes.remove(mesh.attributes[name])
    mesh.uv_layers[_UV].active = mesh.uv_layers[_UV].active_render = True


def _textured_material(name: str, colour: Image, normals: Image) -> Material:
    material = bpy.data.materials.new(name)
    tree = empty_node_tree(material)
    surface, output, relief = (
        tree.nodes.new(f"ShaderNode{kind}") for kind in ("BsdfPrincipled", "OutputMaterial", "NormalMap")
    )
    inputs = {socket.identifier: socket for socket in present(surface.inputs)}
    for image, socket in ((colour, inputs["Base Color"]), (normals, present(relief.inputs)[1])):
        node = as_type(tree.nodes.new("ShaderNodeTexImage"), bpy.types.ShaderNodeTexImage)
        node.image = image
        tree.links.new(present(node.outputs)[0], socket)
    set_socket(inputs["Roughness"], _ROUGHNESS)
    tree.links.new(present(relief.outputs)[0], inputs["Normal"])
    tree.links.new(present(surface.outputs)[0], present(output.inputs)[0])
    return material
