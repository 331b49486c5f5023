# pyright: reportInvalidTypeForm=false
"""Handles on an oyster that drag the control points of its outline."""

import bpy
import numpy as np
from bpy.props import FloatVectorProperty, IntProperty
from bpy.types import Event, Object, Scene
from bpy_extras import view3d_utils
from mathutils import Matrix, Vector, geometry

from ...shared.settings import SPECS
from ..narrowing import Context, current_context, present
from ..storage import is_readable, scene_settings, stored_value
from .base import ONCE, SceneOperator, Status
from .properties import section_of, state_of
from .specimens import SEED, grow_specimen, shown_specimen

_KEY = "shell.outline"
_COUNT = len(SPECS[_KEY].default)
HANDLE_COLOUR = (1.0, 0.75, 0.1)


def outline_frame(scene: Scene, obj: Object) -> Matrix:
    """The matrix from the outline's plane, in shell lengths, to the world."""
    length = float(np.ptp(grow_specimen(scene_settings(scene).shell, obj[SEED]).layers[..., 0]))
    return obj.matrix_world @ Matrix.Scale(length, 4) @ Matrix.Translation((-0.5, 0, 0))


class OYSTERFORGE_OT_move_outline_point(SceneOperator):
    """Drag this control point of the outline. Right-click or Esc puts it back"""

    bl_idname, bl_label = "oysterforge.move_outline_point", "Move Outline Point"
    index: IntProperty(min=0, max=_COUNT - 1, options=ONCE)
    position: FloatVectorProperty(size=2, options=ONCE)

    def run(self, context: Context) -> None:
        outline = section_of(context.scene, "shell").outline
        outline[2 * self.index : 2 * self.index + 2] = self.position[:]

    def invoke(self, context: bpy.types.Context, event: Event) -> Status:
        obj = shown_specimen(current_context())
        if not obj or not current_context().region_data:
            return {"CANCELLED"}
        self.to_outline = outline_frame(current_context().scene, obj).inverted_safe()
        self.start = Vector(stored_value(current_context().scene, _KEY)[self.index])
        if (grabbed := self._under_mouse(event)) is None:
            return {"CANCELLED"}
        self.grabbed = grabbed
        current_context().window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: Event) -> Status:
        if event.type == "MOUSEMOVE" and (point := self._under_mouse(event)) is not None:
            self.position = self.start + point - self.grabbed
            self.execute(context)
        elif event.type == "LEFTMOUSE" and event.value == "RELEASE":
            return {"FINISHED"}
        elif event.type in ("RIGHTMOUSE", "ESC"):
            self.position = self.start
            self.execute(context)
            return {"CANCELLED"}
        return {"RUNNING_MODAL"}

    def _under_mouse(self, event: Event) -> Vector | None:
        """None when the outline is seen edge on."""
        context = current_context()
        view = present(context.region), present(context.region_data), (event.mouse_region_x, event.mouse_region_y)
        near = view3d_utils.region_2d_to_origin_3d(*view)
        far = near + view3d_utils.region_2d_to_vector_3d(*view)
        hit = geometry.intersect_line_plane(self.to_outline @ near, self.to_outline @ far, (0, 0, 0), (0, 0, 1))
        return None if hit is None else hit.xy


class OYSTERFORGE_GGT_outline(bpy.types.GizmoGroup):
    bl_label = "Oyster outline"
    bl_space_type, bl_region_type = "VIEW_3D", "WINDOW"
    bl_options = {"3D", "PERSISTENT", "SHOW_MODAL_ALL"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        scene = current_context().scene
        return state_of(scene).edit_outline and is_readable(scene) and shown_specimen(current_context()) is not None

    def setup(self, context: bpy.types.Context) -> None:
        for index in range(_COUNT):
            handle = self.gizmos.new("GIZMO_GT_move_3d")
            handle.target_set_operator(OYSTERFORGE_OT_move_outline_point.bl_idname).index = index
            setattr(handle, "draw_options", {"FILL", "FILL_SELECT", "ALIGN_VIEW"})  # Only this type of gizmo has it
            handle.scale_basis, handle.use_draw_modal = 0.09, True
            handle.color, handle.alpha = HANDLE_COLOUR, 1
            handle.color_highlight, handle.alpha_highlight = (1, 1, 1), 1

    def draw_prepare(self, context: bpy.types.Context) -> None:
        frame = outline_frame(current_context().scene, present(shown_specimen(current_context())))
        for handle, point in zip(self.gizmos, stored_value(current_context().scene, _KEY), strict=True):
            handle.matrix_basis = Matrix.Translation(frame @ Vector((*point, 0)))


CLASSES = (OYSTERFORGE_OT_move_outline_point, OYSTERFORGE_GGT_outline)
