"""From each stored format to its next version. Nothing else in the product knows what an older release wrote."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .files import read_json

Record = dict[str, Any]
UNKNOWN = "unknown"  # Stands for what an older record cannot tell about its inputs. The next run fills it in.
_SHIPPED_1 = ("849aa26908647f23", "bce2fd8010fd8c73")  # Digests of the two models that came with format 1.


def _everywhere(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        value = {key: _everywhere(change, item) for key, item in value.items()}
    elif isinstance(value, list):
        value = [_everywhere(change, item) for item in value]
    return change(value)


def _input_2(value: Any) -> Any:
    """Version 1 had several kinds of fingerprint. What each shares with today's is kept."""
    if isinstance(value, str) and (frames := re.fullmatch(r"(\d+) frames \w+, labels (\w+)", value)):
        return {"frames": int(frames[1]), "pictures": UNKNOWN, "labels": frames[2]}
    if isinstance(value, str) and (files := re.fullmatch(r"(\d+) files, \w+; ((\d+) files, \w+)", value)):
        return files[2] if files[1] == files[3] else UNKNOWN
    return value


def _segmenter_2(value: Any) -> Any:
    """A segmenter's recipe, or its settings. Its network is now named, has no gate, and its encoder has a revision."""
    if not isinstance(value, dict) or "separates" not in value.get("design", ()):
        return value
    design, looks = value["design"], value.pop("looks", [1.0])
    architecture = "proposals" if design["separates"] else design["architecture"]
    value["design"] = {"encoder": design["encoder"], "architecture": architecture, "revision": UNKNOWN, "int8": False}
    if "thresholds" not in value:
        return value | {"test_sides": looks, "learns_classes": False, "tunes": False}
    value["thresholds"].pop("gate", None)
    return value | {"scales": looks, "classes": ["oyster"], "detail": 0.6, "fast_share": 1}


def inputs_2(record: Record, _: Path) -> Record:
    return _everywhere(_segmenter_2, _everywhere(_input_2, record))


def model_2(record: Record, _: Path) -> Record:
    if record["kind"] == "segmenter":
        record = {"measured": None, "learnt": [], "tuning": None} | _segmenter_2(record)
        record["design"]["revision"] = None
    return record | {"weights": UNKNOWN}


def tensors_2(notes: Record, path: Path) -> Record:
    """Version 1 had no checksum, but none of its files ends in this many zeros unless it is damaged."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1024, 0))
        return notes | {"checksum": UNKNOWN if any(file.read()) else None, "unused": ["gate.weight", "gate.bias"]}


def training_2(record: Record, path: Path) -> Record:
    record = inputs_2(record, path) | ({"from": UNKNOWN} if record.get("from") in _SHIPPED_1 else {})
    return record | {"counts": {"steps": record.pop("steps")} if "steps" in record else {}}


def _planned(path: Path) -> Record:
    plan = path.with_name("plan.json")
    return read_json(plan)["counts"] if plan.exists() else {}


def run_2(record: Record, path: Path) -> Record:
    names = {"frames": "count", "translation_steps": "translation-steps", "segmentation_steps": "steps"}
    if not any(path.with_name("model").glob("*.safetensors")):  # Not begun, so it can start from today's model.
        record["segmenter"] = UNKNOWN
    return inputs_2(record, path) | {"counts": {names[name]: count for name, count in _planned(path).items()}}


def study_2(record: Record, path: Path) -> Record:
    plan = _planned(path)
    counts = plan and {"count": plan["frames"], **{f"steps:{model}": n for model, n in plan["steps"].items()}}
    # A scene has more settings now. Each folder of renders still checks its own.
    scenes = {key: UNKNOWN for key in ("scene", "synthetic") if "shell.mu1" in (record.get(key) or ())}
    return inputs_2(record, path) | scenes | {"counts": counts}


def frames_2(record: Record, _: Path) -> Record:
    count = record.pop("count")
    return record | {"counts": {"count": count}}


def balanced_2(record: Record, _: Path) -> Record:
    return record | {"colours": dict.fromkeys(record["colours"], UNKNOWN)}


# Version 1 had no switch for the paper's plain stack of layers: these settings were all 0.
_PLAIN_SHELL = ("shell.ridges", "shell.frill", "shell.lumps", "shell.hollow")
# What version 2 added to every scene, switched off.
_AS_IN_THE_PAPER = {
    "shell.sculpted": False,
    "shell.shade": [1, 1],
    "shell.crust_share": 0,
    "shell.shapes": 20_000,
    "seabed.ground": "sand",
    "seabed.sediment_mm": [0, 0],
    "water.shadow_share": 0,
    "camera.black_level": [0, 0],
    "labels.min_contrast": 0,
}
# Each of these gives other frames since version 2, unless it is 0 or empty.
_REMADE = (
    *_PLAIN_SHELL,
    *("shell.flutes", "shell.barnacles", "shell.algae", "shell.broken_share", "reef.upright_share", "reef.silt"),
    *("clutter.presence", "seabed.relief_mm", "seabed.rubble_mm", "water.lamp_share", "camera.object"),
    *("labels.min_area", "labels.min_visible", "render.bump"),
)


def unchanged(record: Record, _: Path) -> Record:
    """For a version that only added entries which a reader can do without."""
    return record


def settings_2(values: Record, _: Path) -> Record:
    """Of dotted settings. The paper's scene stays as it was, and any other takes the new shells and reefs."""
    return _AS_IN_THE_PAPER | values if all(values.get(key) == 0 for key in _PLAIN_SHELL) else values


