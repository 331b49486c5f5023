"""Runs inside Blender's window with the zip installed, and goes through a new user's first steps."""

import importlib
import os
import sys
import traceback
from pathlib import Path

import bpy
import gpu
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Vector

PACKAGE = "bl_ext.user_default.oysterforge"
window, ops = bpy.context.window_manager.windows[0], bpy.ops.oysterforge
area = next(area for area in window.screen.areas if area.type == "VIEW_3D")


def ui(name):
    return importlib.import_module(f"{PACKAGE}.blender_addon.ui.{name}")


def region(kind):
    return next(region for region in area.regions if region.type == kind)


def state():
    return bpy.context.scene.oysterforge


def press(operator, **properties):
    with bpy.context.temp_override(window=window, area=area, region=region("WINDOW")):
        return operator("INVOKE_DEFAULT", True, **properties)


def send(kind, value, position):
    window.event_simulate(kind, value, x=int(position[0]), y=int(position[1]))


def until(condition):
    for _ in range(600):
        if condition():
            return
        yield
    raise TimeoutError


def green_share():
    """Of the 3D view's overlays, as they are next drawn."""
    shares = []

    def read():
        _, _, width, height = gpu.state.viewport_get()
        pixels = gpu.state.active_framebuffer_get().read_color(0, 0, width, height, 4, 0, "FLOAT")
        pixels.dimensions = width * height * 4
        red, green, blue, _ = np.array(pixels).reshape(-1, 4).T
        shares.append(np.mean((green > 0.3) & (green > 2 * red) & (green > 2 * blue)))

    handler = bpy.types.SpaceView3D.draw_handler_add(read, (), "WINDOW", "POST_VIEW")
    area.tag_redraw()
    yield from until(lambda: shares)
    bpy.types.SpaceView3D.draw_handler_remove(handler, "WINDOW")
    return shares[0]


def open_every_panel():
    """Each setting must be drawn by Blender's own layout code."""
    widgets, drawn = ui("widgets"), set()
    draw_setting = widgets._draw_setting
    widgets._draw_setting = lambda *arguments: (draw_setting(*arguments), drawn.add(arguments[-1]))
    widgets.fold = lambda layout, name, _: layout.panel(name)[1]
    for panel in ui("panels").CLASSES:
        bpy.utils.unregister_class(panel)
        panel.bl_options = set()
        bpy.utils.register_class(panel)
    area.spaces.active.show_region_ui = True
    yield from until(lambda: region("UI").active_panel_category not in ("", "UNSUPPORTED"))
    region("UI").active_panel_category = "Oysterforge"
    area.tag_redraw()
    yield from until(lambda: drawn == set(widgets.SPECS))


def add_an_oyster_past_the_cube():
    middle = area.x + area.width / 3, area.y + area.height / 2
    send("MOUSEMOVE", "NOTHING", middle)
    yield
    assert press(ops.add_oyster) == {"RUNNING_MODAL"}
    assert not bpy.data.objects["Cube"].hide_render
    yield
    send("RET", "PRESS", middle)
    send("RET", "RELEASE", middle)
    yield from until(lambda: "Oyster" in bpy.data.objects)
    assert bpy.data.objects["Cube"].hide_render
    assert area.spaces.active.region_3d.view_distance < 1


def drag_the_outline():
    state().show_layers = state().show_controls = state().edit_outline = True
    area.tag_redraw()
    yield
    yield
    before = state().shell.outline[:]
    frame, whole = ui("outline").outline_frame(bpy.context.scene, bpy.data.objects["Oyster"]), region("WINDOW")
    goal = before[6], before[7] + 0.1
    start, end = (
        location_3d_to_region_2d(whole, whole.data, frame @ Vector((*point, 0))) + Vector((whole.x, whole.y))
        for point in (before[6:8], goal)
    )
    hover, drop = ("MOUSEMOVE", "NOTHING"), ("LEFTMOUSE", "RELEASE")
    for event in ((*hover, start), (*hover, start), ("LEFTMOUSE", "PRESS", start), (*hover, (start + end) / 2)):
        send(*event)
        yield
    for event in ((*hover, end), (*drop, end)):
        send(*event)
        yield
    assert np.allclose(state().shell.outline[6:8], goal, atol=0.04), state().shell.outline[6:8]


