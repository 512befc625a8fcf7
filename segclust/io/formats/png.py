"""PNG, of every depth."""

import struct
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from segclust.core.image import Array
from segclust.io.coding import picture_coding
from segclust.io.files import write_bytes
from segclust.io.layout import Layout
from segclust.io.raster import MAX_DEFLATION, Raster, byte_count, check_length, check_picture_size, damaged

if TYPE_CHECKING:
    from segclust.io.output import Output

SIGNATURE = b"\x89PNG\r\n\x1a\n"
SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
PALETTE = 3


def read(path: Path) -> Raster:
    if (chunks := _header_chunks(path)) is None:  # browsers save JPEG and WebP under this suffix too
        from segclust.io.formats import pictures

        return pictures.read(path)
    width, height, bits, colour_type = struct.unpack(">IIBB", chunks[b"IHDR"][:10])
    check_picture_size((height, width))
    check_length(height * width * SAMPLES[colour_type] * bits // 8, path.stat().st_size * MAX_DEFLATION)
    if colour_type == PALETTE:  # libpng would give colours, and label maps need the indices
        from segclust.io.formats import pictures

        return pictures.read(path)

    def decode() -> Array:
        import imagecodecs

        return imagecodecs.png_decode(path.read_bytes()).reshape(shape)

    shape = (height, width, SAMPLES[colour_type] + (b"tRNS" in chunks and colour_type in (0, 2)))
    dtype = np.dtype(np.uint16 if bits == 16 else np.uint8)
    memory = byte_count(shape, dtype) + path.stat().st_size
    raster = Raster(shape, "YXS", dtype, decode, memory, coding=picture_coding(shape[2]))
    if b"eXIf" in chunks:
        from segclust.io.formats import pictures

        return pictures.upright(raster, chunks[b"eXIf"])
    return raster


def _header_chunks(path: Path) -> dict[bytes, bytes] | None:
    """The chunks that decide the decoded shape, which must be known before anything is allocated. None if no PNG."""
    chunks: dict[bytes, bytes] = {}
    with path.open("rb") as file:
        if file.read(len(SIGNATURE)) != SIGNATURE:
            return None
        while len(start := file.read(8)) == 8:
            length, name = struct.unpack(">I4s", start)
            if name == b"IDAT":
                return chunks
            end = file.tell() + length + 4  # past the checksum
            if name in (b"IHDR", b"tRNS", b"eXIf"):
                chunks[name] = file.read(length)
            file.seek(end)
    raise damaged("it ends before its pixels")


def layout(output: "Output", spatial: Layout) -> Layout:
    return spatial.with_axis("S", 3, 2) if output.colour else spatial


def write(output: "Output") -> None:
    import cv2

    values = output.whole()
    if values.ndim == 3:
        values = cv2.cvtColor(values, cv2.COLOR_RGB2BGR)
    # A row of labels mostly repeats the one above, so its differences are runs of zeros: quick to code, and small.
    options = [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP]
    options += [cv2.IMWRITE_PNG_COMPRESSION, 1, cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_RLE]
    write_bytes(output.path, cv2.imencode(".png", values, options)[1].data)
