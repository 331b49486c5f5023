"""Shell, seabed and clutter materials."""

from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Image, Material, NodeOutputs, NodeSocket, NodeTree, World

from ..shared.optics import to_linear
from ..shared.settings import Shell
from ..shared.textures import PROCEDURAL
from .narrowing import as_type, present, set_socket
from .ownership import GENERATED
from .pictures import fill_image, read_photo

PAINT = "Paint"
_TEXTURE_KEY = "oysterforge_texture"
_MEAN_KEY = "oysterforge_mean"
_PHOTO_KEY = "oysterforge_photo"
_MOST_IDLE_PHOTOS = 40
_SILT_ON_A_SHELL = 0.35  # Share of the silt's texture that spans one shell
_BUMP_HEIGHT = 0.0012  # Metres, where a texture is twice as bright as its mean
_Input = NodeSocket | float | tuple[float, ...] | None  # A link, a value, or the default


def texture(kind: str, source: Path | int) -> Image:
    """The Blender image of a photo or of a procedural variant. It is packed, so a saved file reopens whole."""
    key = f"{kind} {source} {source.stat().st_mtime_ns if isinstance(source, Path) else ''}"
    for image in bpy.data.images:
        if image.get(_TEXTURE_KEY) == key and _MEAN_KEY in image:
            return image
    pixels = read_photo(source, 1024) if isinstance(source, Path) else PROCEDURAL[kind][0](source)
    name = source.stem if isinstance(source, Path) else source
    image = bpy.data.images.new(f"Oysterforge {kind} {name}", pixels.shape[1], pixels.shape[0])
    fill_image(image, pixels)
    image.pack()
    image[_TEXTURE_KEY], image[_MEAN_KEY] = key, to_linear(pixels[::4, ::4] / 255).mean((0, 1)).tolist()
    image[_PHOTO_KEY] = isinstance(source, Path)
    return image


def _mean_colour(image: Image) -> np.ndarray:
    return np.array(image[_MEAN_KEY])


def texture_sources(kind: str, photos: list[Path]) -> list[Path] | list[int]:
    return photos or list(range(PROCEDURAL[kind][1]))


def shell_texture_kind(shell: Shell) -> str:
    return "shell" if shell.sculpted else "stacked shell"


def drop_spare_textures() -> None:
    """Bounds memory with a large folder of photos. Call it before fetching any: a fetched one has no user yet."""
    idle = [image for image in bpy.data.images if image.get(_PHOTO_KEY) and not image.users]
    bpy.data.batch_remove(idle[_MOST_IDLE_PHOTOS:])


@dataclass(frozen=True)
class Finish:
    """What all the surfaces of a frame have in common."""

    bump: float
    gloss: float = 0
    silt: float = 0
    silt_image: Image | None = None
    relief: float = 1  # Height of the textures' bumps, over the usual


