"""The frame's water in Material Preview and Rendered shading.

A box that renders never see absorbs and glows as the water does. The scene's black and white levels stand in for the
daylight's colour and the camera's exposure. What this replaces is kept in the scene, and is back before a save.
"""

from dataclasses import replace
from typing import Any

import bmesh
import bpy
import numpy as np
from bpy.types import Collection, Material, Object, Scene, View3DShading

from ...shared.layout import frame_conditions
from ...shared.optics import to_linear
from ...shared.settings import Settings
from ...shared.view import pixel_centres
from ...shared.water import Conditions, submerge
from ..frame import develop
from ..materials import empty_node_tree
from ..narrowing import present, set_socket
from ..objects import new_object
from ..ownership import GENERATED, marked
from ..scene import DISTANCE, reef_collection, reef_world
from ..shots import Shot
from .freshness import AFTER_RENDER, digest
from .preview import Preview, shrunk
from .properties import state_of
from .viewport import areas, space_of

_RECORD = "oysterforge_viewport_water"
_NAME = "Viewport water"
_PROBE_SIDE = 64
_VIEW = {"look": "None", "view_transform": "Standard", "exposure": 0.0, "gamma": 1.0, "use_curve_mapping": True}
_LEVELS = ("black_level", "white_level")
_REACH = 8  # Of the box to each side, in distances from the camera to the reef
_probe: Preview | None = None  # A small render, from which the camera's automatic exposure is known


def is_current(scene: Scene) -> bool:
    record = scene.get(_RECORD, {})
    return record.get("digest", "") == _digest(scene) and record.get("box", True) is not None


def update(scene: Scene, settings: Settings, may_render: bool) -> None:
    """Show the water if a view calls for it, and otherwise take it away."""
    global _probe
    wanted, collection = _digest(scene), reef_collection(scene)
    if not wanted or not collection:
        remove(scene)
        return
    if not _probe or _probe.is_outdated(scene):
        if not may_render:
            return
        _probe = Preview.of_scene(scene, shrunk(settings, _PROBE_SIDE).changed({"render.denoise": False}))
    show(scene, collection, _probe, settings)
    scene[_RECORD]["digest"] = wanted
    for shading in _shadings(scene, "MATERIAL"):
        shading.use_scene_lights = shading.use_scene_world = True


def give_up(scene: Scene) -> None:
    """Until the settings change again."""
    remove(scene)
    if wanted := _digest(scene):
        scene[_RECORD] = {"digest": wanted}


def show(scene: Scene, collection: Collection, probe: Preview, settings: Settings) -> None:
    ((index, shot),) = probe.shots.items()
    # The box has no patches of light or shade, and levels are best matched on a clean picture.
    plain = {"water.shadow_share": 0, "water.caustics": 0, "water.particles": 0, "camera.quality": 100}
    settings = probe.with_effects_of(settings).changed(plain | {"camera.noise": 0})
    conditions = frame_conditions(settings, index)
    veil, hazy = _haze(shot, conditions)
    record = _replace_view(scene)
    if not record.get("box"):
        record["box"] = _new_box(collection)
    box, distance = record["box"], collection.get(DISTANCE, shot.distance)
    box.location = (shot.view.position - (0, 0, 0.85 * distance)).tolist()
    box.scale = (_REACH * distance, _REACH * distance, distance)
    _set_medium(present(box.active_material), conditions.extinction, veil)
    scene.world = reef_world(conditions.sky)
    curves = present(present(scene.view_settings).curve_mapping)
    curves.black_level, curves.white_level = _levels(hazy, to_linear(develop(shot, settings, index).image / 255))
    curves.update()


def remove(scene: Scene) -> None:
    if _RECORD not in scene:
        return
    record, view = scene[_RECORD], present(scene.view_settings)
    if "view" in record:
        for name in _LEVELS:
            setattr(view.curve_mapping, name, record[name].to_list())
        for name in reversed(_VIEW):  # The looks on offer depend on the transform
            setattr(view, name, record["view"][name])
        scene.world = record.get("world")
        for shading in _shadings(scene, "MATERIAL", "SOLID", "WIREFRAME", "RENDERED"):
            shading.use_scene_lights = shading.use_scene_world = False
    box = record.get("box")
    del scene[_RECORD]
    if box:
        bpy.data.batch_remove([box, box.data, box.active_material])


