"""What is left to count in a survey, and whether it fits what was counted before."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict

import numpy as np

from ...shared.errors import FolderConflict, check_names
from ...shared.migrations import UNKNOWN
from ...shared.outputs import differences
from .folder import DiveRecord, SurveyFolder
from .footage import Footage
from .intake import reopen
from .mapping.counting import Counting
from .mapping.detection import Model
from .options import FREE, PATHS
from .store.dives import Corners, DiveStore


def plan(
    folder: SurveyFolder,
    dives: Sequence[DiveRecord],
    before: Sequence[DiveRecord],
    named: Mapping[str, Footage],
    redo: Sequence[str],
    corners: Mapping[str, Corners],
) -> dict[str, Counting]:
    """What is left to count. It writes nothing, so that bad input is refused first."""
    listed, earlier = [dive for dive in dives if dive.is_listed], {dive.name: dive for dive in before}
    check_names("--redo", redo, [dive.name for dive in listed])
    work = {}
    for dive in listed:
        old = earlier.get(dive.name)
        if dive.name in redo or not (dive.is_counted or folder.store(dive.name).exists()):
            old = None
        if not old:
            dive.model, dive.format_1 = {}, None
        is_due = not (old and old.is_counted and folder.store(dive.name).exists())
        if not is_due:
            with closing(DiveStore(folder.store(dive.name))) as store:
                quadrats = store.quadrats()
                is_due = any(not _is_same(corners[name], quadrats[name]) for name in corners.keys() & quadrats)
        if old and not is_due:
            is_due = any(value != getattr(old.options, n) for n, value in asdict(dive.options).items() if n not in FREE)
        if old and old.fingerprint not in (dive.fingerprint, UNKNOWN):
            raise _conflict(folder, dive, [f"{dive.sources[0]} or the files with it have changed"])
        has_files = dive.name in named and any(getattr(dive.options, name) for name in PATHS)
        if is_due or has_files:
            counting = Counting.prepare(named.get(dive.name) or reopen(dive), dive.options, _sharing(dive, listed))
            if old and (changes := list(differences(old.inputs, json.loads(json.dumps(counting.inputs))))):
                raise _conflict(folder, dive, changes)
            if is_due:
                work[dive.name] = counting
                dive.inputs, dive.fingerprint, dive.is_counted = counting.inputs, counting.footage.identity, False
    return work


def _is_same(clicked: Corners, stored: Corners | None) -> bool:
    return stored is not None and sorted(np.round(clicked, 2).tolist()) == sorted(stored)


def _sharing(dive: DiveRecord, dives: Sequence[DiveRecord]) -> int:
    """How many videos have this one's logs, or got its two points from the same flag."""
    options = dive.options
    names = [name for name in ("telemetry", "log") if getattr(options, name)] or ["two_points"]
    if "two_points" in dive.row:
        return 1
    return sum(one.is_video and all(getattr(one.options, n) == getattr(options, n) for n in names) for one in dives)


def _conflict(folder: SurveyFolder, dive: DiveRecord, changes: Sequence[str]) -> FolderConflict:
    return FolderConflict(
        f"{dive.name} in {folder.root} was started with other inputs: {'; '.join(changes[:4])}. Use the same ones, "
        f"choose a new folder, or add --redo {dive.name} to count and review it anew."
    )


def check_model(
    folder: SurveyFolder,
    dives: Sequence[DiveRecord],
    work: Mapping[str, Counting],
    load_model: Callable[[], Model],
    is_named: bool,
    is_changed: bool,
) -> None:
    """Each dive keeps what its own model found. Dives may differ in it, since each is corrected by its own review.

    Format 1 told models apart in another way, so there it is only known whether the option `is_changed`.
    """
    for dive in (dive for dive in dives if dive.name in work or (is_named and dive.is_listed and not work)):
        model = load_model()
        identity = json.loads(json.dumps(model.identity))
        if not dive.model:
            dive.model = {"identity": identity, "measured": model.measured, "rule": model.label_rule}
        elif is_changed if dive.format_1 else is_named and dive.model["identity"] != identity:
            raise _conflict(folder, dive, ["another model counted it"])
