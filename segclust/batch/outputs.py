"""The files that one input gives, filled tile by tile."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from segclust.batch.opened import Opened
from segclust.batch.products import Products, centre_table
from segclust.io import Output
from segclust.io.files import whole_file, write_bytes
from segclust.plots.preview import preview_png
from segclust.plots.thumbnails import Thumbnails
from segclust.segmentation.model import Model

ASSUMED_CLASSES = 8  # for the memory that outputs take, before a fit has chosen the count


class Outputs:
    """Their names and their memory are known before the fit. They appear when the `with` block ends well."""

    def __init__(self, opened: Opened, base: Path, save: tuple[str, ...], model: Model | int | None, threads: int = 1):
        source, nan = opened.source, float("nan")
        classes, top, gap = ASSUMED_CLASSES, 1, None
        if isinstance(model, Model):
            classes, top = model.clusters, int(model.values[-1])
            if "segmented" in save and (table := centre_table(model, source.dtype))[model.values].all():
                gap = float(table[0, 0])
        elif model:
            classes = top = model
        like_source = {"channels": source.channels, "colour": source.colour}
        kinds: dict[str, dict[str, Any]] = {
            "labels": {"dtype": np.min_scalar_type(top), "nodata": 0},
            "segmented": {"dtype": source.dtype, "nodata": nan if source.dtype.kind == "f" else gap, **like_source},
            "memberships": {"dtype": np.float32, "channels": classes},
            "uncertainty": {"dtype": np.float32, "nodata": nan},
            "field": {"dtype": np.float32, "nodata": nan},
            "corrected": {"dtype": np.float32, "nodata": nan, **like_source},
        }
        self.opened, self.base = opened, base
        self.rasters = {
            kind: Output(source, self._named(kind), threads=threads, **kinds[kind])
            for kind in ("labels", *save)
            if kind in kinds
        }
        self.files = {kind: list(output.paths) for kind, output in self.rasters.items()}
        self.files |= {"regions": [self._named("regions.csv")]} if "regions" in save else {}
        self.files["preview"] = [self._named("preview.png")]

    def __enter__(self) -> Self:
        source = self.opened.source
        self.thumbnails = Thumbnails(source.frames[0], source.axes, self.rasters["labels"].dtype)
        with ExitStack() as stack:
            for output in self.rasters.values():
                stack.enter_context(output)
            if "regions" in self.files:
                from segclust.objects.region_table import RegionTable

                draft = stack.enter_context(whole_file(self.files["regions"][0]))
                self._regions = RegionTable(stack.enter_context(draft.open("w", newline="")), source, self.opened.box)
            self._open = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)

    def add(self, frame: int, products: Products) -> None:
        for kind, values in products.layers.items():
            self.rasters[kind].write(frame, products.window, values)
        self.thumbnails.add(products.cuts)
        if products.regions:
            self._regions.add(frame, products.regions)

    def write_preview(self, report: dict[str, Any], signature: bytes) -> None:
        source, count = self.opened.source, report["clusters"]
        sizes = dict(zip(source.axes, source.shape, strict=True))
        subject = "input, " + " x ".join(str(sizes[axis]) for axis in sorted(sizes))
        subject += ", first time point" if len(source.frames) > 1 else ""
        subject += ", false colour" if source.channels > 1 and not source.colour else ""
        method = f"{report['algo']}, {count} {'class' if count == 1 else 'classes'}"
        shares = {row["label"]: row["share"] for row in report["classes"]}
        colours = self.opened.marks.colours if self.opened.marks else {}
        png = preview_png(self.thumbnails.panels(), shares, (subject, method), colours, signature)
        write_bytes(self.files["preview"][0], png)

    def _named(self, ending: str) -> Path:
        return self.base.with_name(f"{self.base.name}_{ending}")
