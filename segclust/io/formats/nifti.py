"""NIfTI-1 and NIfTI-2, with the axes in nibabel's order: x, y, z, time, channels."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import nibabel

from segclust.core.image import Array
from segclust.io.coding import Coding, picture_coding, rescaling
from segclust.io.files import whole_file
from segclust.io.layout import CHANNEL, UNUSED, Layout
from segclust.io.pixel_size import scale_of
from segclust.io.raster import MAX_DEFLATION, Raster, byte_count, check_length, raw_raster

if TYPE_CHECKING:
    from segclust.io.output import Output

logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)  # it prints each header field that it mends


def read(path: Path) -> Raster:
    image: Any = nibabel.load(path, mmap=False)
    stored = image.dataobj
    shape, dtype = tuple(map(int, stored.shape)), stored.dtype
    axes = "XYZTCQQ"[: len(shape)]
    coding = Coding(rescale=rescaling(float(stored.slope), float(stored.inter)))
    if dtype.names:  # RGB or RGBA, whose samples vary fastest
        shape, axes, coding = (len(dtype), *shape), "S" + axes, picture_coding(len(dtype))
        dtype = dtype[0]

    def decode() -> Array:
        return stored.get_unscaled().ravel("F").view(dtype).reshape(shape, order="F")

    if path.suffix.lower() == ".gz":
        check_length(byte_count(shape, dtype), path.stat().st_size * MAX_DEFLATION)
        raster = Raster(shape, axes, dtype, decode, 2 * byte_count(shape, dtype))
    else:
        raster = raw_raster(path, stored.offset, shape, axes, dtype, fortran=True)
    unit = image.header.get_xyzt_units()[0]
    # Much software leaves the unit unset, and all of it means millimetres. Sizes are stored as float32.
    sizes = [float(str(size)) for size in image.header.get_zooms()[:3]]
    scale = scale_of("mm" if unit == "unknown" else unit, *sizes)
    placed = image.header["qform_code"] or image.header["sform_code"]
    return replace(raster, coding=coding, scale=scale, affine=image.affine[:3] if placed else None, header=image)


def layout(output: "Output", spatial: Layout) -> Layout:
    """The source's own axes, even those of length 1. Channels come after space and time."""
    source = output.source.layout
    if output.channels == 1 and source.count(CHANNEL) == 1:
        return source
    volume = spatial if len(output.source.shape) == 3 else source.only("TZYX" + UNUSED)
    if len(volume.axes) == 2:
        volume = volume.with_axis(UNUSED, 1, 2)
    return volume if output.channels == 1 else volume.with_axis("C", output.channels, len(volume.axes))


def write(output: "Output") -> None:
    source = output.source.raster.header
    image = type(source)(output.whole(), source.affine, source.header, dtype=output.dtype)
    image.header["cal_min"] = image.header["cal_max"] = 0  # the scan's display range would hide the labels
    image.header.set_intent("none")
    image.header.extensions.clear()  # they describe the scan's own values
    with whole_file(output.path) as draft:
        image.to_file_map(image.make_file_map({"image": str(draft)}))
