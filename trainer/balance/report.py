"""report.html and colours.csv."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from ...shared.files import write_text
from ...shared.labels import id_colours
from ...shared.version import VERSION
from ..data.folders import spread
from ..data.images import read_image
from ..data.scaling import at_side
from ..data.text import write_table
from ..pages import picture_url, render_page
from .advice import summary
from .copies import Attempt, Copies
from .problem import BalanceProblem
from .selection import imbalance, totals_with
from .sorting import COLUMNS

SHOWN_PICTURES, SHOWN_COPIES = 12, 18
PICTURE_SIDE, COPY_SIDE = 150, 260


def write_sorting(path: Path, problem: BalanceProblem) -> None:
    write_table(path, COLUMNS, ((s.name, p.colour) for s, p in zip(problem.training, problem.pictures, strict=False)))


def write_report(path: Path, problem: BalanceProblem, copies: Copies) -> None:
    each = copies.of_each(problem)
    before, after = problem.counts.sum(axis=0), totals_with(problem.counts, each)
    colours = [
        {
            "name": colour,
            "count": len(group),
            "copies": sum(attempt.colour == colour for attempt in copies.kept),
            "pictures": [
                picture_url(at_side(read_image(picture.path, at_least=PICTURE_SIDE), PICTURE_SIDE))
                for picture in spread(group, SHOWN_PICTURES)
            ],
        }
        for colour, group in problem.groups.items()
        if group
    ]
    by_reason = sorted(copies.dropped, key=lambda attempt: attempt.artefacts)
    page = render_page(
        "balance.html",
        title=path.parent.resolve().name,
        version=VERSION,
        problem=problem,
        copies=copies,
        summary=summary(problem, each),
        classes=list(zip(problem.classes, before.tolist(), after.tolist(), strict=True)),
        ratios=[imbalance(before), imbalance(after)],
        colours=colours,
        reasons=Counter(reason for attempt in copies.dropped for reason in attempt.artefacts).most_common(),
        kept=[_card(problem, attempt) for attempt in spread(copies.kept, SHOWN_COPIES)],
        dropped=[_card(problem, attempt) for attempt in spread(by_reason, SHOWN_COPIES)],
    )
    write_text(path, page)


def _card(problem: BalanceProblem, attempt: Attempt) -> dict[str, object]:
    sample = problem.training[attempt.image]
    shapes, size = sample.load_shapes()
    before, after = (at_side(read_image(path, at_least=COPY_SIDE), COPY_SIDE) for path in (sample.image, attempt.path))
    after, inks = np.ascontiguousarray(after), id_colours(np.arange(len(problem.classes)) + 1).tolist()
    for shape in (shape for shape in shapes if shape.label in problem.classes):
        left, top, right, bottom = (shape.bounds * after.shape[0] / size.height).round().astype(int).tolist()
        cv2.rectangle(after, (left, top), (right, bottom), inks[problem.classes.index(shape.label)])
    own = problem.pictures[attempt.image].colour
    return {
        "name": sample.name,
        "own": own,
        "attempt": attempt,
        "before": picture_url(before),
        "after": picture_url(after),
    }
