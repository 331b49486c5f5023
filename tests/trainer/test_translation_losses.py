"""Each loss, against its formula written out plainly."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from oysterforge.trainer.training import hardware
from oysterforge.trainer.translation import losses, networks
from oysterforge.trainer.translation.colours import transformed
from oysterforge.trainer.translation.discriminators import ImagePool
from oysterforge.trainer.translation.examples import read_domains
from oysterforge.trainer.translation.recipes import PRESETS
from oysterforge.trainer.translation.task import Translation
from oysterforge.trainer.translation.translator import to_input

# Every place of every layer is a patch, so that no draw enters the losses.
RECIPE = replace(PRESETS["default"], pretrained=False, tile=32, patches=10**4, fidelity=0.3, structure=2)


@pytest.fixture(autouse=True)
def no_grain(monkeypatch):
    monkeypatch.setattr(networks, "NOISE", 0)


def nce(query, positive, negatives):
    """CUT's equation 1."""
    scores = (functional.cosine_similarity(query[None], torch.cat([positive[None], negatives])) / 0.07).exp()
    return -(scores[0] / scores.sum()).log()


def test_the_contrastive_losses_are_the_published_ones():
    queries, keys, others = torch.randn(3, 2, 12, 8, generator=torch.Generator().manual_seed(0))
    internal, external = losses.patch_nce(queries, keys), losses.external_nce(queries, keys, others)
    for image, (query, key, other) in enumerate(zip(queries, keys, others, strict=True)):
        rest = [key[torch.arange(12) != place] for place in range(12)]
        assert internal[image] == pytest.approx(np.mean([*map(nce, query, key, rest)]), rel=1e-4)
        assert external[image] == pytest.approx(np.mean([*map(nce, query, key, [other] * 12)]), rel=1e-4)


