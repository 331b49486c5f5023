"""A reviewer who corrects the model's outlines towards the labels, with the functions that the app calls.

A find is right if it is matched one to one with a label at an IoU of 0.3. Each click, drag and key is one action:
- Wrong finds go by a click, or several at once by a straight drag that touches no right one.
- A missed oyster takes a click in its middle, and a key for each outline that is not right. After the last comes a dot.
  Where a wrong find covers that middle, the key for the next outline takes the place of the click and replaces it.
- One that lies wholly under a right outline cannot be clicked. It takes a key for Draw, a drag and a key back.
Enter is counted apart, since dotting has to turn the page too.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

import cv2
import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment
from tqdm import tqdm

from oysterforge.trainer.labelling.outlines import Rings, offers, proposals_in, shape_of
from oysterforge.trainer.labels.labelled import Sample
from oysterforge.trainer.labels.shapes import OYSTER, Outline
from oysterforge.trainer.segmentation.segmenter import Segmenter

RIGHT_IOU, GOOD_IOU = 0.3, 0.5
MOST_ACTIONS, LEAST_OFFERED = 0.55, 0.7
DRAWING = 3


def painted(outline: Rings, shape: Sequence[int]) -> np.ndarray:
    canvas = np.zeros(shape, np.uint8)
    Outline(OYSTER, tuple(map(np.array, outline))).paint(canvas, 1)
    return canvas.view(bool)


def ious(outline: Rings, labels: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """With each label, from label 0 on."""
    mask = painted(outline, labels.shape)
    both = np.bincount(labels[mask], minlength=len(areas))
    return both / np.maximum(areas + mask.sum() - both, 1) * (np.arange(len(areas)) > 0)


def middle(mask: np.ndarray) -> tuple[float, float]:
    """The point that is furthest from the rim."""
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    y, x = np.unravel_index(depth.argmax(), depth.shape)
    return x + 0.5, y + 0.5


def removals(wrong: Sequence[Rings], right: Sequence[Rings]) -> int:
    """Each drag runs from the middle of one wrong find to that of another. The one that takes the most goes first."""
    shapes, kept = [shape_of(outline) for outline in wrong], shapely.union_all([shape_of(one) for one in right])
    lines = (shapely.LineString(pair) for pair in combinations(shapely.point_on_surface(shapes), 2))
    drags = [set(np.flatnonzero(shapely.intersects(shapes, line))) for line in lines if not line.intersects(kept)]
    left, count = set(range(len(wrong))), 0
    while len(taken := max((drag & left for drag in drags), key=len, default=set())) > 1:
        left, count = left - taken, count + 1
    return count + len(left)


def review(sample: Sample, model: Segmenter) -> Counter[str]:
    labels, view = sample.load_labels().instances, model.encode(sample.load_image())
    areas, width = np.bincount(labels.ravel()), labels.shape[1]
    found = [proposal.outline for proposal in proposals_in(view.detections(), width)]
    scores = np.reshape([ious(outline, labels, areas) for outline in found], (len(found), len(areas)))
    pairs = zip(*linear_sum_assignment((scores >= RIGHT_IOU) * (1 + scores), maximize=True), strict=True)
    matched = {label: find for find, label in pairs if scores[find, label] >= RIGHT_IOU}
    wrong = [outline for find, outline in enumerate(found) if find not in matched.values()]
    kept = {label: found[find] for label, find in matched.items()}
    tally, right = Counter(frames=1, wrong=len(wrong)), list(kept.values())

    for label in np.flatnonzero(areas[1:]) + 1:
        tally["labelled"] += 1
        if label in matched and scores[matched[label], label] > GOOD_IOU:
            continue
        others = [outline for other, outline in kept.items() if other != label]
        free = labels == label
        for outline in others:
            free &= ~painted(outline, labels.shape)
        point = middle(free)
        clicked = view.outlines_at(point) if free.any() else []
        offered = offers([proposal for one in clicked for proposal in proposals_in(one, width)], others)
        fits = [ious(proposal.outline, labels, areas)[label] for proposal in offered]
        tally.update(poor=1, poor_offered=max(fits, default=0) > GOOD_IOU)
        if label not in matched:
            choice = next((place for place, fit in enumerate(fits) if fit >= RIGHT_IOU), len(fits))
            kept |= {label: offered[choice].outline} if choice < len(fits) else {}
            tally.update(missed=1, missed_offered=max(fits, default=0) > GOOD_IOU, dots=choice == len(fits))
            tally["additions"] += 1 + choice if free.any() else DRAWING
            under = [outline for outline in wrong if free.any() and shapely.contains_xy(shape_of(outline), *point)]
            wrong = [outline for outline in wrong if outline not in under[:1]]
    tally.update(removals=removals(wrong, right), clicks=len(wrong))
    return tally


def figures(tally: Counter[str]) -> dict[str, float]:
    actions = tally["removals"] + tally["additions"]
    shares = {
        "actions": actions,
        "with Enter": actions + tally["frames"],
        "no drags": tally["clicks"] + tally["additions"],
        **{name: tally[name] for name in ("wrong", "removals", "missed", "additions", "dots")},
    }
    return {name: value / max(tally["labelled"], 1) for name, value in shares.items()} | {
        "offered@.5": tally["poor_offered"] / max(tally["poor"], 1),
        "offered@.3": tally["missed_offered"] / max(tally["missed"], 1),
    }


def report(samples: Sequence[Sample], model: Segmenter) -> bool:
    """Prints a row for each scene, which is a file's name up to its first hyphen."""
    scenes: dict[str, Counter[str]] = defaultdict(Counter)
    for sample in tqdm(samples, leave=False, disable=None):
        scenes[sample.image.stem.split("-")[0]] += review(sample, model)
    scenes["all"] = sum(scenes.values(), Counter())
    whole = figures(scenes["all"])
    print("For each labelled oyster. offered@X: of those with no find at an IoU of X, the share where a click offers")
    print(f"an outline above {GOOD_IOU}.\n{'':12}{'oysters':>8}", *(f"{name:>10}" for name in whole))
    for scene, tally in scenes.items():
        print(f"{scene:12.12}{tally['labelled']:8}", *(f"{value:10.3f}" for value in figures(tally).values()))
    return whole["actions"] <= MOST_ACTIONS and whole["offered@.5"] >= LEAST_OFFERED
