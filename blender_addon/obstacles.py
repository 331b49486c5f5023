"""The user's objects that would spoil a reef, such as a new file's cube. They are hidden only if the user agrees."""

import numpy as np
from bpy.types import Object, Scene
from mathutils import Vector

from ..shared.errors import first_few
from ..shared.mesh import transformed
from ..shared.settings import Settings
from .cameras import keyframed_camera, path_length
from .objects import STATE, own_rendered_objects, world_pose
from .storage import stored_value

_REEF_CENTRE_BOX = np.array([(-0.2, -0.2, 0.05), (0.2, 0.2, 0.15)])  # Metres


def enclosing_meshes(scene: Scene) -> list[Object]:
    """Meshes that enclose the place where the reef grows."""
    if stored_value(scene, "seabed.surface"):
        return []
    return [obj for obj in own_rendered_objects() if obj.type == "MESH" and STATE not in obj and _encloses_reef(obj)]


def obstacles(scene: Scene) -> list[Object]:
    """Enclosing meshes and lights: a new file's lamp would shine through all water."""
    return enclosing_meshes(scene) + [obj for obj in own_rendered_objects() if obj.type == "LIGHT"]


def warning(scene: Scene) -> str:
    found = enclosing_meshes(scene)
    return f"The reef is inside {names(found)}. Hide that in renders, move it or delete it." if found else ""


def own_oysters() -> list[Object]:
    """Such as one that was added to try the sliders, or a duplicate. A batch would show them in every frame."""
    return [obj for obj in own_rendered_objects() if STATE in obj]


def batch_warnings(scene: Scene, settings: Settings) -> list[str]:
    warnings = [] if settings.seabed.surface else [warning(scene)]
    if found := own_oysters():
        warnings.append(f"Every frame holds your {names(found)}. Hide that in renders, unless it should.")
    if (poses := path_length(scene, settings)) and poses > settings.batch.count:
        warnings.append(
            f"The camera's path has {poses} poses. Raise the count from {settings.batch.count} to render them all."
        )
    if not settings.camera.object and (camera := keyframed_camera(scene, settings)):
        warnings.append(
            f"The transect does not use the keyframed '{camera.name}'. Choose it as camera.object to fly it."
        )
    return [text for text in warnings if text]


def hide(objects: list[Object]) -> None:
    for obj in objects:
        obj.hide_render = True
        if obj.visible_get():
            obj.hide_set(True)


def names(objects: list[Object]) -> str:
    return first_few([obj.name for obj in objects])


def _encloses_reef(obj: Object) -> bool:
    corners = transformed(np.array(obj.bound_box), world_pose(obj))
    if (corners.min(0) > _REEF_CENTRE_BOX[0]).any() or (corners.max(0) < _REEF_CENTRE_BOX[1]).any():
        return False
    inwards = obj.matrix_world.inverted_safe()
    above_reef, up = inwards @ Vector((0, 0, _REEF_CENTRE_BOX[0, 2])), inwards.to_3x3() @ Vector((0, 0, 1))
    try:
        return obj.ray_cast(above_reef, up)[0]  # A tank that is open at the top does not enclose it
    except RuntimeError:  # Disabled in viewports, it has no mesh to ask
        return True
