"""How often a calibrated survey's 95 % intervals cover the labelled truth, by resampling real frames.

    python benchmarks/survey_intervals.py DATA PREDICTIONS

DATA is labelled, and PREDICTIONS is what `oysterforge predict` made of its images. A file name up to its first hyphen
is its scene, and each frame is taken as one quadrat. Exits with 1 if an interval covers less than 92 % of the time.
"""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from oysterforge.trainer.data.pixels import Size
from oysterforge.trainer.labels.labelled import read_labelled
from oysterforge.trainer.segmentation.prediction import PredictionFolder, prediction_names
from oysterforge.trainer.survey.camera.rectifier import Camera
from oysterforge.trainer.survey.estimation.calibration import Calibration
from oysterforge.trainer.survey.estimation.intervals import Estimate, estimate
from oysterforge.trainer.survey.estimation.totals import Totals
from oysterforge.trainer.survey.mapping.observations import observations_in
from oysterforge.trainer.survey.options import SurveyOptions

TRIALS = 4000
QUADRATS = 100
CHECKED = SurveyOptions().check_frames
CAMERA = Camera()


def counted(instances: np.ndarray) -> int:
    return sum(
        observation.inside for observation in observations_in(instances, CAMERA.rectifier(Size(*instances.shape)))
    )


def surveyed(frames: np.ndarray) -> tuple[Totals, Calibration]:
    """Rows of a labelled and a found count. The first are the frames that the user corrects."""
    (labelled, found), ones = frames.T, np.ones(len(frames))
    site = Totals(ones, found, ones, found, ones, ones > 0, Counter(), Counter(), 0, len(frames))
    return site, Calibration.of(site, dict(enumerate(labelled[:CHECKED])))


def covers(found: Estimate, truth: float) -> bool:
    return found.low is not None and found.high is not None and found.low <= truth <= found.high


def coverage(frames: np.ndarray) -> dict[str, float]:
    random, hits, truth = np.random.default_rng(0), defaultdict(list), frames[:, 0]
    for _ in range(TRIALS):
        if len(frames) > CHECKED:  # The scene's own frames, of which a random 20 are corrected.
            site, calibration = surveyed(random.permutation(frames))
            hits["count"].append(covers(calibration.count(site), truth.sum()))
        # The scene as a reef, on which quadrats fall at random.
        site, calibration = surveyed(random.choice(frames, QUADRATS))
        density = calibration.density(site)
        hits["density"].append(covers(density, truth.mean()))
        hits["uncalibrated"].append(covers(estimate(site.counts.mean(), 1, site.patchiness(site.counts)), truth.mean()))
        hits["reach"].append((density.high or np.inf) / density.value - 1)
    return {name: float((np.median if name == "reach" else np.mean)(values)) for name, values in hits.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("predictions", type=lambda text: PredictionFolder(Path(text)))
    arguments = parser.parse_args()
    samples, scenes = read_labelled(arguments.data).samples, defaultdict(list)
    for name, sample in zip(prediction_names(samples), samples, strict=True):
        counts = counted(sample.load_labels().instances), counted(arguments.predictions.read_instances(name))
        for scene in (sample.image.stem.split("-")[0], "all"):
            scenes[scene].append(counts)
    least = 1.0
    for scene, frames in ((scene, np.array(frames)) for scene, frames in scenes.items() if len(frames) >= 10):
        figures, (labelled, found) = coverage(frames), frames.sum(axis=0)
        shares = ", ".join(f"{name} {share:.1%}" for name, share in figures.items())
        print(f"{scene}: {len(frames)} frames, bias {found / labelled - 1:+.0%}, {shares}")
        least = min(least, figures["density"], figures.get("count", 1))
    sys.exit(int(least < 0.92))


if __name__ == "__main__":
    main()
