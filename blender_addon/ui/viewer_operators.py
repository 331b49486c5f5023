# pyright: reportInvalidTypeForm=false
"""Browse a folder's frames, and see the frame and its water in the 3D view."""

from pathlib import Path

import bpy
from bpy.props import EnumProperty, IntProperty, StringProperty
from bpy.types import Event, OperatorProperties, SpaceView3D

from ...shared.errors import UserError
from ..narrowing import Context, as_type, current_context, present
from ..scene import reef_collection
from ..storage import absolute_folder, scene_settings
from . import viewer
from .base import INTERNAL, ONCE, Operator, Status
from .framing import frame_camera_view
from .properties import output_folder, state_of
from .viewport import look_through_camera, view_of
from .viewport_water import WET_SHADINGS


class OYSTERFORGE_OT_browse(Operator):
    """Step through the frames of a dataset, or of a folder of predictions, in the Image Editor"""

    bl_idname, bl_label = "oysterforge.browse", "Browse Folder"
    directory: StringProperty(subtype="DIR_PATH", options=ONCE)

    def invoke(self, context: bpy.types.Context, event: Event) -> Status:
        current_context().window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run(self, context: Context) -> None:
        viewer.open_folder(Path(absolute_folder(self.directory)))


class OYSTERFORGE_OT_browse_output(Operator):
    """Step through the frames of the dataset folder in the Image Editor"""

    bl_idname, bl_label = "oysterforge.browse_output", "View Dataset"

    def run(self, context: Context) -> None:
        viewer.open_folder(output_folder(context.scene))


class OYSTERFORGE_OT_step(Operator):
    """Show the next or the previous frame"""

    bl_idname, bl_label, bl_options = "oysterforge.step", "Step", INTERNAL
    by: IntProperty(default=1, options=ONCE)

    def run(self, context: Context) -> None:
        viewer.go_to(viewer.shown.position + self.by)


class OYSTERFORGE_OT_go_to(Operator):
    """Go to a frame by its place in the folder"""

    bl_idname, bl_label, bl_options = "oysterforge.go_to", "Go To", INTERNAL
    number: IntProperty(name="Number", min=1, default=1)

    def invoke(self, context: bpy.types.Context, event: Event) -> Status:
        self.number = viewer.shown.position + 1
        return current_context().window_manager.invoke_props_dialog(self)

    def run(self, context: Context) -> None:
        viewer.go_to(min(self.number, len(viewer.shown.names)) - 1)


class OYSTERFORGE_OT_show_layer(Operator):
    bl_idname, bl_label, bl_options = "oysterforge.show_layer", "Show", INTERNAL
    layer: EnumProperty(
        items=[(name, name.capitalize(), "") for name in viewer.LAYERS], options={"HIDDEN", "SKIP_SAVE"}
    )

    @classmethod
    def description(cls, context: bpy.types.Context, properties: OperatorProperties) -> str:
        return viewer.LAYERS[properties.layer]

    def run(self, context: Context) -> None:
        viewer.show_layer(self.layer)


class OYSTERFORGE_OT_view_camera(Operator):
    """Look through the camera at the whole frame, or stop"""

    bl_idname, bl_label, bl_options = "oysterforge.view_camera", "Camera", INTERNAL

    def run(self, context: Context) -> None:
        scene, area = context.scene, present(context.area)
        if view_of(area).view_perspective == "CAMERA":
            view_of(area).view_perspective = "PERSP"
        elif not scene.camera or not reef_collection(scene):
            raise UserError("The scene has no reef. Press Scatter first.")
        else:
            frame_camera_view(scene, scene_settings(scene))
            look_through_camera(area, scene.render.resolution_x / scene.render.resolution_y)


class OYSTERFORGE_OT_show_water(Operator):
    """Show the frame's water and light in Material Preview and Rendered shading, or stop. No export changes"""

    bl_idname, bl_label, bl_options = "oysterforge.show_water", "Water", INTERNAL

    def run(self, context: Context) -> None:
        state, shading = state_of(context.scene), as_type(context.space_data, SpaceView3D).shading
        if shading.type in WET_SHADINGS:
            state.show_water = not state.show_water
        else:
            shading.type, state.show_water = "MATERIAL", True


CLASSES = (
    OYSTERFORGE_OT_view_camera,
    OYSTERFORGE_OT_show_water,
    OYSTERFORGE_OT_browse,
    OYSTERFORGE_OT_browse_output,
    OYSTERFORGE_OT_step,
    OYSTERFORGE_OT_go_to,
    OYSTERFORGE_OT_show_layer,
)
