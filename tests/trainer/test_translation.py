import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from mishaps import finishes_as_if_unbroken

import oysterforge as of
from oysterforge.shared.dataset import DatasetFolder
from oysterforge.trainer.data.images import read_image, write_image
from oysterforge.trainer.training import loop
from oysterforge.trainer.training.options import TrainingOptions
from oysterforge.trainer.training.runs import RunFolder
from oysterforge.trainer.training.stepper import Stepper, start_stepper
from oysterforge.trainer.translation import networks, translator
from oysterforge.trainer.translation.colours import colour_statistics
from oysterforge.trainer.translation.examples import FrameDomain, read_domains
from oysterforge.trainer.translation.kid import resampled_kid, with_interval
from oysterforge.trainer.translation.recipes import PRESETS
from oysterforge.trainer.translation.task import Translation
from oysterforge.trainer.translation.training import train_on_domains
from oysterforge.trainer.translation.translator import Translator


@pytest.fixture
def train(command, reef, green_reef, tmp_path):
    def run(*options):
        command("translate", "train", reef, green_reef, "--tile", 32, *options, "--out", tmp_path / "run")
        return tmp_path / "run"

    return run


def mean_colour(folder):
    return np.mean([read_image(path) for path in (folder / "images").iterdir()], axis=(0, 1, 2))


def randomised(generator, seed, spread):
    torch.manual_seed(seed)
    for parameter in generator.parameters():
        torch.nn.init.normal_(parameter, std=spread)
    return generator


def test_the_paper_preset_has_the_published_sizes_and_schedule():
    task = Translation(FrameDomain([]), FrameDomain([]), PRESETS["paper"])
    parts = task.generator, task.parts["generator"].network.heads, task.discriminators
    assert [round(sum(p.numel() for p in part.parameters()) / 1e6, 3) for part in parts] == [11.378, 0.560, 2.765]
    assert PRESETS["paper"].schedule(8959) == 153 * 8959
    assert task.rate_factor(0.999) == 1


