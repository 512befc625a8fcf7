"""One fit over all the inputs of a call."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from segclust.batch.failures import explain
from segclust.batch.kept_model import KeptModel, with_legend
from segclust.batch.opened import Opened
from segclust.batch.request import Request, Task
from segclust.batch.single import Single
from segclust.core.errors import SegclustError, SegclustWarning
from segclust.core.image import Block, Image, View, Window
from segclust.core.tiles import extent
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Lazily, Scene
from segclust.segmentation.fit import fit


def fit_shared(
    tasks: Sequence[Task], request: Request, workers: Workers, reusable: bool
) -> tuple[KeptModel | None, list[Task]]:
    """One fit over the inputs that can be read, and the tasks with the problems that were met on the way."""
    problems: dict[int, str] = {}
    frames = _frames_to_fit(tasks, request, workers.memory or 0, problems)

    @lru_cache(maxsize=1)  # a time series is opened once, and only one file is held
    def opened(number: int) -> Opened:
        return Opened(tasks[number], request)

    def scene(place: tuple[int, int]) -> Scene:
        number, frame = place
        own = opened(number).scene(frame)
        return Scene(_Forgiving(own.image, number, problems, opened(number).source.streams), own.marks)

    kept = None
    try:
        scenes = Lazily(scene, frames) if len(frames) != 1 else [scene(frames[0])]
        # A doubt about an image's drift comes up again, with its name, when it is labelled.
        with warnings.catch_warnings(action="ignore", category=SegclustWarning):
            model = fit(scenes, request.settings, workers.local, reusable) if frames else None
        kept = KeptModel(with_legend(model, request.legend)) if model else None
    except SegclustError as error:
        problems = dict.fromkeys(range(len(tasks)), explain(error)) | problems
    return kept, [replace(task, problem=problems.get(number, task.problem)) for number, task in enumerate(tasks)]


def _frames_to_fit(
    tasks: Sequence[Task], request: Request, budget: int, problems: dict[int, str]
) -> list[tuple[int, int]]:
    """Task and time point, of the commonest kind of image. The model will refuse the others by name."""
    frames: dict[tuple[int, int], tuple[int, int]] = {}
    for number, task in enumerate(tasks):
        if request.settings.marks and "marks" not in task.companions:
            continue
        try:
            single = Single(task, request)
            single.needs.require(budget, request.settings)
        except Exception as error:
            problems[number] = explain(error)
        else:
            images = single.opened.images
            frames |= {(number, frame): (image.channels, len(image.shape)) for frame, image in enumerate(images)}
    commonest = Counter(frames.values()).most_common(1)
    return [place for place, kind in frames.items() if kind == commonest[0][0]]


class _Forgiving(View):
    """Damage shows only once a file is decoded. It is noted, and the fit goes on without those pixels.

    Each window of a file that `streams` is tried, so that the fit does not depend on which worker came first.
    """

    def __init__(self, source: Image, number: int, problems: dict[int, str], streams: bool) -> None:
        super().__init__(source)
        self.number, self.problems, self.streams = number, problems, streams

    def read(self, window: Window) -> Block:
        if self.streams or self.number not in self.problems:
            try:
                return self.source.read(window)
            except SegclustError as error:
                self.problems[self.number] = explain(error)
        return Block(np.zeros((*extent(window), self.channels), self.dtype), np.zeros(extent(window), bool))
