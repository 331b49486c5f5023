# pyright: reportInvalidTypeForm=false
"""Handles on an oyster that drag the control points of its outline."""

from typing import Any

import bpy
import numpy as np
from bpy.props import FloatVectorProperty, IntProperty
from bpy_extras import view3d_utils
from mathutils import Matrix, Vector, geometry

from ...shared.settings import SPECS
from ..storage import is_readable, scene_settings, stored_value
from .base import ONCE, SceneOperator
from .specimens import SEED, grown, shown_specimen

_KEY = "shell.outline"
_COUNT = len(SPECS[_KEY].default)
HANDLE_COLOUR = (1.0, 0.75, 0.1)
_ALWAYS_ON = {"3D", "PERSISTENT", "SHOW_MODAL_ALL"}


def outline_frame(scene: Any, obj: Any) -> Any:
    """The matrix from the outline's plane, in shell lengths, to the world."""
    length = float(np.ptp(grown(scene_settings(scene).shell, obj[SEED]).layers[..., 0]))
    return obj.matrix_world @ Matrix.Scale(length, 4) @ Matrix.Translation((-0.5, 0, 0))


class OYSTERFORGE_OT_move_outline_point(SceneOperator):
    """Drag this control point of the outline. Right-click or Esc puts it back"""

    bl_idname, bl_label = "oysterforge.move_outline_point", "Move Outline Point"
    index: IntProperty(min=0, max=_COUNT - 1, options=ONCE)
    position: FloatVectorProperty(size=2, options=ONCE)

    def run(self, context: Any) -> None:
        context.scene.oysterforge.shell.outline[2 * self.index : 2 * self.index + 2] = self.position[:]

    def invoke(self, context: Any, event: Any) -> set[str]:
        obj = shown_specimen(context)
        if not obj or not context.region_data:
            return {"CANCELLED"}
        self.to_outline = outline_frame(context.scene, obj).inverted_safe()
        self.start = Vector(stored_value(context.scene, _KEY)[self.index])
        self.grabbed = self._under_mouse(context, event)
        if self.grabbed is None:
            return {"CANCELLED"}
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[str]:
        if event.type == "MOUSEMOVE" and (point := self._under_mouse(context, event)) is not None:
            self.position = self.start + point - self.grabbed
            self.execute(context)
        elif event.type == "LEFTMOUSE" and event.value == "RELEASE":
            return {"FINISHED"}
        elif event.type in ("RIGHTMOUSE", "ESC"):
            self.position = self.start
            self.execute(context)
            return {"CANCELLED"}
        return {"RUNNING_MODAL"}

    def _under_mouse(self, context: Any, event: Any) -> Any | None:
        """None when the outline is seen edge on."""
        view = context.region, context.region_data, (event.mouse_region_x, event.mouse_region_y)
        near = view3d_utils.region_2d_to_origin_3d(*view)
        far = near + view3d_utils.region_2d_to_vector_3d(*view)
        hit = geometry.intersect_line_plane(self.to_outline @ near, self.to_outline @ far, (0, 0, 0), (0, 0, 1))
        return None if hit is None else hit.xy


class OYSTERFORGE_GGT_outline(bpy.types.GizmoGroup):
    bl_label = "Oyster outline"
    bl_space_type, bl_region_type = "VIEW_3D", "WINDOW"
    bl_options = _ALWAYS_ON

    @classmethod
    def poll(cls, context: Any) -> bool:
        scene = context.scene
        return scene.oysterforge.edit_outline and is_readable(scene) and shown_specimen(context) is not None

    def setup(self, _: Any) -> None:
        for index in range(_COUNT):
            handle = self.gizmos.new("GIZMO_GT_move_3d")
            handle.target_set_operator(OYSTERFORGE_OT_move_outline_point.bl_idname).index = index
            handle.draw_options = {"FILL", "FILL_SELECT", "ALIGN_VIEW"}
            handle.scale_basis, handle.use_draw_modal = 0.09, True
            handle.color, handle.alpha = HANDLE_COLOUR, 1
            handle.color_highlight, handle.alpha_highlight = (1, 1, 1), 1

    def draw_prepare(self, context: Any) -> None:
        frame = outline_frame(context.scene, shown_specimen(context))
        for handle, point in zip(self.gizmos, stored_value(context.scene, _KEY), strict=True):
            handle.matrix_basis = Matrix.Translation(frame @ Vector((*point, 0)))


CLASSES = (OYSTERFORGE_OT_move_outline_point, OYSTERFORGE_GGT_outline)