def test_our_normalisation_is_instance_normalisation():
    features = torch.randn(2, 4, 5, 6, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(networks.InstanceNorm(4)(features), torch.nn.InstanceNorm2d(4)(features))


@pytest.mark.parametrize("name", networks.GENERATORS)
def test_any_size_comes_out_as_it_went_in(name):
    palettes = colour_statistics(np.zeros((4, 4, 3)))[None]
    translate = Translator(networks.GENERATORS[name](), palettes)
    for size in [(1, 1), (37, 50), (3, 70)]:
        assert translate(np.zeros((*size, 3), np.uint8)).shape == (*size, 3)


def normalising_generator():
    layers = [*networks.normalised(3, 8), torch.nn.ReLU(), *networks.normalised(8, 8)]
    return networks.Generator(layers, [torch.nn.Conv2d(8, 3, 1), torch.nn.Tanh()], {4: 8})


@pytest.mark.parametrize("build", [networks.Retoucher, normalising_generator])
def test_tiles_leave_no_seams_or_colour_steps(build, monkeypatch):
    monkeypatch.setattr(networks, "NOISE", 0)
    shading = np.add.outer(np.linspace(0, 90, 300), np.linspace(0, 120, 420))[..., None]
    image = (shading + np.random.default_rng(0).integers(0, 40, (300, 420, 3))).astype(np.uint8)
    translate = Translator(randomised(build(), 0, 0.12))
    whole = translate(image).astype(int)
    for name, value in {"TILE": 144 + translator.OVERLAP, "SAMPLE_CELL": 32}.items():
        monkeypatch.setattr(translator, name, value)
    assert np.abs(whole - image).mean() > 10
    error = translate(image) - whole
    assert np.abs(error).mean() < 3  # The statistics come from a sample.
    assert max(np.abs(np.diff(error, axis=axis).mean(1 - axis))[143::144].max() for axis in (0, 1)) < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_whatever_its_weights_the_default_cannot_move_or_erase_an_oyster(seed):
    images = torch.full((2, 3, 64, 64), -0.6)
    images[1, :, 16:48, 16:48] = 0.6
    bed, reef = randomised(networks.Retoucher(), seed, 1)(images).detach()
    assert (bed + 0.6).abs().max() <= networks.LARGEST_RETOUCH + 1e-5
    outside = torch.ones(64, 64, dtype=torch.bool)
    outside[13:51, 13:51] = False
    assert reef[:, 19:45, 19:45].min() > reef[:, outside].max()


def test_colour_matching_gives_the_targets_mean_and_covariance():
    random = np.random.default_rng(0)
    source, target = (
        (random.normal(size=(64, 64, 3)) @ (12 * np.eye(3) + random.uniform(0, 6, (3, 3))) + mean).astype(np.uint8)
        for mean in ([120, 120, 120], [100, 150, 110])
    )
    matched = Translator(None, colour_statistics(target)[None])(source)
    np.testing.assert_allclose(colour_statistics(matched), colour_statistics(target), atol=5e-4)


@pytest.mark.parametrize("method", ["cut", "colour"])
def test_translation_takes_the_targets_colour_and_carries_the_labels(
    method, train, reef, green_reef, command, refusal, tmp_path
):
    run, out = train("--method", method, "--steps", 3), tmp_path / "out"
    command("translate", "apply", run, reef, "--out", out)
    assert np.abs(mean_colour(out) - mean_colour(green_reef)).max() < 6
    source, result = DatasetFolder(reef), DatasetFolder(out)
    assert result.complete_frames() == source.complete_frames()
    for name in source.complete_frames():
        for layer in (DatasetFolder.mask, DatasetFolder.instances, DatasetFolder.frame):
            assert layer(result, name).read_bytes() == layer(source, name).read_bytes()

    first = result.image("000003").read_bytes()
    result.frame("000003").unlink()
    result.image("000003").unlink()
    command("translate", "apply", run, reef, "--out", out)
    assert result.image("000003").read_bytes() == first
    assert "other inputs" in refusal("translate", "apply", run, reef, "--out", reef)
    assert "one way only" in refusal("translate", "apply", run, reef, "--reverse", "--out", tmp_path / "back")
    assert "holds a translator" in refusal("predict", reef, "--model", run, "--out", tmp_path / "found")


def test_from_python_nothing_is_printed_and_the_random_state_stays(reef, green_reef, tmp_path, capsys):
    trained = of.train_translator(str(reef), str(green_reef), str(tmp_path / "run"), tile=32, steps=1, pretrained=False)
    loaded, state = of.Translator.load(str(tmp_path / "run")), torch.get_rng_state()
    result = of.translate(trained, str(reef), str(tmp_path / "out"))
    pixels = loaded(str(reef / "images" / "000003.png"), "000003")
    assert len(result.kept) == 14 and np.array_equal(pixels, read_image(result.out / "images" / "000003.png"))
    assert torch.equal(torch.get_rng_state(), state) and not capsys.readouterr().out


def test_a_translation_that_release_0_3_left_unfinished_resumes(tmp_path):
    root = shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1/translated", tmp_path / "stored")
    assert of.translate(root / "translator", root / "source", root / "unfinished").kept == ["000000", "000001"]
    resumed, unbroken = (read_image(folder / "000001.png") for folder in (root / "unfinished/images", root))
    assert np.abs(resumed.astype(int) - unbroken).max() <= 1


def test_the_frames_of_a_transect_get_one_change_of_colour(train, make_reef, command, tmp_path):
    dive, out = DatasetFolder(make_reef(tmp_path / "dive", 4, seed=3)), DatasetFolder(tmp_path / "out")
    dive.transect.write_text("{}")
    write_image(dive.image("000001"), read_image(dive.image("000001")).clip(max=90))  # Bare bed, of little contrast.
    command("translate", "apply", train("--method", "colour"), dive.root, "--keep-drifted", "--out", out.root)
    before, after = (np.array([read_image(one.image(name)) for name in dive.complete_frames()]) for one in (dive, out))
    assert len(np.unique(after[before[..., 0] == 60], axis=0)) == 1


def test_training_learns_what_colour_matching_cannot(reef, tmp_path):
    """The target is the source without its grain."""
    blurred = [tmp_path / path.name for path in sorted((reef / "images").iterdir())]
    for path in blurred:
        write_image(path, cv2.GaussianBlur(read_image(reef / "images" / path.name), (0, 0), 1.2))
    source, recipe = FrameDomain(sorted((reef / "images").iterdir())), replace(PRESETS["default"], tile=32)
    train_on_domains(tmp_path / "run", source, FrameDomain(blurred), recipe, TrainingOptions(100))
    trained, image = Translator.load(tmp_path / "run"), source.picture(0, 32)
    learnt, matched = (
        np.abs(np.diff(version(image).astype(int), axis=0)).mean()
        for version in (trained, replace(trained, generator=None))
    )
    assert learnt < 0.8 * matched
    samples = sorted((tmp_path / "run" / "samples").iterdir())
    assert [path.stem for path in samples] == ["0000050", "0000100", "latest"]
    assert read_image(samples[0]).shape == (3 * 68 + 4, 6 * 68 + 4, 3)


def test_cyclegan_translates_plain_pictures_back(train, reef, green_reef, command, tmp_path):
    run = train("--method", "cyclegan", "--steps", 2, "--no-pretrained")
    shutil.copytree(green_reef / "images", tmp_path / "photos")
    command("translate", "apply", run, tmp_path / "photos", "--reverse", "--out", tmp_path / "back")
    assert np.abs(mean_colour(tmp_path / "back") - mean_colour(reef)).max() < 6


@pytest.mark.parametrize(
    "changes", [{"method": "cyclegan", "pool": 5}, {"method": "fastcut", "external_negatives": True}]
)
def test_every_method_resumes_exactly(changes, reef, green_reef, tmp_path, monkeypatch):
    job = (
        *read_domains(reef, green_reef, "frames", ()),
        replace(PRESETS["default"], tile=32, pretrained=False, **changes),
    )
    training, take_step = TrainingOptions(5, device="cpu"), Stepper.__call__

    def interrupted(stepper, batch, step, steps):
        if step == 2:
            raise KeyboardInterrupt
        return take_step(stepper, batch, step, steps)

    train_on_domains(tmp_path / "unbroken", *job, training)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(Stepper, "__call__", interrupted)
        train_on_domains(tmp_path / "broken", *job, training)
    assert RunFolder(tmp_path / "broken").checkpoint.exists()
    train_on_domains(tmp_path / "broken", *job, training)
    assert RunFolder(tmp_path / "broken").weights_digest() == RunFolder(tmp_path / "unbroken").weights_digest()


def test_the_published_networks_take_the_same_step_in_either_memory_layout(reef, green_reef, monkeypatch):
    domains, recipe = read_domains(reef, green_reef, "frames", ()), replace(PRESETS["paper"], tile=32)
    losses = {}
    for capability in ("AVX2", "AVX512"):
        monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda name=capability: name)
        stepper = start_stepper(lambda: Translation(*domains, recipe, "cpu"), TrainingOptions(device="cpu"))
        batch = [torch.tensor(field.copy())[None] for field in stepper.task.examples(np.random.default_rng(0))]
        losses[stepper.task.layout] = {name: loss.item() for name, loss in stepper(batch, 0, 1).items()}
    assert losses[torch.contiguous_format] == pytest.approx(losses[torch.channels_last], rel=0.1)


