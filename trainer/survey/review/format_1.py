"""Surveys of format 1, in which a person corrected whole frames that overlap. Those frames become the plots."""

from contextlib import closing, suppress
from dataclasses import replace

import numpy as np

from ....shared.errors import UserError
from ...data.images import read_image
from ..camera.rectifier import Camera
from ..counted import CountedDive
from ..folder import DiveRecord, SurveyFolder
from ..store.reviews import ReviewStore, Version
from .exchange import Handout, digest_of, labelled_handouts
from .oysters import Oyster
from .plots import Cutter, signature, update_plots

ORIGIN = "format 1"
_LEAST_SHARE = 0.001


def is_outdated(folder: SurveyFolder) -> bool:
    return any(map(_waits, folder.read_dives()[1]))


def upgrade(folder: SurveyFolder) -> None:
    """It needs neither the footage nor the model, and may be stopped and run again."""
    records = folder.read_dives()[1]
    with closing(ReviewStore(folder.reviews)) as reviews:
        for record in filter(_waits, records):
            dive = CountedDive(folder, record)
            with closing(dive.store):
                _upgrade_dive(folder, reviews, dive)
    folder.write_dives(records)


def _waits(record: DiveRecord) -> bool:
    return record.format_1 is not None and not record.format_1.get("is_upgraded")


def _upgrade_dive(folder: SurveyFolder, reviews: ReviewStore, dive: CountedDive) -> None:
    record, options, store, stored = dive.record, dive.record.options, dive.store, dive.record.format_1 or {}
    if store.path.exists() and store.keyframes() and not store.note("camera"):
        ignore = read_image(folder.work / "ignore.png")[..., 0] > 0 if record.inputs["ignore"] else None
        angles = options.tilt or 0, options.distortion or 0, options.far_field
        store.keep_camera(Camera(options.fov, options.fov_in == "air", *angles, ignore))
    record.is_counted = bool(store.note("tracked")) and len(store.coverage()) == len(dive.keyframes)
    if not record.is_counted and any(name.startswith(f"{dive.name}-") for name in stored["corrections"]):
        raise UserError(f"{store.path} is missing or incomplete, and corrected frames depend on it. Restore it.")
    names = {frame.name for frame in dive.keyframes if record.is_counted}
    corrections = {name: correction for name, correction in stored["corrections"].items() if name in names}
    drawn = sorted(names.intersection(stored["drawn"]))
    record.format_1 = {"drawn": drawn, "corrections": corrections, "is_upgraded": True}
    if drawn and not reviews.plots(dive.name):
        with reviews.transaction():
            _add_frames(reviews, dive, drawn, list(corrections))
            _add_corrections(folder, reviews, dive, {name: count for name, (count, _) in corrections.items()})
    elif record.is_counted:
        update_plots(reviews, dive)


def _add_frames(reviews: ReviewStore, dive: CountedDive, drawn: list[str], corrected: list[str]) -> None:
    """Each stands for the seabed that it adds. Those that were drawn at random come first in the order."""
    cutter, random, plots = Cutter(dive), np.random.default_rng(len(dive.keyframes)), []
    shares = np.maximum(dive.new_areas / dive.graph.footprints, _LEAST_SHARE).round(4)
    for keyframes in dive.keyframes_by_segment:
        segment = signature(dive, keyframes)
        for number in keyframes:
            view = cutter.view(number)
            plot = cutter.plot(number, view.footprint(), view.rectifier.area, cutter.held_in(number))
            lot = random.random() - (plot.frame in drawn) - (plot.frame in corrected)
            plots.append(replace(plot, found=int(dive.held[number]), segment=segment, lot=lot, share=shares[number]))
    reviews.add_plots(dive.name, sorted(plots, key=lambda plot: plot.lot))
    reviews.rescale(dive.name, dive.pixel_sizes, dive.graph.is_scaled)


def _add_corrections(folder: SurveyFolder, reviews: ReviewStore, dive: CountedDive, counts: dict[str, int]) -> None:
    """Only counts were stored. Where a file in `check` gives the same count, its outlines are taken too."""
    waiting = {plot.frame: Handout(reviews, dive, plot) for plot in reviews.plots(dive.name) if plot.frame in counts}
    with suppress(UserError):  # The counts do not depend on those files.
        for handout, sample in labelled_handouts(folder.check, folder.check, dict(waiting)) if waiting else ():
            status, drawn = handout.read(sample, ())
            version = handout.version("reviewed", drawn, sample.annotation.format)
            if status == "reviewed" and sum(one.is_inside for one in version.oysters) == counts[handout.name]:
                reviews.append(handout.plot.id, version)
                reviews.note_file(handout.plot.id, digest_of(status, drawn))
                del waiting[handout.name]
    for name, handout in waiting.items():
        oysters = [Oyster(-number, [], "unsure") for number in range(1, counts[name] + 1)]
        reviews.append(handout.plot.id, Version("reviewed", oysters, ORIGIN))
