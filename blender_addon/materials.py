"""Shell, seabed and clutter materials. Diffuse only: under water, shells hardly shine."""

from pathlib import Path

import bpy
from bpy.types import Image, Material, NodeOutputs, NodeSocket, NodeTree, World

from ..shared.textures import seabed_texture, shell_texture
from .narrowing import present, set_socket
from .ownership import GENERATED
from .pictures import fill_image, read_photo

PAINT = "Paint"
_TEXTURE_KEY = "oysterforge_texture"
_MOST_IDLE_TEXTURES = 48
_Input = NodeSocket | float | tuple[float, ...] | None  # A link, a value, or the default
_PROCEDURAL = {"shell": shell_texture, "seabed": seabed_texture}


def texture(kind: str, source: Path | int) -> Image:
    """The Blender image of a photo or of a procedural variant. It is packed, so a saved file reopens whole."""
    key = f"{kind} {source} {source.stat().st_mtime_ns if isinstance(source, Path) else ''}"
    for image in bpy.data.images:
        if image.get(_TEXTURE_KEY) == key:
            return image
    pixels = read_photo(source, 1024) if isinstance(source, Path) else _PROCEDURAL[kind](source)
    name = source.stem if isinstance(source, Path) else source
    image = bpy.data.images.new(f"Oysterforge {kind} {name}", pixels.shape[1], pixels.shape[0])
    fill_image(image, pixels)
    image.pack()
    image[_TEXTURE_KEY] = key
    return image


def drop_spare_textures() -> None:
    """Bounds memory with a large folder of photos. Call it before fetching any: a fetched one has no user yet."""
    idle = [image for image in bpy.data.images if _TEXTURE_KEY in image and not image.users]
    bpy.data.batch_remove(idle[_MOST_IDLE_TEXTURES:])


class _Graph:
    """A new material's nodes. Sockets are found by position, since their names follow the interface language."""

    def __init__(self, name: str) -> None:
        self.material = bpy.data.materials.new(name)
        self.material[GENERATED] = True
        self.tree = empty_node_tree(self.material)

    def node(self, kind: str, *inputs: _Input, **properties: object) -> NodeOutputs:
        node = self.tree.nodes.new(f"ShaderNode{kind}")
        node.location = (200 * len(self.tree.nodes), 0)
        for name, value in properties.items():
            setattr(node, name, value)
        for socket, value in zip(node.inputs, inputs, strict=False):
            if isinstance(value, NodeSocket):
                self.tree.links.new(value, socket)
            elif value is not None:
                set_socket(socket, value)
        return node.outputs

    def mix(self, factor: _Input, first: _Input, second: _Input, blend: str = "MIX") -> NodeSocket:
        return self.node("MixRGB", factor, first, second, blend_type=blend)[0]

    def finish(self, colour: NodeSocket, height: NodeSocket, bump: float) -> Material:
        outputs = self.node("BsdfDiffuse", colour)
        if bump:
            relief = self.node("Bump", bump, 0.008)[0]
            self.tree.links.new(height, next(s for s in present(relief.node).inputs if s.identifier == "Height"))
            self.tree.links.new(relief, next(s for s in present(outputs[0].node).inputs if s.identifier == "Normal"))
        self.node("OutputMaterial", outputs[0])
        return self.material


def empty_node_tree(owner: Material | World) -> NodeTree:
    if bpy.app.version < (5, 0):
        owner.use_nodes = True
    tree = present(owner.node_tree)
    tree.nodes.clear()
    return tree


def seabed_material(image: Image, bump: float, mirrored: bool) -> Material:
    """`mirrored` hides the seams of a photo that does not tile."""
    graph = _Graph("Oysterforge seabed")
    colour = graph.node("TexImage", image=image, extension="MIRROR" if mirrored else "REPEAT")[0]
    return graph.finish(colour, colour, bump)


def shell_material(image: Image, silt_image: Image, bump: float) -> Material:
    """A texture under the mesh's paint, tinted by the object's colour, whose alpha is how free of silt it is."""
    graph = _Graph("Oysterforge shell")
    silt = graph.node("TexImage", image=silt_image, extension="MIRROR")[0]
    shell = graph.node("TexImage", image=image)[0]
    graph.tree.nodes.active = shell.node  # What solid shading shows
    paint = graph.node("VertexColor", layer_name=PAINT)
    info = {socket.identifier: socket for socket in graph.node("ObjectInfo")}
    clean = graph.mix(1, graph.mix(paint[1], shell, paint[0]), info["Color"], "MULTIPLY")
    # Silt settles first on what faces up, and last on overhangs.
    upward = graph.node("SeparateXYZ", graph.node("NewGeometry")[1])[2]
    exposure = graph.node("MapRange", upward, -1.0, 0.8, 0.45, 1.15)[0]
    amount = graph.node("Math", 1, info["Alpha"], operation="SUBTRACT")[0]
    cover = graph.node("Math", amount, exposure, operation="MULTIPLY", use_clamp=True)[0]
    return graph.finish(graph.mix(cover, clean, silt), shell, bump)