def test_the_paper_preset_trains_on_single_oysters(train, reef, green_reef):
    source, _ = read_domains(reef, green_reef, "oysters", ())
    crops = np.array([source.picture(number, 32) for number in range(len(source))])
    assert len(crops) > len(source.paths)
    assert (crops > 120).mean() > 0.7
    assert Translator.load(train("--preset", "paper", "--steps", 1))(crops[0]).shape == crops[0].shape


@pytest.mark.parametrize("cut", ["frames", "oysters"])
def test_test_and_valid_frames_and_the_held_out_share_are_never_targets(cut, reef, make_reef, tmp_path):
    for seed, split in enumerate(["train", "valid", "test"]):
        (make_reef(tmp_path / split, 4, seed) / "dataset.json").unlink()
    target = read_domains(reef, tmp_path, cut, (), hold_out=0.25)[1]
    assert [(path.parts[-3], int(path.stem)) for path in target.paths] == [("train", 0), ("train", 1), ("train", 2)]


def test_options_that_do_not_fit_are_refused_before_a_folder_is_made(reef, refusal, tmp_path):
    words = "translate", "train", reef, reef, "--out", tmp_path / "run"
    assert "no contrastive loss" in refusal(*words, "--method", "cyclegan", "--external-negatives")
    assert "multiple of 8" in refusal(*words, "--tile", 36)
    assert "below 1" in refusal(*words, "--hold-out", 20)
    assert not (tmp_path / "run").exists()


