"""One input, from its file to its report."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

from segclust import __version__
from segclust.batch.budget import MemoryNeeds, memory_text
from segclust.batch.companions import DRAWN
from segclust.batch.kept_model import with_legend
from segclust.batch.ledger import Provenance, claimed, fingerprint, stamp
from segclust.batch.opened import OpenedInput
from segclust.batch.outputs import Outputs
from segclust.batch.protection import names_at_risk
from segclust.batch.request import Request, Task
from segclust.core.errors import SegclustError
from segclust.io.text import plain
from segclust.parallel.workers import Workers
from segclust.segmentation.driver import Driver, ImageHeader, Progress
from segclust.segmentation.engine import Scene
from segclust.segmentation.fit import fit
from segclust.segmentation.model import Model

FEW_PAGES = 8  # that may be channels


class InputRun:
    """The segmentation of one input. Making it reads only headers. Several runs may share one that is `opened`."""

    def __init__(self, task: Task, request: Request, opened: OpenedInput | None = None) -> None:
        self.started = time.perf_counter()
        self.task, self.request, self.opened = task, request, opened or OpenedInput(task, request)
        self.kept, image = request.model, self.opened.images[0]
        if (
            self.kept
            and "marks" in task.companions
            and (image.channels, len(image.shape)) != (self.kept.model.channels, self.kept.model.dimensions)
        ):
            self.kept = None  # an image of another kind learns from its own marks alone
        self.planned = Outputs(self.opened, task.base, request)
        self.needs = MemoryNeeds.of(self.opened, self.planned, request.settings)
        source = self.opened.source
        self.warnings = list(source.warnings)
        is_thin = source.axes == "ZYX" and source.shape[0] <= FEW_PAGES and not source.spacing
        if request.settings.channel and source.channels == 1 and is_thin and not (request.axes or request.stack):
            self.warnings.append(
                f"its {source.shape[0]} pages are read as depth. If they are channels, give --axes CYX."
            )

    def segment(
        self, workers: Workers, progress: Progress | None = None, fitted: Model | None = None
    ) -> dict[str, Any]:
        """Fit, label and write, and return the report.

        `workers.memory` is the whole budget. `fitted` is the result of the fit, if the caller has made it already.
        """
        task, request, budget = self.task, self.request, workers.memory or self.needs.total
        origin, inputs = self._origin(), task.inputs_there | names_at_risk(task.base, self.opened.files)
        with claimed(task.base, self.planned.files, origin, request.force, inputs) as ledger:
            if request.resume and (report := ledger.finished(self.planned.files)):
                return report | task.identity | {"status": "skipped"}
            ledger.check(self.planned.files)
            self.needs.require(budget, request.settings)
            workers = replace(workers, memory=self.needs.for_tiles(budget), decoding_bytes=self.needs.decoding)
            with self.unchanging(origin):
                scenes = self.opened.scenes()
                model = self.kept.model if self.kept else fitted or fit(scenes, request.settings, workers.local)
                if not self.kept and self.opened.marks:
                    model = with_legend(model, self.opened.marks.legend)
            self._check_counted_classes(model)
            with Outputs(
                self.opened, task.base, request, model, workers.over(self.opened.images[0], len(scenes))
            ) as outputs:
                with self.unchanging(origin):
                    report = self._label(model, scenes, outputs, workers, progress)
                if outputs.files != self.planned.files:
                    ledger.check(outputs.files)
                ledger.make_way(outputs.files)
                report |= outputs.write_overviews(report, origin.signature)
            if self.needs.total > budget:
                report["warnings"].append(f"it may take up to {memory_text(self.needs.total)}, more than the budget.")
            return ledger.close(plain(report) | {"seconds": time.perf_counter() - self.started}, outputs.files)

    @contextmanager
    def unchanging(self, origin: Provenance | None = None) -> Iterator[None]:
        """Fail if a file is saved again during the block, which would mix two versions or look like damage."""
        origin = origin or self._origin()
        try:
            yield
        finally:
            for role, paths in self.opened.files.items():
                if not all(map(Path.exists, paths)) or stamp(paths) != origin.state[role]:
                    what = "it" if role == "input" else f"its {role}"
                    raise SegclustError(f"{what} changed while it was being read. Run again once it is saved.")

    def _check_counted_classes(self, model: Model) -> None:
        """Refuse --objects for a class that no image could have, and warn of one that only this image lacks."""
        rules, settings, labels = self.request.objects, self.request.settings, model.values.tolist()
        for label in set(rules.classes if rules else ()) - set(labels):
            if settings.marks or label > (settings.clusters or label):
                listed = ", ".join(map(str, labels))
                raise SegclustError(f"there is no class {label}. Give --objects bright, dark, or some of {listed}.")
            self.warnings.append(f"it has no class {label}, so that class has no objects.")

    def _label(
        self, model: Model, scenes: Sequence[Scene], outputs: Outputs, workers: Workers, progress: Progress | None
    ) -> dict[str, Any]:
        """Fill the outputs, and return the report without its paths."""
        opened, source, kept = self.opened, self.opened.source, self.kept
        normalize = self.request.settings.normalize
        driver = Driver(model, scenes, workers, normalize, references=opened.references, frame_bytes=self.needs.work)
        results = driver.run(outputs, progress)
        if "frames" in outputs.files:
            for frame, result in enumerate(results):
                outputs.add_frame_rows(frame, driver.describe([result])["classes"])
        if opened.marks and len(opened.marks.images) < len(opened.images):
            self.warnings.append("its marks are taken to be drawn on the first time point.")
        header = ImageHeader(source.axes, source.shape, source.unit, opened.channels)
        report = driver.report(results, header, [*self.warnings, *(() if kept else model.warnings)])
        report["model"] = kept.digest if kept else None
        if self.request.companions.keys() & DRAWN:
            report["marked"] = self.task.is_marked
        if opened.truths:
            from segclust.batch.scoring import with_names
            from segclust.scores.agreement import agreement

            tables = [reduce(add, own) for own in zip(*(result.extra for result in results), strict=True)]
            scores = agreement(tables, ignore=self.request.ignore, match=not model.settings.marks)
            names = {entry["label"]: entry.get("name") for entry in report["classes"]}
            report["scores"] = with_names(scores, opened.truths[0][0], names)
        return {"format": report["format"], **self.task.identity, **report, **outputs.finish_objects()}

    def _origin(self) -> Provenance:
        request = self.request
        state: dict[str, Any] = {role: stamp(paths) for role, paths in self.opened.files.items()}
        state |= {"version": __version__, "model": request.model.digest if request.model else None}
        state |= {"pixel_size": request.pixel_size, "ignore": list(request.ignore), "class_field": request.class_field}
        task = self.task
        state |= {"path": os.path.realpath(task.path), "fingerprint": fingerprint(self.opened.files["input"])}
        if task.is_trial:
            state["trial"] = True
        return Provenance(task.source(request.as_channels), request.given, state)
