"""A GDAL dataset as a raster: its samples, and what its metadata say of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags

from segclust.core.image import MAX_CHANNELS, Array, Window
from segclust.io.coding import Coding, palette_coding
from segclust.io.geo.gdal import gdal_file
from segclust.io.geo.place import placed
from segclust.io.raster import SMALL, STREAMING_MEMORY, BadFile, Raster, WindowedArray, byte_count
from segclust.io.streaming.chunks import IN_FLIGHT, TILE_ROOM, ChunkedArray

AXES = {"PIXEL": "YXS", "LINE": "YSX", "BAND": "SYX"}  # by interleave
BAND_AXIS = "SEGCLUST_BANDS"  # the tag with which our outputs say that their bands are slices or time points
RGB = [ColorInterp.red, ColorInterp.green, ColorInterp.blue]
CHUNK = 4 << 20  # blocks are decoded in groups of about this many bytes
PROBES, PROBE_SIDE, OPAQUE = 5, 128, 255


@dataclass(frozen=True)
class GdalArray:
    """Samples that GDAL reads on demand."""

    path: Path
    driver: str
    axes: str
    shape: tuple[int, ...]
    read: Callable[[Any, Any], Array]  # from the file and ranges of rows and columns to (bands, rows, columns)

    def __getitem__(self, window: Window) -> Array:
        cuts = dict(zip(self.axes, window, strict=True))
        spans = tuple(cuts[axis].indices(self.shape[self.axes.index(axis)])[:2] for axis in "YX")
        with gdal_file(self.path, self.driver) as file:
            values = self.read(file, spans)[cuts.get("S", slice(None))]
        return values.transpose(["SYX".index(axis) for axis in self.axes]) if "S" in cuts else values[0]


def read_bands(file: Any, path: Path, kept: Sequence[int] | None = None) -> Raster:
    """Read a file's bands. Only the bands `kept` hold values, if that is given."""
    if not 0 < file.count <= 2 * MAX_CHANNELS:
        raise BadFile(f"it has {file.count} bands, and segclust reads 1 to {MAX_CHANNELS}. Export the ones you need.")
    structure, types = file.tags(ns="IMAGE_STRUCTURE"), set(file.dtypes)
    dtype = np.result_type(*(name.replace("complex_int16", "complex64") for name in types))
    axes = AXES[structure.get("INTERLEAVE", "BAND")] if file.count > 1 else "YXS"

    def read(file: Any, spans: Any) -> Array:
        extent = (*(stop - start for start, stop in spans), file.count)
        values = np.empty(extent, dtype).transpose(2, 0, 1) if axes == "YXS" else np.empty(np.roll(extent, 1), dtype)
        if len(types) == 1:
            return file.read(window=spans, out=values)
        for band, plane in enumerate(values, 1):
            file.read(band, window=spans, out=plane)
        return values

    raster = _raster(file, path, axes, dtype, read)
    alphas = [band for band, kind in enumerate(file.colorinterp) if kind == ColorInterp.alpha][: file.count - 1]
    if alphas and _is_a_band(file):
        alphas = []
    bands = [band for band in (range(file.count) if kept is None else kept) if band not in alphas]
    coding = Coding(colour=[file.colorinterp[band] for band in bands] == RGB)
    if structure.get("MINISWHITE") == "YES":
        bits = int(file.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 8 * dtype.itemsize))
        coding = Coding(inverted={"f": 0, "i": -1}.get(dtype.kind, 2**bits - 1))
    elif file.colorinterp[0] == ColorInterp.palette and len(bands) == 1 and file.tags().get("CONTENT") != "labels":
        coding = palette_coding(np.array(list(file.colormap(1).values()), np.uint8)[:, :3])
    if len(bands) < file.count:
        chosen = slice(len(bands)) if bands[-1] < len(bands) else bands  # a slice is no copy
        premultiplied = bool(alphas) and file.tags(alphas[0] + 1, ns="IMAGE_STRUCTURE").get("ALPHA") == "PREMULTIPLIED"
        coding = replace(coding, bands=chosen, alpha=next(iter(alphas), None), premultiplied=premultiplied)
    names = file.descriptions
    raster = replace(raster, coding=coding, channel_names=tuple(names[band] or "" for band in bands))
    if (meaning := file.tags().get(BAND_AXIS)) in ("Z", "T"):
        raster = replace(raster, axes=axes.replace("S", meaning))
    return described(replace(raster, lossy="JPEG" in structure.get("COMPRESSION", "").split()), file, path, bands)


