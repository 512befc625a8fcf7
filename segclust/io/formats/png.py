"""PNG, of every depth."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib

from segclust.core.image import Array
from segclust.io.coding import picture_coding
from segclust.io.files import write_bytes
from segclust.io.layout import Layout
from segclust.io.output_canvas import OutputCanvas
from segclust.io.raster import MAX_DEFLATION, Raster, byte_count, check_length, check_picture_size, damaged

STREAMS = False

SIGNATURE = b"\x89PNG\r\n\x1a\n"
SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
GREY, RGB, PALETTE = 0, 2, 3
UP = 2  # the filter that stores a row's difference from the one above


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
    raster = Raster(shape, "YXS", dtype, decode, memory, coding=picture_coding(shape[2]), suffix=".png")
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


def layout(canvas: OutputCanvas, spatial: Layout) -> Layout | None:
    if len(spatial.axes) > 2 or canvas.dtype.char not in "BH" or (canvas.channels > 1 and not canvas.colour):
        return None
    return spatial.with_axis("S", 3, 2) if canvas.colour else spatial


def write(canvas: OutputCanvas) -> None:
    write_bytes(canvas.path, png_bytes(canvas.whole()))


def png_bytes(pixels: Array, palette: Array | None = None, comment: bytes = b"") -> bytes:
    """Grey or RGB `pixels` of 8 or 16 bits, or 8-bit indices into a `palette` of (entries, 3) bytes.

    OpenCV and imagecodecs cannot write a palette, and Pillow takes longer to load than a small job to run.
    """
    height, width = pixels.shape[:2]
    kind = RGB if pixels.ndim == 3 else GREY if palette is None else PALETTE
    stored = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).view(np.uint8).reshape(height, -1)
    # A row mostly repeats the one above, so its differences are runs of zeros: quick to code, and small.
    rows: Any = np.empty((height, 1 + stored.shape[1]), np.uint8)
    rows[:, 0], rows[0, 1:] = UP, stored[0]
    np.subtract(stored[1:], stored[:-1], out=rows[1:, 1:])
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, kind, 0, 0, 0))]
    chunks += [(b"tEXt", b"Comment\0" + comment)] if comment else []
    chunks += [(b"PLTE", palette.tobytes())] if palette is not None and kind == PALETTE else []
    chunks += [(b"IDAT", isal_zlib.compress(rows, 1)), (b"IEND", b"")]
    parts = [SIGNATURE]
    for name, data in chunks:
        parts += [struct.pack(">I", len(data)), name, data, isal_zlib.crc32(data, isal_zlib.crc32(name)).to_bytes(4)]
    return b"".join(parts)
