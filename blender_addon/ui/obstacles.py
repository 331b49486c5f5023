"""The user's objects that would spoil a reef, such as a new file's cube. They are hidden only if the user agrees."""

from typing import Any

import numpy as np
from mathutils import Vector

from ...shared.mesh import transformed
from ..objects import STATE, own_rendered_objects, world_pose
from .storage import stored_value

_REEF_HEART = np.array([(-0.2, -0.2, 0.05), (0.2, 0.2, 0.15)])  # Metres


def covers(scene: Any) -> list[Any]:
    """Meshes that enclose the place where the reef grows."""
    if stored_value(scene, "seabed.surface"):
        return []
    return [obj for obj in own_rendered_objects() if obj.type == "MESH" and STATE not in obj and _encloses_reef(obj)]


def obstacles(scene: Any) -> list[Any]:
    """The covers, and the lights: a new file's lamp would shine through all water."""
    return covers(scene) + [obj for obj in own_rendered_objects() if obj.type == "LIGHT"]


def warning(scene: Any) -> str:
    found = covers(scene)
    return f"The reef is inside {names(found)}. Hide that in renders, move it or delete it." if found else ""


def hide(objects: list[Any]) -> None:
    for obj in objects:
        obj.hide_render = True
        if obj.visible_get():
            obj.hide_set(True)


def names(objects: list[Any], most: int = 3) -> str:
    more = f" and {len(objects) - most} more" if len(objects) > most else ""
    return ", ".join(obj.name for obj in objects[:most]) + more


def _encloses_reef(obj: Any) -> bool:
    corners = transformed(np.array(obj.bound_box), world_pose(obj))
    if (corners.min(0) > _REEF_HEART[0]).any() or (corners.max(0) < _REEF_HEART[1]).any():
        return False
    inwards = obj.matrix_world.inverted_safe()
    above_reef, up = inwards @ Vector((0, 0, _REEF_HEART[0, 2])), inwards.to_3x3() @ Vector((0, 0, 1))
    try:
        return obj.ray_cast(above_reef, up)[0]  # A tank that is open at the top is no cover
    except RuntimeError:  # Disabled in viewports, it has no mesh to ask
        return True
