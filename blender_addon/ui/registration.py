"""All that the add-on adds to Blender, each with the way to take it out again."""

from contextlib import ExitStack

import bpy

from . import (
    batch_operators,
    live,
    mesh_operators,
    outline,
    overlays,
    panels,
    properties,
    reef_operators,
    settings_operators,
    shell_operators,
    viewer,
    viewer_operators,
    viewport_water,
)

_MODULES = (
    properties,
    shell_operators,
    outline,
    reef_operators,
    viewer_operators,
    settings_operators,
    batch_operators,
    mesh_operators,
    panels,
)
_HANDLERS = (
    ("save_pre", properties.before_saving),
    ("save_pre", viewport_water.remove_everywhere),
    ("save_post", properties.after_saving),
    ("save_post_fail", properties.after_saving),
    ("depsgraph_update_post", overlays.forget_changed_meshes),
    ("frame_change_post", overlays.forget_changed_meshes),
    # An undo step must not meet a pointer to data that is newer than the last step.
    ("undo_pre", viewport_water.remove_everywhere),
    ("redo_pre", viewport_water.remove_everywhere),
    ("undo_post", overlays.forget_meshes),
    ("undo_post", live.follow_undo),
    ("redo_post", overlays.forget_meshes),
    ("redo_post", live.follow_undo),
    ("load_pre", overlays.forget_meshes),
    ("load_pre", viewer.forget),
)
_undo = ExitStack()


def register() -> None:
    types = bpy.types
    with ExitStack() as added:  # A failure half way leaves nothing behind either
        for cls in (cls for module in _MODULES for cls in module.CLASSES):
            bpy.utils.register_class(cls)
            added.callback(bpy.utils.unregister_class, cls)
        setattr(types.Scene, "oysterforge", bpy.props.PointerProperty(type=properties.OYSTERFORGE_PG_scene))
        added.callback(delattr, types.Scene, "oysterforge")
        for event, handler in _HANDLERS:
            getattr(bpy.app.handlers, event).append(handler)
            added.callback(getattr(bpy.app.handlers, event).remove, handler)
        types.VIEW3D_MT_mesh_add.append(shell_operators.add_menu_entry)
        added.callback(types.VIEW3D_MT_mesh_add.remove, shell_operators.add_menu_entry)
        types.IMAGE_HT_tool_header.prepend(panels.draw_viewer_header)
        added.callback(types.IMAGE_HT_tool_header.remove, panels.draw_viewer_header)
        for draw in (overlays.draw, live.watch_shading):
            drawing = types.SpaceView3D.draw_handler_add(draw, (), "WINDOW", "POST_VIEW")
            added.callback(types.SpaceView3D.draw_handler_remove, drawing, "WINDOW")
        properties.listeners.append(live.follow)
        added.callback(properties.listeners.clear)
        _undo.push(added.pop_all())


def unregister() -> None:
    """Blender also calls this when it quits, which ends a running batch."""
    for timer in filter(bpy.app.timers.is_registered, (batch_operators.watch, viewer.fit_to_editor, live.settle)):
        bpy.app.timers.unregister(timer)
    batch_operators.stop()
    overlays.forget_meshes()
    viewer.forget()
    viewport_water.remove_everywhere()
    _undo.close()
