import os
import random
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster
from mishaps import contents

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.errors import INTERRUPTED, UserError
from oysterforge.shared.launch import batch_command
from oysterforge.shared.render_options import SceneOptions
from oysterforge.trainer.cli import main
from oysterforge.trainer.cluster import render_on_cluster
from oysterforge.trainer.rendering import find_blender, render_scene

CHECKOUT = Path(__file__).parents[2]
TINY = ["--size=32", "--count=12"]
TINY_SCENE = SceneOptions().changed({"render.width": 32, "render.height": 32, "batch.count": 12})
ENDLESS = ["--preset=paper", "--size=1024", "--set=render.samples=4096"]
RENDER = [sys.executable, "-m", "oysterforge.trainer", "render"]
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)
PATIENCE = 300  # Seconds, on a machine that is busy


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@contextmanager
def started(command, **options):
    if sys.platform == "win32":
        pytest.skip("needs POSIX signals")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # In the background it is inherited as ignored
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        signal.signal(signal.SIGINT, before)
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    render_scene(out := tmp_path_factory.mktemp("serial"), TINY_SCENE.changed({"batch.workers": 1}))
    return out


@pytest.fixture(scope="module")
def cluster():
    """Its address, and a function that gives its workers' processes."""
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client:
        yield cluster.scheduler_address, lambda: [psutil.Process(pid) for pid in client.run(os.getpid).values()]


def labels(folder):
    return {path.name: path.read_bytes() for kind in ("instances", "frames") for path in folder.glob(f"{kind}/0*")}


def test_without_blender_the_error_says_how_to_get_one(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "bpy", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=r"pip install.*blender\.org"):
        find_blender(None)
    with pytest.raises(UserError, match="is not a program"):
        find_blender(tmp_path / "blender")


def test_the_command_line_imports_neither_blender_nor_torch():
    code = "import sys, oysterforge.trainer.cli as c; c.build_parser(); assert not {'bpy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_wheel_holds_the_product_and_renders(tmp_path):
    build = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--quiet", "-w", tmp_path, CHECKOUT]
    subprocess.run(build, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    for package in ("assets", "blender_addon", "shared", "trainer"):
        for path in (CHECKOUT / package).rglob("*.*"):
            assert path.suffix == ".pyc" or (tmp_path / "oysterforge" / path.relative_to(CHECKOUT)).exists(), path
    script = tmp_path / "oysterforge" / "blender_addon" / "batch.py"
    subprocess.run(
        [sys.executable, script, "--", "out", "--size=32", "--count=1", "--preset=paper"], check=True, cwd=tmp_path
    )
    assert (tmp_path / "out" / "frames" / "000000.json").exists()


@pytest.mark.parametrize(
    ("interface", "number"),
    [("command line", signal.SIGINT), ("command line", KILL), ("batch.py", signal.SIGINT), ("batch.py", KILL)],
)
def test_every_process_ends_with_the_first_even_inside_a_long_frame(interface, number, tmp_path):
    arguments = [str(tmp_path / "out"), *ENDLESS, "--workers=2"]
    command = [*RENDER, *arguments] if interface == "command line" else batch_command(None, arguments)
    (scratch := tmp_path / "scratch").mkdir()
    with started(command, env=os.environ | {"TMPDIR": str(scratch)}) as first:
        until(lambda: len(list(scratch.glob("oysterforge-*/tmp*"))) == 2)  # Both are inside Cycles
        children = first.children(recursive=True)
        first.send_signal(number)
        errors = first.communicate(timeout=PATIENCE)[1]
        until(lambda: not any(map(is_alive, children)))
    if number == signal.SIGINT:
        assert first.returncode == INTERRUPTED and errors.count("Stopped") == 1 and not list(scratch.iterdir())
    with DatasetFolder(tmp_path / "out").locked():
        assert not labels(tmp_path / "out")


def test_a_render_survives_mishaps(serial, tmp_path):
    """The frames are written by child processes, which `finishes_as_if_unbroken` does not strike."""
    resource, dice = pytest.importorskip("resource"), random.Random(0)
    command = [*RENDER, tmp_path, *TINY, "--workers=2"]
    for number in (KILL, signal.SIGINT):
        wanted = len(labels(tmp_path)) + 1
        with started(command, start_new_session=True) as render:
            until(lambda wanted=wanted: len(labels(tmp_path)) >= wanted)
            time.sleep(dice.uniform(0, 0.05))
            os.killpg(render.pid, number)
            assert "Traceback" not in render.communicate()[1] and render.returncode
    with started(command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))) as render:
        errors = render.communicate()[1]
    assert render.returncode == 1 and errors.count("error:") == 1 and "free space" in errors
    main(["render", str(tmp_path), *TINY, "--workers=1"])
    assert contents(tmp_path) == contents(serial)


def test_blenders_refusal_is_the_error(serial):
    with pytest.raises(UserError, match=r"^\S+ was started with other inputs: seed was 0, now 1"):
        render_scene(serial, TINY_SCENE.changed({"batch.seed": 1}))
    with pytest.raises(UserError, match=r"^seabed\.surface: the scene has no mesh"):  # More than a pipe holds
        render_scene(serial, SceneOptions().changed({"seabed.surface": "x" * 100_000}))


def test_a_cluster_that_loses_a_worker_gives_the_frames_of_a_serial_run(serial, cluster, tmp_path):
    address, workers = cluster
    with started([*RENDER, tmp_path, *TINY, "--scheduler", address]) as client:
        until(lambda: labels(tmp_path))
        victim = next(worker for worker in workers() if worker.children())
        victim.kill()
        assert len(labels(tmp_path)) < len(labels(serial))
        errors = client.communicate()[1]
    assert client.returncode == 0, errors
    assert contents(tmp_path) == contents(serial)


def test_a_cluster_holds_its_folder_and_stops_with_its_client(cluster, tmp_path):
    address, workers = cluster
    with started([*RENDER, tmp_path, *ENDLESS, "--scheduler", address]) as client:
        until((tmp_path / "dataset.json").exists)
        with pytest.raises(UserError, match="in use"), DatasetFolder(tmp_path).locked():
            pass
        client.send_signal(signal.SIGINT)
        assert client.wait(PATIENCE) == INTERRUPTED
    until(lambda: not any(worker.children() for worker in workers()))
    with pytest.raises(UserError, match="other inputs"):
        render_on_cluster(address, tmp_path, TINY_SCENE.changed({"batch.count": 1}))


def test_a_bad_scheduler_address_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["render", str(tmp_path), "--scheduler", "nonsense://127.0.0.1:1"])
    assert "nonsense://127.0.0.1:1" in capsys.readouterr().err
