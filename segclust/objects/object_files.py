"""One input's tables and polygons, made from its labels one time point after the other."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from math import prod
from pathlib import Path
from typing import Any, Self, TextIO

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Image, Window
from segclust.core.tiles import extent, grid, placed, tile_shape
from segclust.io import Source
from segclust.io.files import whole_file, writing
from segclust.objects.canvas import Canvas, Packed
from segclust.objects.geometry import Geometry
from segclust.objects.measuring import Columns, column_names, measured
from segclust.objects.numbering import Numbers
from segclust.objects.polygons import COLLECTION_END, collection_head, feature_texts
from segclust.objects.rules import ObjectRules
from segclust.objects.spool import IN_MEMORY
from segclust.objects.sums import Gauge
from segclust.objects.survey import PATCH_PIXELS
from segclust.objects.tilings import object_tiling, region_tiling
from segclust.parallel.workers import Workers

LIBRARIES = 40 << 20  # SciPy and scikit-image
WHOLE_BYTES = 120  # for a pixel
CELLS_AT_ONCE = 1 << 17


class ObjectFiles:
    """`paths` names any of measurements, regions and polygons. They appear when the `with` block ends well.

    The polygons are those of the objects or, without `rules`, of the regions. Scratch files are hidden in `folder`.
    """

    def __init__(
        self,
        source: Source,
        box: Window,
        rules: ObjectRules | None,
        paths: Mapping[str, Path],
        folder: Path,
        names: Mapping[int, str] | None = None,
    ) -> None:
        if "polygons" in paths and len(box) == 3:
            raise SegclustError("a volume has no polygons. Leave polygons out of --save.")
        self.source, self.box, self.rules, self.paths, self.folder = source, box, rules, paths, folder
        self.geometry, self.timed, self.names = Geometry.of(source), len(source.frames) > 1, names or {}
        self._frames: list[Numbers] = []
        self._sizes: list[Array] = []
        self._settled: dict[str, Any] = {}
        self._regions = self._touching = 0

    @staticmethod
    def memory(source: Source, box: Window) -> int:
        """The bytes that it takes beside its tiles. An image that is seen whole has none."""
        pixels = prod(extent(box))
        return LIBRARIES + 5 * IN_MEMORY + (pixels * WHOLE_BYTES if pixels <= PATCH_PIXELS[len(box)] else 0)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._files: dict[str, TextIO] = {}
            for kind, path in self.paths.items():
                draft = stack.enter_context(whole_file(path))
                self._files[kind] = stack.enter_context(draft.open("w", newline="", encoding="utf-8"))
            if polygons := self._files.get("polygons"):
                polygons.write(collection_head(self.source.crs or self.source.warped_crs))
                stack.callback(polygons.write, COLLECTION_END)
            with writing(self.folder):
                self.folder.mkdir(parents=True, exist_ok=True)
            self._objects = stack.enter_context(closing(Canvas(np.uint32, self.folder)))
            self._labels = Canvas(np.uint16, self.folder)
            stack.callback(lambda: self._labels.close())
            self._open = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)

    def packed_labels(self, window: Window, labels: Array) -> Packed:
        """Any worker may do this."""
        return self._labels.packed(window, labels)

    def keep_labels(self, packed: Packed) -> None:
        self._labels.keep(packed)

    def finish_frame(self, frame: int, seen: Image, images: Sequence[Image], workers: Workers) -> dict[str, Any]:
        """`seen` is what was clustered, within the box. `images` are measured, and have the file's shape."""
        summary = {}
        if self.rules:
            tiling = object_tiling(self._labels, seen, self.box, self.rules, workers)
            self._frames.append(Numbers.of(tiling, self._labels, self._objects, frame, self.count + 1, workers))
            self._settled = self._settled or {"min_size": tiling.min_size, "classes": list(tiling.classes)}
            gauge = Gauge(self.geometry, images, True, "polygons" in self.paths)
            sizes, touching = np.hstack(
                [np.zeros((2, 0)), *self._write("measurements", self._frames[-1], gauge, workers)]
            )
            self._sizes.append(sizes)
            self._touching += int(touching.sum())
            summary = self._summary(self._sizes[-1])
        gauge = Gauge(self.geometry, images, False, "polygons" in self.paths and not self.rules)
        if "regions" in self.paths or gauge.polygons:
            with closing(Canvas(np.uint32, self.folder)) as canvas:
                tiling = region_tiling(self._labels, images, self.box)
                regions = Numbers.of(tiling, self._labels, canvas, frame, self._regions + 1, workers)
                self._write("regions", regions, gauge, workers)
                self._regions = regions.bounds[-1] - 1
        self._labels.close()
        self._labels = Canvas(np.uint16, self.folder)
        return summary

    @property
    def count(self) -> int:
        return self._frames[-1].bounds[-1] - 1 if self._frames else 0

    @property
    def dtype(self) -> np.dtype:
        return np.min_scalar_type(self.count)

    @property
    def report(self) -> dict[str, Any]:
        return self._summary(np.hstack(self._sizes)) | {"touching_edge": self._touching} | self._settled

    def places(self) -> list[tuple[int, Window]]:
        """Time points and windows that cover the box."""
        parts = grid(extent(self.box), tile_shape(self.source.frames[0], 0))
        return [(frame, placed(part, self.box)) for frame in range(len(self._frames)) for part in parts]

    def numbers(self, frame: int, window: Window) -> Array:
        return self._frames[frame][window].astype(self.dtype)

    def _summary(self, sizes: Array) -> dict[str, Any]:
        medians = [float(np.median(each)) if len(sizes) else None for each in (sizes, self.geometry.diameter(sizes))]
        return {"count": len(sizes), f"median_{self.geometry.size_name}": medians[0], "median_diameter": medians[1]}

    def _write(self, kind: str, numbers: Numbers, gauge: Gauge, workers: Workers) -> list[Array]:
        """Gives the objects' sizes, and whether they touch the edge."""
        table = self._files.get(kind)
        if table and not table.tell():
            table.write(",".join(column_names(gauge, self.timed)) + "\r\n")

        def texts(columns: Columns, corners: Array) -> tuple[dict[str, list[str]], list[Array]]:
            made = {kind: list(_row_texts(columns))} if table else {}
            if gauge.polygons:
                made["polygons"] = list(feature_texts(columns, corners, self.geometry.drawn, self.names))
            return made, [np.array([columns[self.geometry.size_name], columns["touches_edge"]])] if gauge.shapes else []

        figures = []
        for made, own in measured(numbers, self._labels, gauge, self.timed, workers, texts):
            for name, text in made.items():
                self._files[name].writelines(text)
            figures += own
        return figures


def _row_texts(columns: Columns) -> Iterator[str]:
    *numeric, unit = columns.values()
    row = ",".join(["%.12g" if column.dtype.kind == "f" else "%d" for column in numeric] + [unit[0]]) + "\r\n"
    step = 1 + CELLS_AT_ONCE // len(numeric)
    for start in range(0, len(unit), step):
        cells = np.column_stack([column[start : start + step] for column in numeric])
        yield (row * len(cells) % tuple(cells.ravel().tolist())).replace(",nan", ",")
