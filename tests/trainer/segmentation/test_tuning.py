import json

import numpy as np
import pytest
from scipy import ndimage

import oysterforge as of
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.labels.labelled import Labels, read_labelled
from oysterforge.trainer.labels.review import write_reviewed
from oysterforge.trainer.labels.shapes import Region
from oysterforge.trainer.segmentation.metrics import MatchStatistics
from oysterforge.trainer.segmentation.prompts import with_outlines

SMALL = {"tile": 112, "batch_size": 4}


def relabelled(folder, samples, regions):
    for sample in samples:
        write_image(path := folder / sample.image.name, sample.load_image())
        write_reviewed(path, regions(sample.load_labels().instances))
    return folder


def test_tuning_that_harms_is_found_out_and_undone(shipped, rendered, command, capsys, tmp_path):
    real = relabelled(
        tmp_path / "real", rendered[:3], lambda ids: [Region("oyster", ids == n) for n in np.unique(ids)[1:]]
    )
    small = "--tile", 112, "--batch-size", 2, "--steps", 4
    command("train", "--real", real, "--from", *small, "--learning-rate", 0.02, "--out", tmp_path / "model")
    assert "on 3 frames left out of it: F1 0." in capsys.readouterr().out
    model = of.Segmenter.load(tmp_path / "model")
    assert model.tuning.after["f1"] < model.tuning.before["f1"] and not model.tuning.is_better
    assert np.array_equal(model(rendered[3].image).instances, shipped(rendered[3].image).instances)
    assert not model.learnt


def test_tuning_that_helps_is_kept_and_learns_the_users_classes(shipped, make_reef, tmp_path):
    """The shipped model has never seen these discs. Here the first of each frame is painted red."""
    samples = read_labelled(make_reef(tmp_path / "discs", 7, seed=4)).samples
    for sample in samples:
        ids = sample.load_labels().instances
        write_image(sample.image, (sample.load_image() * np.where(ids[..., None] == 3, (1, 0.3, 0.3), 1)).astype("B"))
    classes = {1: "pale", 2: "pale", 3: "red"}
    real = relabelled(
        tmp_path / "real", samples, lambda ids: [Region(classes[n], ids == n) for n in np.unique(ids)[1:]]
    )
    valid = relabelled(
        tmp_path / "valid", samples[2:], lambda ids: [Region(classes[n], ids == n) for n in np.unique(ids)[1:]]
    )
    for sample in samples[2:]:
        for path in real.glob(f"{sample.image.stem}.*"):
            path.unlink()
    model = of.train(
        tmp_path / "model",
        real,
        valid=valid,
        classes=["pale", "red"],
        start=True,
        steps=40,
        learning_rate=0.004,
        **SMALL,
    )
    assert model.tuning.is_better and model.tuning.frames == 5
    assert model.tuning.after["iou"] > model.tuning.before["iou"]
    assert model.classes == ["pale", "red"]
    found, ids = model(samples[0].image), samples[0].load_labels().instances
    assert found.classes[np.bincount(found.instances[ids == 3])[1:].argmax()] == "red"


@pytest.mark.parametrize(("frames", "words"), [(1, "One frame cannot show"), (2, "too few to quote")])
def test_no_accuracy_is_quoted_from_a_frame_or_two(frames, words, make_reef, shipped, tmp_path):
    model = of.train(tmp_path / "model", make_reef(tmp_path / "real", frames, seed=4), start=shipped, steps=1, **SMALL)
    assert words in str(model.tuning)
    assert model.tuning.before is model.tuning.after is None


@pytest.mark.parametrize("kind", ["point", "rectangle"])
def test_points_and_boxes_become_outlines(kind, shipped, rendered, tmp_path):
    image, truth = rendered[0].load_image(), rendered[0].load_labels().instances
    shapes = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(np.searchsorted(np.unique(truth), truth)), 1):
        depth = ndimage.distance_transform_edt(np.pad(truth == np.unique(truth)[number], 1))[1:-1, 1:-1]
        point = [[int(at) for at in np.unravel_index(depth.argmax(), depth.shape)[::-1]]]
        box = [[columns.start, rows.start], [columns.stop, rows.stop]]
        shapes.append({"label": "oyster", "shape_type": kind, "points": point if kind == "point" else box})
    write_image(tmp_path / "real" / "a.png", image)
    page = {"version": "5.4", "imagePath": "a.png", "imageHeight": 256, "imageWidth": 256, "shapes": shapes}
    (tmp_path / "real" / "a.json").write_text(json.dumps(page))
    labels = with_outlines(read_labelled(tmp_path / "real", prompts=True).samples[0], shipped).load_labels()
    figures = MatchStatistics.of_frame(labels.instances, Labels(truth, truth < 0)).figures()
    assert figures["precision"] > 0.7 and figures["recall"] > 0.6
    assert of.train(tmp_path / "model", tmp_path / "real", start=True, steps=1, **SMALL).tuning
