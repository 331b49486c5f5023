"""`oysterforge app`: a page on this computer that leads from footage to a reviewed report."""

import logging
import mimetypes
import secrets
import socket
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles

from ... import assets
from ...shared.errors import UserError
from .guard import LOOPBACK, Guard
from .jobs import failure_message
from .routes import editor, results, start
from .workspace import NotOpened, Workspace

if TYPE_CHECKING:
    from ..segmentation.segmenter import Model

log = logging.getLogger(__name__)
PAGE = Path(assets.__file__).parent / "app"


def app(
    folder: str | Path | None = None,
    *,
    port: int = 0,
    browser: bool = True,
    model: "Model | None" = None,
    out: str | Path | None = None,
) -> None:
    """Serve the app until Ctrl-C. `folder` is a survey, a labelled set or plain pictures, and `port` 0 is any free one.

    `model` counts new surveys and proposes outlines. `out` is where reviewed labels go, if not beside `folder`.
    """
    with serving(folder, port=port, model=model, out=out) as guard, suppress(KeyboardInterrupt):
        log.info(f"oysterforge is running at {guard.link}\nEvery edit is saved at once. Press Ctrl-C here to stop.")
        if browser:
            webbrowser.open(guard.single_use_link())
        while True:
            time.sleep(3600)


@contextmanager
def serving(
    folder: str | Path | None = None, *, port: int = 0, model: "Model | None" = None, out: str | Path | None = None
) -> Iterator[Guard]:
    """The same in a thread, for as long as the block lasts."""
    if out and not folder:
        raise UserError("--out says where the labels of a folder of pictures go. Give that folder too.")
    with _listening(port) as listener, closing(Workspace(model)) as workspace:
        if folder:
            workspace.first = workspace.open(Path(folder), Path(out) if out else None)
        guard = Guard(_application(workspace), listener.getsockname()[1], secrets.token_urlsafe(18))
        options = {"log_config": None, "access_log": False, "proxy_headers": False, "timeout_graceful_shutdown": 2}
        server = uvicorn.Server(uvicorn.Config(guard, lifespan="off", ws="none", **options))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield guard
        finally:
            server.should_exit = True
            thread.join()


def _listening(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise UserError(f"Port {port} cannot be used ({error}). Leave out --port, and a free one is chosen.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # Otherwise each answer waits 40 ms for its body.
    return listener


def _application(workspace: Workspace) -> FastAPI:
    application = FastAPI(openapi_url=None)
    application.state.workspace = workspace
    for routes in (start, editor, results):
        application.include_router(routes.router, prefix="/api")
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, and modules then do not load.
    application.mount("/", StaticFiles(directory=PAGE, html=True))
    for kind in (UserError, OSError, RequestValidationError, Exception):
        application.add_exception_handler(kind, _refusal)
    return application


async def _refusal(_: Request, error: Exception) -> PlainTextResponse:
    """A sentence for the page to show. It offers to try again after a 507."""
    if isinstance(error, RequestValidationError):
        problems = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        error = UserError(f"That cannot be used ({next(problems)}). Correct it, or reload the page.")
    kinds = {NotOpened: 404, UserError: 400, OSError: 507, Exception: 500}
    status = next(status for kind, status in kinds.items() if isinstance(error, kind))
    return PlainTextResponse(failure_message(error).encode(errors="backslashreplace"), status)
