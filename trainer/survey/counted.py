"""A dive that the model has counted, as the review and the outputs read it."""

from functools import cached_property
from typing import Any

import numpy as np

from .camera.scale import Scale
from .folder import DiveRecord, SurveyFolder
from .footage import Footage
from .intake import reopen
from .mapping.association import Oyster, oysters_of
from .mapping.pose_graph import PoseGraph, optimise_poses
from .store.dives import DiveStore, Keyframe


class CountedDive:
    """Nothing is read until it is needed. Areas are in m², or without a scale in square frame widths."""

    def __init__(self, folder: SurveyFolder, record: DiveRecord) -> None:
        self.record, self.name, self.is_video = record, record.name, record.is_video
        self.store = DiveStore(folder.store(record.name))

    @cached_property
    def footage(self) -> Footage:
        return reopen(self.record, quickly=True)

    @cached_property
    def keyframes(self) -> list[Keyframe]:
        return self.store.keyframes()

    @cached_property
    def quadrats(self) -> dict[str, Any]:
        return self.store.quadrats()

    @cached_property
    def graph(self) -> PoseGraph:
        return optimise_poses(self.store, Scale.of(self.record.options))

    @cached_property
    def pixel_sizes(self) -> list[float]:
        """Of each keyframe's rectified view."""
        return [abs(pose.factor) for pose in self.graph.poses]

    @cached_property
    def keyframes_by_segment(self) -> list[list[int]]:
        segments = self.graph.segments
        return [np.flatnonzero(segments == number + 1).tolist() for number in range(segments.max(initial=0))]

    @property
    def is_quadrats(self) -> bool:
        """Whether it is photos that do not overlap, each a sample of its own."""
        return not self.is_video and len(self.keyframes_by_segment) == len(self.keyframes)

    @cached_property
    def oysters(self) -> list[Oyster]:
        return list(oysters_of(self.store, self.graph))

    @cached_property
    def new_oysters(self) -> np.ndarray:
        """For each keyframe, the counted oysters that lie in no earlier one."""
        return self._by_keyframe([oyster.keyframe for oyster in self.oysters if oyster.is_counted])

    @cached_property
    def held(self) -> np.ndarray:
        """For each keyframe, all counted oysters that lie in it."""
        return self._by_keyframe([n for oyster in self.oysters if oyster.is_counted for n in oyster.keyframes])

    @property
    def new_areas(self) -> np.ndarray:
        return self.graph.footprints * self._coverage[0]

    @property
    def covers(self) -> np.ndarray:
        return self._coverage[1]

    @cached_property
    def _coverage(self) -> np.ndarray:
        return np.reshape([*self.store.coverage().values()], (-1, 2)).T

    def _by_keyframe(self, numbers: list[int]) -> np.ndarray:
        return np.bincount(np.array(numbers, int), minlength=len(self.keyframes))
