# pyright: reportInvalidTypeForm=false
"""What all the operators share."""

from collections.abc import Callable
from typing import Any

import bpy
from bpy.props import BoolProperty

from ...shared.errors import UserError
from ...shared.settings import Settings
from . import obstacles
from .storage import scene_settings, store
from .viewport import redraw

UNDOABLE = {"UNDO"}
INTERNAL = {"INTERNAL"}
ONCE = {"HIDDEN", "SKIP_SAVE"}  # For a property that must not be remembered until the next call


class Operator(bpy.types.Operator):
    """Subclasses define `run`. Expected failures become Blender's own reports."""

    run: Callable[[Any], None]

    def execute(self, context: Any) -> set[str]:
        try:
            self.run(context)
        except UserError as error:
            self.report({"ERROR"}, str(error))
        except OSError as error:
            self.report({"ERROR"}, f"{error}. Check the path, its permissions and the free space.")
        else:
            redraw()
            return {"FINISHED"}
        return {"CANCELLED"}


class SceneOperator(Operator):
    """Works on the scene's objects, whose meshes are only up to date in Object Mode."""

    bl_options = UNDOABLE

    @classmethod
    def poll(cls, context: Any) -> bool:
        cls.poll_message_set("Switch to Object Mode first")
        return context.mode == "OBJECT"


class AsksAboutObstacles:
    """From a button, first offers to hide what is in the way. An answer of no is remembered."""

    hide_obstacles: BoolProperty(
        name="Hide them",
        description="Hide them in the viewport and in renders. Nothing is deleted, and the Outliner shows them again",
        options={"SKIP_SAVE"},
    )
    asked: BoolProperty(options=ONCE)

    def in_the_way(self, scene: Any) -> list[Any]:
        return obstacles.obstacles(scene)

    def invoke(self: Any, context: Any, event: Any) -> set[str]:
        kept = context.scene.oysterforge.kept.splitlines()
        if all(obj.name in kept for obj in self.in_the_way(context.scene)):
            return self.execute(context)
        self.hide_obstacles = self.asked = True
        return context.window_manager.invoke_props_dialog(self, width=360, confirm_text=self.bl_label)

    def draw(self: Any, context: Any) -> None:
        found = obstacles.names(self.in_the_way(context.scene))
        self.layout.label(text="Some of your objects would show in, or cover, every frame.", icon="INFO")
        self.layout.prop(self, "hide_obstacles", text=f"Hide {found}", translate=False)

    def clear_the_way(self: Any, scene: Any) -> None:
        if self.hide_obstacles:
            obstacles.hide(self.in_the_way(scene))
        elif self.asked:
            scene.oysterforge.kept += "".join(f"{obj.name}\n" for obj in self.in_the_way(scene))
        if warning := obstacles.warning(scene):
            self.report({"WARNING"}, warning)


def settings_in_use(scene: Any) -> Settings:
    """The scene's settings. From now on the file holds them all."""
    store(scene, {})
    return scene_settings(scene)
