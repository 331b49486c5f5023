"""What is settled once the decoder is trained: the gate, and the thresholds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ....data.folders import spread
from ....data.scaling import resized, side_of
from ....labels.labelled import Sample
from ....training.runs import RunFolder
from ....training.tensors import read_tensors
from ...card import Card, Thresholds
from ...metrics import MatchStatistics
from ...recipes import SHIPPED
from ...sources import TrainingData
from .finder import WINDOW, OysterFinder
from .gate import summary
from .views import Views

GATE_VIEWS = 2000  # The most from one source.
FEWEST_OF_A_KIND = 20  # Views with oysters, and as many without, to fit a gate to.
GATE_PERCENTILE = 5  # Of real frames with oysters, at most this many in a hundred lose half their confidence.
GATE_FRAMES = 32
GATE_MARGIN = 1  # Below the usual log odds. The frames of one site can all be close to each other.
OUTLINE = 0.125
# The best confidences for a scene that training never saw. Real labels leave oysters out, which lowers all confidences.
CONFIDENCE_FROM_RENDERS, CONFIDENCE_FROM_LABELS = 0.47, 0.4
CONFIDENCES = np.linspace(0.2, 0.7, 21)
PRIOR_OYSTERS = 200  # Validation frames with this many oysters count as much as those two figures.
COUNT_WEIGHT = 0.3


def starting_thresholds(data: TrainingData) -> Thresholds:
    return Thresholds(CONFIDENCE_FROM_LABELS if data.real else CONFIDENCE_FROM_RENDERS, OUTLINE)


@torch.no_grad()
def _summary(finder: OysterFinder, image: np.ndarray) -> Tensor:
    encoder = finder.predictor.encoder
    return summary(encoder(torch.from_numpy(image)[None].to(encoder.device)))[0]


def fit_gate(finder: OysterFinder, views: Views) -> None:
    """A gate that came with the starting model is kept: it has seen more bare ground than most training sets hold."""
    gate, encoder = finder.predictor.decoder.gate, finder.predictor.encoder
    if gate.is_fitted:
        return
    most = min(max(views.counts), GATE_VIEWS)
    chosen = [(place, n) for place, source in enumerate(views.sources) for n in range(min(len(source.samples), most))]
    has_oysters = [bool((views.view(*one)[1] > 0).any()) for one in chosen]
    if min(has_oysters.count(True), has_oysters.count(False)) >= FEWEST_OF_A_KIND:
        summaries = torch.stack([_summary(finder, views.view(*one)[0]) for one in chosen])
        gate.fit(summaries, torch.tensor(has_oysters, device=encoder.device))
        return
    for folder in SHIPPED.values():  # Without bare frames of its own, a model would take rocks for oysters.
        if Card.read(folder).design.encoder == encoder.name:
            shipped = read_tensors(RunFolder(folder).weights)[0]
            gate.load_state_dict({name: shipped[f"gate.{name}"] for name in gate.state_dict()})


def choose_gate_threshold(finder: OysterFinder, data: TrainingData, valid: Sequence[Sample]) -> float:
    """Even odds, or lower where that is needed to pass nearly all of the user's own frames with oysters."""
    gate, side = finder.predictor.decoder.gate, min(finder.side, WINDOW)
    trained = [sample for source in data.real for sample in spread(source.samples, GATE_FRAMES)]
    samples = valid if len(valid) >= GATE_FRAMES / 2 else [*valid, *trained]
    images = (sample.load_image() for sample in samples if gate.is_fitted and sample.load_labels().instances.any())
    looks = (resized(image, *finder.look_sizes(image.shape, side / side_of(image))[0]) for image in images)
    log_odds = [gate(_summary(finder, look)).item() for look in looks]
    low, usual = np.percentile(log_odds or [GATE_MARGIN], [GATE_PERCENTILE, 50]).tolist()
    return round(min(low, usual - GATE_MARGIN, 0.0), 2)


def choose_confidence(finder: OysterFinder, valid: Sequence[Sample]) -> float:
    """The best on the validation frames, drawn towards the finder's own as far as those are few."""
    generous = replace(finder, thresholds=replace(finder.thresholds, confidence=CONFIDENCES[0]))
    by_frame = []
    for sample in valid:
        found, labels = generous(sample.load_image()), sample.load_labels()
        by_frame.append([MatchStatistics.of_frame(found.only(found.confidences > t), labels) for t in CONFIDENCES])
    totals = [MatchStatistics.total(tallies) for tallies in zip(*by_frame, strict=True)]
    if not totals or not (oysters := totals[0].labelled):
        return finder.thresholds.confidence
    merits = [
        one.intersection / one.union + 2 * one.matched / (one.found + oysters) - COUNT_WEIGHT * one.miscounted / oysters
        for one in totals
    ]
    best = CONFIDENCES[np.convolve(np.pad(merits, 1, "edge"), np.ones(3), "valid").argmax()]
    return round(float(np.average([best, finder.thresholds.confidence], weights=[oysters, PRIOR_OYSTERS])), 3)
