"""JPEG, BMP, GIF, WebP and palette PNG, through Pillow."""

import struct
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile

from segclust.core.image import Array
from segclust.io.coding import Coding, palette_coding, picture_coding
from segclust.io.raster import BadFile, Raster, byte_count, check_length, check_picture_size, damaged

FORMATS = (JpegImageFile, PngImageFile, BmpImageFile, GifImageFile, WebPImageFile)
MAX_EXPANSION = 1 << 14  # pixels a byte; a blank one-bit PNG reaches half of this
COPIES = 3  # Pillow's image, its bytes and the array
_LIMIT_LOCK = threading.Lock()
# EXIF orientation: whether to swap rows and columns, then the steps through rows and through columns
ORIENTATIONS = {
    2: (0, 1, -1),
    3: (0, -1, -1),
    4: (0, -1, 1),
    5: (1, 1, 1),
    6: (1, 1, -1),
    7: (1, -1, -1),
    8: (1, -1, 1),
}


def read(path: Path) -> Raster:
    with _open(path) as header:
        check_picture_size((header.height, header.width))
        if header.format != "WEBP":  # which has no such bound, and cannot be large
            check_length(header.height * header.width, path.stat().st_size * MAX_EXPANSION)
        mode = _mode(header)
        shape = (header.height, header.width, Image.getmodebands(mode))
        coding = _palette(header) if mode == "P" else picture_coding(shape[2])
        lossy = header.format == "JPEG"
        animated = getattr(header, "is_animated", False)
        driver, exif = header.format, header.info.get("exif")

    def decode() -> Array:
        with _open(path) as picture:
            return np.asarray(picture if picture.mode == mode else picture.convert(mode)).reshape(shape)

    dtype = np.dtype(np.uint8)
    notes = ("only the first frame of the animation is read",) if animated else ()
    memory = COPIES * byte_count(shape, dtype)
    raster = Raster(
        shape, "YXS", dtype, decode, memory, coding=coding, suffix=".png", driver=driver, lossy=lossy, warnings=notes
    )
    return upright(raster, exif) if exif else raster


def upright(raster: Raster, exif: bytes) -> Raster:
    """`raster` turned and mirrored as its EXIF data ask."""
    tags = Image.Exif()
    try:
        tags.load(exif)
    except (SyntaxError, ValueError, struct.error):
        return raster  # viewers, too, show a picture with unreadable EXIF data as it is stored
    if (orientation := tags.get(ExifTags.Base.Orientation)) not in ORIENTATIONS:
        return raster
    swap, row_step, column_step = ORIENTATIONS[orientation]
    order = (1, 0, 2) if swap else (0, 1, 2)

    def decode() -> Array:
        return np.ascontiguousarray(np.transpose(np.asarray(raster.open()), order)[::row_step, ::column_step])

    memory = max(raster.memory, 2 * byte_count(raster.shape, raster.dtype))
    return replace(
        raster, shape=tuple(raster.shape[axis] for axis in order), open=decode, memory=memory, unturned=raster
    )


def _open(path: Path) -> Image.Image:
    """Open a picture with Pillow.

    `Image.open` would apply Pillow's limit on pixels, which is below what some cameras take. We have our own.
    """
    for picture_file in FORMATS:
        try:
            return picture_file(path)
        except SyntaxError:  # Pillow's word for another format
            continue
        except Image.DecompressionBombError as error:
            if picture_file is JpegImageFile:
                return _open_large_jpeg(path)
            raise BadFile(
                f"its header claims more pixels than Pillow decodes as {picture_file.format}. "
                "If the size is right, save it as a tiled TIFF."
            ) from error
    raise damaged("no picture's header")


def _open_large_jpeg(path: Path) -> Image.Image:
    """Pillow applies its limit within a JPEG's header too, so lift it for as long as that takes to parse."""
    with _LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return JpegImageFile(path)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _mode(header: Image.Image) -> str:
    if header.mode == "P":
        return "P"
    if header.mode.startswith("I"):
        raise BadFile("this is a 16-bit PNG under another suffix. Rename it to end in .png.")
    mode = "L" if header.mode in ("1", "L", "LA") else "RGB"
    return mode + "A" if header.has_transparency_data else mode


def _palette(header: Image.Image) -> Coding:
    assert header.palette is not None
    swatch = Image.frombytes("P", (256, 1), bytes(range(256)))  # spares decoding the picture to ask for its colours
    swatch.putpalette(header.palette.palette, header.palette.rawmode or header.palette.mode)
    swatch.info = header.info
    entries = np.asarray(swatch.convert("RGBA"))[0]
    return palette_coding(entries[:, :3], entries[:, 3] if header.has_transparency_data else None)
