"""One input, from its file to its report."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

from segclust import __version__
from segclust.batch.budget import Needs, memory_text
from segclust.batch.kept_model import with_legend
from segclust.batch.ledger import Origin, claimed, fingerprint, stamp
from segclust.batch.opened import Opened
from segclust.batch.outputs import Outputs
from segclust.batch.products import Products, TileWork
from segclust.batch.protection import names_at_risk
from segclust.batch.request import Request, Task
from segclust.core.errors import SegclustError, SegclustWarning
from segclust.core.image import Window
from segclust.io.text import plain
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Lazily, Scene
from segclust.segmentation.fit import fit
from segclust.segmentation.label import Labeller
from segclust.segmentation.model import Model
from segclust.segmentation.report import Tally, describe

Watch = Callable[[Iterator[Products], int], Iterator[Products]]  # sees an image's tiles go by, given their number
FEW_PAGES = 8  # that may be channels
_CATCHING = threading.Lock()  # catching warnings is global, and a cluster's worker may have several threads


class Labelled(NamedTuple):
    """What one time point gives to the report."""

    tally: Tally
    tables: list[Any]  # one for each truth
    drift: dict[str, Any] | None
    warnings: list[str]


class Single:
    """Making one reads only headers."""

    def __init__(self, task: Task, request: Request) -> None:
        self.started = time.perf_counter()
        self.task, self.request, self.opened = task, request, Opened(task, request)
        self.kept, image = request.model, self.opened.images[0]
        if (
            self.kept
            and "marks" in task.companions
            and (image.channels, len(image.shape)) != (self.kept.model.channels, self.kept.model.dimensions)
        ):
            self.kept = None  # an image of another kind learns from its own marks alone
        self.planned = Outputs(self.opened, task.base, request)
        self.needs = Needs.of(self.opened, self.planned, request.settings)
        source = self.opened.source
        self.warnings = list(source.warnings)
        is_thin = source.axes == "ZYX" and source.shape[0] <= FEW_PAGES and not source.spacing
        if request.settings.channel and source.channels == 1 and is_thin and not (request.axes or request.stack):
            self.warnings.append(
                f"its {source.shape[0]} pages are read as depth. If they are channels, give --axes CYX."
            )

    def segment(self, workers: Workers, watch: Watch | None = None) -> dict[str, Any]:
        """`workers.memory` is the whole budget."""
        task, request, budget = self.task, self.request, workers.memory or self.needs.total
        origin, inputs = self._origin(), task.inputs_there | names_at_risk(task.base, self.opened.files)
        with claimed(task.base, self.planned.files, origin, request.force, inputs) as ledger:
            if request.resume and (report := ledger.finished(self.planned.files)):
                return report | task.identity | {"status": "skipped"}
            ledger.check(self.planned.files)
            self.needs.require(budget, request.settings)
            workers = replace(workers, memory=self.needs.for_tiles(budget), decoding_bytes=self.needs.decoding)
            frames = range(len(self.opened.images))
            with self._unchanging(origin):
                scenes = Lazily(self.opened.scene, frames) if len(frames) > 1 else [self.opened.scene(0)]
                model = self.kept.model if self.kept else fit(scenes, request.settings, workers.local)
                if not self.kept and self.opened.marks:
                    model = with_legend(model, self.opened.marks.legend)
            self._check_counted_classes(model)
            with Outputs(
                self.opened, task.base, request, model, workers.over(self.opened.images[0], len(frames))
            ) as outputs:
                with self._unchanging(origin):
                    report = self._label(model, scenes, outputs, workers, watch)
                if outputs.files != self.planned.files:
                    ledger.check(outputs.files)
                ledger.make_way(outputs.files)
                report |= outputs.write_overviews(report, origin.signature)
            if self.needs.total > budget:
                report["warnings"].append(f"it may take up to {memory_text(self.needs.total)}, more than the budget.")
            return ledger.close(plain(report) | {"seconds": time.perf_counter() - self.started}, outputs.files)

    @contextmanager
    def _unchanging(self, origin: Origin) -> Iterator[None]:
        """A file that is saved again meanwhile gives a mix of both versions, or an error that blames it for damage."""
        try:
            yield
        finally:
            for role, paths in self.opened.files.items():
                if not all(map(Path.exists, paths)) or stamp(paths) != origin.state[role]:
                    what = "it" if role == "input" else f"its {role}"
                    raise SegclustError(f"{what} changed while it was being read. Run again once it is saved.")

    def _check_counted_classes(self, model: Model) -> None:
        """A class that this image happens to lack has no objects. One that no image could have is a mistake."""
        rules, settings, labels = self.request.objects, self.request.settings, model.values.tolist()
        for label in set(rules.classes if rules else ()) - set(labels):
            if settings.marks or label > (settings.clusters or label):
                listed = ", ".join(map(str, labels))
                raise SegclustError(f"there is no class {label}. Give --objects bright, dark, or some of {listed}.")
            self.warnings.append(f"it has no class {label}, so that class has no objects.")

    def _label(
        self, model: Model, scenes: Sequence[Scene], outputs: Outputs, workers: Workers, watch: Watch | None
    ) -> dict[str, Any]:
        def label(frame: int, workers: Workers, watch: Watch | None = None) -> tuple[Labeller, Labelled]:
            return self._label_frame(model, frame, scenes[frame], outputs, workers, watch)

        first, labelled = label(0, workers, watch)
        done, later = [labelled], range(1, len(scenes))
        are_small = not (workers.cluster or workers.over(self.opened.images[0]).forks)
        if are_small and outputs.workers.forks and not outputs.counts_objects:  # objects are numbered in turn
            size = first.tile_bytes + self.needs.work
            done += outputs.workers.map(lambda frame: label(frame, Workers())[1], later, size)
        else:
            done += (label(frame, workers, watch)[1] for frame in later)
        for frame, each in enumerate(done if "frames" in outputs.files else ()):
            outputs.add_frame_rows(frame, self._described(model, each.tally)["classes"])
        return self._report(first.model, done) | outputs.finish_objects()

    def _label_frame(
        self, model: Model, frame: int, scene: Scene, outputs: Outputs, workers: Workers, watch: Watch | None
    ) -> tuple[Labeller, Labelled]:
        labeller, doubts = self._labeller(model, scene, workers.local)
        views = None if frame else outputs.thumbnails.views
        work = TileWork(labeller, self.opened, frame, tuple(outputs.rasters), views)
        windows, here = work.windows(), workers.over(work.image)
        tally: Tally | None = None
        tables: list[Any] = []
        with closing(_placed(work, windows, frame, outputs, workers if workers.cluster else here)) as made:
            for products in watch(made, len(windows)) if watch else made:
                outputs.add(products)
                tally = tally + products.tally if tally else products.tally
                tables = list(map(add, tables, products.tables)) if tables else products.tables
        assert tally
        outputs.find_objects(frame, labeller.image, here)
        drift = {"gain": labeller.drift.gain, "offset": labeller.drift.offset} if labeller.drift else None
        return labeller, Labelled(tally, tables, drift, doubts)

    def _labeller(self, model: Model, scene: Scene, workers: Workers) -> tuple[Labeller, list[str]]:
        """With any doubts about the scene's drift."""
        if not self.request.settings.normalize:
            return Labeller(model, scene, workers), []
        with _CATCHING, warnings.catch_warnings(record=True, action="always", category=SegclustWarning) as caught:
            labeller = Labeller(model, scene, workers, normalize=True)
        return labeller, [str(warning.message) for warning in caught]

    def _described(self, model: Model, tally: Tally) -> dict[str, Any]:
        opened = self.opened
        return describe(model, tally, opened.images[0], next(iter(opened.references), None))

    def _report(self, model: Model, frames: list[Labelled]) -> dict[str, Any]:
        """`model` is as adapted to the first time point, if it is a taught one."""
        opened, source, kept = self.opened, self.opened.source, self.kept
        core = self._described(model, reduce(add, (each.tally for each in frames)))
        self.warnings += [warning for each in frames for warning in each.warnings]
        report = {"format": core["format"], **self.task.identity, **core}
        if "marks" in self.request.companions:
            report["marked"] = opened.marks is not None
        if opened.marks and len(opened.marks.images) < len(opened.images):
            self.warnings.append("its marks are taken to be drawn on the first time point.")
        if opened.channels:
            report["channels"] = [index + 1 for index in opened.channels]
        if drifts := [each.drift for each in frames if each.drift]:
            report["drift"] = drifts[0] if len(drifts) == 1 else drifts
        if tables := [reduce(add, own) for own in zip(*(each.tables for each in frames), strict=True)]:
            from segclust.scores.agreement import agreement

            report["scores"] = agreement(tables, ignore=self.request.ignore, match=not model.settings.marks)
        return report | {
            "axes": source.axes,
            "shape": source.shape,
            "time_points": len(source.frames),
            "pixel_size": source.spacing,
            "unit": source.unit,
            "model": kept and kept.digest,
            "warnings": list(dict.fromkeys([*self.warnings, *(() if kept else model.warnings)])),
        }

    def _origin(self) -> Origin:
        request = self.request
        state: dict[str, Any] = {role: stamp(paths) for role, paths in self.opened.files.items()}
        state |= {"version": __version__, "model": request.model and request.model.digest}
        state |= {"pixel_size": request.pixel_size, "ignore": list(request.ignore), "class_field": request.class_field}
        task = self.task
        state |= {"path": os.path.realpath(task.path), "fingerprint": fingerprint(self.opened.files["input"])}
        if task.is_trial:
            state["trial"] = True
        return Origin(task.source(request.as_channels), request.given, state)


def _placed(
    work: TileWork, windows: list[Window], frame: int, outputs: Outputs, workers: Workers
) -> Generator[Products, None, None]:
    """This machine's workers write their own tiles. Those of a cluster send them here."""
    size = work.labeller.tile_bytes
    if workers.cluster:
        return (outputs.place(frame, products) for products in workers.map(work, windows, size))
    return workers.map(lambda window: outputs.place(frame, work(window)), windows, size)
