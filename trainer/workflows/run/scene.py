"""The render settings of a run: the user's own, over those fitted to the footage."""

from ....shared.render_options import resolve_settings, settings_arguments
from ....shared.settings import Settings
from ....shared.settings_files import assignment, load_settings, save_settings
from ...fitting.frames import fit_frames
from .inputs import Inputs
from .request import Request


def scene_arguments(request: Request, inputs: Inputs) -> list[str]:
    """Options for `render`. A preset or a .blend file gives every setting, which leaves none to fit."""
    own = settings_arguments(request.scene)
    if not inputs.footage or request.scene.preset or request.scene.blend:
        return own
    if not request.out.fitted.exists():
        save_settings(request.out.fitted, fit_frames(list(inputs.footage.values())))
    unfitted = resolve_settings(request.scene).flat()
    layered = resolve_settings(request.scene, load_settings(request.out.fitted, Settings())).flat()
    if layered["water.type"] != "custom":  # Only that type has a colour of its own.
        del layered["water.colour"]
    return own + [f"--set={assignment(key, value)}" for key, value in layered.items() if value != unfitted[key]]
