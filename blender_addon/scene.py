"""A reef's layout as Blender objects, in a collection of their own."""

from collections.abc import Sequence
from pathlib import Path

import bpy
import numpy as np
from bpy.types import ID, Collection, Image, Material, Object, Scene, World
from mathutils import Euler, Matrix

from ..shared.clutter.scatter import KINDS
from ..shared.errors import UserError
from ..shared.layout import (
    Layout,
    draw_layout,
    frame_conditions,
    frame_settings,
    frame_time,
    frame_view,
    reef_number,
    stream,
)
from ..shared.mesh import Mesh
from ..shared.reef import Model, Placed
from ..shared.settings import Settings
from ..shared.water import Conditions
from .cameras import aim, timeline
from .materials import (
    Finish,
    clutter_material,
    drop_spare_textures,
    empty_node_tree,
    seabed_material,
    shell_material,
    shell_texture_kind,
    texture,
    texture_sources,
)
from .narrowing import as_type, present, set_socket
from .objects import OYSTER_ID, STATE, new_mesh_object, new_mesh_objects, new_object, rendered_collections
from .own_parts import Supplies, gather, own_turn
from .ownership import GENERATED, marked, remove_replaceable, replaceable

_SHELL_TEXTURES_A_FRAME = 4
_GROUND_MIXES = {"soft": ("mud", "mud", "sand"), "hard": ("rock", "rock", "gravel")}
# Properties of the reef's collection: a transect frame's time, and metres to the reef in the middle of the view
TIME, DISTANCE = "oysterforge_time", "oysterforge_distance"
_NAME = "Oysterforge reef"


def build_frame(scene: Scene, settings: Settings, index: int, supplies: Supplies | None = None) -> Layout:
    """Replace the generated reef by that of a frame. The user's own objects stay, and bad settings change nothing."""
    existing = reef_collection(scene)
    if existing and existing not in rendered_collections():
        raise UserError(f"The collection '{existing.name}' is disabled in renders. Enable it in the Outliner.")
    number, supplies = reef_number(settings, index), supplies or gather(scene, settings)
    if (path := supplies.own.trajectory) and index >= len(path.views):
        raise UserError(f"The camera's path has only {len(path.views)} poses. Choose a frame below that.")
    settings = frame_settings(settings, index)
    layout = draw_layout(settings, number, supplies.own)
    rng, finish_rng = (stream(settings, number, purpose) for purpose in ("materials", "finish"))
    drop_spare_textures()
    ground = str(finish_rng.choice(_GROUND_MIXES.get(settings.seabed.ground, [settings.seabed.ground])))
    seabed_image = _textures(ground, supplies.seabed_photos, 1, rng)[0]
    shell_images = _textures(shell_texture_kind(settings.shell), supplies.shell_photos, _SHELL_TEXTURES_A_FRAME, rng)
    silt_image, relief = seabed_image, finish_rng.uniform(0.7, 2)
    if finish_rng.random() < settings.shell.crust_share:
        silt_image, relief = _textures("crust", supplies.seabed_photos, 1, finish_rng)[0], 1.5 * relief
    elif not supplies.seabed_photos and ground not in _GROUND_MIXES["soft"]:
        silt_image = _textures("mud", [], 1, finish_rng)[0]
    finish = Finish(
        bump=settings.render.bump,
        gloss=finish_rng.uniform(*settings.shell.gloss),
        silt=rng.uniform(*settings.reef.silt),
        silt_image=silt_image,
        relief=relief,
    )
    tint = np.array(settings.shell.colour) * finish_rng.uniform(*settings.shell.shade)
    kinds = dict.fromkeys(KINDS[name].texture for name in layout.clutter)
    clutter_images = {kind: _textures(kind, [], 1, finish_rng)[0] for kind in kinds}

    collection = clear_reef(scene)
    if layout.seabed:
        material = seabed_material(seabed_image, finish, mirrored=bool(supplies.seabed_photos))
        marked(new_mesh_object("Seabed", layout.seabed, material, collection))
    if layout.oysters:
        materials = [shell_material(image, finish) for image in shell_images]
        _add_oysters(layout.oysters, materials, tint, finish.silt, collection, rng)
    clutter_materials = {kind: clutter_material(image, finish) for kind, image in clutter_images.items()}
    for name, mesh in layout.clutter.items():
        material = clutter_materials[KINDS[name].texture]
        obj = marked(new_mesh_object(name.replace("_", " ").capitalize(), mesh, material, collection))
        obj.color = (1, 1, 1, 1 - finish.silt * KINDS[name].silt)
    _place("Clutter", layout.own_clutter, [], collection)

    own_camera = settings.camera.object
    camera = (
        scene.objects[own_camera]
        if own_camera
        else _add("Reef camera", marked(bpy.data.cameras.new(_NAME)), collection)
    )
    scene.camera = camera
    collection[DISTANCE] = layout.distance
    move_camera(scene, settings, layout, index)
    _light(scene, collection, frame_conditions(settings, index), layout.distance)
    return layout


def move_camera(scene: Scene, settings: Settings, layout: Layout, index: int) -> None:
    """To where it is in a frame of the reef that the scene holds."""
    collection, time = present(reef_collection(scene)), frame_time(settings, layout, index)
    if time is None:
        collection.pop(TIME, None)
    else:
        collection[TIME] = time
    if not settings.camera.object:
        aim(present(scene.camera), frame_view(settings, layout, index))
    elif layout.trajectory:
        scene.frame_set(timeline(scene)[index])


