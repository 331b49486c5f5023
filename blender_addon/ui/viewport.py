"""Views that suit a subject of a few centimetres."""

from collections.abc import Iterator, Sequence
from typing import Any

import bpy
from mathutils import Euler, Vector

FROM_ABOVE = Euler((0, 0, 0)).to_quaternion()
OBLIQUE = Euler((0.9, 0, 0.35)).to_quaternion()
_NEAREST = 0.002  # Metres
_SENSOR_MM = 72  # Of every 3D view


def areas(*types: str) -> Iterator[tuple[Any, Any]]:
    """Each open editor of these types, after its window."""
    for window in bpy.context.window_manager.windows:
        yield from ((window, area) for area in window.screen.areas if area.type in types)


def redraw() -> None:
    for _, area in areas("VIEW_3D", "IMAGE_EDITOR"):
        area.tag_redraw()


def redraw_sidebars() -> None:
    for _, area in areas("VIEW_3D"):
        next(region for region in area.regions if region.type == "UI").tag_redraw()


def look_at(context: Any, centre: Sequence[float], width: float, rotation: Any) -> None:
    """Fill the 3D view that the user is in with something so many metres wide."""
    area = context.area
    if not area or area.type != "VIEW_3D":
        return
    space = area.spaces.active
    space.clip_start = min(space.clip_start, _NEAREST)
    if space.shading.color_type == "MATERIAL":  # Solid shading would show every shell plain grey
        space.shading.color_type = "TEXTURE"
    view = space.region_3d
    if view.view_perspective == "CAMERA":
        view.view_perspective = "PERSP"
    view.view_rotation = rotation
    show_subject(area, Vector(centre), width)


def subject(area: Any) -> tuple[Any, float]:
    """The centre and width of what a 3D view shows between its toolbar and its sidebar."""
    view, (width, aside) = area.spaces.active.region_3d, _clear_part(area)
    return view.view_location + aside * view.view_distance, width * view.view_distance


def show_subject(area: Any, centre: Any, metres: float) -> None:
    view, (width, aside) = area.spaces.active.region_3d, _clear_part(area)
    view.view_distance = metres / width
    view.view_location = centre - aside * view.view_distance


def _clear_part(area: Any) -> tuple[float, Any]:
    """The size of the part that no panel covers and its offset from the middle, at a distance of one."""
    space, regions = area.spaces.active, {region.type: region for region in area.regions}
    whole = regions["WINDOW"]
    overlap = bpy.context.preferences.system.use_region_overlap
    left, right = (regions[name].width * overlap for name in ("TOOLS", "UI"))
    pixel = _SENSOR_MM / space.lens / max(whole.width, whole.height)
    size = max(min(whole.width - left - right, whole.height), whole.width / 4)
    return size * pixel, space.region_3d.view_rotation @ Vector(((left - right) / 2 * pixel, 0, 0))
