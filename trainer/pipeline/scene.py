"""The render settings of a run: the user's own, over those fitted to the footage."""

from ...shared.render_options import settings_arguments
from .inputs import Inputs
from .request import Request


def scene_arguments(request: Request, inputs: Inputs) -> list[str]:
    return settings_arguments(request.scene)
