"""The paper's Table II: what each parameter of the shell model, and the scale, does to the score on real frames."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from ....shared.render_options import SceneOptions
from ....shared.settings import Settings
from ...labels.labelled import read_labelled
from ...segmentation.recipes import PRESETS
from ...segmentation.sources import TrainingData
from ..planning import time_rendering
from .folder import PROBE_FRAMES, Plan, Study, render_frames, scene_identity
from .request import PARAMETERS, Request
from .results import BLUE, GREY, MEASURES, Results, by_seed, markdown, publish, with_spread
from .trials import at_size, sized

PROBE = "fast"
VIEWS = 96  # Or one of each frame, if that is more. Encoding them costs more than training does.
RENDER_SHARE = 0.35
MOST_FRAMES = 400
BASE = "base"

Value = int | tuple[int, int]


def label_of(value: Value) -> str:
    return "-".join(map(str, np.ravel(value)))


class Ablation(Study):
    def __init__(self, request: Request, parameters: Sequence[str], with_real: bool) -> None:
        super().__init__(request)
        scene = request.scene
        scene = scene if scene.base or scene.blend else replace(scene, base=Settings.load("paper"))
        self.settings = scene_identity(scene)
        self.recipe = replace(sized(PRESETS[PROBE], request.side, request.batch_size), views=VIEWS)
        self.with_real = with_real
        self.parameters = [name for name in PARAMETERS if name in parameters]

        # A value that the scene has anyway is the same trial for every parameter.
        base = self.at_side(scene)
        self.names: dict[str, dict[Value, str]] = defaultdict(dict)
        self.scenes: dict[str, SceneOptions] = {}
        for parameter in self.parameters:
            _, key, values = PARAMETERS[parameter]
            for value in values:
                is_base = np.array_equal(value, self.settings[key]) and not scene.blend
                name = self.names[parameter][value] = BASE if is_base else f"{parameter}-{label_of(value)}"
                self.scenes[name] = base if is_base else base.changed({key: value})

    def run(self) -> None:
        identity = {"study": "ablation", "scene": self.settings, "recipe": asdict(self.recipe)}
        with self.claimed(with_real=self.with_real, **identity):
            plan, results = self.plan(self._new_plan), defaultdict(dict)
            for done, seed in enumerate(self.seeds, 1):
                for name in self.scenes:
                    data = self._data(name, seed, plan.frames)
                    results[name][seed] = self.trial(name, seed, data, self.recipe, plan.steps[PROBE])
                size = self.size(plan, {PROBE: self.recipe.batch_size}, done)
                size += " Each seed has its own renders."
                size += f" {len(self.real.train)} real frames train too." * self.with_real
                publish(self.request.out, results, self._table(results), size, self._plot(results))

    def _folder(self, name: str, seed: int) -> Path:
        return self.request.out / "synthetic" / name / f"seed-{seed}"

    def _data(self, name: str, seed: int, frames: int) -> TrainingData:
        """A seed draws the same layouts for every value, as far as the value allows."""
        folder = self._folder(name, seed)
        render_frames(folder, self.scenes[name].changed({"batch.seed": seed}), frames)
        renders = at_size(read_labelled(folder).samples[:frames], self.request.side)
        return TrainingData.survey(self.real.train if self.with_real else (), [renders], (), self.recipe)

    def _new_plan(self) -> Plan:
        request, (name, scene), seed = self.request, next(iter(self.scenes.items())), self.seeds[0]
        if request.frames and request.training.steps:
            return Plan(request.frames, {PROBE: request.training.steps})
        start, each, _ = time_rendering(self._folder(name, seed), scene.changed({"batch.seed": seed}), PROBE_FRAMES)
        seconds = self.seconds_left / (len(self.scenes) * len(self.seeds)) - start
        frames = request.frames or min(max(int(RENDER_SHARE * seconds / each), PROBE_FRAMES), MOST_FRAMES)
        steps = self.steps_within(seconds - frames * each, self._data(name, seed, frames), self.recipe)
        return Plan(frames, {PROBE: steps})

    def _table(self, results: Results) -> str:
        rows = []
        for parameter in self.parameters:
            (title, _, paper), names = PARAMETERS[parameter], self.names[parameter]
            rows.append([f"**{title}**", *(f"**{label_of(value)}**" for value in names), ""])
            for figure, heading in MEASURES.items():
                groups = [by_seed(results, name, figure) for name in names.values()]
                rows.append([heading, *map(with_spread, groups), chance(groups)])
            rows.append(["Paper's IoU", *(f"{iou:.3f}" for iou in paper.values()), ""])
        return markdown([""] * (len(rows[0]) - 1) + ["p"], rows)

    def _plot(self, results: Results) -> Figure:
        figure = Figure(figsize=(1.2 + 2.1 * len(self.parameters), 5), layout="constrained")
        grid = figure.subplots(2, len(self.parameters), sharex="col", sharey="row", squeeze=False)
        measures = enumerate(MEASURES.items())
        for (row, (measure, title)), (column, parameter) in product(measures, enumerate(self.parameters)):
            axes, names = grid[row, column], self.names[parameter]
            values = np.array([by_seed(results, name, measure) for name in names.values()])
            seeds, mean = axes.plot(values, ".", color=GREY)[0], axes.plot(values.mean(1), "o-", color=BLUE)[0]
            axes.set_xticks(range(len(names)), [label_of(value) for value in names], fontsize=8)
            axes.set(xlabel=PARAMETERS[parameter][0] if row else "", ylabel="" if column else title)
            if not row and not column:
                figure.legend([mean, seeds], ["mean", "one seed"], frameon=False, loc="outside lower center", ncols=2)
        return figure


def chance(groups: Sequence[Sequence[float]]) -> str:
    """How often seeds alone would part the values this far, by an analysis of variance with each seed as a block."""
    scores = np.array(groups)
    values, seeds = scores.shape
    residual = ((scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()) ** 2).sum()
    if seeds < 2 or residual < 1e-12:
        return ""
    freedom = (values - 1) * (seeds - 1)
    p = stats.f.sf(seeds * scores.mean(1).var(ddof=1) / (residual / freedom), values - 1, freedom)
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
