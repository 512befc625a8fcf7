"""GeoTIFF and JPEG 2000, and the sidecars of other pictures."""

import os
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import tifffile

from segclust.io.files import whole_file
from segclust.io.formats.tiff_encoding import deflated, tile_side
from segclust.io.geo.bands import BAND_AXIS, described, read_bands
from segclust.io.geo.gdal import gdal_file
from segclust.io.layout import Layout
from segclust.io.output_canvas import OutputCanvas
from segclust.io.raster import MAX_EXPANSION, Raster, check_length
from segclust.io.sidecars import appended_sidecars, sidecar_names
from segclust.io.suffixes import gdal_driver

STREAMS = True
LARGE = 16 << 20  # bytes from which an output is tiled


def read(path: Path) -> Raster:
    with gdal_file(path, gdal_driver(path)) as file:
        if file.driver != "GTiff":  # whose strips and tiles have been checked already
            check_length(file.count * file.height * file.width, path.stat().st_size * MAX_EXPANSION)
        return read_bands(file, path)


def with_sidecars(raster: Raster, path: Path) -> Raster:
    """A picture that another library decodes, with all else that GDAL knows of it."""
    with gdal_file(path, raster.driver or gdal_driver(path)) as file:
        stored = raster.unturned or raster  # a world file places the pixels as they are stored
        bands = np.arange(file.count)[slice(None) if stored.coding.bands is None else slice(stored.coding.alpha)]
        known = described(stored, file, path, bands.tolist() if not stored.coding.inks else [0])
    if raster.unturned and not (known.place or known.mask):
        return replace(raster, coding=known.coding, files=known.files)
    return known


def layout(canvas: OutputCanvas, spatial: Layout) -> Layout:
    """A GIS shows only a TIFF's first page, so slices and time points are bands."""
    plane = spatial.only("YX")
    if plane == spatial:
        return spatial.with_axis("S", canvas.channels, 2)
    bands = spatial.only("TZ").with_axis("S", canvas.channels, len(spatial.axes) - 2)
    return Layout(bands.axes + plane.axes, bands.shape + plane.shape)


def write(canvas: OutputCanvas) -> None:
    """GDAL writes the tags, and the workers compress the pixels."""
    axes = canvas.layout.axes
    planar, count = not axes.endswith("S"), canvas.layout.count("TZS")
    height, width = canvas.layout.only("YX").shape
    side = tile_side(1 if planar else count)
    options: dict[str, Any] = {"compress": "deflate", "bigtiff": "if_safer", "sparse_ok": True}
    options |= {"interleave": "band" if planar else "pixel"}
    options |= {"photometric": "rgb" if canvas.colour and not planar else "minisblack"}
    if canvas.source.raster.place.tiled or canvas.size > LARGE:
        options |= {"tiled": True, "blockxsize": side, "blockysize": side}
    if coloured := canvas.colours and count == 1 and canvas.dtype.char in "BH":
        options["photometric"] = "palette"
    options |= {"height": height, "width": width, "count": count, "dtype": canvas.dtype, "nodata": canvas.nodata}
    # In memory, because GDAL only logs that a disk is full.
    with rasterio.Env(GDAL_PAM_ENABLED=False), rasterio.MemoryFile() as tags, whole_file(canvas.path) as draft:
        with tags.open(driver="GTiff", **canvas.source.raster.place.profile, **options) as file:
            if coloured:
                file.update_tags(CONTENT="labels")  # so the colours are only for display
                file.write_colormap(1, {0: (0, 0, 0)} | dict(canvas.colours))
            if planar and len(axes) == 4 and canvas.channels == 1:
                file.update_tags(**{BAND_AXIS: axes[0]})
        draft.write_bytes(tags.read())
        _fill(draft, canvas)


def _fill(path: Path, canvas: OutputCanvas) -> None:
    """Append the tiles or strips to a TIFF that has none, and enter them in its tags."""
    with tifffile.TiffFile(path, mode="r+") as tiff:
        page, file, offsets, lengths = tiff.pages.first, tiff.filehandle, [], []
        kind, rows = ("Tile", page.tilelength) if page.is_tiled else ("Strip", page.rowsperstrip)
        file.seek(0, os.SEEK_END)
        with closing(deflated(canvas, rows, page.tilewidth or page.imagewidth, page.is_tiled)) as segments:
            for segment in segments:
                offsets.append(file.tell())
                lengths.append(file.write(segment))
        for name, values in (("Offsets", offsets), ("ByteCounts", lengths)):
            page.tags[kind + name].overwrite(values, dtype="Q" if tiff.is_bigtiff else "I")
        file.flush()


def sidecars(canvas: OutputCanvas) -> dict[Path, bytes]:
    """The files that must lie beside the output, with their contents. GDAL shows which, on a picture of one pixel."""
    place, driver = canvas.source.raster.place, gdal_driver(canvas.path)
    found = {sidecar_names(canvas.path)[kind][0]: file.read_bytes() for kind, file in place.sidecars.items()}
    if driver == "PNG" and found and not any(place.profile.get(key) for key in ("crs", "rpcs")):
        return found
    with tempfile.TemporaryDirectory() as folder, rasterio.Env(GDAL_PAM_ENABLED=True):
        trial = Path(folder, "trial")
        rasterio.open(trial, "w", driver=driver, width=1, height=1, count=1, dtype="uint8", **place.profile).close()
        if (auxiliary := appended_sidecars(trial)[0]).exists():
            found[appended_sidecars(canvas.path)[0]] = auxiliary.read_bytes()
    return found
