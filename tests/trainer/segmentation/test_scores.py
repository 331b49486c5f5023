import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from oysterforge.trainer.labels.labelled import Labels
from oysterforge.trainer.segmentation.detections import Detections
from oysterforge.trainer.segmentation.metrics import MatchStatistics


def labels(rows, ignore=None):
    return Labels(np.array(rows), np.zeros(np.shape(rows), bool) if ignore is None else np.array(ignore, bool))


@pytest.mark.parametrize(
    ("predicted", "labelled", "expected"),
    [
        ([[0, 0]], labels([[0, 0]]), (None, None, None, None, None, None)),
        ([[0, 0]], labels([[1, 0]]), (0, 0, None, 0, 1, -1)),
        ([[7, 7, 0, 2]], labels([[1, 1, 0, 900]]), (1, 1, 1, 1, 0, 0)),
        ([[1, 1, 1, 1]], labels([[1, 1, 2, 2]]), (1, 0, 0, 0, 0.5, -0.5)),
        ([[1, 1, 1, 2]], labels([[1, 1, 0, 0]]), (0.5, 0.667, 0.5, 1, 1, 1)),
        ([[1, 1, 1, 2]], labels([[1, 1, 0, 0]], ignore=[[0, 0, 1, 1]]), (1, 1, 1, 1, 0, 0)),
        ([[1, 2, 2, 2]], labels([[1, 0, 0, 0]], ignore=[[0, 0, 1, 1]]), (0.5, 1, 1, 1, 0, 0)),
        ([[1, 1]], labels([[0, 0]], ignore=[[1, 1]]), (None, None, None, None, None, None)),
    ],
)
def test_scores(predicted, labelled, expected):
    figures = MatchStatistics.of_frame(np.array(predicted), labelled).figures()
    assert (
        tuple(figures[name] for name in ("iou", "f1", "precision", "recall", "count_error", "count_bias")) == expected
    )


def test_each_labelled_class_has_its_recall_and_what_its_oysters_were_called():
    labelled = labels([[1, 2, 3, 4, 0]])._replace(classes={1: "live", 2: "live", 3: "live", 4: "box"})
    found = Detections(np.array([[1, 2, 0, 3, 4]]), np.ones(4), classes=["live", "box", "box", "live"])
    assert MatchStatistics.of_frame(found, labelled).by_class() == {
        "box": {"labelled": 1, "recall": 1, "as box": 1, "as live": 0},
        "live": {"labelled": 3, "recall": 0.667, "as box": 1, "as live": 1},
    }


def discs(centres):
    instances = np.zeros((80, 80), np.int32)
    for number, centre in enumerate(centres.astype(int).tolist(), 1):
        cv2.circle(instances, centre, 9, number, -1)
    return instances


def as_coco(frames, scores=None):
    coco = COCO()
    annotations = [
        {
            "image_id": frame,
            "category_id": 1,
            "iscrowd": 0,
            "area": int((instances == number).sum()),
            "segmentation": coco_masks.encode(np.asfortranarray(instances == number)),
            "score": scores[frame][number - 1] if scores else 1,
        }
        for frame, instances in enumerate(frames)
        for number in np.unique(instances)[1:]
    ]
    coco.dataset = {
        "images": [{"id": frame, "height": 80, "width": 80} for frame in range(len(frames))],
        "categories": [{"id": 1}],
        "annotations": [annotation | {"id": number} for number, annotation in enumerate(annotations, 1)],
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_is_that_of_pycocotools(seed):
    random = np.random.default_rng(seed)
    centres = [random.uniform(0, 80, (random.integers(12), 2)) for _ in range(6)]
    truths = list(map(discs, centres))
    guesses = [discs(np.vstack([one[1:] + random.normal(0, 1.5, one[1:].shape), [[9, 9]]])) for one in centres]
    confidences = [random.random(12) for _ in guesses]
    ours = MatchStatistics.total(
        map(MatchStatistics.of_frame, map(Detections, guesses, confidences), map(labels, truths))
    ).figures()

    theirs = COCOeval(as_coco(truths), as_coco(guesses, confidences), "segm")
    theirs.evaluate()
    theirs.accumulate()
    theirs.summarize()
    assert 0.05 < ours["ap"] < ours["ap50"] < 0.95
    assert (ours["ap"], ours["ap50"]) == pytest.approx(theirs.stats[:2], abs=0.0006)


def test_evaluate_agrees_with_the_reference_scorer(real_data, command, capsys, tmp_path):
    scorer, split = real_data.parent / "tools" / "score.py", real_data / "oysters" / "valid"
    if not scorer.exists():
        pytest.skip("the reference scorer is not beside the data")
    command("evaluate", split.parent, "--split", "valid", "--fast", "--out", tmp_path, "--json")
    ours = json.loads(capsys.readouterr().out)
    reference = json.loads(subprocess.check_output([sys.executable, scorer, tmp_path / "instances", split, "--json"]))
    assert {scene: {name: ours[scene][name] for name in row} for scene, row in reference.items()} == reference
    assert ours["all"]["f1"] > 0.5
