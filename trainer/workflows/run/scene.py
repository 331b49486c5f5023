"""The render settings of a run: the user's own, over those fitted to the footage, over the `mixed` preset."""

from dataclasses import replace

from ....shared.render_options import SceneOptions
from ....shared.settings import Settings
from ....shared.settings_files import load_settings, save_settings
from ...fitting.frames import fit_frames
from .inputs import Inputs
from .options import RunOptions


def fitted_scene(options: RunOptions, inputs: Inputs) -> SceneOptions:
    """A preset or a .blend file gives every setting, which leaves none to fit."""
    own = options.scene
    if own.base or own.blend:
        return own
    mixed = Settings.load("mixed")
    if not inputs.footage:
        return replace(own, base=mixed)
    if not options.out.fitted.exists():
        save_settings(options.out.fitted, fit_frames(list(inputs.footage.values())))
    settings = own.settings(load_settings(options.out.fitted, mixed))
    if settings.water.type != "custom":  # Only that type has a colour of its own.
        settings = replace(settings, water=replace(settings.water, colour=own.settings().water.colour))
    return replace(own, base=settings, changes=())
