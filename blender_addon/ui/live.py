"""What follows a change of settings: some of it at once, and the rest when the sliders have come to rest."""

import bpy
from bpy.types import Scene

from ...shared.errors import UserError, explanation
from ...shared.layout import Layout
from ..narrowing import current_context
from ..scene import build_frame
from ..storage import scene_settings
from . import framing, viewer, viewport_water
from .base import settings_in_use
from .freshness import AFTER_RENDER, is_stale, note_scatter, update_light
from .preview import Preview
from .properties import state_of
from .viewport import camera_views_kept, redraw

_REST = 0.3  # Seconds without a change
_QUICK_RENDER = 2.0  # Seconds. A slower Preview is rendered again only on request.
problem = ""  # Why the last update failed. A slider has no way to report, so the panel shows this.
_undone = False  # Rebuilding the reef after an undo would add a step that undo could never get past.


def scatter(scene: Scene, index: int) -> Layout:
    settings = settings_in_use(scene)
    with camera_views_kept():
        layout = build_frame(scene, settings, index)
    note_scatter(scene, settings, index)
    framing.frame_camera_view(scene, settings)
    return layout


def follow(scene: Scene, key: str) -> None:
    """`key` is the setting that changed, if it is one alone."""
    global problem, _undone
    problem, _undone = "", False
    try:
        settings = scene_settings(scene)
        if key == "reference":
            viewer.show_reference(scene)
        if key in ("render.width", "render.height"):
            framing.frame_camera_view(scene, settings)
        if key in AFTER_RENDER:
            if viewer.open_preview():
                viewer.develop_preview(settings, draft=not key.startswith("labels."))
            viewport_water.update(scene, settings, may_render=False)
    except (UserError, OSError) as error:
        problem = explanation(error)
    if bpy.app.timers.is_registered(settle):
        bpy.app.timers.unregister(settle)
    bpy.app.timers.register(settle, first_interval=_REST)


@bpy.app.handlers.persistent
def follow_undo(scene: Scene, *_: object) -> None:
    global _undone
    if viewer.shown.preview:
        follow(scene, "")
    _undone = True


def watch_shading() -> None:
    """Called as a 3D view is drawn, since Blender tells of a change of shading, an undo or a new file in no one way."""
    context = current_context()
    waiting = context.mode != "OBJECT" or bpy.app.timers.is_registered(settle)
    if not waiting and not viewport_water.is_current(context.scene):
        bpy.app.timers.register(settle)


def settle() -> None:
    """A timer."""
    global problem
    for window in current_context().window_manager.windows[:1]:
        with current_context().temp_override(window=window):
            try:
                _settle(window.scene)
            except (UserError, OSError) as error:
                problem = explanation(error)
                viewport_water.give_up(window.scene)
    redraw()


def _settle(scene: Scene) -> None:
    state, settings, preview = state_of(scene), settings_in_use(scene), viewer.open_preview()
    may_render = current_context().mode == "OBJECT"
    if may_render and not _undone:
        if rebuilt := state.live and is_stale(scene):
            scatter(scene, state.frame)
        if rebuilt or update_light(scene, settings, exactly=False):
            bpy.ops.ed.undo_push(message="Update Reef")  # Blender crashes on undo if objects came or went without one
    if may_render and preview and preview.is_outdated(scene):
        if preview.is_grid and state.live:
            preview = Preview.of_batch(scene, settings, lambda share: None)
        elif not preview.is_grid and scene.camera and (state.live or preview.seconds < _QUICK_RENDER):
            preview = Preview.of_scene(scene, settings)
    if preview:
        viewer.shown.preview = preview
        viewer.develop_preview(settings)
    viewport_water.update(scene, settings, may_render)
