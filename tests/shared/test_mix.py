from collections import Counter
from dataclasses import asdict

import numpy as np
import pytest

from oysterforge.shared.layout import OwnParts, check_limits, draw_layout, frame_settings
from oysterforge.shared.mix import scene_name
from oysterforge.shared.settings import Settings
from oysterforge.shared.settings_files import load_preset, preset_names

MIXED = load_preset("mixed")
WEIGHTS = asdict(MIXED.mix)


def test_the_mix_has_every_preset_of_one_scene_but_the_papers():
    assert set(WEIGHTS) == set(preset_names()) - {"mixed", "paper"} and all(WEIGHTS.values())


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_frames_has_the_set_shares(seed):
    counts = Counter(scene_name(MIXED.changed({"batch.seed": seed}), index) for index in range(700, 900))
    for name, weight in WEIGHTS.items():
        assert counts[name] == pytest.approx(200 * weight / sum(WEIGHTS.values()), abs=2.5)


def test_a_frame_has_its_presets_scene_but_the_datasets_size_and_label_rule():
    settings = Settings().changed({"mix.deck": 1, "render.width": 99, "labels.min_area": 7})
    own, deck = frame_settings(settings, 5), load_preset("deck")
    assert (own.shell, own.reef, own.water, own.camera) == (deck.shell, deck.reef, deck.water, deck.camera)
    assert (own.render.width, own.labels.min_area) == (99, 7)


def test_a_changed_setting_holds_in_every_scene():
    settings = MIXED.changed({"camera.tilt": 12, "water.colour": (0.2, 0.4, 0.3)})
    frames = [frame_settings(settings, index) for index in range(40)]
    assert {(frame.camera.tilt, frame.water.type) for frame in frames} == {((12, 12), "custom")}
    assert len({frame.reef for frame in frames}) > 8


def test_a_transect_keeps_to_one_scene():
    assert len({frame_settings(MIXED.changed({"transect.enabled": True}), index) for index in range(20)}) == 1


@pytest.mark.parametrize("name", WEIGHTS)
def test_each_preset_lays_out_finite_scenes_with_the_camera_above_ground(name):
    settings = load_preset(name)
    check_limits(settings, range(10_000), OwnParts())
    for number in range(2):
        layout = draw_layout(settings, number, OwnParts())
        assert all(np.isfinite(mesh.vertices).all() for mesh in layout.clutter.values())
        assert np.isfinite([oyster.pose for oyster in layout.oysters]).all()
        ground, camera = layout.seabed.vertices, layout.view.position
        assert ground[np.linalg.norm(ground[:, :2] - camera[:2], axis=1).argmin(), 2] < camera[2]
