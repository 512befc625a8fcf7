"""A folder of slices as one volume."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from segclust.core.errors import SegclustError, size_text
from segclust.core.image import Array
from segclust.io.coding import Coding
from segclust.io.formats.dicom_series import Placement, in_depth_order
from segclust.io.pixel_size import PixelSize
from segclust.io.raster import SMALL, STREAMING_MEMORY, BadFile, Raster, Samples, byte_count
from segclust.io.streaming.chunks import ChunkedArray
from segclust.io.suffixes import natural_order

if TYPE_CHECKING:
    from segclust.io.source import Source


def read(paths: tuple[Path, ...], open_slice: Callable[[Path], "Source"]) -> Raster:
    slices = [open_slice(path) for path in sorted(paths, key=natural_order)]
    _check_alike(slices)
    first = slices[0]
    scale, notes = first.scale, tuple(dict.fromkeys(note for each in slices for note in each.warnings))
    if all(isinstance(each.raster.header, Placement) for each in slices):
        slices, scale, more_notes = _by_position(slices)
        notes += more_notes
    dtype = np.result_type(*{each.dtype for each in slices})
    gaps = any(_may_have_gaps(each) for each in slices)  # they travel as one more sample
    shape = (len(slices), *first.shape, first.channels + gaps)

    def load(number: int) -> Array:
        block = slices[number].frames[0].read_all()
        slices[number].release()
        if not gaps:
            return block.values[None].astype(dtype, copy=False)
        valid = np.ones(first.shape, bool) if block.valid is None else block.valid
        return np.concatenate([block.values, valid[..., None]], axis=-1, dtype=dtype)[None]

    def open_samples() -> Samples:
        if byte_count(shape, dtype) > SMALL:
            return ChunkedArray(shape, (1, *shape[1:]), dtype, load)
        return np.concatenate([load(number) for number in range(len(slices))])

    coding = Coding(colour=first.colour)
    if gaps:
        coding = replace(coding, bands=slice(first.channels), alpha=first.channels)
    memory = min(2 * byte_count(shape, dtype), STREAMING_MEMORY) + 2 * max(each.memory for each in slices)
    others = tuple(file for each in slices for file in each.raster.other_files)
    return replace(
        first.raster,
        shape=shape,
        axes=f"Z{first.axes}S",
        dtype=dtype,
        open=open_samples,
        memory=memory,
        streams=True,
        coding=coding,
        scale=scale,
        mask=None,
        as_pages=None,
        other_files=others,
        warnings=notes,
    )


def _may_have_gaps(source: "Source") -> bool:
    coding = source.coding
    return any(part is not None for part in (coding.alpha, coding.palette_alpha, coding.nodata, source.raster.mask))


def _by_position(slices: list["Source"]) -> tuple[list["Source"], PixelSize | None, tuple[str, ...]]:
    placements = [each.raster.header for each in slices]
    if (series := len({placement.series for placement in placements})) > 1:
        raise BadFile(f"its DICOM files belong to {series} series. Put each series in a folder of its own.")
    order, step, notes = in_depth_order(placements)
    scale = slices[0].scale
    if scale and step:
        scale = PixelSize(scale.sizes | {"Z": step}, scale.unit)
    return [slices[number] for number in order], scale, notes


def _check_alike(slices: list["Source"]) -> None:
    for each in slices:
        if len(each.shape) > 2 or each.layout.count("T") > 1:
            raise SegclustError(f"{each.path}: this file holds several slices itself. Segment it without --stack.")
        if _description(each) != _description(slices[0]):
            raise SegclustError(
                f"{each.path}: this slice is {_description(each)} but {slices[0].path.name} is "
                f"{_description(slices[0])}. Keep only the slices of one volume in the folder."
            )


def _description(source: "Source") -> str:
    # A DICOM slice's type depends on its own slope, while its units do not.
    depth = "DICOM" if isinstance(source.raster.header, Placement) else source.dtype
    return f"{size_text(source.shape)} ({source.channels}-channel {depth})"
