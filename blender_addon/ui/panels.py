"""The sidebar tab, and the viewer's buttons in the Image Editor."""

import bpy
from bpy.types import Header, SpaceImageEditor, SpaceView3D

from ...shared.errors import UserError
from ...shared.layout import reef_number
from ...shared.mix import scene_name
from ...shared.settings import SECTIONS, Mix
from .. import obstacles
from ..narrowing import Context, as_type, current_context, present
from ..scene import reef_collection
from ..storage import scene_settings
from . import batch_operators, live, specimens, viewer
from .freshness import is_stale
from .properties import output_text, state_of
from .viewport_water import WET_SHADINGS
from .widgets import draw_sections, paragraph


class _Sidebar(bpy.types.Panel):
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "Oysterforge"


class _SettingsPanel(_Sidebar):
    bl_options = {"DEFAULT_CLOSED"}
    sections: tuple[str, ...] = ()

    def draw(self, context: bpy.types.Context) -> None:
        self.draw_buttons(current_context())
        draw_sections(present(self.layout), current_context().scene, self.sections)

    def draw_buttons(self, context: Context) -> None:
        """What stands above the settings."""


class OYSTERFORGE_PT_actions(_Sidebar):
    """What is needed after a change in any panel."""

    bl_label = "Oysterforge"

    def draw(self, context: bpy.types.Context) -> None:
        layout, scene = present(self.layout), current_context().scene
        row, state = layout.row(align=True), state_of(scene)
        row.operator_menu_enum("oysterforge.load_preset", "preset", text="Preset", icon="PRESET")
        row.operator("oysterforge.load_settings", text="", icon="FILE_FOLDER")
        row.operator("oysterforge.save_settings", text="", icon="FILE_TICK")
        preset, problem = None, live.problem
        try:
            settings = scene_settings(scene)
            preset = scene_name(settings, reef_number(settings, state.frame))
        except UserError as error:
            problem = str(error)

        column = layout.column(align=True)
        row = column.row(align=True)
        row.scale_y = 1.5
        stale = is_stale(scene)
        row.operator("oysterforge.scatter", icon="FILE_REFRESH" if stale else "OUTLINER_OB_POINTCLOUD")
        row.operator("oysterforge.preview", icon="RESTRICT_RENDER_OFF")
        row = column.row(align=True)
        row.prop(state, "live", toggle=True, icon="PLAY")
        row.operator("oysterforge.preview_grid", icon="LIGHTPROBE_VOLUME")
        row = column.row(align=True)
        row.operator("oysterforge.scatter", text="", icon="TRIA_LEFT").step = -1
        row.prop(state, "frame")
        row.operator("oysterforge.scatter", text="", icon="TRIA_RIGHT").step = 1
        if reef_collection(scene):
            row.operator("oysterforge.remove_reef", text="", icon="TRASH")
        # Always a row, so that no slider moves under the mouse.
        row = layout.row()
        row.alert = stale
        if stale:
            row.label(text="Out of date: press Scatter", icon="ERROR")
        else:
            row.active = False
            status = "The reef is up to date" if reef_collection(scene) else "Press Scatter to grow a reef"
            row.label(text=f"This frame's preset: {preset}" if preset else status, icon="INFO", translate=False)
        if problem:
            paragraph(layout.box(), current_context(), problem, "ERROR")
        if reef_collection(scene) and (covers := obstacles.enclosing_meshes(scene)):
            box = layout.box()
            paragraph(box, current_context(), f"The reef is inside {obstacles.names(covers)}.", "ERROR")
            box.operator("oysterforge.hide_obstacles", text=f"Hide {obstacles.names(covers)}", translate=False)

        layout.prop(state, "reference", text="", placeholder="Your frame, to compare", icon="IMAGE_DATA")
        column, space = layout.column(align=True), as_type(current_context().space_data, SpaceView3D)
        row = column.row(align=True)
        through_camera = present(space.region_3d).view_perspective == "CAMERA"
        row.operator("oysterforge.view_camera", icon="VIEW_CAMERA", depress=through_camera)
        in_water = state.show_water and space.shading.type in WET_SHADINGS
        row.operator("oysterforge.show_water", icon="MOD_OCEAN", depress=in_water)
        column.label(text="Viewport colours")
        column.row(align=True).prop(state, "colouring", expand=True)


class OYSTERFORGE_PT_shell(_SettingsPanel):
    bl_label, sections = "Shell", ("shell",)

    def draw_buttons(self, context: Context) -> None:
        has_specimen = specimens.shown_specimen(context) is not None
        column = present(self.layout).column(align=True)
        row = column.row(align=True)
        row.operator("oysterforge.add_oyster")
        part = row.row(align=True)
        part.enabled = has_specimen
        part.operator("oysterforge.new_seed")
        row = column.row(align=True)
        row.operator("oysterforge.variations", icon="IMGDISPLAY")
        if specimens.variation_collections(context.scene):
            row.operator("oysterforge.remove_variations", text="", icon="TRASH")
        if has_specimen:
            row = present(self.layout).row(align=True)
            for name in ("show_layers", "show_controls", "edit_outline"):
                row.prop(state_of(context.scene), name, toggle=True)
        else:
            paragraph(present(self.layout), context, "Add an oyster to see it change as you drag.", "INFO")


