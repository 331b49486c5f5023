"""What the routes share."""

import json
from typing import Annotated, Any

import numpy as np
from fastapi import Depends, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from ...survey.review.pictures import jpeg
from ..pictures import clarified, decoded
from ..projects import Project, SurveyProject
from ..workspace import NotOpened, Workspace

Id = Annotated[int, Field(ge=0, lt=2**53)]


class Json(JSONResponse):
    """Takes dataclasses, arrays and names that are not UTF-8. A route that returns one skips FastAPI's slow walk."""

    def render(self, content: Any) -> bytes:
        # Browsers refuse NaN and Infinity, which an open interval may hold.
        text = json.dumps(content, default=_plain, separators=(",", ":"))
        if "NaN" in text or "Infinity" in text:
            text = json.dumps(json.loads(text, parse_constant=lambda _: None))
        return text.encode()


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else vars(value)


def picture(encoded: bytes, clear: bool = False) -> Response:
    return Response(jpeg(clarified(decoded(encoded))) if clear else encoded, media_type="image/jpeg")


async def _workspace(request: Request) -> Workspace:
    return request.app.state.workspace


Opened = Annotated[Workspace, Depends(_workspace)]


async def _project(key: str, workspace: Opened) -> Project:
    return workspace.project(key)


AnyProject = Annotated[Project, Depends(_project)]


async def _survey(project: AnyProject) -> SurveyProject:
    if not isinstance(project, SurveyProject):
        raise NotOpened(f"{project.folder} is no survey. Go to the start page, and open one.")
    return project


Survey = Annotated[SurveyProject, Depends(_survey)]
