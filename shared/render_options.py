"""The options of `oysterforge render`, which `batch.py` takes too."""

import argparse
import re
from pathlib import Path

from .errors import UserError
from .settings import DEVICES, SPECS, Settings
from .settings_files import assignment, load_preset, load_settings, parse_assignment, preset_names

_SHORTCUTS = {"count": "batch.count", "seed": "batch.seed", "workers": "batch.workers", "render_device": "batch.device"}
_FORWARDED = ("size", "preset", "config", "blend", "blender", "workers")


def add_settings_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("scene", "Each overrides those before it: --blend, --preset, --config, --set.")
    group.add_argument("--blend", type=Path, metavar="FILE", help="a .blend file whose settings and objects to use")
    group.add_argument("--preset", metavar="NAME", help=f"{', '.join(preset_names())} (default: reef)")
    group.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings")
    group.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="such as reef.density=50,200")
    group.add_argument("--size", metavar="N|WxH", help="picture size in pixels (default: 256)")
    group.add_argument("--workers", type=int, metavar="N", help=SPECS["batch.workers"].help)
    group.add_argument("--blender", type=Path, metavar="PROGRAM", help="(default: the bpy package, else from PATH)")


def add_render_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="OUT", help="the dataset folder; run again to resume or extend it")
    parser.add_argument("--count", type=int, metavar="N", help=f"frames (default: {SPECS['batch.count'].default})")
    parser.add_argument("--seed", type=int, metavar="S", help=SPECS["batch.seed"].help)
    parser.add_argument("--device", dest="render_device", type=str.lower, choices=DEVICES, help="(default: cpu)")
    parser.add_argument("--shard", metavar="I/N", help="render every Nth frame from frame I, for I from 0 to N-1")
    add_settings_options(parser)


def settings_arguments(options: argparse.Namespace) -> list[str]:
    """The options of `add_settings_options` as a command line again, good in any working folder."""
    arguments = _arguments(options, _FORWARDED)
    return arguments + [f"--set={assignment(*parse_assignment(text))}" for text in options.set]


def render_arguments(options: argparse.Namespace) -> list[str]:
    """The options of `add_render_options` as a command line again, without the folder."""
    device = [f"--device={options.render_device}"] if options.render_device else []
    return settings_arguments(options) + _arguments(options, ("count", "seed", "shard")) + device


def resolve_settings(options: argparse.Namespace, base: Settings | None = None) -> Settings:
    """The settings that the options make of `base`, which is the .blend file's or the defaults."""
    settings = load_preset(options.preset) if options.preset else base or Settings()
    if options.config:
        settings = load_settings(options.config, settings)
    settings = settings.changed(dict(map(parse_assignment, options.set)), "--set")
    if options.size:
        width, height = parse_size(options.size)
        settings = settings.changed({"render.width": width, "render.height": height}, "--size")
    given = {key: value for name, key in _SHORTCUTS.items() if (value := getattr(options, name, None)) is not None}
    return settings.changed(given, "command line")


def parse_size(text: str) -> tuple[int, int]:
    """Width and height."""
    size = re.fullmatch(r"([1-9]\d*)(?:[x×]([1-9]\d*))?", text.strip().lower())
    if not size:
        raise UserError(f"--size {text}: write one number, or width and height such as 1920x1080.")
    return int(size[1]), int(size[2] or size[1])


def shard_frames(shard: str | None, count: int) -> range:
    parts = re.fullmatch(r"(\d+)/(\d+)", shard or "0/1")
    if not parts or int(parts[1]) >= int(parts[2]):
        raise UserError(f"--shard {shard}: write I/N with I from 0 to N-1, such as 0/4.")
    return range(int(parts[1]), count, int(parts[2]))


def _arguments(options: argparse.Namespace, names: tuple[str, ...]) -> list[str]:
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    return [
        f"--{name}={value.absolute() if isinstance(value, Path) and value.exists() else value}"
        for name, value in given.items()
    ]
