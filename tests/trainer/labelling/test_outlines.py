import cv2
import numpy as np
import pytest
import shapely

from oysterforge.shared.errors import UserError
from oysterforge.trainer.labelling.objects import LabelledObject
from oysterforge.trainer.labelling.outlines import Proposal, draw, merge, offers, proposals_in, shape_of, split
from oysterforge.trainer.segmentation.detections import Detections
from oysterforge.trainer.survey.review.oysters import overlap


def square(left, top, side=40):
    return [[[left, top], [left + side, top], [left + side, top + side], [left, top + side]]]


@pytest.mark.parametrize("seed", range(20))
def test_an_outline_keeps_its_area_and_place_through_tracing_splitting_and_merging(seed):
    random, mask = np.random.default_rng(seed), np.zeros((120, 160), np.uint8)
    cv2.ellipse(mask, ((80, 60), random.uniform(30, 90, 2).tolist(), random.uniform(0, 180)), 1, -1)
    [(outline, _)] = proposals_in(Detections(mask.astype(np.int32), np.ones(1)), width=320)
    whole = shape_of(outline)
    assert whole.area == pytest.approx(4 * mask.sum(), rel=0.04)
    assert whole.centroid.coords[0] == pytest.approx(2 * np.argwhere(mask).mean(axis=0)[::-1] + 1, abs=1)

    reach = 100 * np.exp(1j * random.uniform(0, 7))
    stroke = [(160 + end.real, 120 + end.imag) for end in (reach, -reach)]
    halves = split([LabelledObject(7, outline, "box")], stroke).put
    assert [(half.id, half.state) for half in halves] == [(7, "box"), (None, "box")]
    change = merge([LabelledObject(id, half.outline, "box") for id, half in zip((7, -1), halves, strict=True)])
    assert change.remove == [-1] and overlap(shape_of(change.put[0].outline), whole) > 0.97


def test_a_stroke_that_does_nothing_says_what_to_do():
    oyster = LabelledObject(1, square(0, 0), "live")
    with pytest.raises(UserError, match="right across"):
        split([oyster], [(-5, 20), (10, 20)])
    with pytest.raises(UserError, match="to inside another"):
        merge([oyster])
    with pytest.raises(UserError, match="all the way around"):
        draw([oyster], [(0, 0), (20, 20.2), (40, 40)])


def test_a_loop_replaces_the_outline_or_dot_that_it_covers_and_is_otherwise_new():
    oysters = [LabelledObject(1, square(0, 0), "box"), LabelledObject(2, [[[120, 20]]], "shell")]
    pieces = [draw(oysters, square(left, 0)[0]).put[0] for left in (5, 100, 200)]
    assert [(piece.id, piece.state) for piece in pieces] == [(1, "box"), (2, "shell"), (None, None)]


def test_a_click_offers_neither_a_neighbour_nor_the_same_outline_twice():
    proposals = [Proposal(square(left, 0), "live") for left in (2, 30, 31, 50)]
    offered = offers(proposals, others=[square(0, 0)])
    assert [shapely.bounds(shape_of(one.outline))[[0, 2]].tolist() for one in offered] == [[30, 70], [50, 90]]
    assert len(offers(proposals, [square(0, 0)], shown=square(50, 0))) == 1
