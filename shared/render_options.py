"""What to render, and the options of `oysterforge render` that say so. `batch.py` takes them too."""

import argparse
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from .errors import UserError
from .settings import DEVICES, SPECS, Settings
from .settings_files import load_preset, parse_assignment, preset_names, read_changes

_SHORTCUTS = ("batch.count", "batch.seed", "batch.workers", "batch.device")


@dataclass(frozen=True)
class SceneOptions:
    """Settings, with the .blend file and the Blender to render them in."""

    base: Settings | None = None  # None leaves it to the .blend file, or else to the defaults.
    changes: tuple[Mapping[str, Any], ...] = ()  # Each on top of those before it.
    blend: Path | None = None
    blender: Path | None = None  # None takes the bpy package, or else the program on PATH.

    def settings(self, default: Settings | None = None) -> Settings:
        """`default` stands in where the scene has no base of its own."""
        settings = self.base or default or Settings()
        for changes in self.changes:
            settings = settings.changed(changes)
        return settings

    def changed(self, changes: Mapping[str, Any], source: object = "settings") -> Self:
        """With more settings on top. None leaves a setting as it is. Errors name the source."""
        changes = {key: value for key, value in changes.items() if value is not None}
        self.settings().changed(changes, source)
        return replace(self, changes=(*self.changes, changes)) if changes else self

    def arguments(self) -> list[str]:
        """For `batch.py`, in any working folder."""
        scene = json.dumps([self.base and self.base.flat(), self.changes])
        return [f"--scene={scene}", *([f"--blend={self.blend.absolute()}"] if self.blend else [])]

    @classmethod
    def from_arguments(cls, options: argparse.Namespace) -> Self:
        """From the options of `add_settings_options`, and those of `add_render_options` where they are there too."""
        base, changes = json.loads(options.scene) if options.scene else (None, ())
        base = load_preset(options.preset) if options.preset else base and Settings().changed(base)
        scene = cls(base, tuple(changes), options.blend, options.blender)
        if options.config:
            scene = scene.changed(read_changes(options.config), options.config)
        scene = scene.changed(dict(map(parse_assignment, options.set)), "--set")
        if options.size:
            width, height = parse_size(options.size)
            scene = scene.changed({"render.width": width, "render.height": height}, "--size")
        return scene.changed({key: getattr(options, key, None) for key in _SHORTCUTS}, "command line")


def add_settings_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("scene", "Each overrides those before it: --blend, --preset, --config, --set.")
    group.add_argument("--blend", type=Path, metavar="FILE", help="a .blend file whose settings and objects to use")
    presets = f"a scene preset: {', '.join(preset_names())} (default: reef)"
    group.add_argument("--preset", metavar="NAME", help=presets)
    group.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings")
    group.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="such as reef.density=50,200")
    group.add_argument("--size", metavar="N|WxH", help="picture size in pixels (default: 256)")
    group.add_argument("--workers", dest="batch.workers", type=int, metavar="N", help=SPECS["batch.workers"].help)
    group.add_argument("--blender", type=Path, metavar="PROGRAM", help="(default: the bpy package, else from PATH)")
    group.add_argument("--scene", help=argparse.SUPPRESS)  # As `SceneOptions.arguments` writes it.


def add_render_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="OUT", help="the dataset folder; run again to resume or extend it")
    parser.add_argument(
        "--count", dest="batch.count", type=int, metavar="N", help=f"frames (default: {SPECS['batch.count'].default})"
    )
    parser.add_argument("--seed", dest="batch.seed", type=int, metavar="S", help=SPECS["batch.seed"].help)
    parser.add_argument("--device", dest="batch.device", type=str.lower, choices=DEVICES, help="(default: cpu)")
    parser.add_argument("--shard", metavar="I/N", help="render every Nth frame from frame I, for I from 0 to N-1")
    add_settings_options(parser)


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
