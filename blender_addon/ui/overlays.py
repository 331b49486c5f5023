"""What the add-on draws over the 3D view. It is only drawn, so it can reach neither a render nor the file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

import bpy
import gpu
import numpy as np
from bpy.types import Camera, Depsgraph, Object, RegionView3D, Scene, SpaceView3D
from gpu_extras.batch import batch_for_shader
from mathutils import Matrix, Vector

from ...shared.errors import UserError
from ...shared.labels import id_colours
from ...shared.shell import EVEN_KNOTS, HALVES, outline_points
from ..narrowing import Context, as_type, current_context, present
from ..objects import STATE, mesh_arrays, number_oysters
from ..scene import TIME, reef_collection
from ..storage import is_readable, scene_settings
from .framing import frame_outline
from .freshness import shown_frame
from .outline import HANDLE_COLOUR, outline_frame
from .properties import section_of, state_of
from .specimens import SEED, grow_specimen, shown_specimen
from .viewport_water import WET_SHADINGS, Haze, haze

CLASS_COLOURS = {"live": (0.2, 0.9, 0.3), "gaping": (1.0, 0.55, 0.1), "empty": (0.2, 0.55, 1.0)}
_LAYER_COLOUR, _CONTROL_COLOUR = (0.1, 0.8, 1.0), (1.0, 0.1, 0.3)
_HAZE_SHEETS = 48
_OPACITY = 0.7  # Some shading shows through
_surfaces: dict[int, gpu.types.GPUBatch] = {}  # Each oyster's triangles on the GPU, by its `session_uid`


def oyster_colours(scene: Scene) -> dict[Object, tuple[float, ...]]:
    """The sRGB colour of each oyster that the viewport should colour."""
    if state_of(scene).colouring == "OFF":
        return {}
    labels = section_of(scene, "labels")
    labelled = [state for state in CLASS_COLOURS if getattr(labels, state)]
    oysters = {i: obj for i, obj in number_oysters(scene).items() if obj[STATE] in labelled and not obj.hide_render}
    if state_of(scene).colouring == "CLASS":
        return {obj: CLASS_COLOURS[obj[STATE]] for obj in oysters.values()}
    colours = id_colours(np.array(list(oysters), int)) / 255
    return dict(zip(oysters.values(), map(tuple, colours.tolist()), strict=True))


def draw() -> None:
    context = current_context()
    if not as_type(context.space_data, SpaceView3D).overlay.show_overlays:
        return
    scene, state = context.scene, state_of(context.scene)
    gpu.state.blend_set("ALPHA")
    if as_type(context.space_data, SpaceView3D).shading.type in WET_SHADINGS and (water := haze(scene)):
        _draw_haze(water, present(context.region_data))
    _draw_colours(context)
    if present(context.region_data).view_perspective == "CAMERA" and reef_collection(scene):
        _draw_frame(scene)
    wanted = state.show_layers or state.show_controls or state.edit_outline
    if wanted and is_readable(scene) and (obj := shown_specimen(context)):
        _draw_splines(scene, obj)
    gpu.state.blend_set("NONE")


@bpy.app.handlers.persistent
def forget_changed_meshes(_: Scene, depsgraph: Depsgraph) -> None:
    for update in depsgraph.updates if _surfaces else ():
        if update.is_updated_geometry:
            _surfaces.pop(present(present(update.id).original).session_uid, None)


@bpy.app.handlers.persistent
def forget_meshes(*_: object) -> None:
    _surfaces.clear()


def _draw_haze(water: Haze, view: RegionView3D) -> None:
    """Thin sheets across the view, each of which tints what lies behind it."""
    if not water.density:
        return
    # Away from the camera, the middle of the view is as hazy as that of the frame.
    start = water.start + (view.view_distance - water.distance) * (view.view_perspective != "CAMERA")
    shader, corners = gpu.shader.from_builtin("UNIFORM_COLOR"), [(-1, -1, 0), (3, -1, 0), (-1, 3, 0)]
    sheet, projection = _gpu_batch(shader, "TRIS", corners), gpu.matrix.get_projection_matrix()
    gpu.state.depth_test_set("LESS")
    gpu.state.depth_mask_set(False)
    with _matrices_restored():
        gpu.matrix.load_projection_matrix(Matrix.Identity(4))
        for left in range(_HAZE_SHEETS, 0, -1):  # Each takes an equal share of the light
            depth = start - np.log((left - 0.5) / _HAZE_SHEETS) / water.density
            clip = projection @ Vector((0, 0, -max(depth, 1e-3), 1))
            gpu.matrix.load_matrix(Matrix.Translation((0, 0, np.clip(clip.z / clip.w, -1, 0.999999))))
            shader.uniform_float("color", (*water.colour, 1 / left))
            sheet.draw(shader)
    gpu.state.depth_mask_set(True)
    gpu.state.depth_test_set("NONE")


def _draw_colours(context: Context) -> None:
    colours = oyster_colours(context.scene)
    for gone in _surfaces.keys() - {obj.session_uid for obj in colours}:
        del _surfaces[gone]
    if not colours:
        return
    shader, depsgraph = gpu.shader.from_builtin("UNIFORM_COLOR"), context.evaluated_depsgraph_get()
    # A little nearer than the shells themselves, or the two would flicker.
    projection = gpu.matrix.get_projection_matrix()
    projection[2][3] += projection[2][3] * 1e-3 if present(context.region_data).is_perspective else -1e-6
    gpu.state.depth_test_set("LESS_EQUAL")
    with _matrices_restored():
        gpu.matrix.load_projection_matrix(projection)
        for obj, colour in colours.items():
            if obj.mode == "EDIT" or not obj.visible_get(viewport=as_type(context.space_data, SpaceView3D)):
                continue
            if obj.session_uid not in _surfaces:
                vertices, triangles = mesh_arrays(obj, depsgraph)
                _surfaces[obj.session_uid] = _gpu_batch(shader, "TRIS", vertices, triangles)
            with _matrices_restored():
                gpu.matrix.multiply_matrix(obj.matrix_world)
                shader.uniform_float("color", (*colour, _OPACITY))
                _surfaces[obj.session_uid].draw(shader)
    gpu.state.depth_test_set("NONE")


def _draw_frame(scene: Scene) -> None:
    camera = scene.camera
    if not camera or not isinstance(camera.data, Camera) or camera.data.type != "PERSP":
        return
    with suppress(UserError), _matrices_restored():  # The panel and the buttons report it
        gpu.matrix.multiply_matrix(camera.matrix_world.normalized())
        index = 0 if TIME in present(reef_collection(scene)) else shown_frame(scene)  # A transect has one lens
        outline = frame_outline(scene, scene_settings(scene), index)
        _draw_loops(outline * 10 * camera.data.clip_start, (*HANDLE_COLOUR, 0.9), 1.5)


def _draw_splines(scene: Scene, obj: Object) -> None:
    state, shell = state_of(scene), scene_settings(scene).shell
    oyster = grow_specimen(shell, obj[SEED])
    with _matrices_restored():
        gpu.matrix.multiply_matrix(obj.matrix_world)
        if state.show_layers:
            _draw_loops(oyster.layers, (*_LAYER_COLOUR, 0.9), 1.5)
        if state.show_controls:
            crosses = oyster.controls.reshape(-1, 1, 1, 3) + np.eye(3)[:, None] * [[-1], [1]] * oyster.length / 130
            _draw_lines(crosses, (*_CONTROL_COLOUR, 1), 2.5)
    if state.edit_outline:
        points = np.array(shell.outline)
        curve = outline_points(points[HALVES], np.tile(EVEN_KNOTS, (2, 1)), 96)
        with _matrices_restored():
            gpu.matrix.multiply_matrix(outline_frame(scene, obj))
            for loop, opacity, width in ((points, 0.4, 1), (curve, 1, 2.5)):
                _draw_loops(np.pad(loop, ((0, 0), (0, 1))), (*HANDLE_COLOUR, opacity), width)


@contextmanager
def _matrices_restored() -> Iterator[None]:
    gpu.matrix.push()
    gpu.matrix.push_projection()
    try:
        yield
    finally:
        gpu.matrix.pop_projection()
        gpu.matrix.pop()


def _draw_loops(loops: np.ndarray, colour: tuple[float, ...], width: float) -> None:
    """Closed lines through (..., P, 3) points."""
    _draw_lines(np.stack([loops, np.roll(loops, -1, axis=-2)], axis=-2), colour, width)


def _draw_lines(ends: np.ndarray, colour: tuple[float, ...], width: float) -> None:
    """Segments between (..., 2, 3) points."""
    shader, region = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR"), present(current_context().region)
    shader.uniform_float("viewportSize", (region.width, region.height))
    shader.uniform_float("lineWidth", width * current_context().preferences.system.ui_scale)
    shader.uniform_float("color", colour)
    _gpu_batch(shader, "LINES", np.ascontiguousarray(ends.reshape(-1, 3), np.float32)).draw(shader)


def _gpu_batch(
    shader: gpu.types.GPUShader, kind: Literal["LINES", "TRIS"], positions: Any, indices: Any = None
) -> gpu.types.GPUBatch:
    """Takes numpy arrays, which the stubs do not count as buffers."""
    return batch_for_shader(shader, kind, {"pos": positions}, indices=indices)
