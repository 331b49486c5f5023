import os
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest
from app_page import click, middle, settle, shown_plot
from playwright.sync_api import expect

from oysterforge.trainer.survey.review.session import Review

SERVER = """
import sys, threading
from painted_reef import ClickableShells
from oysterforge.trainer.app import recent, server
recent._file = lambda: server.Path(sys.argv[1]).parent / "recent.json"
with server.serving(sys.argv[1], model=ClickableShells()) as guard:
    print(guard.link, flush=True)
    threading.Event().wait()
"""


@pytest.fixture
def start_process(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    processes = []

    def start(script, *words):
        processes.append(psutil.Popen([sys.executable, "-c", script, *words], stdout=subprocess.PIPE, text=True))
        return processes[-1], processes[-1].stdout.readline().strip()

    yield start
    for process in processes:
        with process:
            process.is_running() and process.kill()


def inside(site, plot):
    with Review(site) as review:
        return [oyster for oyster in review.plot(plot).oysters if oyster.is_inside]


def test_edits_survive_a_reload_and_merge_between_tabs(serve, visit, site):
    link = serve(site)
    first, second = visit(link), visit(link)
    plot = shown_plot(first)
    assert shown_plot(second) == plot
    oysters, drawn = inside(site, plot), first.locator(".oyster").count()
    for page, oyster in zip((first, second), oysters, strict=False):
        click(page, middle(oyster))
        settle(page)
    assert inside(site, plot) == oysters[2:]
    expect(second.locator(".oyster")).to_have_count(drawn - 2)
    first.reload()
    assert shown_plot(first) == plot
    expect(first.locator(".oyster")).to_have_count(drawn - 2)
    first.keyboard.press("z")
    settle(first)
    assert inside(site, plot) == oysters[1:]


@pytest.mark.skipif(sys.platform != "linux", reason="limits the file size of a running process")
def test_edits_survive_a_full_disk_and_a_killed_server(start_process, serve, visit, site):
    server, link = start_process(SERVER, site)
    page = visit(link)
    plot = shown_plot(page)
    oysters, limit = inside(site, plot), partial(server.rlimit, psutil.RLIMIT_FSIZE)
    unlimited = limit()
    limit((16, unlimited[1]))
    click(page, middle(oysters[0]))
    expect(page.locator(".notice")).to_contain_text("not saved yet")
    expect(page.locator(".notice")).to_contain_text("free space")
    page.keyboard.press("Enter")  # Nothing more can be done meanwhile.
    assert inside(site, plot) == oysters
    limit(unlimited)
    page.get_by_role("button", name="Try again").click()
    settle(page)
    assert (shown_plot(page), inside(site, plot)) == (plot, oysters[1:])

    server.kill()
    server.wait()
    click(page, middle(oysters[1]))
    expect(page.locator(".notice")).to_contain_text("Run oysterforge app again")
    assert shown_plot(visit(serve(site))) == plot
    assert inside(site, plot) == oysters[1:]


def test_a_job_ends_with_its_server(start_process):
    script = """
import threading, time
from painted_reef import work_for_ever
from oysterforge.trainer.app.jobs import Job
job = Job(work_for_ever)
while job.status()["stage"] == "Starting":
    time.sleep(0.05)
print("working", flush=True)
threading.Event().wait()
"""
    parent, _ = start_process(script)
    [child] = parent.children()
    parent.kill()
    deadline = time.monotonic() + 30
    while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.05)