def described(raster: Raster, file: Any, path: Path, bands: Sequence[int]) -> Raster:
    """`raster`, whose values are these `bands` of `file`, with the nodata, scaling, mask and place that GDAL finds."""
    coding, stated = raster.coding, file.nodatavals
    nodata = {None if stated[band] is None or np.isnan(stated[band]) else stated[band] for band in bands}
    if len(nodata) == 1 and (value := next(iter(nodata))) is not None:
        coding = replace(coding, nodata=(value, value))
    slopes, intercepts = np.take(file.scales, bands), np.take(file.offsets, bands)
    if (slopes != 1).any() or intercepts.any():
        coding = replace(coding, rescale=(slopes, intercepts))
    flags = file.mask_flag_enums[0]
    if len(nodata) > 1 or (MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags):
        masked = [band + 1 for band in bands[: None if len(nodata) > 1 else 1]]

        def read(file: Any, spans: Any) -> Array:
            return file.read_masks(masked, window=spans).min(axis=0, keepdims=True)

        mask = _raster(file, path, "YX", np.dtype(np.uint8), read)
        raster = replace(raster, mask=mask, memory=raster.memory + mask.memory)
    return placed(replace(raster, coding=coding), file, path)


def _raster(file: Any, path: Path, axes: str, dtype: np.dtype, read: Callable[[Any, Any], Array]) -> Raster:
    lengths = {"Y": file.height, "X": file.width, "S": file.count if "S" in axes else 1}
    shape = tuple(lengths[axis] for axis in axes)
    windows, size = GdalArray(path, file.driver, axes, shape, read), byte_count(shape, dtype)
    if size <= SMALL:
        return Raster(shape, axes, dtype, lambda: windows[(slice(None),) * len(axes)], 3 * size)
    rows, columns = file.block_shapes[0]
    blocks = max(1, CHUNK // byte_count((rows, columns, lengths["S"]), dtype))
    across = min(round(blocks**0.5), -(-file.width // columns))
    sides = lengths | {"Y": min(rows * (blocks // across), file.height), "X": min(columns * across, file.width)}
    chunk = tuple(sides[axis] for axis in axes)

    def open_samples() -> WindowedArray:
        return ChunkedArray.of_windows(
            shape, chunk, dtype, windows.__getitem__, TILE_ROOM if columns < file.width else None
        )

    return Raster(shape, axes, dtype, open_samples, STREAMING_MEMORY + IN_FLIGHT * byte_count(chunk, dtype), True)


def _is_a_band(file: Any) -> bool:
    """GDAL tags the last of any four 8-bit bands as alpha unless told not to, be it near infrared.

    A true alpha is opaque wherever it is not clear. A band is mostly in between, and varies.
    """
    on_map = not file.transform.is_identity or file.gcps[0] or file.rpcs
    if file.dtypes != ("uint8",) * 4 or not on_map:
        return False
    corners = np.outer((np.arange(PROBES) + 0.5) / PROBES, np.subtract(file.shape, PROBE_SIDE).clip(0)).astype(int)
    probes = [file.read(4, window=((y, y + PROBE_SIDE), (x, x + PROBE_SIDE))).ravel() for y, x in corners]
    counts = np.bincount(np.concatenate(probes), minlength=OPAQUE + 1)
    return bool(counts[1:OPAQUE].sum() > counts[OPAQUE] and np.count_nonzero(counts[1:OPAQUE]) > 1)
