import numpy as np
import pytest
import torch
from torch.nn import functional

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.trainer.data.images import read_image
from oysterforge.trainer.translation import networks
from oysterforge.trainer.translation.examples import Frames, read_domains
from oysterforge.trainer.translation.recipes import PRESETS
from oysterforge.trainer.translation.task import Translation, patch_nce
from oysterforge.trainer.translation.translator import Translator


def test_patch_nce_is_the_published_loss():
    queries, keys = torch.randn(2, 3, 20, 8, generator=torch.Generator().manual_seed(0))
    for image, loss in enumerate(patch_nce(queries, keys)):
        query, key = functional.normalize(queries[image]), functional.normalize(keys[image])
        positive = (query * key).sum(1, keepdim=True)
        negative = (query @ key.T).fill_diagonal_(-10)
        logits = torch.cat([positive, negative], 1) / 0.07
        torch.testing.assert_close(loss, functional.cross_entropy(logits, torch.zeros(20, dtype=torch.long)))


def test_the_paper_preset_has_the_published_sizes_and_schedule():
    task = Translation(Frames([]), Frames([]), PRESETS["paper"])
    parts = task.generator, task.parts["generator"].network.heads, task.discriminator
    assert [round(sum(p.numel() for p in part.parameters()) / 1e6, 3) for part in parts] == [11.378, 0.560, 2.765]
    assert PRESETS["paper"].schedule(8959) == 153 * 8959
    assert task.rate_factor(0.999) == 1


@pytest.mark.parametrize("name", networks.NETWORKS)
@pytest.mark.parametrize("size", [(1, 1), (37, 50)])
def test_any_size_comes_out_as_it_went_in(name, size):
    assert Translator(networks.NETWORKS[name][0]())(np.zeros((*size, 3), np.uint8)).shape == (*size, 3)


@pytest.mark.parametrize("seed", range(5))
def test_whatever_its_weights_the_default_cannot_draw_on_an_empty_bed_or_erase_an_oyster(seed):
    torch.manual_seed(seed)
    generator = networks.Retoucher()
    for parameter in generator.parameters():
        torch.nn.init.normal_(parameter)
    images = torch.full((2, 3, 32, 32), -0.5)
    images[1, :, 8:16, 8:16] = 0.5
    bed, reef = generator(images).detach()
    assert (bed.amax((1, 2)) - bed.amin((1, 2))).max() <= 2 * networks.LARGEST_RETOUCH + 1e-5
    assert (reef[:, 8:16, 8:16].amin((1, 2)) > reef[:, 16:].amax((1, 2))).all()


def test_translation_takes_the_targets_colour_and_carries_the_labels(reef, green_reef, command, refusal, tmp_path):
    command("translate", "train", reef, green_reef, "--tile", 32, "--steps", 200, "--out", tmp_path / "run")
    command("translate", "apply", tmp_path / "run", reef, "--out", tmp_path / "out")
    source, target, result = (DatasetFolder(root) for root in (reef, green_reef, tmp_path / "out"))
    before, wanted, after = (
        np.mean([read_image(folder.image(name)) for name in folder.complete_frames()], axis=(0, 1, 2))
        for folder in (source, target, result)
    )
    assert np.abs(after - wanted).sum() < 0.5 * np.abs(before - wanted).sum()
    assert result.complete_frames() == source.complete_frames()
    for name in source.complete_frames():
        for layer in (DatasetFolder.mask, DatasetFolder.instances, DatasetFolder.frame):
            assert layer(result, name).read_bytes() == layer(source, name).read_bytes()
    assert "other inputs" in refusal("translate", "apply", tmp_path / "run", reef, "--out", reef)
    assert "holds a translator" in refusal("predict", reef, "--model", tmp_path / "run", "--out", tmp_path / "found")


def test_the_paper_preset_trains_on_single_oysters(reef, green_reef, command, tmp_path):
    source, _ = read_domains(reef, green_reef, "oysters", ())
    crops = np.array([source.picture(number, 32) for number in range(len(source))])
    assert len(crops) > len(source.paths)
    assert (crops > 120).mean() > 0.7
    options = "--preset", "paper", "--tile", 32, "--steps", 1
    command("translate", "train", reef, green_reef, *options, "--out", tmp_path)
    assert Translator.load(tmp_path)(crops[0]).shape == crops[0].shape


@pytest.mark.parametrize("cut", ["frames", "oysters"])
def test_a_test_split_is_never_a_target(cut, reef, make_reef, tmp_path):
    for seed, split in enumerate(["train", "test"]):
        folder = make_reef(tmp_path / split, 3, seed)
        (folder / "dataset.json").unlink()
    target = read_domains(reef, tmp_path, cut, ())[1]
    assert [path.parts[-3] for path in target.paths] == ["train"] * 3
