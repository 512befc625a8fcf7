"""One input's tables and polygons, made from its labels one time point after the other."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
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
from segclust.objects.counting import MeasuredChannels, ObjectCounter
from segclust.objects.foreground import PATCH_PIXELS
from segclust.objects.geometry import Geometry
from segclust.objects.measuring import Columns, column_endings, column_names, measured
from segclust.objects.numbering import ObjectNumbers
from segclust.objects.polygons import COLLECTION_END, collection_head, feature_texts
from segclust.objects.rules import ObjectRules
from segclust.objects.spool import IN_MEMORY
from segclust.objects.sums import Measurer
from segclust.objects.tilings import region_tiling
from segclust.parallel.workers import Workers

LIBRARIES = 40 << 20  # SciPy and scikit-image
WHOLE_BYTES = 120  # for a pixel
CELLS_AT_ONCE = 1 << 17
BYTE_ORDER_MARK = "\ufeff"  # without which Excel misreads a name that is not ASCII


class ObjectFiles:
    """`paths` names any of measurements, spots, regions and polygons. They appear when the `with` block ends well.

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
        also_measured: Sequence[Source] = (),
    ) -> None:
        if "polygons" in paths and len(box) == 3:
            raise SegclustError("a volume has no polygons. Leave polygons out of --save.")
        self.source, self.box, self.paths, self.folder = source, box, paths, folder
        self.geometry, self.timed, self.names = Geometry.of(source), len(source.frames) > 1, names or {}
        channels = MeasuredChannels.of([source, *also_measured])
        self.counter = ObjectCounter(rules, self.geometry, channels, self.timed, "polygons" in paths) if rules else None
        self._endings = column_endings(channels.names)
        self._frames = self._regions = 0
        self._has_features = False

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
        """Pack a tile's labels, in any worker."""
        return self._labels.packed(window, labels)

    def keep_labels(self, packed: Packed) -> None:
        self._labels.keep(packed)

    def finish_frame(self, seen: Image, images: Sequence[Image], workers: Workers, **maps: Any) -> dict[str, Any]:
        """Finish the next time point, and give the summary of its objects.

        `seen` is what was clustered, within the box. `images` are measured, and have the file's shape. `maps` are as
        for `ObjectCounter.find`.
        """
        summary, counter, labels = {}, self.counter, self._labels
        if counter:
            counter.find(labels, seen, self.box, self._objects, workers, **maps)
            texts = partial(self._texts, "measurements", "polygons" in self.paths)
            self._write("measurements", counter.names, counter.measure(labels, images, workers, texts))
            if counter.spots:
                spots = {name: counter.spots[name] for name in counter.spot_names}
                self._write("spots", counter.spot_names, [{"spots": list(_row_texts(spots))}])
            summary = counter.summary(slice(-1, None))
        outlined = "polygons" in self.paths and not counter
        if "regions" in self.paths or outlined:
            measurer = Measurer(self.geometry, images, self._endings, shapes=False, polygons=outlined)
            with closing(Canvas(np.uint32, self.folder)) as canvas:
                tiling = region_tiling(labels, images, self.box)
                regions = ObjectNumbers.of(tiling, labels, canvas, self._frames, self._regions + 1, workers)
                rows = measured(
                    regions, labels, measurer, self.timed, workers, partial(self._texts, "regions", outlined)
                )
                self._write("regions", column_names(measurer, self.timed), rows)
                self._regions += regions.count
        self._frames += 1
        labels.close()
        self._labels = Canvas(np.uint16, self.folder)
        return summary

    def places(self) -> list[tuple[int, Window]]:
        """Time points and windows that cover the box."""
        parts = grid(extent(self.box), tile_shape(self.source.frames[0], 0))
        return [(frame, placed(part, self.box)) for frame in range(self._frames) for part in parts]

    def _texts(self, kind: str, outlined: bool, columns: Columns, corners: Array) -> dict[str, list[str]]:
        """What some rows add to each file. Any worker may do this."""
        texts = {kind: list(_row_texts(columns))} if kind in self.paths else {}
        if outlined:
            texts["polygons"] = list(feature_texts(columns, corners, self.geometry.drawn, self.names))
        return texts

    def _write(self, kind: str, header: Sequence[str], parts: Iterable[dict[str, list[str]]]) -> None:
        if (table := self._files.get(kind)) and not table.tell():
            line = ",".join(header) + "\r\n"
            table.write(line if line.isascii() else BYTE_ORDER_MARK + line)
        for texts in parts:
            if features := texts.get("polygons"):
                features[0] = features[0] if self._has_features else features[0].removeprefix(",")
                self._has_features = True
            for name, text in texts.items():
                self._files[name].writelines(text)


def _row_texts(columns: Columns) -> Iterator[str]:
    *numeric, unit = columns.values()
    step = 1 + CELLS_AT_ONCE // len(numeric)
    for start in range(0, len(unit), step):
        row = ",".join(["%.12g" if column.dtype.kind == "f" else "%d" for column in numeric] + [unit[0]]) + "\r\n"
        cells = np.column_stack([column[start : start + step] for column in numeric])
        yield (row * len(cells) % tuple(cells.ravel().tolist())).replace(",nan", ",")
