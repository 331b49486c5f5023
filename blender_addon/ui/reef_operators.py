# pyright: reportInvalidTypeForm=false
"""Scatter a reef, and render the scene as it stands."""

import bpy
import numpy as np
from bpy.props import IntProperty
from bpy.types import OperatorProperties, Scene
from mathutils import Vector

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from ...shared.layout import Layout
from .. import obstacles
from ..claims import claimed_dataset
from ..cycles_render import labelled_rendering
from ..export import write_contact_sheet
from ..frame import capture_frame, write_frame
from ..narrowing import Context
from ..objects import oysters_in
from ..own_parts import gather
from ..scene import clear_reef, reef_collection
from . import live, viewer, viewport_water
from .base import ONCE, ObstacleOperator, SceneOperator, first_unused, progress_cursor, settings_in_use
from .freshness import STALE, is_stale, shown_frame, update_light
from .preview import Preview
from .properties import output_folder, state_of
from .viewport import OBLIQUE, look_at, view_of, visible_extent


class OYSTERFORGE_OT_scatter(ObstacleOperator):
    """Build this frame's reef, light and camera, in place of the last ones. Your own objects and duplicates stay"""

    bl_idname, bl_label = "oysterforge.scatter", "Scatter"
    step: IntProperty(description="Frames to move on by first", options=ONCE)

    @classmethod
    def description(cls, context: bpy.types.Context, properties: OperatorProperties) -> str:
        return f"Scatter the {'next' if properties.step > 0 else 'previous'} frame" if properties.step else ""

    def run(self, context: Context) -> None:
        scene, state = context.scene, state_of(context.scene)
        index = max(state.frame + self.step, 0)
        layout = live.scatter(scene, index)
        self.report({"INFO"}, f"Frame {index}: {len(layout.oysters) or 'a bare frame, with no'} oysters")
        self.hide_offered(scene)
        _bring_into_view(context, layout)


class OYSTERFORGE_OT_remove_reef(SceneOperator):
    """Remove the scattered reef. Your own objects stay"""

    bl_idname, bl_label = "oysterforge.remove_reef", "Remove Reef"

    def run(self, context: Context) -> None:
        viewport_water.remove(context.scene)
        collection = clear_reef(context.scene)
        if not collection.objects and not collection.children:
            bpy.data.collections.remove(collection)


class OYSTERFORGE_OT_hide_obstacles(SceneOperator):
    """Hide what covers the reef, in the viewport and in renders. Nothing is deleted"""

    bl_idname, bl_label = "oysterforge.hide_obstacles", "Hide"

    def run(self, context: Context) -> None:
        obstacles.hide(obstacles.enclosing_meshes(context.scene))


class OYSTERFORGE_OT_preview(SceneOperator):
    """Render the scene as it stands, and show the image and its labels as Export would write them"""

    bl_idname, bl_label = "oysterforge.preview", "Preview"

    def run(self, context: Context) -> None:
        scene = context.scene
        settings = settings_in_use(scene)
        _check_reef(self, scene)
        update_light(scene, settings)
        viewer.show_preview(Preview.of_scene(scene, settings), settings)


class OYSTERFORGE_OT_preview_grid(ObstacleOperator):
    """Render nine of the batch's frames side by side, to see what the ranges give. Your reef stays as it is"""

    bl_idname, bl_label = "oysterforge.preview_grid", "Nine Frames"

    def run(self, context: Context) -> None:
        settings = settings_in_use(context.scene)
        self.hide_offered(context.scene)
        with progress_cursor() as show:
            viewer.show_preview(Preview.of_batch(context.scene, settings, show), settings)


class OYSTERFORGE_OT_export(SceneOperator):
    """Add the scene as it stands, with your changes, to the dataset folder as one frame"""

    bl_idname, bl_label = "oysterforge.export", "Export This Frame"

    def run(self, context: Context) -> None:
        scene = context.scene
        settings = settings_in_use(scene)
        _check_reef(self, scene)
        update_light(scene, settings)
        with labelled_rendering(scene, settings):
            frame = capture_frame(scene, settings, shown_frame(scene))
        folder = DatasetFolder(output_folder(scene))
        with claimed_dataset(folder, settings, gather(scene, settings), hand_arranged=True):
            # Not a number alone, or a batch would take it for one of its own frames.
            name = first_unused("scene", folder.frame)
            write_frame(folder, name, frame, settings.render.depth)
            write_contact_sheet(folder)
        viewer.open_folder(folder.root, name=name)
        self.report({"INFO"}, f"Wrote {folder.image(name)} and its labels")


def _check_reef(operator: SceneOperator, scene: Scene) -> None:
    if not reef_collection(scene) and not oysters_in(scene):
        raise UserError("The scene has no reef. Press Scatter first.")
    if warning := obstacles.warning(scene):
        operator.report({"WARNING"}, warning)
    elif is_stale(scene):
        operator.report({"WARNING"}, STALE)


def _bring_into_view(context: Context, layout: Layout) -> None:
    """Leave the view alone if it already shows the reef at a useful size."""
    area = context.area
    if not area or area.type != "VIEW_3D" or view_of(area).view_perspective == "CAMERA":
        return
    low, high = layout.region.bounds
    centre, width = Vector((*(low + high) / 2, layout.view.position[2] - layout.altitude)), float(np.max(high - low))
    seen_centre, seen_width = visible_extent(area)
    if not 0.4 < seen_width / width < 2.5 or (seen_centre - centre).length > width / 2:
        look_at(context, centre, width, OBLIQUE)


CLASSES = (
    OYSTERFORGE_OT_scatter,
    OYSTERFORGE_OT_remove_reef,
    OYSTERFORGE_OT_hide_obstacles,
    OYSTERFORGE_OT_preview,
    OYSTERFORGE_OT_preview_grid,
    OYSTERFORGE_OT_export,
)