def test_kid_is_the_unbiased_estimate_and_its_interval_covers_the_truth():
    random = np.random.default_rng(0)
    first, second = random.normal(size=(12, 1, 5)), random.normal(0.5, size=(9, 1, 5))
    xx, yy, xy = ((a[:, 0] @ b[:, 0].T / 5 + 1) ** 3 for a, b in ((first, first), (second, second), (first, second)))
    published = (xx.sum() - xx.trace()) / (12 * 11) + (yy.sum() - yy.trace()) / (9 * 8) - 2 * xy.mean()
    assert resampled_kid(first, second)[0] == pytest.approx(published)
    assert resampled_kid(first.repeat(3, 1), second.repeat(2, 1))[0] == pytest.approx(published)  # Copies add nothing.

    intervals = [with_interval(resampled_kid(*random.normal(size=(2, 30, 2, 5)))) for _ in range(20)]
    assert sum(low < 0 < high for _, low, high in intervals) >= 18
    assert with_interval(resampled_kid(random.normal(size=(60, 2, 5)), random.normal(1, size=(60, 2, 5))))[1] > 0


def test_score_measures_on_unseen_frames_only(reef, make_reef, command, refusal, capsys, tmp_path):
    real, run = make_reef(tmp_path / "real", 8, seed=1, tint=(0.4, 1, 0.6)), tmp_path / "run"
    command("translate", "train", reef, real, "--method", "colour", "--hold-out", 0.65, "--out", run)
    capsys.readouterr()
    command("translate", "score", run, reef, real, "--crops", 5, "--json")
    scores = json.loads(capsys.readouterr().out)["splits"]["train"]
    assert scores["frames"] == 5
    assert scores["rows"]["translator"]["closed"][0] > 0.5
    assert "did not learn" in refusal("translate", "score", run, reef, real, "--split", "test")


@pytest.mark.parametrize("method", ["cut", "colour"])
def test_training_survives_mishaps(method, reef, green_reef, tmp_path):
    words = ["translate", "train", reef, green_reef, "--method", method, "--tile", 32, "--steps", 6]
    patches, mishaps = {f"{loop.__name__}:CHECKPOINT_SECONDS": 0}, None if method == "cut" else ["kill"]
    finishes_as_if_unbroken(lambda out: [*words, "--out", out], tmp_path, patches=patches, only=mishaps)


@pytest.mark.parametrize("part", ["", "images"])
def test_translating_survives_mishaps(part, train, reef, tmp_path):
    model = train("--steps", 1)
    finishes_as_if_unbroken(lambda out: ["translate", "apply", model, reef / part, "--out", out], tmp_path)


@pytest.mark.parametrize("edit", [{"generators": 10**9}, {"palettes": [10**12]}, {"networks": "os.system"}])
def test_an_edited_model_is_refused(edit, train, refusal, reef, tmp_path):
    record = train("--steps", 1) / "model.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | edit))
    assert "incomplete or edited" in refusal("translate", "apply", record.parent, reef, "--out", tmp_path / "out")


def test_pictures_translated_into_their_own_folder_resume_until_one_changes(train, command, refusal, tmp_path):
    words = ["translate", "apply", train("--method", "colour"), tmp_path / "photos", "--out", tmp_path / "photos/new"]
    write_image(tmp_path / "photos" / "a.bmp", np.full((20, 20, 3), 50, np.uint8))
    command(*words)
    command(*words)
    write_image(tmp_path / "photos" / "a.bmp", np.full((20, 20, 3), 90, np.uint8))
    assert "other inputs: images" in refusal(*words)
