"""What follows from an oyster as a person or a tuned model drew it: whether it counts, and how long it is."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from ....shared.errors import UserError
from ..store.reviews import ReviewStore
from .oysters import Oyster, matches
from .views import View

UNCHANGED = 0.95  # Intersection over union, of an outline that has only been through another tool's rounding.


def settled(
    store: ReviewStore, view: View, plot: int, drawn: Sequence[Oyster], others: Sequence[Oyster] = ()
) -> list[Oyster]:
    """With all their fields filled in. An id of 0 becomes one that none of them or of `others` has."""
    proposed, region = store.proposals(plot), store.region(plot)
    known = {(oyster.id, repr(oyster.outline)): oyster for oyster in (*proposed, *store.found(plot))}
    fresh = count(min([0, *(oyster.id for oyster in (*drawn, *others, *proposed))]) - 1, -1)
    oysters = []
    for oyster in drawn:
        if not oyster.outline:
            raise UserError("An oyster needs an outline or a dot. Draw it again.")
        # The model's own outline keeps its plot, and its length from the best of all its views.
        base = known.get((oyster.id, repr(oyster.outline))) or view.measured(oyster, region)
        length = (view.length(oyster.line) if oyster.line else base.length) if oyster.is_measured else None
        given = {"state": oyster.state, "line": oyster.line, "is_measured": oyster.is_measured}
        oysters.append(replace(base, id=oyster.id or next(fresh), length=length, **given))
    return oysters


def recognised(drawn: Sequence[Oyster], known: Sequence[Oyster], unchanged: float = UNCHANGED) -> list[Oyster]:
    """For oysters that come without ids: each takes the id of the known one that it covers."""
    oysters = [replace(oyster, id=0) for oyster in drawn]
    for index, (twin, overlap) in matches(drawn, [oyster for oyster in known if oyster.outline]).items():
        own = drawn[index]
        oysters[index] = replace(twin, state=own.state) if overlap > unchanged else replace(own, id=twin.id)
    return oysters
