import json
import shutil
import urllib.error
import urllib.request
from contextlib import ExitStack

import pytest
from painted_reef import ClickableShells, write_photos, write_video
from playwright.sync_api import expect, sync_playwright

from oysterforge.trainer.app import recent
from oysterforge.trainer.app.server import serving
from oysterforge.trainer.survey.run import survey

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MS = 90_000  # A job starts a Python of its own, at a low priority.


@pytest.fixture(autouse=True)
def own_recent_list(tmp_path, monkeypatch):
    monkeypatch.setattr(recent, "_file", lambda: tmp_path / "state" / "recent.json")


@pytest.fixture(scope="session")
def counted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counted") / "site"
    dive_video = write_video(folder.with_name("dive.mp4"), seconds=10)
    survey(dive_video, folder, frame_width=0.6, model=ClickableShells(), overlay=False)
    return folder


@pytest.fixture
def site(counted, tmp_path):
    return shutil.copytree(counted, tmp_path / "site")


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", 4)


@pytest.fixture
def serve():
    """Starts the app on loopback, and returns its link."""
    with ExitStack() as servers:
        yield lambda folder=None: servers.enter_context(serving(folder, model=ClickableShells())).link


@pytest.fixture(scope="session")
def ask():
    """One request without a browser. Returns the status, and the JSON or the bytes."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(url, body=None, **headers):
        data = None if body is None else json.dumps(body).encode()
        try:
            response = opener.open(urllib.request.Request(url, data, {"Content-Type": "application/json", **headers}))
        except urllib.error.HTTPError as error:
            response = error
        with response:
            is_json = response.headers.get_content_type() == "application/json"
            return response.status, json.load(response) if is_json else response.read()

    return ask


@pytest.fixture(scope="package")
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(chromium):
    """Opens a link in a new tab. No tab may break its content policy, or ask for anything beyond the app."""
    contexts, faults = [], []

    def visit(link, **options):
        contexts.append(chromium.new_context(**{"viewport": {"width": 1366, "height": 700}, **options}))
        page, origin = contexts[-1].new_page(), "/".join(link.split("/")[:3])
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", lambda request: request.url.startswith((origin, "data:")) or faults.append(request.url))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("pageerror", lambda error: error.name != "Error" and faults.append(error.stack))
        page.goto(link)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