class _Graph:
    """A new material's nodes. Sockets are found by position, since their names follow the interface language."""

    def __init__(self, name: str, mean: np.ndarray) -> None:
        self.material = bpy.data.materials.new(name)
        self.material[GENERATED] = True
        self.mean = mean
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

    def math(self, operation: str, *inputs: _Input, clamp: bool = False) -> NodeSocket:
        return self.node("Math", *inputs, operation=operation, use_clamp=clamp)[0]

    def image(self, image: Image, extension: str = "REPEAT", scale: float = 1) -> NodeSocket:
        colour = self.node("TexImage", image=image, extension=extension)[0]
        as_type(colour.node, bpy.types.ShaderNodeTexImage).texture_mapping.scale = (scale, scale, 1)
        self.tree.nodes.active = self.tree.nodes.active or colour.node  # What solid shading shows
        return colour

    def covered(self, colour: NodeSocket, height: NodeSocket, finish: Finish, silt_scale: float) -> Material:
        """Tinted by the object's colour, whose alpha is how free of silt it is."""
        info = {socket.identifier: socket for socket in self.node("ObjectInfo")}
        colour = self.mix(1, colour, info["Color"], "MULTIPLY")
        if finish.silt and finish.silt_image:
            silt = self.image(finish.silt_image, "MIRROR", silt_scale)
            # Silt settles first on what faces up and in dark hollows, and last on overhangs.
            upward = self.node("SeparateXYZ", self.node("NewGeometry")[1])[2]
            exposure = self.math("SUBTRACT", self.node("MapRange", upward, -0.8, 0.7, 0.7, 1.6)[0], height)
            cover = self.math("MULTIPLY", self.math("SUBTRACT", 1, info["Alpha"]), exposure, clamp=True)
            colour = self.mix(cover, colour, silt)
            self.mean = self.mean + (_mean_colour(finish.silt_image) - self.mean) * finish.silt
            height = silt if finish.silt > 0.4 else height  # One of them, since a bump looks up its texture thrice
        return self.output(colour, height, finish)

    def output(self, colour: NodeSocket, height: NodeSocket, finish: Finish) -> Material:
        lobes = [self.node("BsdfDiffuse", colour)[0]]
        shader = lobes[0]
        if finish.gloss:
            lobes.append(self.node("BsdfAnisotropic", (1, 1, 1, 1), 0.4 - 0.22 * finish.gloss)[0])
            shader = self.node("MixShader", 0.07 * finish.gloss, *lobes)[0]
        if finish.bump:
            relief = self.node("Bump", finish.bump, _BUMP_HEIGHT * finish.relief / max(self.mean.mean(), 0.05))[0]
            self.tree.links.new(height, _input(relief, "Height"))
            for lobe in lobes:
                self.tree.links.new(relief, _input(lobe, "Normal"))
            # Light that bounces needs only the mean colour, and Cycles skips the branch that a ray does not take.
            plain = self.node("BsdfDiffuse", (*self.mean, 1))[0]
            shader = self.node("MixShader", self.node("LightPath")[0], plain, shader)[0]
        self.node("OutputMaterial", shader)
        return self.material


def _input(output: NodeSocket, identifier: str) -> NodeSocket:
    return next(socket for socket in present(output.node).inputs if socket.identifier == identifier)


def empty_node_tree(owner: Material | World) -> NodeTree:
    if bpy.app.version < (5, 0):
        owner.use_nodes = True
    tree = present(owner.node_tree)
    tree.nodes.clear()
    return tree


def seabed_material(image: Image, finish: Finish, mirrored: bool) -> Material:
    """`mirrored` hides the seams of a photo that does not tile."""
    graph = _Graph("Oysterforge seabed", _mean_colour(image))
    colour, paint = graph.image(image, "MIRROR" if mirrored else "REPEAT"), graph.node("VertexColor", layer_name=PAINT)
    # Silt lightens the crevices of a reef.
    dark = graph.math("MULTIPLY", paint[1], 1 - finish.silt**6)
    return graph.output(graph.mix(dark, colour, paint[0]), colour, finish)


def shell_material(image: Image, finish: Finish) -> Material:
    """A texture under the mesh's paint."""
    graph = _Graph("Oysterforge shell", 0.8 * _mean_colour(image))
    shell, paint = graph.image(image), graph.node("VertexColor", layer_name=PAINT)
    return graph.covered(graph.mix(paint[1], shell, paint[0]), shell, finish, _SILT_ON_A_SHELL)


def clutter_material(image: Image, finish: Finish) -> Material:
    """A texture that keeps its pattern, and takes on the colour of the mesh's paint."""
    graph = _Graph("Oysterforge clutter", 0.7 * _mean_colour(image))
    pattern, paint = graph.image(image, "MIRROR"), graph.node("VertexColor", layer_name=PAINT)
    tinted = graph.mix(1, paint[0], graph.math("DIVIDE", pattern, max(_mean_colour(image).mean(), 0.01)), "MULTIPLY")
    return graph.covered(graph.mix(paint[1], pattern, tinted), pattern, finish, 1)
