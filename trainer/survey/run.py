"""A survey from end to end."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ...shared.errors import UserError, suggestion
from ..data.folders import located
from .camera.quadrats import export_waiting, read_clicked
from .counted import CountedDive
from .folder import DiveRecord, SurveyFolder
from .intake import reopen, take_in
from .mapping.counting import Counting
from .mapping.detection import Model
from .options import OWN_TO_A_DIVE, PLACE, DiveOptions, SurveyOptions, merged, with_absolute_paths
from .outputs.overlay import write_overlay
from .outputs.publish import publish
from .planning import check_model, plan
from .progress import Listener, reporting_to
from .review.exchange import Handout, export_plots, import_plots
from .review.format_1 import is_outdated, upgrade
from .review.learning import export_least_sure
from .review.plots import update_plots
from .review.session import Review
from .store.dives import Corners
from .store.reviews import ReviewStore

log = logging.getLogger(__name__)
_OF_DIVES = {field.name for field in fields(DiveOptions)}


class SurveyResult(NamedTuple):
    folder: SurveyFolder
    summary: dict[str, Any]


def survey(
    sources: str | Path | Sequence[str | Path] = (),
    out: str | Path | None = None,
    *,
    sheet: str | Path | None = None,
    model: str | Path | Model | None = None,
    device: str = "auto",
    corners: Mapping[str, Corners] | None = None,
    redo: Sequence[str] = (),
    drop: Sequence[str] = (),
    check: str | Path | None = None,
    classes: Sequence[str] = (),
    overrule: bool = False,
    progress: Listener | None = None,
    **options: Any,
) -> SurveyResult:
    """Start the survey in `out`, resume it, add dives to it, or take in the reviewed plots of `check`.

    `options` are the fields of `SurveyOptions`, such as `frame_width`. Those of a dive apply to the dives that
    `sources`, `sheet` or `redo` name, and otherwise to all. One that is left out stays as the folder remembers it.
    `corners` are those of quadrats, by photo. `redo` names dives to count and review anew, and `drop` dives to
    leave out until their footage is given again.
    """
    paths = [Path(sources)] if isinstance(sources, str | Path) else [*map(Path, sources)]
    loaded, given = (model, _given(options)) if callable(model) else (None, _given(options | {"model": model}))
    redo, drop = ([names] if isinstance(names, str) else names for names in (redo, drop))
    folder = SurveyFolder(Path(out) if out else _survey_around(check))
    if paths and sheet:
        raise UserError("Give the footage either in --sheet or on the command line, and not in both.")
    if not folder.record.exists() and (check or not (paths or sheet)):
        raise UserError(f"{folder.root} holds no survey. Run `oysterforge survey VIDEO --out DIR` first.")

    with folder.claimed({}, options={}, dives=[], retrain=[]), reporting_to(progress):
        if is_outdated(folder):
            upgrade(folder)
        remembered, before = folder.read_dives()
        own = {name: value for name, value in given.items() if name in _OF_DIVES}
        given.pop("video_start", None)
        common = SurveyOptions.of(merged(remembered, given))

        @cache
        def load_model() -> Model:
            if loaded:
                return loaded
            from ..segmentation.segmenter import Segmenter  # Seconds to import, and a review does without it.

            return Segmenter.load(common.model, device, common.fast)

        stored = {name: value for name, value in remembered.items() if name in _OF_DIVES}
        dives, footage = take_in(paths, located(Path(sheet)) if sheet else None, own, stored, before, redo, drop)
        clicked, taken = read_clicked(folder.corners), folder.read_record().get("clicked", {})
        # A file that was taken in before must not undo later clicks in the app.
        corners = {name: points for name, points in clicked.items() if points != taken.get(name)} | dict(corners or {})
        work = plan(folder, dives, before, footage, redo, corners)
        earlier = SurveyOptions.of(remembered)
        is_changed = (common.model, common.fast) != (earlier.model, earlier.fast)
        check_model(folder, dives, work, load_model, bool(loaded or given.keys() & {"model", "fast"}), is_changed)
        if paths and not own.keys() <= {*PLACE, *OWN_TO_A_DIVE}:
            remembered = {name: value for name, value in remembered.items() if name not in _OF_DIVES}

        with closing(ReviewStore(folder.reviews)) as reviews:
            for name in redo:
                reviews.retire(plot.id for plot in reviews.plots(name))
                folder.discard([folder.store(name)])
            if work:
                folder.discard([folder.summary, *map(folder.overlay, work)])  # The summary marks a finished survey.
            folder.write_dives(dives, options=merged(remembered, given))
            _count(folder, reviews, dives, work, load_model, corners)
        if clicked != taken:
            folder.update_record(clicked=clicked)

        with Review(folder.root) as review:
            _refuse_without_seabed(review)
            if check:
                _import(review, Path(check), classes, overrule)
            _hand_out(review, common)
            summary = publish(review)
            if common.overlay and not check:
                _write_overlays(review)
    return SurveyResult(folder, summary)


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    """As they are stored."""
    known = [field.name for field in fields(SurveyOptions)]
    for name in options.keys() - known:
        raise TypeError(f"survey() has no option '{name}'. {suggestion(name, known)}")
    given = {name: value for name, value in options.items() if value is not None}
    given = {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}
    given |= {name: str(given[name]) for name in given.keys() & {"site", "reef", "transect", "date"}}
    return with_absolute_paths({name: value for name, value in given.items() if value != []}, Path())


def _survey_around(labels: str | Path | None) -> Path:
    for folder in Path(labels).resolve().parents if labels else ():
        if SurveyFolder(folder).record.exists():
            return folder
    raise UserError("Say which folder the survey is in, or should go to: add --out DIR.")


def _count(
    folder: SurveyFolder,
    reviews: ReviewStore,
    dives: Sequence[DiveRecord],
    work: Mapping[str, Counting],
    load_model: Callable[[], Model],
    corners: Mapping[str, Corners],
) -> None:
    """Each dive can be reviewed as soon as it is done."""
    for record in (dive for dive in dives if dive.is_listed):
        dive = CountedDive(folder, record)
        with closing(dive.store):
            if counting := work.get(record.name):
                counting.run(dive.store, load_model(), corners)
                export_waiting(dive.store, counting.footage, folder.corners)
            if lost := update_plots(reviews, dive):
                log.warning(
                    f"{lost} reviewed plots of {dive.name} lay on seabed that has changed, and no longer count."
                )
        if counting:
            record.is_counted = True
            folder.write_dives(dives)


def _refuse_without_seabed(review: Review) -> None:
    dives, folder = list(review.counted.values()), review.folder
    if not any(dive.keyframes or dive.quadrats for dive in dives):
        is_untouched = not review.store.edited_plots()
        review.close()
        folder.discard([folder.work, folder.reviews] if is_untouched else [])
        raise UserError(
            f"{dives[0].record.sources[0]} shows no seabed that can be followed: its frames are dark, blurred, "
            "featureless or too far apart. Check --start and --end. "
            "Give pictures that do not overlap as a folder of photos."
        )


def _handouts(review: Review, most: int = -1) -> list[Handout]:
    dives = review.counted.values()
    return [Handout(review.store, dive, plot) for dive in dives for plot in review.store.plots(dive.name, most=most)]


def _import(review: Review, labels: Path, classes: Sequence[str], overrule: bool) -> None:
    import_plots(labels, review.folder.check, {one.name: one for one in _handouts(review)}, classes, overrule)


def _hand_out(review: Review, options: SurveyOptions) -> None:
    folder, dives = review.folder, list(review.counted.values())
    export_plots(folder.check, _handouts(review, options.check_frames))
    exported = folder.read_record()["retrain"] if folder.retrain.exists() else []
    if any(dive.keyframes for dive in dives):
        folder.update_record(retrain=export_least_sure(folder.retrain, dives, options.retrain_frames, exported))


def _write_overlays(review: Review) -> None:
    for dive in review.counted.values():
        if dive.keyframes and not (path := review.folder.overlay(dive.name)).exists():
            if not Path(dive.record.sources[0]).exists():
                log.warning(f"{dive.record.sources[0]} is gone, so {dive.name} gets no overlay video.")
                continue
            log.info(f"The report is ready. Writing {path}.")
            write_overlay(path, reopen(dive.record), dive)
