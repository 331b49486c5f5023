"""Writes docs/settings.md from the declaration: `python -m oysterforge.shared.settings_reference`."""

from pathlib import Path

from .declaration import Spec, specs
from .files import write_text
from .settings import SECTIONS
from .settings_files import as_toml, assignment

_INTRODUCTION = """\
# Scene settings

The same settings appear in Blender's panels, in TOML files and after `--set`. Later sources override earlier ones:
the defaults, `--blend`, `--preset` (which replaces all settings), `--config`, `--set`.

```toml
[reef]
density = [80, 200]     # a range; one number fixes it

[shell]
textures = 'photos'     # relative to this file; single quotes keep Windows backslashes
```

```sh
oysterforge render out --config mine.toml --set water.type=estuary --set camera.tilt=0,20
```

The defaults are the preset `reef`. The [other presets](rendering.md#presets) are such files,
in [assets/presets](../assets/presets).
`python -m oysterforge.shared.settings_reference` writes this page.
"""


def reference_page() -> str:
    lines = [_INTRODUCTION]
    for name, section in SECTIONS.items():
        lines += [
            f"## {name}\n",
            f"{section.__doc__}\n",
            "| Setting | Default | Allowed | Meaning |",
            "|---|---|---|---|",
        ]
        for key, spec in specs(section).items():
            needs = f". Needs `{assignment(*spec.needs)}`" if spec.needs else ""
            lines.append(f"| `{key}` | `{as_toml(spec.default)}` | {_allowed(spec)} | {spec.help}{needs} |")
        lines.append("")
    return "\n".join(lines)


def _allowed(spec: Spec) -> str:
    if spec.choices:
        return "<br>".join(f"`{name}`: {meaning}" for name, meaning in spec.choices.items())
    if isinstance(spec.default, str | bool):
        return {"bool": "true or false", "file": "a file", "folder": "a folder"}.get(
            spec.kind, "a name in the .blend file"
        )
    if spec.parts:
        return ", ".join(spec.parts)
    return f"{spec.limits[0]} to {spec.limits[1]} {spec.unit}".strip()


if __name__ == "__main__":
    write_text(Path("docs/settings.md"), reference_page())
