"""NIfTI-1 and NIfTI-2, with the axes in nibabel's order: x, y, z, time, channels."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip

from segclust.core.image import Array
from segclust.io.coding import Coding, picture_coding, rescaling
from segclust.io.dataset import Dataset
from segclust.io.files import whole_file
from segclust.io.layout import CHANNEL, UNUSED, Layout
from segclust.io.output_canvas import OutputCanvas
from segclust.io.pixel_size import METRES, grid_sizes, scale_of
from segclust.io.raster import MAX_DEFLATION, Raster, byte_count, check_length, raw_raster
from segclust.io.suffixes import suffix
from segclust.io.time_step import time_step_of

STREAMS = True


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
    header = image.header
    placed = header["qform_code"] or header["sform_code"]
    # Viewers go by the affine, which need not agree with pixdim. Sizes are stored as float32.
    sizes = grid_sizes(image.affine[:3, :3]) if header["sform_code"] else header.get_zooms()[:3]
    sizes = [float(f"{size:.6g}") for size in sizes[: len(stored.shape)]]
    unit = header.get_xyzt_units()[0]
    if unit == "unknown" and (placed or set(sizes) != {1}):  # much software leaves it unset, and means millimetres
        unit = "mm"
    scale, affine = scale_of(unit, *sizes), image.affine[:3] if placed else None
    step = time_step_of(header["pixdim"][4], header.get_xyzt_units()[1])
    return replace(raster, coding=coding, scale=scale, time_step=step, affine=affine, header=image, suffix=suffix(path))


def layout(canvas: OutputCanvas, spatial: Layout) -> Layout:
    """Channels come after space and time. A NIfTI source's own axes are kept, even those of length 1."""
    source = canvas.source
    if not source.raster.axes.lstrip("S").startswith("XY"):
        volume = spatial.filled("XYZT" if "T" in spatial.axes else "XYZ")
    elif canvas.channels == 1 and source.layout.count(CHANNEL) == 1:
        volume = source.layout
    else:
        volume = spatial if len(source.shape) == 3 else source.layout.only("TZYX" + UNUSED)
        volume = volume.with_axis(UNUSED, 1, 2) if len(volume.axes) == 2 else volume
    return (volume if canvas.channels == 1 else volume.with_axis("C", canvas.channels, len(volume.axes))).reversed()


def write(canvas: OutputCanvas) -> None:
    shaped, source = np.broadcast_to(np.zeros((), canvas.dtype), canvas.layout.shape[::-1]), canvas.source.raster.header
    if isinstance(source, nibabel.Nifti1Image):
        image = type(source)(shaped, source.affine, source.header.as_byteswapped("="), dtype=canvas.dtype)
    else:
        image = _placed(shaped, canvas.source)
    header = image.header
    header["cal_min"] = header["cal_max"] = 0  # the scan's display range would hide the labels
    header.set_intent("none")
    header.extensions.clear()  # they describe the scan's own values
    header.set_slope_inter(1, 0)
    header.set_data_offset(0)  # straight after the header
    with whole_file(canvas.path) as draft, draft.open("wb") as raw:
        file: Any = igzip.IGzipFile("", "wb", 1, raw, mtime=0) if draft.suffix.lower() == ".gz" else raw
        with file:
            header.write_to(file)
            canvas.copy_to(file)


def _placed(values: Array, source: Dataset) -> Any:
    """An image with the geometry of a source in another format."""
    kind = nibabel.Nifti1Image if max(values.shape) < 2**15 else nibabel.Nifti2Image
    image, scale, affine = kind(values, None, dtype=values.dtype), source.scale, source.raster.affine
    if scale and source.spacing:
        unit = "um" if METRES[scale.unit] < METRES["mm"] else "mm"
        sizes = scale.to(unit).sizes
        image.header["pixdim"][1:4] = [sizes.get(axis, 1) for axis in "XYZ"]
        image.header.set_xyzt_units("micron" if unit == "um" else unit)
        factor = METRES[(source.raster.scale or scale).unit] / METRES[unit]
        if affine is not None and len(affine) == 3:
            sform = np.vstack([affine * factor, (0, 0, 0, 1)])
            # A qform cannot be skewed, so it gets the upright grid that ITK gives a scan with a tilted gantry.
            turn, skew = np.linalg.qr(sform[:3, :3])
            steps = np.sign(skew.diagonal()) * np.linalg.norm(skew, axis=0)
            image.set_qform(nibabel.affines.from_matvec(turn * steps, sform[:3, 3]), "scanner")
            image.set_sform(sform, "scanner")
    return image
