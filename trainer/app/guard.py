"""Who may talk to the server: only its own page, opened by its own link, on this computer."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """Every address starts with the token. A cookie would also be sent to each other server on this computer."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._token = app, token
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in (LOOPBACK, "localhost")}
        self._origin = f"http://{LOOPBACK}:{port}"
        self._single_use: str | None = None

    @property
    def link(self) -> str:
        return f"{self._origin}/{self._token}/"

    def single_use_link(self) -> str:
        """For a browser's command line, which other users of the computer can read."""
        self._single_use = secrets.token_urlsafe()
        return f"{self._origin}/{self._single_use}/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._own_answer(scope) or self._app
        await answer(scope | {"root_path": f"/{self._token}"}, receive, send_with_headers)  # pyright: ignore[reportOperatorIssue]

    def _own_answer(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if host not in self._hosts or headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("oysterforge answers only its own page on this computer.", 403)
        given, slash, _ = scope["path"].removeprefix("/").partition("/")
        if _same(given, self._token):
            return None if slash else RedirectResponse(f"/{self._token}/")
        if self._single_use and _same(given, self._single_use):
            self._single_use = None
            return RedirectResponse(f"/{self._token}/")
        return PlainTextResponse("This link is out of date. Open the one that `oysterforge app` printed last.", 403)


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