def test_the_structure_loss_is_one_minus_a_correlation():
    first, second = torch.randn(2, 1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    greys = [functional.avg_pool2d(image.mean(1, keepdim=True), 4) for image in (first, first + second)]
    shapes = [(grey - losses.smoothed(grey, 2)).flatten() for grey in greys]
    expected = 1 - functional.cosine_similarity(*shapes, dim=0).item()
    assert losses.structure_loss(first, first + second) == pytest.approx(expected, abs=0.005)
    assert losses.structure_loss(first, 0.5 * first + 0.3) == pytest.approx(0, abs=0.005)
    assert losses.structure_loss(first, first.roll(4, 3)) > 0.8


class Step:
    """The losses of one step of a task with random weights, and the means to work them out again."""

    def __init__(self, reef, green_reef, seed=0, **changes):
        torch.manual_seed(seed)
        self.task = task = Translation(*read_domains(reef, green_reef, "frames", ()), replace(RECIPE, **changes))
        for parameter in task.model.generators.parameters():
            torch.nn.init.normal_(parameter, std=0.08)
        drawn = [task.examples(np.random.default_rng(number)) for number in range(2)]
        batch = [torch.from_numpy(np.stack(field)) for field in zip(*drawn, strict=True)]
        self.transforms, (self.x, self.y, *self.others) = batch[0], map(to_input, batch[2:])
        self.oysters = batch[1]
        parts = {name: part.network for name, part in task.parts.items()}
        with torch.no_grad():
            self.losses = {name: loss.item() for _, terms in task.updates(parts, batch) for name, loss in terms.items()}
        self.given = transformed(self.x, self.transforms[:, 0])

    def patches(self, images, mirrored=False):
        layers = [layer.flip(3) if mirrored else layer for layer in self.task.generator.encode(images)]
        heads = self.task.parts["generator"].network.heads
        return [head(layer.flatten(2).mT) for head, layer in zip(heads, layers, strict=True)]

    def contrast(self, images, mirrored=False):
        generated = self.task.generator(images)
        layers = zip(
            self.patches(generated, mirrored), self.patches(images.flip(3) if mirrored else images), strict=True
        )
        return np.mean([losses.patch_nce(*pair).mean() for pair in layers])

    def shared_losses(self, directions):
        """`directions` holds what each generator was given, what it made, and its real pictures."""
        total = dict.fromkeys(["discriminator", "adversarial", "structure"], 0)
        for judge, (given, made, real) in zip(self.task.discriminators.heads, directions, strict=True):
            total["discriminator"] += ((judge(made) ** 2).mean() + ((judge(real) - 1) ** 2).mean()) / 2
            total["adversarial"] += ((judge(made) - 1) ** 2).mean()
            total["structure"] += 2 * losses.structure_loss(given, made)
        return total

    def agrees(self, expected):
        return self.losses == pytest.approx({name: float(loss) for name, loss in expected.items()}, rel=1e-3)


@torch.no_grad()
def test_cut_with_external_negatives(reef, green_reef):
    step = Step(reef, green_reef, external_negatives=True)
    made, other = step.task.generator(step.given), transformed(step.others[0], step.transforms[:, 2])
    layers = zip(step.patches(made), step.patches(step.given), step.patches(other), strict=True)
    own = {
        "nce": 0.3 * step.contrast(step.given) / 2,
        "identity_nce": 0.3 * step.contrast(step.y) / 2,
        "external_nce": 0.3 * np.mean([losses.external_nce(*layer).mean() for layer in layers]) / 2,
    }
    assert step.agrees(step.shared_losses([(step.given, made, step.y)]) | own)


@torch.no_grad()
def test_fastcut_has_ten_times_the_contrast_no_identity_and_mirrors_at_random(reef, green_reef):
    seen = set()
    for seed in range(6):
        step = Step(reef, green_reef, seed, method="fastcut")
        shared = step.shared_losses([(step.given, step.task.generator(step.given), step.y)])
        seen.add(tuple(step.agrees(shared | {"nce": 3 * step.contrast(step.given, way)}) for way in (False, True)))
    assert seen == {(True, False), (False, True)}


@torch.no_grad()
def test_cyclegan(reef, green_reef):
    step = Step(reef, green_reef, method="cyclegan")
    (there, back), x, y = step.task.model.generators, step.x, step.y
    to_y, to_x = (lambda images, way=way: transformed(images, step.transforms[:, way]) for way in (0, 1))
    cycle = (back(to_x(there(to_y(x)))) - x).abs().mean() + (there(to_y(back(to_x(y)))) - y).abs().mean()
    identity = (there(y) - y).abs().mean() + (back(x) - x).abs().mean()
    shared = step.shared_losses([(to_y(x), there(to_y(x)), y), (to_x(y), back(to_x(y)), x)])
    assert step.agrees(shared | {"cycle": 0.3 * 10 * cycle, "identity": 0.3 * 5 * identity})


@torch.no_grad()
def test_the_seabed_loss_holds_the_deepest_features_outside_the_labels(reef, green_reef, monkeypatch):
    monkeypatch.setattr(hardware, "has_fast_bfloat16", lambda device: False)
    step = Step(reef, green_reef, pretrained=True, seabed=5)
    assert (step.oysters.bool() == (step.x[:, 0] > 0)).all()  # The drawn oysters are the bright pixels.
    old, new = (step.task.discriminators.view(one)[2].float() for one in (step.given, step.task.generator(step.given)))
    distance = 1 - (old * new).sum(1) / old.norm(dim=1) / new.norm(dim=1)
    bare = 1 - step.oysters.view(2, 2, 16, 2, 16).float().mean((2, 4))
    assert step.losses["seabed"] == pytest.approx(5 * (bare * distance).mean().item(), rel=1e-3)


def test_the_pool_fills_and_then_swaps_half_of_the_time():
    torch.manual_seed(0)
    pool = ImagePool(5, 1)
    shown = pool(torch.arange(1.0, 401).view(-1, 1, 1, 1).expand(-1, 3, 1, 1))[:, 0].flatten()
    age = torch.arange(1, 401) - shown
    assert (age[:5] == 0).all()
    assert (age >= 0).all()
    assert (shown > 0).all()
    assert 0.4 < (age > 0).float().mean() < 0.6
    assert len(shown[age > 0].unique()) == (age > 0).sum()  # An old picture leaves the pool when it is shown.


def test_external_negatives_come_from_another_frame(reef, green_reef):
    recipe = replace(RECIPE, tile=64, external_negatives=True)
    examples = Translation(*read_domains(reef, green_reef, "frames", ()), recipe).examples
    for seed in range(60):
        *_, source, _, other = examples(np.random.default_rng(seed))
        assert source.sum() != other.sum()
