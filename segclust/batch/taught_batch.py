"""--marks over several inputs: which marks are whose, and the one model that they teach."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from segclust import io
from segclust.batch.opened import open_input
from segclust.batch.request import Request, Task
from segclust.batch.shared_fit import fit_shared
from segclust.core.errors import SegclustError, SegclustWarning
from segclust.parallel.workers import Workers


def teach(tasks: Sequence[Task], request: Request, workers: Workers, reusable: bool) -> tuple[Request, list[Task]]:
    """The request with its model and legend. A lost lesson would change every unmarked image, so it stops all."""
    marked = [task for task in tasks if "marks" in task.companions]
    is_needed = reusable or request.shared or any(not task.problem for task in tasks if "marks" not in task.companions)
    try:
        lessons = ((task.companions["marks"], open_input(task, request)) for task in marked)
        request = replace(request, legend=io.read_legend(lessons, request.class_field))
    except SegclustError as error:
        if is_needed:
            raise
        warnings.warn(f"each image follows only its own marks, because of {error}", SegclustWarning, stacklevel=2)
        return request, list(tasks)
    model, tried = fit_shared(tasks, request, workers, reusable)
    if is_needed and (lost := next((task for task in tried if task.problem and "marks" in task.companions), None)):
        raise SegclustError(f"{lost.path} has marks, but cannot teach: {lost.problem}")
    return replace(request, model=model), tried if model else list(tasks)
