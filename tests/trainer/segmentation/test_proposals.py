import numpy as np
import pytest
import torch

from oysterforge.trainer.data.scaling import resized
from oysterforge.trainer.segmentation.card import Inference, Thresholds
from oysterforge.trainer.segmentation.networks.paper import jaccard_loss
from oysterforge.trainer.segmentation.networks.proposals import masks as proposals
from oysterforge.trainer.segmentation.networks.proposals.canvas import Canvas
from oysterforge.trainer.segmentation.networks.proposals.pyramid import LARGEST_LEVEL, TILE, level_scales, pyramid
from oysterforge.trainer.segmentation.networks.proposals.tile_predictor import Candidates, mask_nms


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
    maps, instances = torch.randn(2, proposals.CHANNELS + 3, 8, 8).requires_grad_(), torch.zeros(2, 8, 8, dtype=int)
    instances[0, :3, :3], instances[0, 5:] = 7, proposals.IGNORED
    anchors, classes = torch.tensor([[9, 1], [0, 5]]), torch.tensor([[2, 2], [-1, -1]])
    sum(proposals.proposal_losses(maps, instances, anchors, classes).values()).backward()
    assert maps.grad[0, proposals.CLASSES, 0, 0].sign().tolist() == [1, 1, -1]
    assert maps.grad[0, proposals.KEY, :3, :3].all()
    assert not maps.grad[0, :, 5:].any()
    assert (maps.grad[1, proposals.OYSTER] > 0).all()
    assert not maps.grad[1, proposals.QUALITY :].any()


def test_a_dropped_proposal_drops_no_other():
    chain = torch.diag(torch.ones(3), 1)
    assert mask_nms(chain + chain.T, 0.5, torch.ones(4, dtype=bool)).tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("seed", range(20))
def test_the_pyramid_shows_the_whole_picture_and_its_detail(seed):
    shape = np.exp(np.random.default_rng(seed).uniform(4, 8.3, 2)).astype(int)
    own, scales = np.sqrt(shape.prod()), np.array(level_scales(shape, Inference(336)))
    assert scales[0] * own == pytest.approx(336)
    assert scales[-1] >= min(0.6, LARGEST_LEVEL / own) - 1e-9
    assert (scales[1:] / scales[:-1] <= 3).all() and (scales[1:] <= 1).all()
    assert len(level_scales(shape, Inference(336), oyster_px=50)) == 1
    assert max(max(tile.sizes[0]) for tile in pyramid(shape, Inference(336), 14)) <= TILE


@pytest.mark.parametrize("seed", range(6))
def test_tiles_take_each_oyster_once_and_whole(seed):
    """Every level is shown every oyster."""
    height, width = np.random.default_rng(seed).integers(500, 1300, 2)
    rows, columns = np.ogrid[:height, :width]
    truth = (1 + rows // 70 * 100 + columns // 70) * ((rows % 70 > 13) & (columns % 70 > 13))
    truth[height // 70 * 70 :] = truth[:, width // 70 * 70 :] = 0
    canvas = Canvas((height, width), Thresholds(0.3, 0.5), torch.device("cpu"))
    for tile in pyramid((height, width), Inference(336), 14):
        ids = np.setdiff1d(truth[tile.window], 0)
        masks = [resized((truth[tile.window] == id).astype("f"), *np.array(tile.sizes[0]) // 7) for id in ids]
        masks = torch.tensor(np.array(masks))
        canvas.add(tile, Candidates(masks, torch.ones(len(ids)), torch.tensor(ids), torch.ones_like(masks[0])))
    found = canvas.detections([str(number) for number in range(truth.max() + 1)])
    assert sorted(map(int, found.classes)) == np.unique(truth)[1:].tolist()
    assert (
        np.array([0, *map(int, found.classes)])[found.instances] == truth
    ).mean() > 0.8  # A coarse cell is up to 27 pixels.


def test_jaccard_loss_punishes_false_alarms_where_there_is_no_oyster():
    probability = torch.full((4, 4), 0.5, requires_grad=True)
    jaccard_loss(probability, torch.zeros(4, 4)).backward()
    assert (probability.grad > 0).all()
    assert jaccard_loss(torch.eye(4), torch.eye(4)) == 0
