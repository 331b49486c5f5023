"""Settings as TOML: presets, the user's files and `--set` values."""

import json
import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from .. import assets
from .errors import UserError, suggestion
from .files import write_text
from .formats import SETTINGS
from .settings import SPECS, Settings, dotted

_PRESETS = resources.files(assets) / "presets"


def preset_names() -> list[str]:
    return sorted(entry.name.removesuffix(".toml") for entry in _PRESETS.iterdir())


def load_preset(name: str) -> Settings:
    if name not in preset_names():
        raise UserError(f"There is no preset '{name}'. {suggestion(name, preset_names())}")
    with resources.as_file(_PRESETS / f"{name}.toml") as path:
        return load_settings(path, Settings())


def load_settings(path: Path, base: Settings) -> Settings:
    """`base` with a file's settings on top."""
    return base.changed(read_changes(path), path)


def read_changes(path: Path) -> dict[str, Any]:
    """The settings that a file names. Folders in it are relative to it."""
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise UserError(f"The settings file {path} does not exist. Check the path.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Write `name = value` with a decimal point in numbers, "
            "and put Windows paths in 'single quotes'."
        ) from None
    values = SETTINGS.migrated({"format": SETTINGS.version} | dotted(tables), path)  # People's own files state none.
    del values["format"]
    return with_folders_from(path.parent, values)


def save_settings(path: Path, values: Mapping[str, Any]) -> None:
    """Write dotted settings, each with its help as a comment."""
    lines = [f"format = {SETTINGS.version}"]
    for key in (key for key in SPECS if key in values):
        section, name = key.split(".")
        if f"[{section}]" not in lines:
            lines += ["", f"[{section}]"]
        spec = SPECS[key]
        comment = f"{spec.help} ({spec.unit})" if spec.unit else spec.help
        lines.append(f"{name} = {as_toml(spec.check(values[key]))}  # {comment}")
    write_text(path, "\n".join(lines) + "\n")


def as_toml(value: Any) -> str:
    """A setting's value as TOML, which spells all of them as JSON does."""
    return json.dumps(value, ensure_ascii=False)


def assignment(key: str, value: Any) -> str:
    """The text that `--set` takes for this value."""
    return f"{key}={value if isinstance(value, str) else as_toml(value)}"


def parse_assignment(text: str) -> tuple[str, Any]:
    """The key and value of `--set` text. Names need no quotes, and ranges no brackets."""
    key, equals, written = (part.strip() for part in text.partition("="))
    if not equals:
        raise UserError(f"--set {text}: write it as KEY=VALUE, such as reef.density=50,200.")
    value: Any = written
    if key in SPECS and not isinstance(SPECS[key].default, str):
        try:
            items = tomllib.loads(f"items = [{written.lower()}]")["items"]
            value = items[0] if len(items) == 1 else items
        except tomllib.TOMLDecodeError:
            pass  # The setting's own check says what it takes.
    return key, with_folders_from(Path.cwd(), {key: value})[key]


def with_folders_from(base: Path, values: dict[str, Any]) -> dict[str, Any]:
    return values | {
        key: str((base / Path(str(value).replace("\\", "/")).expanduser()).resolve())
        for key, value in values.items()
        if key in SPECS and SPECS[key].is_path and isinstance(value, str | Path) and value
    }
