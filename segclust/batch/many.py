"""All the inputs of a call: small ones side by side, large ones in turn with their tiles side by side."""

import gc
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from segclust.batch.budget import PROGRAM
from segclust.batch.failures import failed
from segclust.batch.report_file import ReportJson
from segclust.batch.request import Request, Task
from segclust.batch.single import InputRun
from segclust.parallel.workers import Workers, own_threads_only
from segclust.segmentation.driver import Progress

LARGE = 1 << 25  # pixels; from here on, one image keeps all workers busy
LEAST_PER_PROCESS = 2 * PROGRAM


def segment_all(
    tasks: Sequence[Task], request: Request, workers: Workers, progress: Progress | None = None
) -> Generator[tuple[int, ReportJson], None, None]:
    """Segment every task, and yield its number and report. One failure does not stop the rest."""
    large = []
    with own_threads_only():
        team, each = _team(workers, 1 if request.settings.deep else len(tasks))  # PyTorch is large, and cannot fork
        if team:
            request.settings.method.load()  # once, before the processes fork
        if_small = partial(_attempt, request=request, workers=each, only_small=True)
        for number, report in enumerate(team.map(if_small, tasks) if team else [None] * len(tasks)):
            if report:
                yield number, report
            else:
                large.append(number)
        for number in large:
            report = _attempt(tasks[number], request, workers, progress=progress)
            assert report
            yield number, report


def in_input_order(numbered: Iterable[tuple[int, ReportJson]]) -> Iterator[ReportJson]:
    early, due = {}, 0
    for number, report in numbered:
        early[number] = report
        while due in early:
            yield early.pop(due)
            due += 1


def _team(workers: Workers, tasks: int) -> tuple[Workers | None, Workers]:
    """The workers that take a whole input each, if that is worthwhile, and what each of them has to work with."""
    assert workers.memory
    if workers.cluster:
        return Workers(cluster=workers.cluster) if tasks > 1 else None, Workers(1, workers.memory)
    count = min(workers.jobs, tasks, (workers.memory - PROGRAM) // LEAST_PER_PROCESS)
    if count < 2:
        return None, workers
    each = replace(workers, jobs=workers.jobs // count, memory=(workers.memory - PROGRAM) // count)
    return Workers(count, processes=True), each


def _attempt(
    task: Task, request: Request, workers: Workers, only_small: bool = False, progress: Progress | None = None
) -> ReportJson | None:
    """Segment one input, and return its report or its failure. With `only_small`, return None for a large one."""
    gc.collect(1)  # the collector counts objects, not bytes, and so would leave earlier inputs' arrays in any cycle
    try:
        single = InputRun(task, request)
        tiled = not single.needs.whole_method and single.opened.images[0].pixels >= LARGE
        if only_small and (tiled or single.needs.total > (workers.memory or 0)):
            return None
        return single.segment(workers, progress)
    except Exception as error:
        return failed(task.path, error) | task.identity
