"""Reviewing one plot or picture at a time, and the work that goes on behind it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Query, Response
from pydantic import Field, FiniteFloat

from ...labelling import outlines
from ..projects import Edit, LabelProject, SurveyProject
from ..workspace import NotOpened
from .common import AnyProject, Id, Json, picture

router = APIRouter(prefix="/projects/{key}")
Point = tuple[FiniteFloat, FiniteFloat]


@dataclass(frozen=True)
class Click:
    point: Point
    replacing: int | None = None


@dataclass(frozen=True)
class Stroke:
    tool: Literal["split", "merge", "draw"]
    points: Annotated[list[Point], Field(min_length=2)]
    crossed: list[int]


@router.get("")
def describe(project: AnyProject) -> Json:
    return Json(project.describe())


@router.get("/next")
def next_plots(project: AnyProject, count: Annotated[int, Query(ge=1, le=10)]) -> Json:
    return Json(project.next(count))


@router.post("/prepare")
def prepare(project: AnyProject, ids: Annotated[list[Id], Body(max_length=5)]) -> Json:
    project.encodings.prepare(ids)
    return Json(None)


@router.get("/standing")
def standing(project: AnyProject, precision: Annotated[float, Query(gt=0, le=1)] = 0.2) -> Json:
    return Json(project.standing(precision))


@router.get("/plots/{id}")
def plot(project: AnyProject, id: Id) -> Json:
    return Json(project.plot(id))


@router.get("/plots/{id}/preview")
def preview(project: AnyProject, id: Id, clear: bool = False) -> Response:
    return picture(project.preview(id), clear)


@router.get("/plots/{id}/frame")
def frame(
    project: AnyProject, id: Id, step: Annotated[int, Query(ge=-100, le=100)] = 0, clear: bool = False
) -> Response:
    return picture(project.frame(id, step), clear)


@router.post("/plots/{id}/edit")
def edit(project: AnyProject, id: Id, edit: Edit) -> Json:
    return Json(project.edit(id, edit))


@router.post("/plots/{id}/undo")
def undo(project: AnyProject, id: Id) -> Json:
    return Json(project.undo(id))


@router.post("/plots/{id}/redo")
def redo(project: AnyProject, id: Id) -> Json:
    return Json(project.redo(id))


@router.post("/plots/{id}/skip")
def skip(project: AnyProject, id: Id) -> Json:
    project.skip(id)
    return Json(None)


@router.post("/plots/{id}/offers")
def offers(project: AnyProject, id: Id, click: Click) -> Json:
    proposals = project.proposals_at(id, click.point)
    others = {oyster.id: oyster.outline for oyster in project.plot(id).oysters}
    shown = others.pop(click.replacing, ()) if click.replacing else ()
    offered = outlines.offers(proposals, list(others.values()), shown)
    return Json([{"outline": outline, "state": state} for outline, state in offered])


@router.post("/plots/{id}/reshape")
def reshape(project: AnyProject, id: Id, stroke: Stroke) -> Json:
    """What the stroke would change. The page then sends that as an edit."""
    oysters = project.plot(id).oysters
    crossed = [oyster for oyster in oysters if oyster.id in stroke.crossed]
    if stroke.tool == "draw":
        return Json(outlines.draw(oysters, stroke.points))
    return Json(outlines.split(crossed, stroke.points) if stroke.tool == "split" else outlines.merge(crossed))


@router.get("/jobs/{name}")
def job_status(project: AnyProject, name: str) -> Json:
    job = project.jobs.get(name)
    return Json(job and job.status())


@router.post("/jobs/{name}")
def start_job(project: AnyProject, name: str) -> Json:
    match name, project:
        case "learn", _:
            return Json(project.learn().status())
        case "count", SurveyProject() as survey:
            return Json(survey.count().status())
        case "outputs", SurveyProject() as survey:
            return Json(survey.write_outputs().status())
        case "rank", LabelProject() as labels:
            job = labels.rank()
            return Json(job and job.status())
    raise NotOpened("This folder has no such work. Reload the page.")


@router.post("/jobs/{name}/cancel")
def cancel_job(project: AnyProject, name: str) -> Json:
    if job := project.jobs.get(name):
        job.cancel()
    return job_status(project, name)
