"""NumPy's .npy files."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from segclust.io.files import whole_file
from segclust.io.layout import Layout
from segclust.io.raster import Raster, raw_raster

if TYPE_CHECKING:
    from segclust.io.output import Output


def read(path: Path) -> Raster:
    mapped = np.lib.format.open_memmap(path, mode="r")  # reads only the header, and never a pickle
    axes = "YX" if mapped.ndim == 2 else "Q" * mapped.ndim
    return raw_raster(path, mapped.offset, mapped.shape, axes, mapped.dtype, fortran=mapped.flags.fnc)


def layout(output: "Output", spatial: Layout) -> Layout:
    """Channels go where the source has its own, or else last."""
    if output.channels == 1:
        return spatial
    position = output.source.layout.only("TZYXC").axes.find("C")
    return spatial.with_axis("C", output.channels, position if position >= 0 else len(spatial.axes))


def write(output: "Output") -> None:
    header = {"descr": output.dtype.str, "fortran_order": False, "shape": output.layout.shape}
    with whole_file(output.path) as draft, draft.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        output.copy_to(file)
