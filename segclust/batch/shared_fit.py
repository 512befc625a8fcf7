"""One fit over all the inputs of a call, from their pixels alone or from their marks."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from segclust import io
from segclust.batch.failures import explain
from segclust.batch.kept_model import KeptModel, with_legend
from segclust.batch.opened import OpenedInput, open_input
from segclust.batch.request import Request, Task
from segclust.batch.single import InputRun
from segclust.core.errors import SegclustError, SegclustWarning
from segclust.core.image import Block, Image, View, Window
from segclust.core.tiles import extent
from segclust.io.selected import names_of
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import LazySequence, Scene
from segclust.segmentation.fit import fit
from segclust.segmentation.model import Model


def fit_shared(
    tasks: Sequence[Task], request: Request, workers: Workers, reusable: bool
) -> tuple[KeptModel | None, list[Task]]:
    """One fit over the inputs that can be read, and the tasks with the problems that were met on the way."""
    problems: dict[int, str] = {}
    frames = _frames_to_fit(tasks, request, workers.memory or 0, problems)
    if frames:  # the first input says in which order the channels of all are taken
        first = OpenedInput(tasks[frames[0][0]], request)
        request = replace(request, channel_names=names_of(first.source, first.channels))
    if request.channel_names:
        frames = _frames_to_fit(tasks, request, workers.memory or 0, problems)

    @lru_cache(maxsize=1)  # a time series is opened once, and only one file is held
    def opened(number: int) -> OpenedInput:
        return OpenedInput(tasks[number], request)

    def scene(place: tuple[int, int]) -> Scene:
        number, frame = place
        own = opened(number).scene(frame)
        return Scene(_DamageTolerant(own.image, number, problems, opened(number).source.streams), own.marks)

    kept = None
    try:
        scenes = LazySequence(scene, frames) if len(frames) != 1 else [scene(frames[0])]
        # A doubt about an image's drift comes up again, with its name, when it is labelled.
        with warnings.catch_warnings(action="ignore", category=SegclustWarning):
            kept = KeptModel(_fitted(scenes, request, workers.local, reusable)) if frames else None
    except SegclustError as error:
        problems = dict.fromkeys(range(len(tasks)), explain(error)) | problems
    return kept, [replace(task, problem=problems.get(number, task.problem)) for number, task in enumerate(tasks)]


def _fitted(scenes: Sequence[Scene], request: Request, workers: Workers, reusable: bool) -> Model:
    if "outlines" in request.companions:
        from segclust.objects.outline_fit import fit_outlines

        model = fit_outlines(scenes, request.settings, workers)
    else:
        model = fit(scenes, request.settings, workers, reusable)
    model = replace(model, channel_names=request.channel_names, crop=request.crop.text if request.crop else None)
    return with_legend(model, request.legend)


def _frames_to_fit(
    tasks: Sequence[Task], request: Request, budget: int, problems: dict[int, str]
) -> list[tuple[int, int]]:
    """The task and time point of each image of the commonest kind. The model will refuse the others by name."""
    frames: dict[tuple[int, int], tuple[int, int]] = {}
    for number, task in enumerate(tasks):
        if request.settings.marks and not task.is_marked:
            continue
        try:
            single = InputRun(task, request)
            single.needs.require(budget, request.settings)
        except Exception as error:
            problems[number] = explain(error)
        else:
            images = single.opened.images
            frames |= {(number, frame): (image.channels, len(image.shape)) for frame, image in enumerate(images)}
    commonest = Counter(frames.values()).most_common(1)
    return [place for place, kind in frames.items() if kind == commonest[0][0]]


class _DamageTolerant(View):
    """An image whose damage, which shows only once it is decoded, is noted and left out of the fit.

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


def teach(tasks: Sequence[Task], request: Request, workers: Workers, reusable: bool) -> tuple[Request, list[Task]]:
    """Learn one model from all the marks. Marks that cannot be used stop the call, as they would change every image."""
    marked = [task for task in tasks if "marks" in task.companions]
    outlined = "outlines" in request.companions
    is_needed = reusable or outlined or request.shared or any(not (task.problem or task.is_marked) for task in tasks)
    try:
        files = ((task.companions["marks"], open_input(task, request)) for task in marked)
        request = replace(request, legend=io.read_legend(files, request.class_field, outlined) if marked else None)
    except SegclustError as error:
        if is_needed:
            raise
        warnings.warn(f"each image follows only its own marks, because of {error}", SegclustWarning, stacklevel=2)
        return request, list(tasks)
    model, tried = fit_shared(tasks, request, workers, reusable)
    if is_needed and (lost := next((task for task in tried if task.problem and task.is_marked), None)):
        raise SegclustError(f"{lost.path} has marks, but cannot teach: {lost.problem}")
    return replace(request, model=model), tried if model else list(tasks)
