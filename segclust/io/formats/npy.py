"""NumPy's .npy files."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from segclust.io.files import whole_file
from segclust.io.layout import Layout
from segclust.io.output_canvas import OutputCanvas
from segclust.io.raster import Raster, raw_raster

STREAMS = True


def read(path: Path) -> Raster:
    mapped = np.lib.format.open_memmap(path, mode="r")  # reads only the header, and never a pickle
    axes = "YX" if mapped.ndim == 2 else "Q" * mapped.ndim
    raster = raw_raster(path, mapped.offset, mapped.shape, axes, mapped.dtype, fortran=mapped.flags.fnc)
    return replace(raster, suffix=".npy")


def layout(canvas: OutputCanvas, spatial: Layout) -> Layout:
    """Channels go where the source has its own, or else last."""
    if canvas.channels == 1:
        return spatial
    position = canvas.source.layout.only("TZYXC").axes.find("C")
    return spatial.with_axis("C", canvas.channels, position if position >= 0 else len(spatial.axes))


def write(canvas: OutputCanvas) -> None:
    header = {"descr": canvas.dtype.str, "fortran_order": False, "shape": canvas.layout.shape}
    with whole_file(canvas.path) as draft, draft.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        canvas.copy_to(file)