class OYSTERFORGE_PT_reef(_SettingsPanel):
    bl_label, sections = "Reef", ("reef", "clutter")


class OYSTERFORGE_PT_seabed(_SettingsPanel):
    bl_label, sections = "Seabed", ("seabed",)


class OYSTERFORGE_PT_water(_SettingsPanel):
    bl_label, sections = "Water and camera", ("water", "camera", "transect")


class OYSTERFORGE_PT_mix(_SettingsPanel):
    bl_label, sections = "Mix of presets", ("mix",)

    def draw_buttons(self, context: Context) -> None:
        paragraph(present(self.layout), context, Mix.__doc__ or "")


_SCENE_PANELS = (
    OYSTERFORGE_PT_shell,
    OYSTERFORGE_PT_reef,
    OYSTERFORGE_PT_seabed,
    OYSTERFORGE_PT_water,
    OYSTERFORGE_PT_mix,
)


class OYSTERFORGE_PT_render(_SettingsPanel):
    bl_label, bl_options = "Render", set()
    # Every section that no other panel has, the batch first.
    sections = tuple(name for name in reversed(SECTIONS) if all(name not in panel.sections for panel in _SCENE_PANELS))

    def draw_buttons(self, context: Context) -> None:
        layout, scene, job = present(self.layout), context.scene, batch_operators.latest
        row = layout.row(align=True)
        row.prop(state_of(scene), "output", text="", placeholder=output_text(scene))
        row.operator("oysterforge.new_folder", text="", icon="ADD")
        column = layout.column(align=True)
        row = column.row(align=True)
        row.scale_y = 1.5
        if job and not job.outcome:  # In the button's place, so that nothing moves under the mouse
            row.progress(factor=job.progress.done / job.progress.total, text=job.status, translate=False)
            row.operator("oysterforge.cancel_batch", text="", icon="CANCEL")
        else:
            row.operator("oysterforge.render_batch", icon="RENDER_ANIMATION")
        column.operator("oysterforge.export", icon="RENDER_STILL")
        column.operator("oysterforge.copy_command", icon="COPYDOWN")
        row = layout.row(align=True)
        row.operator("oysterforge.browse_output")
        row.operator("oysterforge.browse", text="Browse...")
        if job and job.outcome:
            paragraph(layout.box(), context, job.outcome, "ERROR" if job.failed else "CHECKMARK")


class OYSTERFORGE_PT_meshes(_SettingsPanel):
    bl_label = "Meshes for simulators"

    def draw_buttons(self, context: Context) -> None:
        layout, state = present(self.layout), state_of(context.scene)
        row = layout.row(align=True)
        row.prop(state, "mesh_output", text="", placeholder=output_text(context.scene, "mesh_output"))
        row.operator("oysterforge.new_folder", text="", icon="ADD").field = "mesh_output"
        layout.row().prop(state, "mesh_format", expand=True)
        column = layout.column(align=True)
        column.operator("oysterforge.export_meshes", icon="EXPORT")
        column.operator("oysterforge.export_meshes", text="Export Selected Oysters", icon="EXPORT").selected = True


def draw_viewer_header(header: Header, context: Context) -> None:
    """Above the viewer's image, in the Image Editor's tool header."""
    shown, image = viewer.shown, as_type(context.space_data, SpaceImageEditor).image
    if not (shown.folder or shown.preview) or not image or image != viewer.viewer_image():
        return
    layout = present(header.layout)
    if len(shown.names) > 1:
        row = layout.row(align=True)
        row.operator("oysterforge.step", text="", icon="TRIA_LEFT").by = -1
        row.operator("oysterforge.go_to", text=f"{shown.position + 1} / {len(shown.names)}")
        row.operator("oysterforge.step", text="", icon="TRIA_RIGHT").by = 1
    row = layout.row(align=True)
    row.scale_x = 0.85
    for layer in viewer.LAYERS:
        row.operator("oysterforge.show_layer", text=layer.capitalize(), depress=layer == shown.layer).layer = layer
    preview = shown.preview
    if preview and (preview.is_outdated(context.scene) or (is_stale(context.scene) and not preview.is_grid)):
        row = layout.row()
        row.alert = True
        row.label(text="Out of date", icon="ERROR")
    else:
        layout.label(text=shown.caption, translate=False)


CLASSES = (OYSTERFORGE_PT_actions, *_SCENE_PANELS, OYSTERFORGE_PT_render, OYSTERFORGE_PT_meshes)
