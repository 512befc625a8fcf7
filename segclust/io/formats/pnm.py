"""PBM, PGM and PPM, through OpenCV, which keeps 16-bit colour."""

import threading
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import PpmImagePlugin

from segclust.core.image import Array
from segclust.io.coding import picture_coding
from segclust.io.raster import Raster, byte_count, check_length, check_picture_size, damaged

_log_level = threading.Lock()


def read(path: Path) -> Raster:
    with PpmImagePlugin.PpmImageFile(path) as header:
        shape = (header.height, header.width, len(header.getbands()))
        # Pillow's decoder is given the file's largest value, unless that is just what the mode holds.
        arguments = header.tile[0].args
        deep = header.mode == "I" or (header.mode == "RGB" and isinstance(arguments, tuple) and arguments[1] > 255)
        start, text = header.tile[0].offset, header.tile[0].codec_name == "ppm_plain" and header.mode != "1"
        bits = 1 if header.mode == "1" else 16 if deep else 8
    dtype = np.dtype(np.uint16 if deep else np.uint8)
    check_picture_size(shape)
    check_length(shape[0] * shape[1] * shape[2] * bits // 8, path.stat().st_size)

    def decode() -> Array:
        data = path.read_bytes()
        if text:  # OpenCV stretches these to the full range, unless that is what they claim to have
            data = b"%s %d %d %d\n%s" % (data[:2], shape[1], shape[0], 2**bits - 1, data[start:])
        values = _decoded(data)
        if values is None:
            raise damaged("its pixels cannot be decoded")
        return cv2.cvtColor(values, cv2.COLOR_BGR2RGB) if values.ndim == 3 else values.reshape(shape)

    memory = 2 * byte_count(shape, dtype) + path.stat().st_size
    return Raster(shape, "YXS", dtype, decode, memory, coding=picture_coding(shape[2]), suffix=".png")


def _decoded(data: bytes) -> Array | None:
    """Decode with OpenCV. Returns None if that fails, which it would also log."""
    log: Any = getattr(cv2.utils, "logging", cv2)  # OpenCV 4 has it at the top
    with _log_level:
        level = log.getLogLevel()
        log.setLogLevel(0)
        try:
            return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        finally:
            log.setLogLevel(level)
