"""Files that are the bands or channels of one image."""

import os
import re
from dataclasses import replace
from itertools import product

import numpy as np

from segclust.core.errors import SegclustError, size_text
from segclust.core.image import Array, Block, Window
from segclust.io.alignment import ALIGNED, misalignment, same_pixel_size
from segclust.io.coding import Coding
from segclust.io.dataset import Dataset
from segclust.io.raster import SMALL, STREAMING_MEMORY, Raster
from segclust.io.streaming.mapped import ALL_RESIDENT, PIECE
from segclust.io.suffixes import stem

WORDS = re.compile(r"(?<=[_\-. ])")  # a name is cut after each of these


class JoinedChannels:
    """(time, *spatial, channels, value and whether there is one), on the grid of `finest`."""

    def __init__(self, files: list[Dataset], finest: Dataset) -> None:
        self._files, self._grids = files, [_grid(each, finest) for each in files]
        self._spills = sum(each.memory for each in files) > 2 * SMALL
        self.dtype, self.gaps = (
            np.result_type(*(each.dtype for each in files)),
            any(each.may_have_gaps for each in files),
        )
        self.shape = (finest.layout.count("T"), *finest.shape, sum(each.channels for each in files), 1 + self.gaps)
        self.memory = sum(each.memory for each in files)
        if self._spills:
            decoding = max(each.memory - STREAMING_MEMORY * each.streams for each in files)
            self.memory = min(self.memory, ALL_RESIDENT + PIECE + 2 * max(decoding, 0))
            for each in files:
                each.spills = True

    def __getitem__(self, window: Window) -> Array:
        frames, *spans = (range(length)[cut] for length, cut in zip(self.shape[:-2], window, strict=False))
        samples = np.ones((len(frames), *map(len, spans), *self.shape[-2:]), self.dtype)
        for plane, frame in zip(samples, frames, strict=True):
            start = 0
            for file, grid in zip(self._files, self._grids, strict=True):
                block, own = _read(file, grid, frame, spans), plane[..., start : start + file.channels, :]
                own[..., 0], start = block.values, start + file.channels
                if block.valid is not None and self.gaps:
                    own[..., 1] = block.valid[..., None]
        return samples


def read(files: list[Dataset]) -> Raster:
    finest = max(files, key=lambda each: (np.prod(each.shape), each.affine is not None))
    joined = JoinedChannels(files, finest)
    names = [
        name if file.channels == 1 else f"{name}_{file.channel_names[number] if file.channel_names else number + 1}"
        for file, name in zip(files, _short_names([stem(each.path) for each in files]), strict=True)
        for number in range(file.channels)
    ]
    return replace(
        finest.raster,
        shape=joined.shape,
        axes=f"T{finest.axes}CS",
        dtype=joined.dtype,
        open=lambda: joined,
        memory=joined.memory,
        streams=all(each.streams or each.memory <= 3 * SMALL for each in files),
        coding=Coding(bands=slice(1), alpha=1, known=True) if joined.gaps else Coding(),
        channel_names=tuple(names),
        mask=None,
        as_pages=None,
        files=tuple(file for each in files for file in each.files),
        warnings=tuple(dict.fromkeys(note for each in files for note in each.raster.warnings)),
    )


def _grid(file: Dataset, finest: Dataset) -> Array | None:
    """For a coarser file: for rows and columns, the slope and intercept from the finest's indices to its own."""
    extents = [size_text(each.layout.only("T").shape + each.shape) for each in (file, finest)]
    difference = None
    if file.crs and finest.crs and file.raster.place.system != finest.raster.place.system:
        difference = "has another CRS than"
    elif extents[0] == extents[1]:
        if misalignment(file, finest) > ALIGNED:
            difference = "shows other ground than" if file.world_axes == "xy" else "lies elsewhere than"
        elif not same_pixel_size(file, finest):
            difference = "has another pixel size than"
    elif file.affine is None or finest.affine is None or file.affine.shape != (2, 3) or finest.affine.shape != (2, 3):
        difference = f"is {extents[0]}, and not {extents[1]} like"
    else:
        steps = np.linalg.solve(file.affine[:, :2], finest.affine - np.c_[np.zeros((2, 2)), file.affine[:, 2]])
        corners = [np.array(list(product(*((-0.5, side - 0.5) for side in each.shape)))) for each in (finest, file)]
        apart = np.abs(corners[0] @ steps[:, :2].T + steps[:, 2] - corners[1]).max()
        if apart < 1 - ALIGNED and abs(steps[0, 1]) + abs(steps[1, 0]) < ALIGNED / max(finest.shape):
            return np.column_stack([steps.diagonal(), steps[:, 2]])
        difference = "shows other ground than"
    if difference:
        raise SegclustError(f"{file.path}: it {difference} {finest.path.name}. Name only the channels of one image.")
    return None


def _read(file: Dataset, grid: Array | None, frame: int, spans: list[range]) -> Block:
    """Read a window on the finest grid.

    Each pixel takes the value of the coarser one that its centre lies in, so no value is made up.
    """
    if grid is None:
        return file.read(frame, tuple(slice(span.start, span.stop) for span in spans))
    rows, columns = (
        np.floor(np.array(span) * slope + intercept + 0.5 + 1e-6).astype(int).clip(0, side - 1)
        for span, (slope, intercept), side in zip(spans, grid, file.shape, strict=True)
    )
    block = file.read(frame, tuple(slice(each[0], each[-1] + 1) for each in (rows, columns)))
    index = np.ix_(rows - rows[0], columns - columns[0])
    return Block(block.values[index], None if block.valid is None else block.valid[index])


def _short_names(stems: list[str]) -> list[str]:
    """The names without the words that all begin or end with: B4 of LC08_2024_B4_SR."""
    words = [WORDS.split(name + "_")[:-1] for name in stems]
    start, end = (len(os.path.commonprefix([each[::step] for each in words])) for step in (1, -1))  # noqa: RUF071
    short = ["".join(each[start : len(each) - end])[:-1] for each in words]
    return short if all(short) and not any(map(str.isdigit, short)) else stems
