import numpy as np
import pytest
import torch

from oysterforge.trainer.data.tiling import cover
from oysterforge.trainer.segmentation.detections import Canvas, Detections
from oysterforge.trainer.segmentation.networks.paper import jaccard_loss
from oysterforge.trainer.segmentation.networks.proposals import masks as proposals
from oysterforge.trainer.segmentation.networks.proposals.finder import CORE_SLACK, OVERLAP, WINDOW
from oysterforge.trainer.segmentation.networks.proposals.gate import Gate
from oysterforge.trainer.segmentation.networks.proposals.tile_predictor import mask_nms


@pytest.mark.parametrize("seed", range(4))
def test_a_proposal_is_its_ellipse_plus_query_times_key(seed):
    torch.manual_seed(seed)
    maps, row, column = torch.randn(1, proposals.CHANNELS, 6, 9), 4, 2
    own = maps[0, :, row, column]
    right, down, log_a, log_c, skew, height = own[proposals.ELLIPSE]
    a, c = 1.5 * log_a.exp(), 1.5 * log_c.exp()
    x, y = (torch.arange(9) - column) / 4 - right, (torch.arange(6)[:, None] - row) / 4 - down
    ellipse = 2.5 + height - a * x**2 - 2 * skew.tanh() * (a * c).sqrt() * x * y - c * y**2
    expected = ellipse + torch.einsum("c,chw->hw", own[proposals.QUERY], maps[0, proposals.KEY])
    found = proposals.proposed_masks(maps, torch.tensor([[row * 9 + column]]))
    torch.testing.assert_close(found.view(6, 9), expected, atol=1e-4, rtol=1e-4)


def test_ignored_cells_teach_nothing_and_a_bare_tile_only_that_it_is_bare():
    torch.manual_seed(0)
    maps, instances = torch.randn(2, proposals.CHANNELS, 8, 8, requires_grad=True), torch.zeros(2, 8, 8, dtype=int)
    instances[0, :3, :3], instances[0, 5:] = 7, proposals.IGNORED
    sum(proposals.proposal_losses(maps, instances, torch.tensor([[9, 1], [0, 5]])).values()).backward()
    assert maps.grad[0, proposals.KEY, :3, :3].all()
    assert not maps.grad[0, :, 5:].any()
    assert (maps.grad[1, proposals.OYSTER] > 0).all()
    assert not maps.grad[1, proposals.QUALITY :].any()


def test_a_dropped_proposal_drops_no_other():
    chain = torch.diag(torch.ones(3), 1)
    assert mask_nms(chain + chain.T, 0.5, torch.ones(4, dtype=bool)).tolist() == [1, 0, 1, 0]


def test_the_gate_is_open_until_it_is_fitted():
    torch.manual_seed(0)
    gate, has_oysters = Gate(30), torch.arange(200) < 160
    summaries = 50 + torch.randn(200, 30) + 2 * has_oysters[:, None]
    assert (gate(summaries) > 10).all()
    gate.fit(summaries, has_oysters)
    assert torch.equal(gate(summaries) > 0, has_oysters)


@pytest.mark.parametrize("seed", range(10))
def test_windows_take_each_oyster_once_and_whole(seed):
    random = np.random.default_rng(seed)
    (height, width), scale = random.integers(100, 1500, 2), random.uniform(0.5, 1.2)
    rows, columns = np.ogrid[:height, :width]
    pitch = int(0.8 * OVERLAP / scale)
    truth = (1 + rows // pitch * 100 + columns // pitch) * ((rows % pitch > 2) & (columns % pitch > 2))
    canvas = Canvas(height, width)
    for window, core in cover((height, width), WINDOW, OVERLAP, scale, CORE_SLACK):
        assert max(truth[window].shape) * scale < WINDOW + 2
        ids = np.union1d(truth[window], 0)
        canvas.add(Detections(np.searchsorted(ids, truth[window]), ids[1:].astype(float)), window, core)
    found = canvas.found()
    assert len(found.confidences) == len(np.unique(truth)) - 1
    np.testing.assert_array_equal(np.append(0, found.confidences)[found.instances], truth)


def test_jaccard_loss_punishes_false_alarms_where_there_is_no_oyster():
    probability = torch.full((4, 4), 0.5, requires_grad=True)
    jaccard_loss(probability, torch.zeros(4, 4)).backward()
    assert (probability.grad > 0).all()
    assert jaccard_loss(torch.eye(4), torch.eye(4)) == 0
