import json
import re
import tomllib
import zipfile
from dataclasses import astuple, replace
from pathlib import Path

import av
import numpy as np
import pytest

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.trainer.data.images import read_image, write_image
from oysterforge.trainer.training.options import TrainingOptions
from oysterforge.trainer.training.runs import RunFolder
from oysterforge.trainer.translation.recipes import Recipe
from oysterforge.trainer.workflows.budget import MOST_FRAMES
from oysterforge.trainer.workflows.run.options import RunOptions, RunOutput
from oysterforge.trainer.workflows.run.schedule import Costs, share_out

SMALL = ["--size", 64, "--recipe", "fast", "--set", "reef.density=60"]
COUNTS = ["--count", 3, "--steps", 2]
PLAIN = RunOptions(RunOutput(None), None, Recipe(), TrainingOptions(), None)


def pace_of(frame, translation_step, segmentation_step):
    return Costs(frame, translation_step, lambda frames, seconds: int(seconds / segmentation_step))


@pytest.mark.parametrize("costs", [(0.4, 0.03, 0.2), (2, 0.2, 1.1), (0.02, 0.002, 0.004)])
@pytest.mark.parametrize("changes", [{}, {"frames": 40}, {"translation_steps": 50}, {"translator": None}])
@pytest.mark.parametrize("seconds", [200, 2700, 36000])
def test_a_plan_fills_its_budget(costs, changes, seconds):
    request_ = replace(PLAIN, **changes)
    plan = share_out(seconds, pace_of(*costs), request_, frames_done=0)
    assert 0.85 * seconds < np.dot(astuple(plan), costs) < seconds
    assert bool(plan.translation_steps) == bool(request_.translator)
    assert plan.frames <= MOST_FRAMES
    assert request_.frames in (None, plan.frames)
    assert request_.translation_steps in (None, plan.translation_steps)


def test_a_spent_budget_still_gives_every_stage_some_work():
    plan = share_out(-5, pace_of(1, 1, 1), PLAIN, frames_done=10)
    assert min(plan.frames, plan.translation_steps, plan.segmentation_steps) >= 10


def test_the_demo_plans_reports_and_resumes(command, refusal, tmp_path):
    out = RunOutput(tmp_path / "demo")
    command("run", "--out", out.root, *SMALL, "--budget", 0.01, "--steps", 2, "--translate")
    page = out.report.read_text(encoding="utf-8")
    assert "its scores are on synthetic frames" in page
    assert f"counted <strong>{json.loads((out.survey / 'summary.json').read_text())['oysters']}</strong>" in page
    sources = re.findall(r'(?:src|href)="([^"]{5})', page)
    assert len(sources) > 40
    assert set(sources) == {"data:"}
    assert json.loads(out.scores.read_text())["frames"] == "synthetic"

    plan, trained = out.counts, RunFolder(out.model).weights.stat().st_mtime_ns
    out.report.unlink()
    command("run", "--out", out.root, *SMALL, "--budget", 30, "--translate")
    assert out.report.exists()
    assert (out.counts, RunFolder(out.model).weights.stat().st_mtime_ns) == (plan, trained)
    assert "other inputs" in refusal("run", "--out", out.root, *SMALL, "--seed", 1)


def test_a_run_on_labelled_frames_scores_those_it_kept_out(reef, command, refusal, tmp_path):
    out = RunOutput(tmp_path / "Tom & Jerry's")
    words = "run", "--out", out.root, "--real", reef, *SMALL, *COUNTS
    command(*words)
    assert sorted(path.stem for path in (out.predictions / "instances").iterdir()) == ["000012", "000013"]
    page = out.report.read_text(encoding="utf-8")
    assert f"{json.loads(out.scores.read_text())['scores']['all']['iou']:.3f}" in page
    assert "Tom &amp; Jerry&#39;s" in page
    assert "Tom & Jerry" not in page
    assert "started from the shipped model" in page
    assert not out.translator.exists()
    assert "--count 3" in refusal(*words, "--count", 2)

    command(*words, "--steps", 3)
    predicted_by = json.loads((out.predictions / "dataset.json").read_text())["model"]
    assert (RunFolder(out.model).finished_steps(), RunFolder(out.model).weights_digest()) == (3, predicted_by)

    assert "synthetic" in refusal(*words, "--steps", 3, "--count", 4, "--set", "reef.density=70")
    assert not (out.root / "earlier").exists()
    command(*words, "--steps", 3, "--count", 4, "--workers", 1, "--device", "cpu")
    assert RunFolder(out.root / "earlier" / "1" / "model").weights_digest() == predicted_by
    assert RunFolder(out.model).read_record()["data"]["synthetic"]["1"]["frames"] == 4


