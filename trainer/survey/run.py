"""A survey from end to end."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from pathlib import Path, PureWindowsPath
from typing import Any, Literal, NamedTuple

import numpy as np

from ...shared.errors import UserError
from ...shared.files import write_json
from ...shared.formats import SURVEY_SUMMARY
from ...shared.version import VERSION
from ..data.folders import located
from ..data.images import read_image
from ..data.text import write_table
from .camera.rectifier import Camera
from .estimation.calibration import Calibration, draw_frames
from .estimation.corrections import Frames, export_frames, least_sure, read_corrections
from .estimation.totals import Totals, total_up
from .footage import Video, expand, open_footage
from .mapping.association import oysters_of
from .mapping.counting import Counting, Model, scale_of
from .mapping.pose_graph import optimise_poses
from .options import PATHS, SurveyFolder, SurveyOptions, merged
from .outputs import tables
from .outputs.mosaic import sheets_of, write_mosaics
from .outputs.overlay import write_overlay
from .outputs.report import write_report
from .outputs.summary import CountedDive, cautions, figures, rounded, segment_starts
from .store.dives import DiveStore

logger = logging.getLogger(__name__)
# The options that may change once the oysters are counted.
_FREE = {"mm_per_pixel", "frame_width", "altitude", "size_classes", "check_frames", "retrain_frames", "overlay"}


class SurveyResult(NamedTuple):
    folder: SurveyFolder
    summary: dict[str, Any]


def survey(
    sources: str | Path | Sequence[str | Path] = (),
    out: str | Path | None = None,
    *,
    frame_width: float | None = None,
    mm_per_pixel: float | None = None,
    altitude: float | str | Path | None = None,
    fov: float | None = None,
    fov_in: Literal["air", "water"] | None = None,
    quadrat: float | None = None,
    two_points: Sequence[float] | None = None,
    log: str | Path | None = None,
    altitude_column: str | None = None,
    lens: str | None = None,
    fisheye: bool | None = None,
    crop: float | None = None,
    tilt: float | None = None,
    distortion: float | None = None,
    far_field: float | None = None,
    video_start: Sequence[float] | None = None,
    start: float | None = None,
    end: float | None = None,
    ignore: str | Path | None = None,
    separate: bool | None = None,
    model: str | Path | Model | None = None,
    fast: bool | None = None,
    device: str = "auto",
    check: str | Path | None = None,
    classes: Sequence[str] = (),
    size_classes: Sequence[str] | None = None,
    check_frames: int | None = None,
    retrain_frames: int | None = None,
    overlay: bool | None = None,
) -> SurveyResult:
    """Start, resume or calibrate the survey in `out`. An option that is left out stays as the folder remembers it."""
    given = {name: value for name, value in locals().items() if name in asdict(SurveyOptions()) and value is not None}
    given["sources"] = [
        str(path) for path in expand([Path(sources)] if isinstance(sources, str | Path) else [*map(Path, sources)])
    ]
    if isinstance(altitude, str | Path):
        given["telemetry"] = given.pop("altitude")
    given["video_starts"] = list(given.pop("video_start", ()))
    loaded = given.pop("model") if callable(model) else None
    given |= {name: str(located(Path(given[name]))) for name in given.keys() & PATHS}
    given = {name: value for name, value in given.items() if value != []}
    check = Path(check) if check else None
    out = Path(out) if out else _survey_around(check)
    folder = SurveyFolder(out)
    record = _stored_record(folder)
    options = SurveyOptions.of(merged(record["request"], given) | {"video_start": None})
    if not options.sources or (check and not folder.record.exists()):
        raise UserError(f"{out} holds no survey. Run `oysterforge survey VIDEO --out DIR` first.")
    folder.refuse_foreign()
    is_counted = "sources" not in given and _is_done(folder, record, options, with_overlays=not check)

    def load_model() -> Model:
        from ..segmentation.segmenter import Segmenter  # Seconds to import, and --check does without it.

        return loaded or Segmenter.load(options.model or "default", device, options.fast)

    mask = Path(options.ignore) if options.ignore else None
    footage = [] if is_counted else open_footage([*map(Path, options.sources)], options.start, options.end, mask)
    videos = [dive.name for dive in footage if isinstance(dive, Video)]
    if videos and options.video_starts and len(options.video_starts) != len(videos):
        raise UserError(f"--video-start needs one time for each video, in this order: {', '.join(videos)}.")
    starts = dict(zip(videos, options.video_starts, strict=False))
    countings = [
        Counting.prepare(dive, replace(options, video_start=starts.get(dive.name)), len(videos)) for dive in footage
    ]
    identity, notes, segmenter = {}, {}, load_model() if countings else None
    if segmenter:
        identity = countings[0].inputs | {
            "footage": [[dive.name, dive.identity] for dive in footage],
            "telemetry": [counting.inputs["telemetry"] for counting in countings if counting.altitudes],
            "video_start": list(options.video_starts),
            "model": segmenter.identity,
        }
        photos = [dive.name for dive in footage if dive.name not in videos]
        notes = {"measured": segmenter.measured, "rule": segmenter.label_rule, "request": asdict(options)}
        notes |= {"exported": {"check": [], "retrain": []}, "corrections": {}, "photos": photos}
    with folder.claimed(identity, **notes) as record, ExitStack() as stack:
        record["request"] = asdict(options)
        stores = {name: stack.enter_context(closing(DiveStore(folder.store(name)))) for name, _ in record["footage"]}
        if segmenter:
            folder.summary.unlink(missing_ok=True)  # It marks the survey as finished.
            folder.update_record(**record)  # For a run that resumes without the options.
            for counting in countings:
                counting.run(stores[counting.footage.name], segmenter)
            if not any(store.keyframes() for store in stores.values()):
                stack.close()
                folder.discard([folder.work])
                raise UserError(
                    f"{footage[0].files[0]} shows no seabed that can be followed: its frames are dark, blurred, "
                    "featureless or too far apart. Check --start and --end. "
                    "Give pictures that do not overlap as a folder of photos."
                )

        dives = []
        for name, store in stores.items():
            if not store.note("camera"):
                ignore = read_image(folder.ignore)[..., 0] > 0 if record["ignore"] else None
                angles = options.tilt or 0, options.distortion or 0, options.far_field
                store.keep_camera(Camera(options.fov, options.fov_in == "air", *angles, ignore))
            graph = optimise_poses(store, scale_of(options))
            oysters = list(oysters_of(store, graph))
            totals = total_up(store, graph, oysters)
            dives.append(CountedDive(name, name not in record["photos"], store, graph, oysters, totals))
        labelled = _exchange_frames(folder, record, options, dives, check, classes)
        folder.update_record(**record)
        summary = _publish(folder, record, options, dives, labelled)
        for source, dive in zip(footage, dives, strict=False):
            if options.overlay and not folder.overlay(dive.name).exists():
                logger.info(f"The report is ready. Writing {folder.overlay(dive.name)}.")
                write_overlay(folder.overlay(dive.name), source, dive)
    return SurveyResult(folder, summary)


def _survey_around(labels: Path | None) -> Path:
    for folder in labels.resolve().parents if labels else ():
        if SurveyFolder(folder).record.exists():
            return folder
    raise UserError("Say which folder the survey is in, or should go to: add --out DIR.")


def _stored_record(folder: SurveyFolder) -> dict[str, Any]:
    if not folder.record.exists():
        return {"request": {}}
    record = folder.read_record()
    # Files are named after the dives, and the folder may have come from someone else.
    if "request" not in record or any(PureWindowsPath(name).name != name for name, _ in record["footage"]):
        raise UserError(f"{folder.record} is not as oysterforge wrote it. Restore it, or choose a new folder.")
    return record


def _is_done(folder: SurveyFolder, record: dict[str, Any], options: SurveyOptions, with_overlays: bool) -> bool:
    """Whether what is asked for needs neither the footage nor the model again."""
    stored = {"crop": 1} | record["request"]
    changed = {name for name, value in asdict(options).items() if (value or None) != (stored.get(name) or None)}
    files = [folder.store, folder.overlay] if with_overlays and options.overlay else [folder.store]
    paths = [folder.summary, *(file(name) for name, _ in record.get("footage", ()) for file in files)]
    return changed <= _FREE and all(path.exists() for path in paths)


def _exchange_frames(
    folder: SurveyFolder,
    record: dict[str, Any],
    options: SurveyOptions,
    dives: Sequence[CountedDive],
    check: Path | None,
    classes: Sequence[str],
) -> dict[int, int]:
    """Hand out the frames to correct and take in corrections, noting both in the record. Returns counts by keyframe."""
    keyframes = [(dive.store, frame) for dive in dives for frame in dive.graph.keyframes]

    def named(numbers: Sequence[int]) -> Frames:
        return {keyframes[number][1].name: keyframes[number] for number in sorted(numbers)}

    drawn = draw_frames(len(keyframes), max(options.check_frames, len(record["exported"]["check"])))
    doubts = np.array([value for dive in dives for value in dive.store.uncertainties().values()])
    for place, numbers in ((folder.check, drawn), (folder.retrain, least_sure(doubts, options.retrain_frames))):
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
    options: SurveyOptions,
    dives: Sequence[CountedDive],
    labelled: dict[int, int],
) -> dict[str, Any]:
    site, is_scaled = Totals.joined([dive.totals for dive in dives]), any(dive.graph.is_scaled for dive in dives)
    calibration = Calibration.of(site, labelled) if labelled else None
    overall = figures(site, is_scaled, options, calibration)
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
                **figures(dive.totals, is_scaled, options, calibration),
                "segment_starts": segment_starts(dive),
            }
            for dive in dives
        ],
    }
    oysters = (row for dive in dives for row in tables.oyster_rows(dive, options.classes))
    write_table(folder.oysters, tables.OYSTER_COLUMNS.split(","), oysters)
    frames = (row for dive in dives for row in tables.frame_rows(dive))
    write_table(folder.frames, tables.FRAME_COLUMNS.split(","), frames)

    factor = calibration.factor if calibration and not calibration.by_area else None
    highest = max(1.25 * float(np.percentile(site.held / site.footprints, 95)) * (factor or 1), 10)
    sheets = [sheets_of(dive, folder.mosaics) for dive in dives]
    for dive, own in zip(dives, sheets, strict=True):
        write_mosaics(dive, own, factor, highest)
    write_report(folder, options, summary, dives, sheets, factor)
    write_json(folder.summary, summary)
    return summary
