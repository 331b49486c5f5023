"""Views that suit a subject of a few centimetres."""

from collections.abc import Iterator

from bpy.types import Area, RegionView3D, SpaceView3D, Window
from mathutils import Euler, Quaternion, Vector

from ..narrowing import Context, as_type, current_context, present

FROM_ABOVE = Euler((0, 0, 0)).to_quaternion()
OBLIQUE = Euler((0.9, 0, 0.35)).to_quaternion()
_NEAREST = 0.002  # Metres
_SENSOR_MM = 72  # Of every 3D view


def areas(*types: str) -> Iterator[tuple[Window, Area]]:
    """Each open editor of these types, after its window."""
    for window in current_context().window_manager.windows:
        yield from ((window, area) for area in window.screen.areas if area.type in types)


def space_of(area: Area) -> SpaceView3D:
    return as_type(area.spaces.active, SpaceView3D)


def view_of(area: Area) -> RegionView3D:
    return present(space_of(area).region_3d)


def redraw() -> None:
    for _, area in areas("VIEW_3D", "IMAGE_EDITOR"):
        area.tag_redraw()


def redraw_sidebars() -> None:
    for _, area in areas("VIEW_3D"):
        next(region for region in area.regions if region.type == "UI").tag_redraw()


def look_at(context: Context, centre: Vector, width: float, rotation: Quaternion) -> None:
    """Fill the 3D view that the user is in with something so many metres wide."""
    area = context.area
    if not area or area.type != "VIEW_3D":
        return
    space = space_of(area)
    space.clip_start = min(space.clip_start, _NEAREST)
    if space.shading.color_type == "MATERIAL":  # Solid shading would show every shell plain grey
        space.shading.color_type = "TEXTURE"
    view = view_of(area)
    if view.view_perspective == "CAMERA":
        view.view_perspective = "PERSP"
    view.view_rotation = rotation
    frame_extent(area, centre, width)


def visible_extent(area: Area) -> tuple[Vector, float]:
    """The centre and width of what a 3D view shows between its toolbar and its sidebar."""
    view, (width, aside) = view_of(area), _uncovered_region(area)
    return view.view_location + aside * view.view_distance, width * view.view_distance


def frame_extent(area: Area, centre: Vector, metres: float) -> None:
    view, (width, aside) = view_of(area), _uncovered_region(area)
    view.view_distance = metres / width
    view.view_location = centre - aside * view.view_distance


def _uncovered_region(area: Area) -> tuple[float, Vector]:
    """The size of the part that no panel covers and its offset from the middle, at a distance of one."""
    space, regions = space_of(area), {region.type: region for region in area.regions}
    whole = regions["WINDOW"]
    overlap = current_context().preferences.system.use_region_overlap
    left, right = (regions[name].width * overlap for name in ("TOOLS", "UI"))
    pixel = _SENSOR_MM / space.lens / max(whole.width, whole.height)
    size = max(min(whole.width - left - right, whole.height), whole.width / 4)
    return size * pixel, view_of(area).view_rotation @ Vector(((left - right) / 2 * pixel, 0, 0))
