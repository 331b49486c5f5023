"""A survey's oysters as a whole, the quadrats that wait, and the files that it gives."""

import io
import zipfile
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import FileResponse

from ....shared.formats import SURVEY_SUMMARY
from ...survey.review.pictures import jpeg
from ..projects import SurveyProject
from ..workspace import NotOpened
from .common import Id, Json, Survey, picture
from .start import SETUP_SIDE

router = APIRouter(prefix="/projects/{key}")
_THUMBNAIL_SIDE = 240
# The folder may have come from someone else, so its report gets no scripts and no access to the app.
_REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@router.get("/oysters")
def oysters(
    project: Survey,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
    dive: str | None = None,
    plots: Literal["all", "reviewed", "open"] = "all",
    measured: bool = False,
    descending: bool = False,
) -> Json:
    review, reviewed = project.review, None if plots == "all" else plots == "reviewed"
    total, page = review.oysters(offset, limit, dive=dive, measured=measured, reviewed=reviewed, descending=descending)
    entries = [entry._asdict() | {"plot_number": review.row(entry.plot).number} for entry in page]
    return Json({"total": total, "entries": entries})


@router.get("/plots/{id}/oysters/{oyster}")
def thumbnail(project: Survey, id: Id, oyster: int) -> Response:
    return picture(project.review.thumbnail(id, oyster, _THUMBNAIL_SIDE))


@router.get("/sheets")
def sheets(project: Survey) -> Json:
    return Json([{"dive": one.dive, "number": one.number, "size": one.size} for one in project.review.sheets()])


@router.get("/sheet")
def sheet(project: Survey, dive: str, number: int) -> Json:
    placed = project.review.on_sheet(dive, number)
    return Json([entry._asdict() | {"at": [round(x, 1), round(y, 1)]} for entry, x, y in placed])


@router.get("/sheet.jpg")
def sheet_picture(project: Survey, dive: str, number: int) -> Response:
    paths = [one.picture for one in project.review.sheets(dive) if one.number == number]
    if not (paths := _own(project, paths)):
        raise NotOpened("That sheet of the mosaic is missing. Go to Finish, which draws it again.")
    return FileResponse(paths[0])


@router.get("/waiting")
def waiting(project: Survey) -> Json:
    """The photos in which no quadrat was found."""
    photos = []
    for dive in project.review.counted.values():
        names = {name for name, corners in dive.quadrats.items() if corners is None}
        shots = [shot for run in dive.footage.runs(after=-1) for shot in run if shot.name in names] if names else []
        photos += [{"dive": dive.name, "name": shot.name, "time": shot.time, "size": shot.size} for shot in shots]
    return Json(photos)


@router.get("/waiting.jpg")
def waiting_picture(project: Survey, dive: str, time: int) -> Response:
    if not (counted := project.review.counted.get(dive)):
        raise NotOpened("The survey has no such dive. Reload the page.")
    return picture(jpeg(counted.footage.shot_at(time).rgb(longest_side=SETUP_SIDE)))


@router.post("/corners")
def take_corners(project: Survey, corners: Annotated[dict[str, list[list[float]]], Body()]) -> Json:
    return Json(project.count([{"corners": corners}]).status())


@router.get("/files")
def files(project: Survey) -> Json:
    warnings = SURVEY_SUMMARY.read(project.review.folder.summary)["warnings"]
    return Json({"files": [path.name for path in _downloads(project)], "warnings": warnings})


@router.get("/files.zip")
def all_files(project: Survey) -> Response:
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in _downloads(project):
            archive.write(path, path.name)
    return Response(packed.getvalue(), media_type="application/zip")


@router.get("/files/{name}")
def file(project: Survey, name: str) -> Response:
    return FileResponse(_download(project, name), filename=name, media_type="application/octet-stream")


@router.get("/report")
def report(project: Survey) -> Response:
    path = _download(project, project.review.folder.report.name)
    return FileResponse(path, headers={"Content-Security-Policy": _REPORT_POLICY})


def _own(project: SurveyProject, paths: list[Path]) -> list[Path]:
    """Without those that are links to somewhere else."""
    return [path for path in paths if path.is_file() and path.resolve().is_relative_to(project.folder)]


def _downloads(project: SurveyProject) -> list[Path]:
    return _own(project, project.review.folder.downloads)


def _download(project: SurveyProject, name: str) -> Path:
    for path in _downloads(project):
        if path.name == name:
            return path
    raise NotOpened("The survey has no such file. Go to Finish, which writes its report and tables.")
