import os
import shutil

import pytest
import torch

from oysterforge.shared.files import PARTIAL
from oysterforge.trainer.segmentation.networks.proposals import features
from oysterforge.trainer.segmentation.networks.proposals.features import FeatureCache

VALUES = torch.arange(1000.0)


def test_the_limit_holds_over_resumed_runs(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(features, "MOST_BYTES", 30_000)
    for run in range(3):
        cache = FeatureCache(tmp_path)
        assert all(cache.get(f"{run}-{number}", lambda: VALUES).equal(VALUES) for number in range(5))
    assert 24_000 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 30_000
    assert caplog.text.count("can take no more") == 2


def test_it_leaves_room_on_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "LEAST_FREE_BYTES", 2 * shutil.disk_usage(tmp_path).free)
    assert FeatureCache(tmp_path / "cache").get("a", lambda: VALUES).equal(VALUES)
    assert not list(tmp_path.iterdir())


def test_what_a_crash_left_is_made_again_or_cleared(tmp_path):
    (tmp_path / "a.safetensors").write_bytes(b"\0" * 50)
    for name in (f"{PARTIAL}old", f"{PARTIAL}new", "notes.txt"):
        (tmp_path / name).touch()
    for name in (f"{PARTIAL}old", "notes.txt"):
        os.utime(tmp_path / name, (0, 0))
    assert FeatureCache(tmp_path).get("a", lambda: VALUES).equal(VALUES)
    assert FeatureCache(tmp_path).get("a", lambda: pytest.fail("it was not mended")).equal(VALUES)
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"{PARTIAL}new", "a.safetensors", "notes.txt"]
