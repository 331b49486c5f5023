import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

from oysterforge.shared.errors import UserError
from oysterforge.trainer.cli import main
from oysterforge.trainer.rendering import find_blender

CHECKOUT = Path(__file__).parents[2]
TINY = ["--size=32", "--count=12"]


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


def test_a_cluster_that_loses_a_worker_gives_the_labels_of_a_serial_run(tmp_path):
    main(["render", str(tmp_path / "serial"), *TINY, "--workers=1"])
    out = tmp_path / "cluster"
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client:
        workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        command = [sys.executable, "-m", "oysterforge.trainer", "render", out, *TINY]
        with subprocess.Popen([*command, "--scheduler", cluster.scheduler_address]) as render:
            while not labels(out) and render.poll() is None:
                time.sleep(0.02)
            victim = next(worker for worker in workers if worker.children())
            for process in (*victim.children(), victim):
                process.kill()
            assert len(labels(out)) < 24
    assert render.returncode == 0
    assert labels(out) == labels(tmp_path / "serial")


def test_a_bad_scheduler_address_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["render", str(tmp_path), "--scheduler", "nonsense://127.0.0.1:1"])
    assert "nonsense://127.0.0.1:1" in capsys.readouterr().err
