"""The table of regions, written as the regions become whole."""

from math import prod
from typing import TextIO

import numpy as np

from segclust.core.image import Array, Window
from segclust.core.tiles import extent
from segclust.io import Source
from segclust.objects.regions import CLASS, COORDINATES, PIXELS, RegionJoiner, TileRegions

ROWS_AT_ONCE = 1 << 14


class RegionTable:
    def __init__(self, file: TextIO, source: Source, box: Window) -> None:
        self.file, self.source, self.box = file, source, box
        self.count, self.frame, self.joiner = 0, 0, RegionJoiner(extent(box))
        self.timed = len(source.frames) > 1
        counts = ["region", *["time"] * self.timed, "class", "pixels"]
        measures = [
            "area" if len(box) == 2 else "volume",
            *(f"centroid_{axis.lower()}" for axis in sorted(source.axes)),
        ]
        self.affine = source.raster.affine
        measures += [] if self.affine is None else [f"world_{axis}" for axis in "xyz"[: len(self.affine)]]
        measures += [f"mean_{number + 1}" for number in range(source.channels)] if source.channels > 1 else ["mean"]
        self.row = ",".join(["%d"] * len(counts) + ["%.12g"] * len(measures) + [source.unit or "px"]) + "\r\n"
        file.write(",".join([*counts, *measures, "unit"]) + "\r\n")

    def add(self, frame: int, tile: TileRegions) -> None:
        if frame != self.frame:
            self.frame, self.joiner = frame, RegionJoiner(extent(self.box))
        for table in self.joiner.add(tile):
            for start in range(0, len(table), ROWS_AT_ONCE):
                self._write(table[start : start + ROWS_AT_ONCE])

    def _write(self, table: Array) -> None:
        spacing = self.source.spacing or (1,) * len(self.box)
        pixels = table[:, PIXELS]
        places, means = np.hsplit(table[:, COORDINATES:] / pixels[:, None], [len(self.box)])
        x_first = np.argsort(list(self.source.axes))
        places = (places + np.array([side.start for side in self.box]))[:, x_first]
        columns = [np.arange(len(table)) + self.count + 1, *[np.full(len(table), self.frame)] * self.timed]
        columns += [table[:, CLASS], pixels, pixels * prod(spacing), places * np.take(spacing, x_first)]
        if self.affine is not None:
            to_centre = 0.5 if len(self.affine) == 2 else 0  # maps place a pixel's corner, and NIfTI its centre
            columns.append((places + to_centre) @ self.affine[:, : len(self.box)].T + self.affine[:, -1])
        self.file.write(self.row * len(table) % tuple(np.column_stack([*columns, means]).ravel().tolist()))
        self.count += len(table)
