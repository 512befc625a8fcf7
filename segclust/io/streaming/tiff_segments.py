"""A large TIFF's strips and tiles as an array that is read by window."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION

from segclust.core.image import Array
from segclust.io.raster import MAX_DEFLATION, MAX_EXPANSION, WindowedArray, byte_count, check_length, damaged, map_file
from segclust.io.streaming.chunks import IN_FLIGHT, TILE_ROOM, ChunkedArray
from segclust.io.streaming.mapped import MappedFile, RawArray

CHUNK = 2 << 20  # thin strips are decoded in groups of about this many bytes
# How far each scheme can expand, at the very most
EXPANSION = {COMPRESSION.NONE: 1, COMPRESSION.PACKBITS: 128, COMPRESSION.LZW: 4096, COMPRESSION.ZSTD: MAX_EXPANSION}
EXPANSION |= dict.fromkeys((COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE), MAX_DEFLATION)


def check_segments(series: Any, file_size: int) -> None:
    """Refuse a header that claims more than the file can hold."""
    page = series.keyframe
    if series.dataoffset is not None:
        check_length(series.dataoffset + series.nbytes, file_size)
        return
    if len(page.dataoffsets) < math.prod(page.chunked):
        raise damaged(f"its size needs {math.prod(page.chunked):,} strips or tiles, and it has {len(page.dataoffsets)}")
    if page.compression in EXPANSION and all(page.databytecounts) and not page.is_subsampled:
        check_length(page.size * np.min(page.bitspersample).item() // 8, file_size * EXPANSION[page.compression])
    for each in series:
        if each is None:
            raise damaged("some of the pages that its header lists are missing")
        check_length(int(np.add(each.dataoffsets, each.databytecounts).max()), file_size)


class Segments:
    """The layout of a series. Each page is (separate samples, depth, rows, columns, interleaved samples)."""

    def __init__(self, path: Path, series: Any) -> None:
        page = series.keyframe
        self._path, self._page = path, page
        self._shape, self._dtype, self._offset = series.shape, series.dtype, series.dataoffset
        self._stored_dtype = series.dtype.newbyteorder(page.parent.byteorder)
        rows, columns, samples = page.shaped[2:]
        if page.is_tiled:
            segment, self._group = (page.tiledepth, page.tilelength, page.tilewidth), 1
        else:
            segment = (1, page.rowsperstrip, columns)
            self._group = max(1, min(CHUNK // byte_count((*segment, samples), self._dtype), -(-rows // segment[1])))
        self._page_chunk = (1, segment[0], segment[1] * self._group, segment[2], samples)
        self._run = 1 if page.is_tiled else -(-rows // segment[1])  # segments that follow each other down a plane
        self._chunk = _spread(self._page_chunk, page.shaped, series.shape)
        self._plain = (page.compression, page.predictor, page.fillorder) == (COMPRESSION.NONE, 1, 1)
        self._plain &= page.bitspersample == 8 * self._dtype.itemsize
        self.memory = 0 if self._offset is not None else IN_FLIGHT * byte_count(self._page_chunk, self._dtype)
        if self._offset is None:
            self._decode = page.decode
            self._places = np.array([(each.dataoffsets, each.databytecounts) for each in series])
            self._tables = [each.jpegtables for each in series]
            if self._plain and self._group == 1:
                self.memory = 0

    @classmethod
    def of(cls, path: Path, series: Any) -> "Segments | None":
        """Describe a series' segments. Returns None for the rare series whose axes cut across its pages."""
        segments = cls(path, series)
        return segments if segments._chunk or segments._offset is not None else None

    def open(self) -> WindowedArray:
        file = map_file(self._path)
        if self._offset is not None:
            return RawArray(file, self._offset, self._shape, self._stored_dtype)
        room = TILE_ROOM if self._page.is_tiled else None
        return ChunkedArray(self._shape, self._chunk, self._dtype, lambda number: self._load(file, number), room)

    def _load(self, file: MappedFile, number: int) -> Array | RawArray:
        run, position = divmod(number, -(-self._run // self._group))
        page, first = divmod(run * self._run + position * self._group, math.prod(self._page.chunked))
        count = min(self._group, self._run - position * self._group)
        offsets, lengths = self._places[page, :, first : first + count].tolist()
        if self._plain and count == 1 and lengths[0] >= byte_count(self._chunk, self._dtype):
            return RawArray(file, offsets[0], self._chunk, self._stored_dtype)
        chunk = np.zeros(self._page_chunk[1:], self._dtype)
        step = self._page_chunk[2] // self._group
        options = {"jpegtables": self._tables[page], "jpegheader": self._page.jpegheader}
        with self._path.open("rb") as stream:
            for part, (offset, length) in enumerate(zip(offsets, lengths, strict=True)):
                stream.seek(offset)
                if length:
                    values = self._decode(stream.read(length), first + part, **options)[0]
                    depth, rows, columns, _ = values.shape
                    chunk[:depth, part * step : part * step + rows, :columns] = values
        return chunk.reshape(self._chunk)


def _spread(chunk: tuple[int, ...], page: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    """A page's chunk on the axes of its series, whose last axes are the page's. Empty if they are not."""
    pending = [(length, step) for length, step in zip(page, chunk, strict=True) if length > 1]
    steps = [pending.pop()[1] if pending and pending[-1][0] == length else 1 for length in reversed(shape)]
    return () if pending or math.prod(steps) != math.prod(chunk) else tuple(reversed(steps))
