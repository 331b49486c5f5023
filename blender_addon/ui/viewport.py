"""Views that suit a subject of a few centimetres."""

from collections.abc import Iterator
from contextlib import contextmanager

from bpy.types import Area, Region, RegionView3D, SpaceView3D, Window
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


@contextmanager
def camera_views_kept() -> Iterator[None]:
    """Blender leaves the camera view when its camera is replaced."""
    views = [view for _, area in areas("VIEW_3D") if (view := view_of(area)).view_perspective == "CAMERA"]
    try:
        yield
    finally:
        for view in views:
            view.view_perspective = "CAMERA"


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


def look_through_camera(area: Area, aspect: float) -> None:
    """With the frame, whose width over its height is `aspect`, between the toolbar and the sidebar."""
    view, (whole, left, right) = view_of(area), _panels(area)
    view.view_perspective = "CAMERA"
    share = 0.9 * min(max(whole.width - left - right, whole.width / 4), whole.height * aspect) / whole.width
    view.view_camera_zoom = 50 * (2 * share**0.5 - 2**0.5)  # The inverse of Blender's own curve
    view.view_camera_offset = ((right - left) / (4 * share * whole.width), 0)


def visible_extent(area: Area) -> tuple[Vector, float]:
    """The centre and width of what a 3D view shows between its toolbar and its sidebar."""
    view, (width, aside) = view_of(area), _uncovered_region(area)
    return view.view_location + aside * view.view_distance, width * view.view_distance


def frame_extent(area: Area, centre: Vector, metres: float) -> None:
    view, (width, aside) = view_of(area), _uncovered_region(area)
    view.view_distance = metres / width
    view.view_location = centre - aside * view.view_distance


def _panels(area: Area) -> tuple[Region, int, int]:
    """The main region, and the pixels of it that the toolbar and the sidebar cover."""
    regions, overlap = {r.type: r for r in area.regions}, current_context().preferences.system.use_region_overlap
    return regions["WINDOW"], regions["TOOLS"].width * overlap, regions["UI"].width * overlap


def _uncovered_region(area: Area) -> tuple[float, Vector]:
    """The size of the part that no panel covers and its offset from the middle, at a distance of one."""
    space, (whole, left, right) = space_of(area), _panels(area)
    pixel = _SENSOR_MM / space.lens / max(whole.width, whole.height)
    size = max(min(whole.width - left - right, whole.height), whole.width / 4)
    return size * pixel, view_of(area).view_rotation @ Vector(((left - right) / 2 * pixel, 0, 0))