@bpy.app.handlers.persistent
def remove_everywhere(*_: object) -> None:
    for scene in (scene for scene in bpy.data.scenes if not scene.library):
        remove(scene)


def _digest(scene: Scene) -> str:
    """Of all that the water's look depends on. Empty if no view shows it."""
    state, shadings = state_of(scene), _shadings(scene, "MATERIAL", "RENDERED")
    if not (shadings and state.show_water and reef_collection(scene) and scene.camera) or scene.library:
        return ""
    return digest(scene, AFTER_RENDER, state.scattered_with, [shading.type for shading in shadings])


def _shadings(scene: Scene, *types: str) -> list[View3DShading]:
    shadings = (space_of(area).shading for window, area in areas("VIEW_3D") if window.scene == scene)
    return [shading for shading in shadings if shading.type in types]


def _replace_view(scene: Scene) -> Any:
    """Returns the record of what was there."""
    if "view" not in scene.get(_RECORD, {}):
        view = present(scene.view_settings)
        before: dict[str, Any] = {"view": {name: getattr(view, name) for name in _VIEW}}
        for name, value in _VIEW.items():
            setattr(view, name, value)
        before |= {name: getattr(view.curve_mapping, name)[:] for name in _LEVELS}
        scene[_RECORD] = before | ({"world": scene.world} if scene.world else {})
    return scene[_RECORD]


def _haze(shot: Shot, conditions: Conditions) -> tuple[np.ndarray, np.ndarray]:
    """The glow of endless water that gives the frame's amount of haze, and the (H, W, 3) view through it."""
    view, colour = shot.view, shot.passes.colour
    offsets = view.rays(pixel_centres(view.width, view.height)) * shot.passes.depth[..., None]
    white_light = replace(conditions, daylight=np.ones(3))
    submerged = submerge(colour, offsets, view.position, white_light, np.random.default_rng(0))
    transmission = np.exp(-np.linalg.norm(offsets, axis=-1, keepdims=True) * conditions.extinction)
    veil = (submerged - colour * transmission).mean((0, 1)) / np.maximum(1 - transmission.mean((0, 1)), 1e-6)
    return veil.clip(0), colour * transmission + veil * (1 - transmission)


def _levels(seen: np.ndarray, wanted: np.ndarray) -> tuple[list[float], list[float]]:
    """The black and white levels that bring each channel's dark and light tones to those that are wanted."""
    (low, high), (new_low, new_high) = (np.percentile(picture, (10, 90), axis=(0, 1)) for picture in (seen, wanted))
    span = np.maximum(high - low, 1e-4) / np.maximum(new_high - new_low, 1e-4)
    black = low - new_low * span
    return black.tolist(), (black + span).tolist()


def _new_box(collection: Collection) -> Object:
    mesh, cube = marked(bpy.data.meshes.new(_NAME)), bmesh.new()
    bmesh.ops.create_cube(cube, size=2)
    cube.to_mesh(mesh)
    cube.free()
    mesh.materials.append(_new_medium())
    box = marked(new_object(_NAME, mesh, collection))
    box.hide_render, box.hide_select, box.display_type = True, True, "BOUNDS"
    return box


def _new_medium() -> Material:
    material = bpy.data.materials.new(_NAME)
    material[GENERATED] = True
    tree = empty_node_tree(material)
    kinds = "VolumeAbsorption", "Emission", "AddShader", "LightPath", "MixShader", "OutputMaterial"
    absorption, glow, both, ray, seen, output = (tree.nodes.new(f"ShaderNode{kind}") for kind in kinds)
    # Only the camera's rays meet it, since a frame is lit as if dry.
    for source, target, place in (
        (absorption, both, 0),
        (glow, both, 1),
        (ray, seen, 0),
        (both, seen, 2),
        (seen, output, 1),
    ):
        tree.links.new(present(source.outputs)[0], present(target.inputs)[place])
    return material


def _set_medium(material: Material, extinction: np.ndarray, veil: np.ndarray) -> None:
    inputs = {node.type: present(node.inputs) for node in present(material.node_tree).nodes}
    density = max(float(extinction.max()), 1e-6)
    for kind, colour in (("VOLUME_ABSORPTION", 1 - extinction / density), ("EMISSION", veil * extinction / density)):
        set_socket(inputs[kind][0], (*colour.tolist(), 1))
        set_socket(inputs[kind][1], density)