def dataset_2(record: Record, path: Path) -> Record:
    """Renders are `outdated` if this release cannot make the same frames, as it can only of the paper's scene."""
    record = inputs_2(record, path)
    if "model" in record:
        return record | {"shipped": record["model"] in _SHIPPED_1}
    if "settings" not in record or "translators" in record:
        return record
    sections = record["settings"]
    values = {f"{section}.{name}": value for section in sections for name, value in sections[section].items()}
    is_papers = (
        all(values[key] in (0, [0, 0], "") for key in _REMADE)
        and (values["water.type"], values["shell.empty_share"]) == ("air", 1)
        and values["camera.scale"][0] >= 10
    )
    for key, value in _AS_IN_THE_PAPER.items() if is_papers else ():
        section, name = key.split(".")
        sections[section][name] = value
    digests = {"own_objects": UNKNOWN, "own_materials": UNKNOWN}
    return digests | record | {"textures": record["textures"] and UNKNOWN, "outdated": not is_papers}


def survey_2(record: Record, path: Path) -> Record:
    """Version 1 had one set of options for all dives. `survey.review.format_1` goes on from here, in the stores."""
    record = inputs_2(record, path)
    options = {name: value for name, value in record["request"].items() if value is not None}
    sources, starts, photos = options.pop("sources"), iter(options.pop("video_start")), record["photos"]
    common = "model", "fast", "size_classes", "check_frames", "retrain_frames", "overlay"
    fixed = "ignore", "start", "end", "separate", "fov", "fov_in", "tilt", "distortion", "far_field"
    logs, dives = iter(record["telemetry"]), []
    for name, fingerprint in record["footage"]:
        start = {"video_start": None if name in photos else next(starts, None)}
        dives.append(
            {"name": name, "sources": sources, "fingerprint": fingerprint, "is_video": name not in photos}
            | {"given": {key: value for key, value in (options | start).items() if key not in common}}
            | {"inputs": {key: record[key] for key in fixed} | start | {"telemetry": next(logs, None)}}
            | {"model": {"identity": record["model"], "measured": record["measured"], "rule": record["rule"]}}
            | {"format_1": {"drawn": record["exported"]["check"], "corrections": record["corrections"]}}
        )
    # Their 0 was a default, where a new dive has them estimated.
    options = {name: value for name, value in options.items() if value or name not in ("tilt", "distortion")}
    return {
        "oysterforge": record["oysterforge"],
        "options": options,
        "dives": dives,
        "retrain": record["exported"]["retrain"],
    }


def survey_summary_2(record: Record, _: Path) -> Record:
    """Version 1 took its shares of area from dead oysters too."""
    return record | {"share_of_area_above": None}
