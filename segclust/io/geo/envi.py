"""ENVI: a text header beside raw data."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio

from segclust.io.files import whole_file, write_text
from segclust.io.geo.bands import read_bands
from segclust.io.geo.gdal import LONGEST_HEADER, gdal_file
from segclust.io.layout import Layout
from segclust.io.output_canvas import OutputCanvas
from segclust.io.pixel_size import scale_of
from segclust.io.raster import MAX_DEFLATION, BadFile, Raster, byte_count, check_length, raw_raster, with_samples
from segclust.io.suffixes import ENVI_DATA, HEADER_START, envi_data, envi_header, start_of, suffix

STREAMS = True
# GDAL passes over these entries, or drops them if they name a unit.
OWN_ENTRIES = re.compile(
    r"^[ \t]*(pixel size|x start|y start)[ \t]*=[ \t]*(\{[^}]*\}|\S+)", re.MULTILINE | re.IGNORECASE
)
PIXEL_SIZE = re.compile(r"\{([^,]+),([^,]+),\s*units\s*=\s*(\w+)", re.IGNORECASE)


def read(path: Path) -> Raster:
    header = path if suffix(path) == ".hdr" else envi_header(path) or path
    text = start_of(header, LONGEST_HEADER).decode("latin-1")
    if "ENVI" not in text[:HEADER_START].upper():
        raise BadFile("not the format of an ENVI header. If it is Analyze, convert it to .nii.")
    if re.search(r"(?i)file type\s*=\s*ENVI spectral library", text):
        raise BadFile("this is a spectral library, not an image. Leave it out.")
    data = _data_file(header) if path == header else path
    with gdal_file(data, "ENVI") as file:
        tags = {name.lower(): value for name, value in file.tags(ns="ENVI").items()}
        zipped = tags.get("file_compression", "0") != "0"
        offset = int(tags.get("header_offset", 0))
        size = offset + byte_count((file.count, *file.shape), np.dtype(file.dtypes[0]))
        check_length(size, data.stat().st_size * (MAX_DEFLATION if zipped else 1))  # GDAL would fill in zeros
        raster = read_bands(file, data, kept=_good_bands(tags.get("bbl"), file.count))
    if not zipped and not any("frame_offsets" in name for name in tags):  # a memory map is several times quicker
        stored = raster.dtype.newbyteorder(">" if tags.get("byte_order", "0") != "0" else "<")
        raster = with_samples(raster, raw_raster(data, offset, raster.shape, raster.axes, stored))
    entries = {name.lower(): value for name, value in OWN_ENTRIES.findall(text)}
    if re.search(r"(?i)map info\s*=\s*\{\s*arbitrary(?![^}]*units)", text):  # GDAL takes that for metres
        raster = replace(raster, scale=None)
    if raster.affine is None and (match := PIXEL_SIZE.match(entries.get("pixel size", ""))):
        raster = replace(raster, scale=scale_of(match[3], float(match[1]), float(match[2])))
    return replace(raster, header=entries, suffix=".hdr", files=(header, *raster.files))


def _data_file(header: Path) -> Path:
    found = envi_data(header)
    if not found:
        raise BadFile(f"its data file is missing. Put {header.stem}.img beside it, or name the data file itself.")
    if len(found) > 1:
        raise BadFile(f"{found[0].name} and {found[1].name} could each be its data. Name the one that is meant.")
    return found[0]


def _good_bands(listed: str | None, count: int) -> list[int] | None:
    if listed is None:
        return None
    flags = np.array(listed.strip("{} ,").split(","), float)
    if len(flags) != count or not flags.any():
        raise BadFile(
            f"its bad band list keeps {np.count_nonzero(flags)} of {len(flags)} for {count} bands. Correct bbl."
        )
    return np.flatnonzero(flags).tolist()


def layout(canvas: OutputCanvas, spatial: Layout) -> Layout | None:
    fits = len(spatial.axes) == 2 and canvas.dtype.char not in "blLqQ"
    return spatial.with_axis("S", canvas.channels, 2) if fits else None


def write(canvas: OutputCanvas) -> None:
    """GDAL writes the header. The data are written here, where a full disk cannot go unnoticed."""
    (height, width, count), source = canvas.layout.shape, canvas.source.raster
    options = {"height": height, "width": width, "count": count, "dtype": canvas.dtype, "nodata": canvas.nodata}
    options |= source.place.profile if source.place else {}
    with whole_file(canvas.path.with_suffix(ENVI_DATA)) as draft:
        try:
            with rasterio.Env(GDAL_PAM_ENABLED=False):
                rasterio.open(draft.absolute(), "w", driver="ENVI", interleave="bip", **options).close()
            text = draft.with_suffix(".hdr").read_text("utf-8")
        finally:
            draft.with_suffix(".hdr").unlink(missing_ok=True)
        with draft.open("wb") as file:
            canvas.copy_to(file)
        entries = source.header if source.suffix == ".hdr" else {}
        text = text.replace(str(draft.absolute()), canvas.path.stem.translate({ord(brace): "_" for brace in "{}"}))
        write_text(canvas.path, text + "".join(f"{name} = {value}\n" for name, value in entries.items()))
