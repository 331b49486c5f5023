"""Add > Mesh > Oyster, and the Shell panel's buttons."""

import random

from bpy.types import Menu, Object, Scene
from mathutils import Vector

from ...shared.errors import UserError
from .. import obstacles
from ..narrowing import Context, present
from . import specimens
from .base import ObstacleOperator, SceneOperator, settings_in_use
from .viewport import FROM_ABOVE, OBLIQUE, look_at


class OYSTERFORGE_OT_add_oyster(ObstacleOperator):
    """Add an oyster at the 3D cursor. It follows the Shell settings until you edit its mesh"""

    bl_idname, bl_label = "oysterforge.add_oyster", "Add Oyster"

    def find_obstacles(self, scene: Scene) -> list[Object]:
        """Lights alone are no reason to ask yet."""
        return obstacles.enclosing_meshes(scene) and obstacles.obstacles(scene)

    def run(self, context: Context) -> None:
        scene = context.scene
        others = specimens.specimens(scene)
        obj = specimens.add_specimen(context, settings_in_use(scene), seed=len(others))
        self.hide_offered(scene)
        for selected in context.selected_objects:
            selected.select_set(False)
        obj.select_set(True)
        context.view_layer.objects.active = obj
        if not any(other.visible_get() for other in others):  # From a new file's view, it would be a speck
            look_at(context, obj.location, 1.5 * max(obj.dimensions[:]), OBLIQUE)


class OYSTERFORGE_OT_new_seed(SceneOperator):
    """Draw another oyster from the same settings"""

    bl_idname, bl_label = "oysterforge.new_seed", "New Seed"

    def run(self, context: Context) -> None:
        obj = specimens.shown_specimen(context)
        if not obj:
            raise UserError("No oyster follows the Shell settings. Add one with Add > Mesh > Oyster.")
        specimens.reseed(obj, settings_in_use(context.scene), random.randrange(1_000_000))


class OYSTERFORGE_OT_variations(SceneOperator):
    """Lay out one oyster 25 times, varying μ1, μ2, σ1, σ2 and α along the rows. The grid stays out of renders"""

    bl_idname, bl_label = "oysterforge.variations", "Variations"

    def run(self, context: Context) -> None:
        obj = specimens.shown_specimen(context)
        seed = obj[specimens.SEED] if obj else 0
        width = specimens.lay_out_variations(context.scene, settings_in_use(context.scene), seed)
        look_at(context, Vector(specimens.GRID_CENTRE), width, FROM_ABOVE)


class OYSTERFORGE_OT_remove_variations(SceneOperator):
    """Remove the grid of variations"""

    bl_idname, bl_label = "oysterforge.remove_variations", "Remove Variations"

    def run(self, context: Context) -> None:
        specimens.remove_variations(context.scene)
        obj = specimens.shown_specimen(context)
        centre, width = (obj.location, 1.5 * max(obj.dimensions[:])) if obj else (Vector(), 1)
        look_at(context, centre, width, OBLIQUE)


def add_menu_entry(menu: Menu, _: object) -> None:
    layout = present(menu.layout)
    layout.operator_context = "INVOKE_REGION_WIN"
    layout.operator(OYSTERFORGE_OT_add_oyster.bl_idname, text="Oyster", icon="META_ELLIPSOID")


CLASSES = (
    OYSTERFORGE_OT_add_oyster,
    OYSTERFORGE_OT_new_seed,
    OYSTERFORGE_OT_variations,
    OYSTERFORGE_OT_remove_variations,
)
