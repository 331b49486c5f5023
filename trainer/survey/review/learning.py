"""From the review to the model, and back to the plots that are still to come."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

from ....shared.files import replacing
from ...labels.export import ExportedFrame
from ...labels.review import write_guesses, write_reviewed
from ...labels.shapes import IGNORE, OYSTER, Mark, Outline, Region, Shape
from ..counted import CountedDive
from ..mapping.detection import Model, detect
from .oysters import CLASS_OF_STATE, STATE_OF_CLASS, Oyster
from .pictures import Crop
from .rules import recognised, settled
from .views import View

if TYPE_CHECKING:
    from .session import Review

_FRAME = attrgetter("dive", "keyframe")


def write_labelled(review: "Review", out: str | Path, plots: Collection[int] | None = None) -> int:
    """The keyframes of the reviewed plots, or of these among them, as a labelled set. Returns how many plots it holds.

    Whatever lies outside those plots is ignored. A keyframe that an earlier call wrote and that is no longer one of
    them is removed.
    """
    out, count, written = Path(out), 0, set()
    rows = [row for row in review.plots(status="reviewed") if plots is None or row.id in plots]
    for _, own in groupby(sorted(rows, key=_FRAME), _FRAME):
        versions = {row: review.store.version(row.id).oysters for row in own}
        if versions := {row: oysters for row, oysters in versions.items() if all(one.outline for one in oysters)}:
            view = review.view(next(iter(versions)))
            crop, picture = Crop.of(view), _write_keyframe(view, out)
            shapes = [_shape(one, crop) for oysters in versions.values() for one in oysters if one.is_inside]
            # An oyster that reaches in from outside was not looked at.
            others = [one.shape for oysters in versions.values() for one in oysters if not one.is_inside]
            known = shapely.union_all([review.store.region(row.id) for row in versions]) - shapely.union_all(others)
            unknown = Region(IGNORE, ~crop.mask(known))
            write_reviewed(picture, [*shapes, unknown] if unknown.area else shapes)
            count, written = count + len(versions), written | {picture.stem}
    keyframes = {frame.name for dive in review.counted.values() for frame in dive.keyframes}
    for path in out.iterdir() if out.exists() else ():
        if path.suffix in (".jpg", ".json") and path.stem in keyframes and path.stem not in written:
            path.unlink()
    return count


def propose(review: "Review", model: Model, count: int = 50) -> int:
    """Give the next plots that nobody has seen this model's outlines to start from. Returns how many got them.

    The counts that the estimate leans on stay those that the plots were drawn against. Those of a model that learnt
    from the sample would fit it too well.
    """
    rows = [review.row(id) for id in review.next_plots(count) if not review.store.is_shown(id)]
    found: dict[tuple[str, int], list[Oyster]] = {}
    done = 0
    for row in rows:
        view = review.view(row)
        if _FRAME(row) not in found:
            detections = detect(view.store, review.counted[row.dive].graph, view.frame, model)
            found[_FRAME(row)] = [
                Oyster(0, rings, STATE_OF_CLASS.get(detections.classes[label - 1], "live"))
                for label, rings in view.traced(detections.instances).items()
            ]
        window = shapely.box(*view.window(review.store.region(row.id)))
        near = recognised(
            [one for one in found[_FRAME(row)] if one.shape.intersects(window)], review.store.found(row.id)
        )
        done += review.store.propose(row.id, settled(review.store, view, row.id, near))
    return done


def export_least_sure(folder: Path, dives: Sequence[CountedDive], count: int, exported: Sequence[str]) -> list[str]:
    """Hand out the most doubtful keyframe of each of `count` stretches, so that no one bad minute supplies all.

    What was `exported` before is the user's. Returns the names of all that have been.
    """
    views = [(dive.store, frame) for dive in dives for frame in dive.keyframes]
    doubts = np.array([value for dive in dives for value in dive.store.uncertainties().values()])
    stretches = np.array_split(np.arange(len(doubts)), min(count, math.ceil(len(doubts) / 3)))
    new = {views[stretch[doubts[stretch].argmax()]][1].name for stretch in stretches}.difference(exported)
    pages = []
    for view in (View(store, frame) for store, frame in views if new and frame.name in {*new, *exported}):
        picture, crop = folder / f"{view.frame.name}.jpg", Crop.of(view)
        if view.frame.name in new:
            _write_keyframe(view, folder)
        if picture.exists():
            traced, labels = view.traced(view.store.instances(view.frame)), view.store.oyster_keys(view.frame)
            outlines = (_shape(Oyster(0, traced[label], "unsure"), crop) for label in labels)
            left_out = Region(IGNORE, ~view.rectifier.counted_in_picture(crop.size))
            shapes = [shape for shape in (*outlines, left_out) if isinstance(shape, Outline | Region) and shape.area]
            pages.append(ExportedFrame(picture, None, crop.size, shapes))
    write_guesses(pages)
    return sorted({*new, *exported})


def _write_keyframe(view: View, folder: Path) -> Path:
    with replacing(picture := folder / f"{view.frame.name}.jpg") as partial:
        partial.write_bytes(view.store.jpeg(view.frame))
    return picture


def _shape(oyster: Oyster, crop: Crop) -> Shape:
    parts = tuple(map(crop.from_frame, oyster.outline))
    closed = tuple(part for part in parts if len(part) > 2)
    shape = Outline(OYSTER, closed) if closed else Mark(OYSTER, (parts[0][:1],))
    return replace(shape, attributes={"state": name}) if (name := CLASS_OF_STATE.get(oyster.state)) else shape
