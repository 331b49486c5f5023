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
from .advice import verdict
from .copies import Copies, Trial
from .plan import Plan
from .selection import imbalance, totals_with
from .sorting import COLUMNS

SHOWN_PICTURES, SHOWN_COPIES = 12, 18
PICTURE_SIDE, COPY_SIDE = 150, 260


def write_sorting(path: Path, plan: Plan) -> None:
    write_table(path, COLUMNS, ((s.name, p.colour) for s, p in zip(plan.training, plan.pictures, strict=False)))


def write_report(path: Path, plan: Plan, copies: Copies) -> None:
    each = copies.of_each(plan)
    before, after = plan.counts.sum(axis=0), totals_with(plan.counts, each)
    colours = [
        {
            "name": colour,
            "count": len(group),
            "copies": sum(trial.colour == colour for trial in copies.kept),
            "pictures": [
                picture_url(at_side(read_image(picture.path, at_least=PICTURE_SIDE), PICTURE_SIDE))
                for picture in spread(group, SHOWN_PICTURES)
            ],
        }
        for colour, group in plan.groups.items()
        if group
    ]
    by_reason = sorted(copies.dropped, key=lambda trial: trial.artefacts)
    page = render_page(
        "balance.html",
        title=path.parent.resolve().name,
        version=VERSION,
        plan=plan,
        copies=copies,
        verdict=verdict(plan, each),
        classes=list(zip(plan.classes, before.tolist(), after.tolist(), strict=True)),
        ratios=[imbalance(before), imbalance(after)],
        colours=colours,
        reasons=Counter(reason for trial in copies.dropped for reason in trial.artefacts).most_common(),
        kept=[_card(plan, trial) for trial in spread(copies.kept, SHOWN_COPIES)],
        dropped=[_card(plan, trial) for trial in spread(by_reason, SHOWN_COPIES)],
    )
    write_text(path, page)


def _card(plan: Plan, trial: Trial) -> dict[str, object]:
    sample = plan.training[trial.image]
    shapes, size = sample.load_shapes()
    before, after = (at_side(read_image(path, at_least=COPY_SIDE), COPY_SIDE) for path in (sample.image, trial.path))
    after, inks = np.ascontiguousarray(after), id_colours(np.arange(len(plan.classes)) + 1).tolist()
    for shape in (shape for shape in shapes if shape.label in plan.classes):
        left, top, right, bottom = (shape.bounds * after.shape[0] / size.height).round().astype(int).tolist()
        cv2.rectangle(after, (left, top), (right, bottom), inks[plan.classes.index(shape.label)])
    own = plan.pictures[trial.image].colour
    return {"name": sample.name, "own": own, "trial": trial, "before": picture_url(before), "after": picture_url(after)}
