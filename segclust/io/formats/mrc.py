"""MRC, of electron microscopy."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np
from mrcfile import utils

from segclust.io.files import whole_file
from segclust.io.layout import Layout
from segclust.io.output_canvas import OutputCanvas
from segclust.io.pixel_size import scale_of
from segclust.io.raster import Raster, damaged, raw_raster
from segclust.io.suffixes import suffix

STREAMS = False
IMOD, IMOD_STAMP = 1146047817, slice(152, 160)  # then a flag that says whether its bytes are signed
GEOMETRY = ("nxstart", "nystart", "nzstart", "mx", "my", "mz", "cella", "cellb", "mapc", "mapr", "maps", "origin")


def read(path: Path) -> Raster:
    with mrcfile.open(path, header_only=True, permissive=True) as file:
        header = file.header
    shape, dtype = tuple(map(int, utils.data_shape_from_header(header))), utils.data_dtype_from_header(header)
    if min(shape) < 1 or header.nsymbt < 0:
        raise damaged("its sizes are not positive")
    stamp, flags = np.frombuffer(header.tobytes()[IMOD_STAMP], header.nx.dtype)
    if header.mode == 0 and stamp == IMOD and not flags & 1:
        dtype = np.dtype(np.uint8)
    # The standard gives a stack of images space group 0, but RELION and older IMOD give that to volumes too.
    is_stack = len(shape) == 3 and (suffix(path) == ".mrcs" or (header.ispg == 0 and header.mz <= 1))
    axes = "TYX" if is_stack else "TZYX"
    raster = raw_raster(path, header.nbytes + int(header.nsymbt), shape, axes[-len(shape) :], dtype)
    sizes = [float(f"{header.cella[axis] / count:.6g}") if (count := header[f"m{axis}"]) else None for axis in "xyz"]
    order = [int(header.mapc), int(header.mapr), int(header.maps)]  # which of x, y and z each stored axis is
    width, height, depth = (sizes[axis - 1] for axis in (order if sorted(order) == [1, 2, 3] else (1, 2, 3)))
    scale = scale_of("A", width, height, depth if len(shape) > 2 else None)
    return replace(raster, scale=scale, header=header, suffix=".mrcs" if suffix(path) == ".mrcs" else ".mrc")


def layout(canvas: OutputCanvas, spatial: Layout) -> Layout | None:
    return spatial if canvas.channels == 1 and canvas.dtype.char in "bBhHf" else None


def write(canvas: OutputCanvas) -> None:
    source, axes = canvas.source, canvas.layout.axes
    with whole_file(canvas.path) as draft, mrcfile.new(draft, canvas.whole()) as file:
        header: Any = file.header
        if len(axes) == 3 and "T" in axes:
            file.set_image_stack()
        if source.suffix.startswith(".mrc"):
            for name in GEOMETRY:
                header[name] = source.raster.header[name]
        if source.scale and (source.scale != source.raster.scale or not source.suffix.startswith(".mrc")):
            file.voxel_size = tuple(source.scale.to("A").sizes.get(axis, 0) for axis in "XYZ")
        header.label, header.nlabl = b"", 0  # the library's own holds the time
