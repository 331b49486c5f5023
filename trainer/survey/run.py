"""A survey from end to end."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ...shared.errors import UserError
from ...shared.files import write_json
from ...shared.formats import SURVEY_SUMMARY
from ...shared.version import VERSION
from ..data.images import read_image
from ..data.text import write_table
from . import tables
from .calibration import Calibration, draw_frames
from .corrections import Frames, export_frames, least_sure, read_corrections
from .counting import Counting, Model, camera_of, scale_of
from .layout import lay_out
from .logbook import open_logbook
from .mosaic import sheets_of, write_mosaics
from .overlay import write_overlay
from .report import write_report
from .request import Request, SurveyFolder
from .summary import CountedDive, cautions, figures, rounded, segment_starts
from .totals import Totals, total_up

log = logging.getLogger(__name__)
# The options that may change once the oysters are counted.
_FREE = {"mm_per_pixel", "frame_width", "altitude", "size_classes", "check_frames", "retrain_frames", "overlay"}


def survey(
    out: Path,
    given: dict[str, Any],
    load_model: Callable[[Request], Model],
    check: Path | None = None,
    classes: Sequence[str] = (),
) -> dict[str, Any]:
    """Start, resume or calibrate the survey in `out`, and return its summary. `given` holds fields of `Request`."""
    folder = SurveyFolder(out)
    record = _stored_record(folder)
    request = Request.of(given, record["request"])
    if not request.sources or (check and not folder.record.exists()):
        raise UserError(f"{out} holds no survey. Run `oysterforge survey VIDEO --out DIR` first.")
    folder.refuse_foreign()
    is_counted = "sources" not in given and _is_done(folder, record, request, with_overlays=not check)
    counting = None if is_counted else Counting.prepare(request, load_model)
    identity, notes = (counting.identity, counting.notes) if counting else ({}, {})
    with folder.claimed(identity, **notes) as record, ExitStack() as stack:
        record["request"] = asdict(request)
        if counting:
            folder.summary.unlink(missing_ok=True)  # It marks the survey as finished.
            folder.update_record(**record)  # For a run that resumes without the options.
            counting.run(folder)

        camera = camera_of(request, read_image(folder.ignore)[..., 0] > 0 if record["ignore"] else None)
        dives = []
        for name, _ in record["footage"]:
            book = stack.enter_context(open_logbook(folder.logbook(name), camera))
            layout = lay_out(book, scale_of(request))
            dives.append(CountedDive(name, name not in record["photos"], book, layout, total_up(book, layout)))
        labelled = _exchange_frames(folder, record, request, dives, check, classes)
        folder.update_record(**record)
        summary = _publish(folder, record, request, dives, labelled)
        for source, dive in zip(counting.dives if counting else (), dives, strict=False):
            if request.overlay and not folder.overlay(dive.name).exists():
                log.info(f"The report is ready. Writing {folder.overlay(dive.name)}.")
                write_overlay(folder.overlay(dive.name), source, dive)
    return summary


def _stored_record(folder: SurveyFolder) -> dict[str, Any]:
    if not folder.record.exists():
        return {"request": {}}
    record = folder.read_record()
    # Files are named after the dives, and the folder may have come from someone else.
    if "request" not in record or any(PureWindowsPath(name).name != name for name, _ in record["footage"]):
        raise UserError(f"{folder.record} is not as oysterforge wrote it. Restore it, or choose a new folder.")
    return record


def _is_done(folder: SurveyFolder, record: dict[str, Any], request: Request, with_overlays: bool) -> bool:
    """Whether what is asked for needs neither the footage nor the model again."""
    changed = {name for name, value in asdict(request).items() if value != record["request"].get(name)}
    files = [folder.logbook, folder.overlay] if with_overlays and request.overlay else [folder.logbook]
    paths = [folder.summary, *(file(name) for name, _ in record.get("footage", ()) for file in files)]
    return changed <= _FREE and all(path.exists() for path in paths)


def _exchange_frames(
    folder: SurveyFolder,
    record: dict[str, Any],
    request: Request,
    dives: Sequence[CountedDive],
    check: Path | None,
    classes: Sequence[str],
) -> dict[int, int]:
    """Hand out the frames to correct and take in corrections, noting both in the record. Returns counts by keyframe."""
    keyframes = [(dive.book, frame) for dive in dives for frame in dive.layout.keyframes]

    def named(numbers: Sequence[int]) -> Frames:
        return {keyframes[number][1].name: keyframes[number] for number in sorted(numbers)}

    drawn = draw_frames(len(keyframes), max(request.check_frames, len(record["exported"]["check"])))
    doubts = np.concatenate([dive.book.column("found", "doubt") for dive in dives])
    for place, numbers in ((folder.check, drawn), (folder.retrain, least_sure(doubts, request.retrain_frames))):
        exported = record["exported"][place.name] if place.exists() else []
        export_frames(place, named(numbers), exported)
        record["exported"][place.name] = sorted({*exported, *named(numbers)})
    if check:
        # An export may hold only the frames that were added since the last one.
        earlier = {} if check.resolve() == folder.check.resolve() else record["corrections"]
        record["corrections"] = earlier | read_corrections(check, folder.check, named(drawn), classes)
    counts = {name: count for name, (count, _) in record["corrections"].items()}
    return {number: counts[frame.name] for number, (_, frame) in enumerate(keyframes) if frame.name in counts}


def _publish(
    folder: SurveyFolder,
    record: dict[str, Any],
    request: Request,
    dives: Sequence[CountedDive],
    labelled: dict[int, int],
) -> dict[str, Any]:
    site, is_scaled = Totals.joined([dive.totals for dive in dives]), any(dive.layout.is_scaled for dive in dives)
    calibration = Calibration.of(site, labelled) if labelled else None
    overall = figures(site, is_scaled, request, calibration)
    summary = {
        "format": SURVEY_SUMMARY.version,
        "oysterforge": VERSION,
        "counted": f"Oysters visible at the surface, by the model's label rule. {record['rule']}",
        "model_error": record["measured"],
        "calibration": calibration
        and {
            "frames": calibration.frames,
            "labelled": calibration.labelled,
            "surveyed": calibration.surveyed,
            "bias": rounded(calibration.bias, 3),
        },
        "warnings": cautions(dives, overall, record["corrections"], len(record["exported"]["check"])),
        **overall,
        "dives": [
            {
                "name": dive.name,
                **figures(dive.totals, is_scaled, request, calibration),
                "segment_starts": segment_starts(dive),
            }
            for dive in dives
        ],
    }
    oysters = (row for dive in dives for row in tables.oyster_rows(dive, request.classes))
    write_table(folder.oysters, tables.OYSTER_COLUMNS.split(","), oysters)
    frames = (row for dive in dives for row in tables.frame_rows(dive))
    write_table(folder.frames, tables.FRAME_COLUMNS.split(","), frames)

    factor = calibration.factor if calibration and not calibration.by_area else None
    highest = max(1.25 * float(np.percentile(site.held / site.footprints, 95)) * (factor or 1), 10)
    sheets = [sheets_of(dive, folder.mosaics) for dive in dives]
    for dive, own in zip(dives, sheets, strict=True):
        write_mosaics(dive, own, factor, highest)
    write_report(folder, request, summary, dives, sheets, factor)
    write_json(folder.summary, summary)
    return summary
