"""The files that one input gives, filled tile by tile."""

from contextlib import ExitStack
from dataclasses import replace
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from segclust.batch.opened import OpenedInput
from segclust.batch.output_kinds import LAYERS, OUTPUTS, Layer, centre_table
from segclust.batch.products import TileExtractor, TileOutputs
from segclust.batch.report_file import ReportJson
from segclust.batch.request import Request
from segclust.batch.summary_table import object_cells
from segclust.core.image import Array, Window
from segclust.core.number_text import count_text
from segclust.io import Output
from segclust.io.class_colours import label_colours
from segclust.io.files import write_bytes
from segclust.io.text import write_csv
from segclust.parallel.workers import Workers
from segclust.plots.preview import preview_png
from segclust.plots.thumbnails import Thumbnails
from segclust.segmentation.driver import Sink
from segclust.segmentation.label import Labeller
from segclust.segmentation.model import Model

if TYPE_CHECKING:
    from segclust.objects.object_files import ObjectFiles

ASSUMED_CLASSES = 8  # for the memory that outputs take, before a fit has chosen the count
NUMBERING_BYTES = 8 << 20  # for a tile of objects' numbers


class Outputs(Sink):
    """The files of one input. Their names and memory are known before the fit; they appear when `with` ends well."""

    def __init__(
        self,
        opened: OpenedInput,
        base: Path,
        request: Request,
        model: Model | None = None,
        workers: Workers | None = None,
    ) -> None:
        self.opened, self.base, self.rules, self.workers = opened, base, request.objects, workers or Workers()
        source = opened.source
        self.colours = label_colours(model.values.tolist(), model.colours) if model else {}
        wanted = ("labels", *request.save, *(["measurements"] if self.rules else []))
        if self.rules and self.rules.spots is not None:
            wanted += ("spots",)
        self.rasters = {
            kind: Output(source, self._named(kind), workers=workers, **self._form(LAYERS[kind], request, model))
            for kind in wanted
            if kind in LAYERS
        }
        self.needs_memberships = any(LAYERS[kind].needs_memberships for kind in self.rasters)
        self._object_paths = {kind: self._named(kind) for kind in wanted if OUTPUTS[kind].from_objects}
        self.takes_frames_in_processes = not self._object_paths  # objects are numbered in turn
        self.files = {kind: list(output.paths) for kind, output in self.rasters.items()}
        self.memories = [output.memory for output in self.rasters.values()]
        if self.rules:
            self.memories.append(self._objects_output(np.dtype(np.uint16)).memory)
        self.files |= {kind: [path] for kind, path in self._object_paths.items()}
        if len(opened.images) > 1:
            self.files |= {kind: [self._named(kind)] for kind in ("frames", "timecourse")}
        self.files["preview"] = [self._named("preview")]
        self._wants_detail = "detail" in request.save and len(source.shape) == 2
        self._found: ObjectFiles | None = None
        if self._object_paths:
            from segclust.objects import object_files

            self._found = object_files.ObjectFiles(
                source,
                opened.box,
                self.rules,
                self._object_paths,
                base.parent,
                names=model.names if model else {},
                also_measured=[frames[0].source for frames in opened.also_measured],
            )
        self.measuring_memory = self._found.memory(source, opened.box) if self._found else 0
        self._objects: dict[int, ReportJson] = {}  # by time point
        self._frame_rows: list[dict[str, Any]] = []
        self._frame_classes: list[list[dict[str, Any]]] = []
        self._tables: list[Any] = []  # of the time point in hand, one for each truth

    def _form(self, layer: Layer, request: Request, model: Model | None) -> dict[str, Any]:
        """The type, channels and missing value of a layer's file. Without a model, enough to name and size it."""
        source, image, asked = self.opened.source, self.opened.images[0], request.settings.clusters
        if layer.dtype == "label":
            highest = int(model.values[-1]) if model else asked or 1
            return {"dtype": np.min_scalar_type(highest), "nodata": 0, "colours": self.colours}
        dtype = source.dtype if layer.dtype == "input" else np.dtype(np.float32)
        form: dict[str, Any] = {"dtype": dtype}
        if layer.channels == "input":
            form |= {"channels": image.channels, "colour": image.colour}
        elif layer.channels == "classes":
            form["channels"] = model.clusters if model else asked or ASSUMED_CLASSES
        if dtype.kind == "f" and layer.has_nan:
            form["nodata"] = float("nan")
        elif dtype.kind != "f" and model and centre_table(model, dtype)[model.values].all():  # no centre is 0
            form["nodata"] = 0.0
        return form

    def __enter__(self) -> Self:
        source = self.opened.source
        rises = source.world_axes == "xyz" and source.affine is not None and source.affine[2, 0] > 0
        self.thumbnails = Thumbnails(self.opened.images[0], source.axes, self.rasters["labels"].dtype, bool(rises))
        if self._wants_detail and (self.rules or not self.thumbnails.shows_all):
            self.files["detail"] = [self._named("detail")]
        with ExitStack() as stack:
            for output in (*self.rasters.values(), *filter(None, [self._found])):
                stack.enter_context(output)  # type: ignore[arg-type]
            self._open = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)

    def extractor(self, frame: int, labeller: Labeller) -> TileExtractor:
        return TileExtractor(
            labeller, self.opened, frame, tuple(self.rasters), None if frame else self.thumbnails.views
        )

    def write(self, frame: int, part: TileOutputs) -> TileOutputs:
        for kind, values in part.layers.items():
            self.rasters[kind].write(frame, part.window, values)
        packed = self._found.packed_labels(part.window, part.layers["labels"]) if self._found else None
        return replace(part, layers={}, packed=packed)

    def collect(self, frame: int, part: TileOutputs) -> None:
        self.thumbnails.add(part.cuts)
        self._tables = list(map(add, self._tables, part.tables)) if self._tables else part.tables
        if self._found and part.packed:
            self._found.keep_labels(part.packed)

    def finish_frame(self, frame: int, labeller: Labeller, workers: Workers) -> list[Any]:
        """Fill the margins round the crop, and find the objects. Returns a contingency table for each truth."""
        extractor = self.extractor(frame, labeller)
        margins = list(extractor.margins())
        for part in workers.map(lambda at: self.write(frame, extractor.unsegmented(at)), margins, labeller.tile_bytes):
            self.collect(frame, part)
        if self._found:
            maps = {"given": given[frame]} if (given := self.opened.given_objects) else {}
            if labeller.model.settings.taught:
                from segclust.objects.taught_rules import taught_rules

                maps |= taught_rules(self.rules, labeller, workers)
            self._objects[frame] = self._found.finish_frame(
                labeller.image, self.opened.measured(frame), workers, **maps
            )
            if frame == 0 and (counter := self._found.counter) and counter.spots and counter.spot_channel is not None:
                from segclust.objects.spots import image_with

                source = image_with(counter.spot_channel, self.opened.measured(frame))
                self.thumbnails.add_spots(counter.spots["place"], *source)
        tables, self._tables = self._tables, []
        return tables

    def add_frame_rows(self, frame: int, classes: list[dict[str, Any]]) -> None:
        """Add a time point's rows to frames.csv. `classes` are as in a report of that time point alone."""
        self._frame_classes.append(classes)
        step = self.opened.source.time_step
        elapsed = {"elapsed": float(f"{frame * step.size:.12g}"), "time_unit": step.unit} if step else {}
        objects = object_cells(self._objects[frame]) if self.rules else {}
        for entry in classes:
            figures: dict[str, Any] = {name: entry[name] for name in ("name", "pixels", "share") if name in entry}
            size = "area" if len(self.opened.source.shape) == 2 else "volume"
            figures |= {size: entry.get(size, entry["pixels"]), **objects, "unit": self.opened.source.unit or "px"}
            self._frame_rows.append({"time": frame, "class": entry["label"], **figures, **elapsed})

    def finish_objects(self) -> ReportJson:
        """Write the objects' label image, after the last time point. Returns the report's fields on objects."""
        if not self._found:
            return {}
        if not (counter := self._found.counter):
            return {"measured": self.opened.measured_names()}
        found, views = self._found, self.thumbnails.views
        output = self._numbers = self._open.enter_context(self._objects_output(counter.dtype))

        def draw(place: tuple[int, Window]) -> dict[int, tuple[Window, Array]]:
            frame, window = place
            output.write(frame, window, numbers := counter.numbers(frame, window))
            return {} if frame else {view: (at, numbers[part].copy()) for view, at, part in views.through(window)}

        for cuts in self.workers.map(draw, found.places(), NUMBERING_BYTES):
            self.thumbnails.add_objects(cuts)
        return {"objects": counter.summary(), "measured": self.opened.measured_names()}

    def write_overviews(self, report: ReportJson, signature: bytes) -> ReportJson:
        """The table and the plot of time points, the preview and its detail. Returns what the report gains."""
        shown = report["classes"]
        if "frames" in self.files:
            self._write_time_points()
            shown = self._frame_classes[0]
        foreground = self._objects[0]["classes"] if self.rules else None
        panels, headings = self.thumbnails.panels(), self._headings(report)
        png, views = preview_png(panels, shown, headings, self.colours, signature, foreground)
        write_bytes(self.files["preview"][0], png)
        if "detail" in self.files:
            self._write_detail()
        return {"preview_views": views}

    def _write_time_points(self) -> None:
        from segclust.plots.time_course import plot_time_course

        rows = self._frame_rows
        write_csv(self.files["frames"][0], list(rows[0]), (list(row.values()) for row in rows))
        counts = [self._objects[frame]["count"] for frame in range(len(self._frame_classes))] if self.rules else []
        step = self.opened.source.time_step
        plot_time_course(self.files["timecourse"][0], self._frame_classes, counts, step, self.colours)

    def _write_detail(self) -> None:
        from segclust.plots.detail import write_detail

        def labels(window: Window) -> Array:
            return self.rasters["labels"].read(0, window)[..., 0]

        def objects(window: Window) -> Array:
            return self._numbers.read(0, window)[..., 0]

        path = self.files["detail"][0]
        write_detail(path, self.thumbnails, self.colours, labels, objects if self.rules else None, self.workers)

    def _headings(self, report: ReportJson) -> tuple[str, str, str]:
        source, image, count = self.opened.source, self.opened.images[0], report["clusters"]
        sizes = dict(zip(source.axes, source.shape, strict=True))
        subject = "input, " + " x ".join(str(sizes[axis]) for axis in sorted(sizes))
        subject += ", channel " + " ".join(map(str, report["channels"])) if "channels" in report else ""
        subject += ", first time point" if report["time_points"] > 1 else ""
        subject += ", false colour" if image.channels > 1 and not image.colour else ""
        outlined = "outlines"
        if "objects" in report:
            objects = self._objects[0]
            outlined = count_text(objects["count"], "object")
            outlined += f", {objects['spots']:,} spot{'s' * (objects['spots'] != 1)}" if "spots" in objects else ""
            if objects["dropped"]["count"]:
                outlined += f", {objects['dropped']['count']:,} dropped" + (" (red)" if objects["classes"] else "")
        return subject, outlined, f"{report['algo']}, {count} {'class' if count == 1 else 'classes'}"

    def _objects_output(self, dtype: np.dtype) -> Output:
        """Make the output for the objects' numbers. Its suffix can depend on `dtype`, and so on their count."""
        output = Output(self.opened.source, self._named("objects"), dtype, nodata=0, workers=self.workers)
        self.files["objects"] = list(output.paths)
        return output

    def _named(self, kind: str) -> Path:
        return self.base.with_name(f"{self.base.name}_{kind}{OUTPUTS[kind].suffix}")
