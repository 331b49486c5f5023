"""oysters.csv and frames.csv."""

from collections.abc import Iterator, Sequence

from ..store.dives import COUNTED
from .summary import CountedDive

OYSTER_COLUMNS = "dive,oyster,counted,segment,frame,seconds,x_m,y_m,shell_height_mm,size_class,sightings,confidence"
FRAME_COLUMNS = (
    "dive,frame,seconds,frames,status,segment,x_m,y_m,footprint_m2,new_area_m2,oysters,new_oysters,cover,doubt"
)


def oyster_rows(dive: CountedDive, classes: Sequence[tuple[str, float]]) -> Iterator[list[object]]:
    graph = dive.graph
    for number, (_, keyframe, _, place, length, sightings, confidence, counted, *_) in enumerate(dive.oysters, 1):
        frame = graph.keyframes[keyframe]
        height = round(length * 1000, 1) if length and graph.is_scaled else None
        size_class = height and [name or f"from {limit:g}" for name, limit in classes if limit <= height][-1]
        where = [graph.segments[keyframe], frame.name, frame.time if dive.is_video else None, *_position(dive, place)]
        yield [dive.name, number, int(counted), *where, height, size_class, sightings, confidence]


def frame_rows(dive: CountedDive) -> Iterator[list[object]]:
    graph, totals, doubts = dive.graph, dive.totals, dive.store.uncertainties()
    for time, name, frames, status, number, factor, shift in dive.store.frames():
        row = [dive.name, name, time if dive.is_video else None, frames, status]
        if number is not None:
            centre = dive.store.rectifier(graph.keyframes[number]).centre * factor + shift
            row += [graph.segments[number], *_position(dive, graph.poses[number].at(centre))]
        if status == COUNTED:
            row += [totals.footprints[number], totals.areas[number]] if graph.is_scaled else [None, None]
            row += [totals.held[number], totals.counts[number], totals.covers[number], doubts[number]]
        yield row + [None] * (FRAME_COLUMNS.count(",") + 1 - len(row))


def _position(dive: CountedDive, place: complex) -> list[float | None]:
    """As on a map: y runs towards the top of the segment's first frame."""
    return [place.real, -place.imag] if dive.graph.is_scaled else [None, None]
