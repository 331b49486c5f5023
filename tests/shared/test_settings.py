import argparse
from pathlib import Path

import numpy as np
import pytest

from oysterforge.shared.errors import UserError
from oysterforge.shared.render_options import SceneOptions, add_render_options, shard_frames
from oysterforge.shared.settings import SPECS, Settings
from oysterforge.shared.settings_files import assignment, load_preset, load_settings, save_settings
from oysterforge.shared.settings_reference import reference_page


def parsed(*arguments):
    parser = argparse.ArgumentParser()
    add_render_options(parser)
    return parser.parse_args(["out", *arguments])


def random_settings(seed, folder):
    rng = np.random.default_rng(seed)

    def draw(spec):
        if spec.choices:
            return str(rng.choice(list(spec.choices)))
        if isinstance(spec.default, str):
            return str(folder / "Hüîtres 牡蠣 #1, 'a'=b") if spec.is_path else 'My "Plane".001'
        if spec.kind == "bool":
            return bool(rng.integers(2))
        values = np.sort(rng.uniform(*spec.limits, (*np.shape(spec.default), 1)), axis=0)[..., 0]
        return (values.round() if spec.kind.startswith("int") else values).tolist()

    return Settings().changed({key: draw(spec) for key, spec in SPECS.items()})


def resolve_settings(options, default=None):
    return SceneOptions.from_arguments(options).settings(default)


def test_defaults_pass_their_own_checks():
    assert Settings().changed(Settings().flat()) == Settings() == load_preset("reef")


@pytest.mark.parametrize("seed", range(10))
def test_settings_survive_files_and_command_lines(seed, tmp_path):
    settings = random_settings(seed, tmp_path.resolve())
    save_settings(tmp_path / "all.toml", settings.flat())
    assert load_settings(tmp_path / "all.toml", Settings()) == settings
    options = parsed(*(f"--set={assignment(key, value)}" for key, value in settings.flat().items()))
    assert (
        resolve_settings(options)
        == resolve_settings(parsed(*SceneOptions.from_arguments(options).arguments()))
        == settings
    )


def test_later_sources_override_earlier_ones(tmp_path):
    config = tmp_path / "mine.toml"
    config.write_text("[shell]\nmu1 = 10\nmu2 = 20\n")
    settings = resolve_settings(parsed("--preset=paper", f"--config={config}", "--set=shell.mu2=30", "--size=64x48"))
    assert (settings.shell.sigma1, settings.shell.mu1, settings.shell.mu2) == (150, 10, 30)
    assert (settings.render.width, settings.render.height) == (64, 48)


@pytest.mark.parametrize(
    ("assignments", "water", "idle"),
    [
        (["water.colour=0.2,0.4,0.6"], "custom", []),
        (["water.type=bay", "water.colour=0.2,0.4,0.6"], "bay", ["water.colour", "water.type is custom"]),
        (["transect.length_m=9"], "mixed", ["transect.length_m", "transect.enabled is true"]),
    ],
)
def test_a_changed_setting_takes_effect_or_is_named(assignments, water, idle):
    settings = resolve_settings(parsed(*(f"--set={text}" for text in assignments)))
    assert settings.water.type == water
    assert settings.without_effect() == (["{} has no effect unless {}.".format(*idle)] if idle else [])


def test_a_file_saved_on_windows(tmp_path):
    config = tmp_path / "mine.toml"
    config.write_bytes("\ufeff[shell]\r\ntextures = 'photos\\huîtres'\r\n".encode())
    assert Path(load_settings(config, Settings()).shell.textures) == tmp_path.resolve() / "photos" / "huîtres"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[reef]\ndensty = 3", "Did you mean 'reef.density'"),
        (b"[shell]\ndensity = 3", "Did you mean 'reef.density'"),
        (b"[reef]\ndensity = [9, 1]", "minimum before the maximum"),
        (b"[reef]\ndensity = nan", "from 0.1 to 5000 per m²"),
        (b"[reef]\ncount = 1.5", "whole number"),
        (b"[reef]\ncount = true", "whole number"),
        (b"[water]\ntype = 'ocaen'", "Did you mean 'ocean'"),
        (b'[shell]\ntextures = "C:\\Users"', "single quotes"),
        ("[shell]".encode("utf-16"), "UTF-8"),
        (b"format = 99", "Upgrade oysterforge"),
    ],
)
def test_bad_files_are_named_with_a_remedy(content, message, tmp_path):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(UserError, match=rf"mine\.toml.*{message}"):
        load_settings(tmp_path / "mine.toml", Settings())


@pytest.mark.parametrize(
    "argument",
    [
        "--size=big",
        "--size=4",
        "--size=8193",
        "--set=reef.count=20001",
        "--count=1000001",
        "--set=shell.mu1",
        "--set=shell.mu1=x",
        "--preset=papr",
    ],
)
def test_bad_options(argument):
    with pytest.raises(UserError):
        resolve_settings(parsed(argument))


def test_shards_cover_each_frame_once():
    assert sorted(index for shard in range(3) for index in shard_frames(f"{shard}/3", 10)) == list(range(10))
    with pytest.raises(UserError, match="0 to N-1"):
        shard_frames("3/3", 10)


def test_the_settings_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "settings.md"
    assert page.read_text(encoding="utf-8") == reference_page(), "run python -m oysterforge.shared.settings_reference"
