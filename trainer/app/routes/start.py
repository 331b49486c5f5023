"""Opening folders, and setting up a survey."""

import base64
import io
import tempfile
from dataclasses import dataclass
from datetime import date
from itertools import count
from pathlib import Path
from typing import Annotated

import numpy as np
import platformdirs
from fastapi import APIRouter, Body, Query, Response
from PIL import Image
from pydantic import Field, FiniteFloat

from ....shared.errors import UserError
from ...data.names import safe_name
from ...survey.camera.preview import ScalePreview
from ...survey.folder import SurveyFolder
from ...survey.footage import Video
from ...survey.review.pictures import jpeg
from ..browsing import listing
from ..projects import SurveyProject
from ..recent import recent
from ..setting_up import DiveSetup
from ..workspace import Workspace
from .common import Json, Opened, Survey, picture

router = APIRouter()
SETUP_SIDE = 2560  # Of the frames that a scale is set on.
_MARKET_OYSTER_M = 0.076
_BARS_M = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5)


@dataclass(frozen=True)
class ScaleQuestion:
    dive: DiveSetup
    time: FiniteFloat
    at: tuple[FiniteFloat, FiniteFloat]


@dataclass(frozen=True)
class NewDives:
    dives: Annotated[list[DiveSetup], Field(min_length=1)]
    parent: str = ""
    name: str = ""


@router.get("/home")
def home(workspace: Opened) -> Json:
    folders = [{"name": Path(one.path).name, **one._asdict()} for one in recent() if Path(one.path).is_dir()]
    return Json({"first": workspace.first, "recent": folders})


@router.get("/files")
def files(path: str = ".") -> Json:
    return Json(listing(Path(path)))


@router.post("/open")
def open_folder(workspace: Opened, path: Annotated[str, Body(embed=True)]) -> Json:
    return Json(workspace.open(Path(path)))


@router.post("/footage")
def add_footage(workspace: Opened, paths: Annotated[list[str], Body(min_length=1)]) -> Json:
    dives = workspace.add_footage([*map(Path, paths)])
    return Json(
        [
            {"key": key, "name": dive.name, "is_video": isinstance(dive, Video)}
            | {"length": dive.end, "size": dive.shot_at(0).size}
            for key, dive in dives.items()
        ]
    )


@router.get("/footage/{key}/frame")
def footage_frame(workspace: Opened, key: str, time: Annotated[FiniteFloat, Query(ge=0)]) -> Response:
    return picture(jpeg(workspace.footage(key).shot_at(time).rgb(longest_side=SETUP_SIDE)))


@router.post("/scale")
def scale(workspace: Opened, question: ScaleQuestion) -> Json:
    """A bar and an oyster near a point of a frame, and what would be left out of it."""
    dive, (x, y) = question.dive, question.at
    footage, corners = dive.trimmed(workspace.footage(dive.footage)), dive.corners.get(round(question.time))
    with tempfile.TemporaryDirectory() as scratch:
        preview = ScalePreview.of(footage, dive.with_mask_in(Path(scratch)), question.time, corners)
    answer = {"notes": preview.notes, "corners": preview.corners, "left_out": _shade(~preview.counted)}
    if mm := preview.mm_per_pixel(x, y):
        width_m = mm / 1000 * preview.rectifier.original.width
        bar_m = min(_BARS_M, key=lambda metres: abs(np.log(5 * metres / width_m)))
        below = y + 0.3 * _MARKET_OYSTER_M * 1000 / mm + 0.07 * preview.rectifier.original.height
        answer |= {"width_m": width_m, "bar_m": bar_m, "bar": preview.bar(x, below, bar_m)}
        answer |= {"oyster_m": _MARKET_OYSTER_M, "circle": preview.circle(x, y, _MARKET_OYSTER_M)}
    return Json(answer)


@router.get("/new-survey")
def suggested_place() -> Json:
    """Beside the last survey."""
    parents = [Path(one.path).parent for one in recent() if one.kind == SurveyProject.kind]
    parent = next(filter(Path.is_dir, [*parents, platformdirs.user_documents_path()]), Path.home())
    names = (f"Survey {date.today()}" + f" ({number})" * (number > 1) for number in count(1))
    return Json({"parent": str(parent), "name": next(name for name in names if not (parent / name).exists())})


@router.post("/surveys")
def start_survey(workspace: Opened, new: NewDives) -> Json:
    if not new.name or safe_name(new.name) != new.name:
        raise UserError("Give the survey a name that a folder can have, without signs such as / \\ : ? or *.")
    folder = SurveyFolder((Path(new.parent) / new.name).resolve())
    if folder.record.exists():
        raise UserError(f"{folder.root} is a survey already. Choose another name, or open it and add these dives.")
    folder.refuse_foreign()
    return _count(workspace, SurveyProject(folder.root, workspace.model), new)


@router.post("/projects/{key}/dives")
def add_dives(workspace: Opened, project: Survey, new: NewDives) -> Json:
    return _count(workspace, project, new)


def _count(workspace: Workspace, project: SurveyProject, new: NewDives) -> Json:
    dives = [dive.keywords(workspace.footage(dive.footage), project.folder) for dive in new.dives]
    key = workspace.add(project)
    if isinstance(opened := workspace.project(key), SurveyProject):
        opened.count(dives)
    return Json(key)


def _shade(mask: np.ndarray) -> str:
    """Black where the mask is true and clear elsewhere, as an address that holds the picture."""
    png = io.BytesIO()
    Image.fromarray(np.dstack([np.zeros_like(mask), mask]).astype(np.uint8) * 255).save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
