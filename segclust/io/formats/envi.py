"""ENVI: a text header beside raw data."""

import math
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from spectral.io import envi

from segclust.core.image import Array
from segclust.io.coding import Coding
from segclust.io.files import whole_file
from segclust.io.layout import Layout
from segclust.io.output_canvas import Canvas
from segclust.io.pixel_size import PixelSize, scale_of
from segclust.io.raster import BadFile, Raster, raw_raster

STREAMS = True

warnings.filterwarnings("ignore", "Parameters with non-lowercase names")

INTERLEAVES = {"bsq": "SYX", "bil": "YSX", "bip": "YXS"}
GEOMETRY = ("map info", "projection info", "coordinate system string", "geo points", "rpc info", "pixel size")
SUBSET = ("x start", "y start")


def read(path: Path) -> Raster:
    header = _header(path)
    if "spectral library" in header.get("file type", "").lower():
        raise BadFile("this is a spectral library, not an image. Leave it out.")
    envi.check_compatibility(header)
    stated, interleave = envi.gen_params(header), header["interleave"].lower()
    data, axes = _data_file(path, interleave), INTERLEAVES[interleave]
    lengths = {"Y": stated.nrows, "X": stated.ncols, "S": stated.nbands}
    raster = raw_raster(data, stated.offset, tuple(lengths[axis] for axis in axes), axes, np.dtype(stated.dtype))
    coding = _coding(header, stated.nbands)
    raster = replace(raster, coding=coding, scale=_scale(header), affine=_affine(header), header=header)
    return replace(raster, files=(data,), suffix=".hdr")


def _header(path: Path) -> dict[str, Any]:
    """The library reads only the locale's encoding. All that matters in a header is ASCII, so it gets just that."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "ascii.hdr")
        copy.write_text(path.read_text("ascii", errors="ignore"))
        try:
            return envi.read_envi_header(copy)
        except envi.FileNotAnEnviHeader as error:
            raise BadFile("not the format of an ENVI header. If it is Analyze, convert it to .nii.") from error


def _data_file(path: Path, interleave: str) -> Path:
    endings = ["", *(f".{ending}" for ending in (*envi.KNOWN_EXTS, interleave))]
    for ending in (*endings, *map(str.upper, endings)):
        if (data := path.with_name(path.stem + ending)).is_file():
            return data
    raise BadFile(f"its data file is missing. Put {path.stem}.img (or .dat or .raw) beside it.")


def _coding(header: dict[str, Any], bands: int) -> Coding:
    def by_band(name: str, usual: float) -> Array:
        values = np.array(header.get(name, [usual] * bands), float, ndmin=1)
        if len(values) != bands:
            raise BadFile(f"its header gives {len(values)} numbers for {bands} bands. Correct {name}.")
        return values

    good = np.flatnonzero(by_band("bbl", 1)).tolist()
    if not good:
        raise BadFile("its bad band list keeps no band. Correct bbl.")
    gains, offsets = by_band("data gain values", 1)[good], by_band("data offset values", 0)[good]
    ignored = header.get("data ignore value")
    return Coding(
        bands=good if len(good) < bands else None,
        nodata=(float(ignored), float(ignored)) if ignored else None,
        rescale=(gains, offsets) if (gains != 1).any() or offsets.any() else None,
    )


def _keywords(fields: list[str]) -> dict[str, str]:
    return dict(field.lower().replace(" ", "").split("=", 1) for field in fields if "=" in field)


def _scale(header: dict[str, Any]) -> PixelSize | None:
    if len(fields := header.get("map info", [])) >= 7:
        usual = None if fields[0].lower().startswith(("geographic", "arbitrary")) else "m"
        return scale_of(_keywords(fields).get("units", usual), float(fields[5]), float(fields[6]))
    if len(fields := header.get("pixel size", [])) >= 2:
        return scale_of(_keywords(fields).get("units"), float(fields[0]), float(fields[1]))
    return None


def _affine(header: dict[str, Any]) -> Array | None:
    if len(fields := header.get("map info", [])) < 7:
        return None
    column, row, east, north, width, height = map(float, fields[1:7])
    angle = math.radians(float(_keywords(fields).get("rotation", 0)))
    cos, sin = math.cos(angle), math.sin(angle)
    origin = east - (column - 1) * width, north + (row - 1) * height  # ENVI counts pixels from 1
    return np.array([[cos * width, sin * width, origin[0]], [sin * height, -cos * height, origin[1]]])


def layout(canvas: Canvas, spatial: Layout) -> Layout | None:
    return spatial.with_axis("S", canvas.channels, 2) if len(spatial.axes) == 2 else None


def write(canvas: Canvas) -> None:
    source, shape = canvas.source.raster.header, canvas.layout.shape
    header = {
        "lines": shape[0],
        "samples": shape[1],
        "bands": canvas.channels,
        "header offset": 0,
        "data type": envi.dtype_to_envi[canvas.dtype.char],
        "interleave": "bip",
        "byte order": int(not np.little_endian),
    }
    # As text, because the library pads lists with spaces that GDAL cannot parse in a coordinate system.
    header |= {key: _text(source[key]) for key in GEOMETRY + SUBSET if key in source}
    if canvas.nodata is not None:
        header["data ignore value"] = canvas.nodata
    with (
        whole_file(canvas.path) as header_draft,
        whole_file(canvas.path.with_suffix(".img")) as draft,
        draft.open("wb") as file,
    ):
        canvas.copy_to(file)
        envi.write_envi_header(header_draft, header)


def _text(field: str | list[str]) -> str:
    return field if isinstance(field, str) else "{" + ",".join(field) + "}"