def scatter_colour_and_preview():
    state().render.width = state().render.height = 48
    state().reef.bare_share = state().shell.empty_share = state().shell.gaping_share = 0
    press(ops.scatter)
    plain = yield from green_share()
    state().colouring = "CLASS"
    assert (yield from green_share()) > plain + 0.005
    for _ in range(2):
        assert press(ops.preview) == {"FINISHED"}
        yield
    (editor,) = (area for area in window.screen.areas if area.type == "IMAGE_EDITOR")
    assert editor.spaces.active.image == ui("viewer").viewer_image()


def settled():
    yield from until(lambda: not bpy.app.timers.is_registered(ui("live").settle))


def tune_live_and_undo():
    press(ops.view_camera)
    state().colouring, state().live, state().water.type, state().shell.shapes = "OFF", True, "ocean", 2
    for count in (3, 5):
        state().reef.count = count
        press(bpy.ops.ed.undo_push)
        yield from settled()
    assert len(ui("viewer").shown.preview.shots[0].oysters) <= 5 + 1  # And the one that was added
    assert area.spaces.active.region_3d.view_perspective == "CAMERA"
    for _ in range(2):
        press(bpy.ops.ed.undo)
        yield from settled()
    assert sum("oyster_id" in obj for obj in bpy.context.scene.objects) == state().reef.count == 3
    state().live = False


def see_the_haze():
    """In Cycles, since a software OpenGL takes a minute to compile EEVEE's shaders."""
    scene, water = bpy.context.scene, state().water
    water.colour, water.turbidity, state().camera.tilt = (0.1, 0.7, 0.1), (8, 8), (70, 70)
    press(ops.scatter)
    plain = yield from green_share()
    scene.render.engine, scene.cycles.preview_samples, scene.render.preview_pixel_size = "CYCLES", 1, "8"
    area.spaces.active.shading.type = "RENDERED"
    yield from until(lambda: ui("viewport_water").haze(scene))
    assert (yield from green_share()) > plain + 0.05
    press(bpy.ops.ed.undo_push)
    area.spaces.active.shading.type = "SOLID"
    yield from until(lambda: scene.view_settings.view_transform == "AgX")
    press(bpy.ops.ed.undo_push)
    press(bpy.ops.ed.undo)  # To a step that holds the water, which no view shows any longer
    assert bpy.context.scene.world.name != "World"
    yield from until(lambda: bpy.context.scene.world.name == "World")


def export_an_oyster():
    bpy.data.objects["Oyster"].select_set(True)
    state().mesh_output = f"{sys.argv[-1]}-meshes"
    assert press(ops.export_meshes, selected=True) == {"FINISHED"}
    yield
    assert Path(state().mesh_output, "shell-0001", "visual.glb").exists() and len(bpy.data.scenes) == 1


def render_a_batch():
    state().batch.count, state().output = 2, sys.argv[-1]
    ops.render_batch(hide_obstacles=True)
    yield from until(lambda: not ui("batch_operators").running())
    press(ops.browse_output)
    yield
    assert len(ui("viewer").shown.names) == 2


def first_steps():
    for part in (
        open_every_panel,
        add_an_oyster_past_the_cube,
        drag_the_outline,
        scatter_colour_and_preview,
        tune_live_and_undo,
        see_the_haze,
        export_an_oyster,
        render_a_batch,
    ):
        yield from part()
    for _ in range(2):
        bpy.ops.preferences.addon_disable(module=PACKAGE)
        yield
        assert not hasattr(bpy.context.scene, "oysterforge")
        bpy.ops.preferences.addon_enable(module=PACKAGE)
        yield
    assert state().batch.count == 2


steps = first_steps()


def step():
    try:
        next(steps)
    except StopIteration:
        print("All steps are complete", flush=True)
        os._exit(0)
    except Exception:
        traceback.print_exc()
        os._exit(1)
    return 0.15


bpy.context.preferences.view.show_splash = False
bpy.app.timers.register(step, first_interval=0.5)
