import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import mishaps
import psutil
import pytest
from mishaps import finishes_as_if_unbroken

from oysterforge.shared.errors import INTERRUPTED
from oysterforge.trainer.segmentation.recipes import PRESETS
from oysterforge.trainer.training.runs import RunFolder

EVERY_STEP = {"oysterforge.trainer.training.loop:CHECKPOINT_SECONDS": 0}
CPU = "--device", "cpu"


def test_training_survives_mishaps(reef, tiny, tmp_path):
    words = "train", "--synthetic", reef, *tiny, *CPU, "--batch-size", 2, "--steps", 6
    two_steps_a_row = {"oysterforge.trainer.training.loop:CURVE_POINTS": 3}
    finishes_as_if_unbroken(lambda out: [*words, "--out", out], tmp_path, patches=EVERY_STEP | two_steps_a_row)


@pytest.mark.parametrize("mishap", ["kill", "full disk"])
def test_an_extension_never_pairs_weights_with_another_record(mishap, reef, green_reef, command, tmp_path):
    def words(name, steps):
        return "translate", "train", reef, green_reef, "--tile", 32, *CPU, "--steps", steps, "--out", tmp_path / name

    def model(name):
        run = RunFolder(tmp_path / name)
        return (run.finished_steps(), run.weights_digest()) if run.model.exists() else None

    command(*words("whole", 1))
    short, writes = model("whole"), mishaps.run(words("whole", 2))[2]
    for moment in (writes - 1, writes) if mishap == "kill" else (writes - 3,):
        command(*words(f"{moment}", 1))
        assert mishaps.run(words(f"{moment}", 2), mishap, moment)[0] == mishaps.STATUS[mishap]
        assert model(f"{moment}") == (None if mishap == "kill" else short)
        command(*words(f"{moment}", 2))
        assert model(f"{moment}") == model("whole")


def test_predicting_survives_mishaps(green_reef, tmp_path):
    finishes_as_if_unbroken(lambda out: ["predict", green_reef, "--fast", *CPU, "--out", out], tmp_path)


def test_a_study_survives_mishaps(reef, green_reef, command, tmp_path):
    command("translate", "train", reef, reef, "--method", "colour", "--out", tmp_path / "colours")
    paper = replace(PRESETS["paper"], pretrained=False, design=replace(PRESETS["paper"].design, encoder="test_resnet"))
    patches = {
        "oysterforge.trainer.workflows.study.recipes:PRESETS": PRESETS | {"paper": paper},
        "oysterforge.trainer.workflows.study.recipes:ROWS": [("synthetic", False), ("synthetic", True)],
    }
    words = "study", "recipes", "--real", green_reef, "--synthetic", reef, "--translator", tmp_path / "colours", *CPU
    words += "--models", "fpn", "--side", 64, "--batch-size", 2, "--steps", 2, "--seeds", 1
    finishes_as_if_unbroken(lambda out: [*words, "--out", out], tmp_path, patches=patches)


def test_a_run_survives_mishaps(green_reef, tiny_paper, tmp_path):
    words = "run", "--real", green_reef, "--recipe", "paper", "--no-translate", *tiny_paper[2:5], *CPU, "--steps", 2
    words += "--count", 1, "--size", 32, "--set", "reef.count=5"
    paper = replace(PRESETS["paper"], tile=64, batch_size=2)
    patches = {"oysterforge.trainer.segmentation.recipes:PRESETS": {"default": PRESETS["default"], "paper": paper}}
    whole, broken = finishes_as_if_unbroken(lambda out: [*words, "--out", out], tmp_path, ["report.html"], patches)
    whole_page, broken_page = ((out / "report.html").read_text("utf-8").count("<img") for out in (whole, broken))
    assert whole_page == broken_page > 0
    assert json.loads((broken / "scores.json").read_text())["scores"]["all"]["frames"] == 1


WITH_WORKERS = """
import signal, sys
from oysterforge.trainer.cli import main
from oysterforge.trainer.training import batches
signal.signal(signal.SIGINT, signal.default_int_handler)
batches.loader_workers = lambda device: 2
main(sys.argv[1:])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("children", ["Blender", "loader workers"])
def test_ctrl_c_stops_the_children(children, reef, tiny_paper, tmp_path):
    words, sign = ["train", "--synthetic", reef, *tiny_paper, "--steps", 10**6], "training.json"
    if children == "Blender":
        words = ["run", "--real", reef, "--recipe", "fast", "--count", 9000, "--steps", 1, "--size", 32]
        sign = "synthetic/frames/000000.json"
    words = [sys.executable, "-c", WITH_WORKERS, *words, *CPU, "--out", tmp_path]
    with psutil.Popen([*map(str, words)], stderr=subprocess.PIPE, text=True) as process:
        try:
            while not ((tmp_path / sign).exists() and len(process.children()) >= 1 + (children != "Blender")):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.3)
            time.sleep(0.3)
            family = process.children(recursive=True)
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            if process.poll() is None:
                process.kill()
    assert process.returncode == INTERRUPTED
    assert [one for one in psutil.wait_procs(family, 5)[1] if one.status() != psutil.STATUS_ZOMBIE] == []