def test_a_run_on_footage_fits_the_scene_and_ends_in_overlays(green_reef, command, tmp_path):
    out, config = RunOutput(tmp_path / "run"), tmp_path / "mine.toml"
    config.write_text("[camera]\nbrightness = [0.3, 0.58]\n")
    command("run", "--out", out.root, "--footage", green_reef / "images", "--config", config, *SMALL, *COUNTS)
    fitted, used = tomllib.loads(out.fitted.read_text("utf-8")), DatasetFolder(out.synthetic).read_record()["settings"]
    assert used["water"]["colour"] == fitted["water"]["colour"]
    assert used["water"]["colour"][1] > 1.5 * used["water"]["colour"][0]
    assert used["camera"]["brightness"] == [0.3, 0.58] != fitted["camera"]["brightness"]
    assert len(list((out.footage_predictions / "overlays").iterdir())) == 8
    assert not out.scores.exists()
    assert "There is no score" in out.report.read_text(encoding="utf-8")


def test_mistakes_are_refused_before_anything_is_written(reef, refusal, tmp_path):
    words = "run", "--out", tmp_path / "run", *SMALL
    assert "does not exist" in refusal(*words, "--real", tmp_path / "missing")
    assert "does not exist" in refusal(*words, "--footage", tmp_path / "missing.mp4")
    assert "reef.density" in refusal(*words, "--set", "reef.densty=3")
    assert "test frames" in refusal(*words, "--real", reef, "--footage", reef)
    assert not (tmp_path / "run" / "run.json").exists()


def test_footage_may_be_video_beside_photos(green_reef, command, tmp_path):
    footage, out = tmp_path / "dive", RunOutput(tmp_path / "dive" / "run")
    write_image(footage / "still.png", read_image(green_reef / "images" / "000000.png"))
    with av.open(footage / "GOPR0001.MP4", "w") as video:
        stream = video.add_stream("libx264", rate=1, width=64, height=64)
        for path in sorted(green_reef.glob("images/*.png")):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(read_image(path), "rgb24")))
        video.mux(stream.encode())
    for _ in range(2):
        command("run", "--out", out.root, "--footage", footage, *SMALL, *COUNTS)
    overlays = [path.stem for path in (out.footage_predictions / "overlays").iterdir()]
    assert "still" in overlays and any(name.startswith("GOPR0001") for name in overlays)


def test_a_run_and_a_study_that_0_3_0_left_unfinished_resume(command, tmp_path, monkeypatch):
    """Both were killed after two renders, which this release cannot add to."""
    zipfile.ZipFile(Path(__file__).parents[1] / "fixtures/format-1/segmenter/unfinished.zip").extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    same = "--real", "real", "--count", 40, "--steps", 2, "--workers", 1
    command("run", "--out", "run", "--recipe", "fast", "--size", 64, *same)
    assert RunFolder(RunOutput(Path("run")).model).read_record()["data"]["synthetic"]["1"]["frames"] == 2
    assert Path("run/report.html").exists()
    record = Path("study/study.json")  # Its encoder would be a large download.
    record.write_text(record.read_text().replace("vit_base", "vit_small"))
    command(
        "study",
        "recipes",
        "--out",
        "study",
        "--models",
        "default",
        "--side",
        70,
        "--seeds",
        1,
        "--batch-size",
        2,
        *same,
    )
    assert "IoU" in Path("study/table.md").read_text("utf-8")
