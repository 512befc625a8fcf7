"""The table of regions, written as the regions become whole."""

from math import prod
from typing import TextIO

import numpy as np

from segclust.batch.regions import CLASS, COORDINATES, PIXELS, RegionJoiner, TileRegions
from segclust.image import Array, Window
from segclust.io import Source
from segclust.tiles import extent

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
        measures += [f"mean_{number + 1}" for number in range(source.channels)] if source.channels > 1 else ["mean"]
        self.row = ",".join(["%d"] * len(counts) + ["%.10g"] * len(measures) + [source.unit or "px"]) + "\r\n"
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
        centroids = (places + np.array([side.start for side in self.box])) * spacing
        columns = [np.arange(len(table)) + self.count + 1, *[np.full(len(table), self.frame)] * self.timed]
        columns += [table[:, CLASS], pixels, pixels * prod(spacing), centroids[:, np.argsort(list(self.source.axes))]]
        self.file.write(self.row * len(table) % tuple(np.column_stack([*columns, means]).ravel().tolist()))
        self.count += len(table)
