# pyright: reportInvalidTypeForm=false
"""The scene as it stands, as models for simulators."""

from bpy.props import BoolProperty
from bpy.types import Context as AnyContext
from bpy.types import OperatorProperties

from ...shared.errors import UserError
from ...shared.mesh_folder import MeshFolder
from .. import obstacles
from ..meshes import reef_objects, write_model
from ..narrowing import Context
from ..objects import oysters_in
from .base import ONCE, SceneOperator, first_unused, progress_cursor
from .properties import output_folder, state_of


class OYSTERFORGE_OT_export_meshes(SceneOperator):
    """Write all that renders show as one model, in metres, with baked textures and a collision mesh"""

    bl_idname, bl_label = "oysterforge.export_meshes", "Export Reef"
    selected: BoolProperty(description="Write each selected oyster as a model of its own", options=ONCE)

    @classmethod
    def description(cls, context: AnyContext, properties: OperatorProperties) -> str:
        return "Write each selected oyster as a model of its own, at the origin" if properties.selected else ""

    def run(self, context: Context) -> None:
        scene = context.scene
        models = [[obj] for obj in oysters_in(scene) if obj.select_get()] if self.selected else [reef_objects()]
        if not models:
            raise UserError("No oyster is selected. Click on one, or add one with Add > Mesh > Oyster.")
        if not oysters_in(scene):
            raise UserError("The scene has no oyster. Press Scatter first.")
        folder, format = MeshFolder(output_folder(scene, "mesh_output")), state_of(scene).mesh_format.lower()
        with folder.claimed({}), progress_cursor() as show:
            for done, objects in enumerate(models):
                # Not `oyster` or `reef`, which `oysterforge meshes` would take for its own
                name = first_unused("shell" if self.selected else "scene", folder.description)
                write_model(folder, name, scene, objects, format, in_place=not self.selected, on_progress=show)
                show((done + 1) / len(models))
        if not self.selected and (warning := obstacles.warning(scene)):
            self.report({"WARNING"}, warning)
        self.report({"INFO"}, f"Wrote {len(models)} model{'s' * (len(models) > 1)} to {folder.root}")


CLASSES = (OYSTERFORGE_OT_export_meshes,)
