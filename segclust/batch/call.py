"""A whole call of `segclust run`: what must be settled before the first input, and the run over all of them."""

import os
import tempfile
import warnings
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from segclust.batch.companions import DRAWN, named_as_drawn
from segclust.batch.failure_log import update_log
from segclust.batch.failures import NameTaken, SettingsConflict
from segclust.batch.inputs import DEFAULT_OUT, by_scene, find_inputs
from segclust.batch.kept_model import check_model_path, save_model
from segclust.batch.ledger import OBJECT_RULES
from segclust.batch.many import segment_all
from segclust.batch.protection import files_read, guarded
from segclust.batch.refreshing import folders_above
from segclust.batch.report_file import REPORT_ENDING, ReportJson
from segclust.batch.request import Request, plan
from segclust.core.errors import SegclustError, SegclustWarning
from segclust.io.files import writing
from segclust.parallel.machine import usable_memory
from segclust.parallel.workers import Workers
from segclust.segmentation.driver import Progress
from segclust.segmentation.settings import Settings

DEFAULT_BUDGET = 0.8  # of the memory that the process may use


def default_out(settings: Settings) -> Path:
    return Path(DEFAULT_OUT, f"{settings.algo}_c{settings.clusters}" if settings.clusters else settings.algo)


class Call:
    """One call of `segclust run`. Making it finds the inputs and their companions, and decodes nothing."""

    def __init__(self, arguments: Sequence[str], request: Request, save_model: Path | None = None) -> None:
        _require_writable(request.out)
        pass_over, joined = [request.out, *request.companions.values()], request.stack or request.as_channels
        for role in request.companions.keys() & DRAWN:
            pass_over += named_as_drawn(request.companions[role], role)
        inputs = find_inputs(arguments, pass_over, joined, partial(by_scene, scene=request.scene))
        self.arguments, self.save_model = arguments, save_model
        first = Path(arguments[0])
        self.is_batch = len(inputs) > 1 or not (inputs[0].problem or inputs[0].path == first or first.is_file())
        save = (*request.save, "detail") if self.is_batch else request.save  # a batch has a review page
        self.request = replace(request, shared=request.shared and self.is_batch, save=save)
        self.tasks = guarded(plan(inputs, self.request), self.request, [request.model_path, save_model])

    def run(self, workers: Workers, progress: Progress | None = None) -> Generator[tuple[int, ReportJson], None, None]:
        """Make any shared fit, then yield each task's number and report as it is finished."""
        workers = replace(workers, memory=workers.memory or int(DEFAULT_BUDGET * usable_memory()))
        request, tasks = self.request, self.tasks
        workers = replace(workers, may_fork=False) if request.settings.deep else workers  # PyTorch cannot
        fitted_by = {name: value for name, value in request.given.items() if name not in OBJECT_RULES}
        origin = {"sources": sorted(map(os.path.realpath, self.arguments)), "settings": fitted_by}
        if self.save_model:
            _require_writable(self.save_model.parent)
            check_model_path(self.save_model, origin, files_read(tasks, request), request.force)
        is_taught = request.settings.taught and any(task.is_marked for task in tasks)
        if is_taught and (len(tasks) > 1 or self.save_model or "outlines" in request.companions):
            from segclust.batch.shared_fit import teach

            request, tasks = teach(tasks, request, workers, reusable=bool(self.save_model))
        elif request.shared or self.save_model:
            from segclust.batch.shared_fit import fit_shared

            model, tasks = fit_shared(tasks, request, workers, reusable=bool(self.save_model))
            request = replace(request, model=model)
        if request.model and not request.model_path:
            request = replace(request, channel_names=request.model.model.channel_names)
        for message in request.model.model.warnings if request.model else ():
            warnings.warn(message, SegclustWarning, stacklevel=2)
        if request.model and self.save_model:
            save_model(self.save_model, request.model, origin)
        if workers.cluster:  # its workers have working directories of their own
            tasks = [task.absolute() for task in tasks]
        return segment_all(tasks, request, workers, progress)

    def failures(self, reports: Mapping[int, ReportJson]) -> dict[str, ReportJson]:
        """The failures that a summary should list, by source. Results that were not replaced keep their rows."""
        harmless = SettingsConflict if self.is_batch else NameTaken
        return {
            self.tasks[number].source(self.request.as_channels): report
            for number, report in reports.items()
            if report["status"] == "failed" and not issubclass(report["kind"], harmless)
        }

    def log_failures(self, reports: Mapping[int, ReportJson]) -> bool:
        """Note in the output folder which tasks failed, and which no longer do. Returns whether that is news."""
        out, failures = self.request.out.resolve(), self.failures(reports)
        done = [self.tasks[number] for number, report in reports.items() if report["status"] != "failed"]
        if failures and not (self.is_batch or self.request.resume or any(out.glob(f"*{REPORT_ENDING}"))):
            failures = {}  # no batch could look complete without this input
        changed = False
        for folder in {out, *folders_above(done)}:
            sources = (task.source(self.request.as_channels) for task in done)
            try:
                changed |= update_log(folder, sources, failures if folder == out else {})
            except SegclustError as error:
                warnings.warn(str(error), SegclustWarning, stacklevel=2)
        return changed


def _require_writable(folder: Path) -> None:
    """Refuse an output folder that cannot be written, once and before any work."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise SegclustError(f"{folder}: cannot be written, as {existing} is not a folder. Choose another with -o.")
    with writing(folder), tempfile.TemporaryFile(dir=existing, prefix="."):
        pass
