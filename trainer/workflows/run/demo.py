"""The demo's survey: a rendered transect, counted by the model and set beside its truth."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ....shared.dataset import DatasetFolder
from ....shared.formats import FRAME, TRANSECT
from ....shared.render_options import SceneOptions
from ....shared.settings import Settings
from ....shared.view import View
from ...rendering import render_scene
from ...survey.folder import SurveyFolder
from ...survey.run import survey
from .options import RunOptions

FRAMES = 14
SURVEY_SECONDS = 12  # Set aside from the budget.
SCENE = {
    "transect.enabled": True,
    "transect.length_m": 1.3,
    "transect.step_mm": 90,
    "transect.surge": 0,
    "transect.heave": 0,
    "camera.scale": 16,
    "camera.tilt": 0,
    "camera.distortion": 0,
    "camera.field_of_view": 50,
    "reef.density": 90,
    "reef.bare_share": 0,
    "water.turbidity": 0.4,
}


@dataclass(frozen=True)
class DemoSurvey:
    folder: Path
    found: int
    true_count: int  # Of the labelled oysters whose centres some frame shows.


def render_transect(options: RunOptions) -> None:
    size = options.scene.settings().render
    changes = {"render.width": size.width * 3 // 2, "render.height": size.height * 9 // 8}
    settings = Settings().changed(SCENE | changes | {"batch.seed": options.training.seed + 2})
    render_scene(options.out.transect, SceneOptions(settings, blender=options.scene.blender), FRAMES)


def survey_transect(options: RunOptions) -> DemoSurvey:
    out, folder = options.out, DatasetFolder(options.out.transect)
    centres = {one["id"]: np.array(one["pose"])[:3, 3] for one in TRANSECT.read(folder.transect)["oysters"]}
    counted, widths = set(), []
    for frame in (FRAME.read(folder.frame(name)) for name in folder.complete_frames()):
        camera = frame["camera"]
        view = View(
            np.array(camera["pose"]), camera["focal_px"], camera["centre_px"], camera["width"], camera["height"]
        )
        for id in (oyster["id"] for oyster in frame["oysters"]):
            x, y = view.project(centres[id][None])[0]
            counted |= {id} if 0 <= x < camera["width"] and 0 <= y < camera["height"] else set()
        bed = np.mean([centre[2] for centre in centres.values()])
        widths.append((view.position[2] - bed) * camera["width"] / view.focal)
    # An extended run has another model, and must leave the survey with any review of it as it is.
    model = None if SurveyFolder(out.survey).summary.exists() else out.model
    result = survey(folder.image("any").parent, out.survey, model=model, frame_width=round(float(np.mean(widths)), 3))
    return DemoSurvey(out.survey, result.summary["oysters"], len(counted))