def relight(scene: Scene, settings: Settings, index: int) -> None:
    """Replace the generated light by that of the water settings."""
    if (collection := reef_collection(scene)) and DISTANCE in collection:
        lights = [obj for obj in replaceable(collection) if obj.type == "LIGHT"]
        bpy.data.batch_remove([*lights, *(present(obj.data) for obj in lights if present(obj.data).users == 1)])
        _light(scene, collection, frame_conditions(settings, index), collection[DISTANCE])


def reef_collection(scene: Scene) -> Collection | None:
    return next((child for child in scene.collection.children_recursive if GENERATED in child), None)


def clear_reef(scene: Scene) -> Collection:
    """Remove what was generated in the reef's collection, and return it."""
    collection = reef_collection(scene)
    if not collection:
        collection = marked(bpy.data.collections.new(_NAME))
        scene.collection.children.link(collection)
    remove_replaceable(collection)
    data = bpy.data
    for stores in ((data.meshes, data.lights, data.cameras), (data.materials,)):  # The first free the second
        data.batch_remove([block for store in stores for block in store if not block.users and GENERATED in block])
    return marked(collection)


def reef_world(sky: float = 1) -> World:
    """An even white sky. The user's own world is left as it is, and this stands in for it during a render."""
    world = next((world for world in bpy.data.worlds if GENERATED in world), None)
    if not world:
        world = marked(bpy.data.worlds.new(_NAME))
        tree = empty_node_tree(world)
        background, output = tree.nodes.new("ShaderNodeBackground"), tree.nodes.new("ShaderNodeOutputWorld")
        tree.links.new(background.outputs[0], output.inputs[0])
        set_socket(background.inputs[0], (1, 1, 1, 1))
        present(world.cycles).sampling_method = "NONE"
    background = next(node for node in present(world.node_tree).nodes if node.type == "BACKGROUND")
    set_socket(background.inputs[1], sky)
    return world


def _light(scene: Scene, collection: Collection, conditions: Conditions, distance: float) -> None:
    """One lamp or one sun. With few samples, a second light would only add noise."""
    if conditions.lamp:
        spot = as_type(marked(bpy.data.lights.new(_NAME, "SPOT")), bpy.types.SpotLight)
        spot.spot_size, spot.spot_blend, spot.shadow_soft_size = 2.3, 1, distance / 20
        spot.energy = 60 * distance**2
        lamp = _add("Vehicle lamp", spot, collection)
        lamp.parent = scene.camera
        heading = conditions.sun_angles[1]
        lamp.location = (np.array([np.cos(heading), abs(np.sin(heading)), 0.2]) * distance * 0.35).tolist()
    else:
        sun = as_type(marked(bpy.data.lights.new(_NAME, "SUN")), bpy.types.SunLight)
        sun.energy = np.pi * conditions.sun_share / np.cos(conditions.sun_angles[0])
        sun.angle = 0.05 + min(conditions.turbidity, 1) * 0.6
        obj = _add("Sun", sun, collection)
        obj.rotation_euler, obj.location = Euler((conditions.sun_angles[0], 0, conditions.sun_angles[1])), (0, 0, 3)


def _textures(kind: str, photos: list[Path], count: int, rng: np.random.Generator) -> list[Image]:
    sources = texture_sources(kind, photos)
    return [texture(kind, sources[choice]) for choice in rng.permutation(len(sources))[:count]]


def _add_oysters(
    oysters: Sequence[Placed],
    materials: Sequence[Material],
    tint: np.ndarray,
    silt: float,
    collection: Collection,
    rng: np.random.Generator,
) -> None:
    chosen, colours = [], []
    for _ in oysters:
        chosen.append(materials[rng.integers(len(materials))])
        colours.append((*tint * rng.uniform(0.7, 1.25) * rng.uniform(0.93, 1.07, 3), 1 - silt * rng.uniform(0.8, 1)))
    for number, obj in enumerate(_place("Oyster", oysters, chosen, collection)):
        obj[STATE], obj[OYSTER_ID], obj.color = oysters[number].state, number + 1, colours[number]


def _place(stem: str, items: Sequence[Placed], materials: Sequence[Material], collection: Collection) -> list[Object]:
    """Generated meshes with these materials, or else copies of the user's models."""
    names = [f"{stem} {number:04d}" for number in range(1, len(items) + 1)]
    if meshes := [item.shape for item in items if isinstance(item.shape, Mesh)]:
        return [*map(marked, new_mesh_objects(names, meshes, materials, collection, [item.pose for item in items]))]
    models = [item.shape.name for item in items if isinstance(item.shape, Model)]
    sources = {name: bpy.data.objects[name] for name in set(models)}
    copies = [_copy(sources[model], name) for model, name in zip(models, names, strict=True)]
    for obj, model, item in zip(copies, models, items, strict=True):
        obj.matrix_world = Matrix((item.pose @ own_turn(sources[model])).tolist())
        collection.objects.link(obj)
    return copies


def _copy(source: Object, name: str) -> Object:
    obj = source.copy()  # Keeps its modifiers and materials, and shares its mesh
    obj.name, obj.parent, obj.hide_render, obj.hide_viewport = name, None, False, False
    obj.animation_data_clear()
    obj.constraints.clear()
    obj.pop(STATE, None)
    return marked(obj)


def _add(name: str, data: ID, collection: Collection) -> Object:
    return marked(new_object(name, data, collection))
