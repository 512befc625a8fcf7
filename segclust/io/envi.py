"""ENVI: a text header beside raw data."""

import math
import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from spectral.io import envi

from segclust.image import Array
from segclust.io.coding import Coding
from segclust.io.files import whole_file
from segclust.io.layout import Layout
from segclust.io.raster import BadFile, Raster, raw_raster
from segclust.io.scale import PixelSize, scale_of

if TYPE_CHECKING:
    from segclust.io.output import Output

warnings.filterwarnings("ignore", "Parameters with non-lowercase names")

INTERLEAVES = {"bsq": "SYX", "bil": "YSX", "bip": "YXS"}
GEOMETRY = ("map info", "projection info", "coordinate system string", "geo points", "rpc info", "pixel size")
SUBSET = ("x start", "y start")


def read(path: Path) -> Raster:
    try:
        image = envi.open(str(path.absolute()))
    except envi.EnviDataFileNotFoundError as error:
        raise BadFile(f"its data file is missing. Put {path.stem}.img (or .dat or .raw) beside it.") from error
    if isinstance(image, envi.SpectralLibrary):
        raise BadFile("this is a spectral library, not an image. Leave it out.")
    header, data = image.metadata, path.with_name(Path(image.filename).name)
    axes = INTERLEAVES[header["interleave"].lower()]
    lengths = {"Y": image.nrows, "X": image.ncols, "S": image.nbands}
    raster = raw_raster(data, image.offset, tuple(lengths[axis] for axis in axes), axes, np.dtype(image.dtype))
    coding = _coding(header, image.nbands)
    return replace(
        raster, coding=coding, scale=_scale(header), affine=_affine(header), header=header, other_files=(data,)
    )


def _coding(header: dict[str, Any], bands: int) -> Coding:
    flags = header.get("bbl", [1] * bands)
    good = [band for band, flag in enumerate(flags) if flag]
    if len(flags) != bands or not good:
        raise BadFile(f"its bad band list keeps {len(good)} of {len(flags)} bands, for {bands} bands. Correct bbl.")
    ignored = header.get("data ignore value")
    return Coding(
        bands=good if len(good) < bands else None, nodata=(float(ignored), float(ignored)) if ignored else None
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


def layout(output: "Output", spatial: Layout) -> Layout:
    return spatial.with_axis("S", output.channels, 2)


def write(output: "Output") -> None:
    source, shape = output.source.raster.header, output.layout.shape
    header = {
        "lines": shape[0],
        "samples": shape[1],
        "bands": output.channels,
        "header offset": 0,
        "data type": envi.dtype_to_envi[output.dtype.char],
        "interleave": "bip",
        "byte order": int(not np.little_endian),
    }
    # As text, because the library pads lists with spaces that GDAL cannot parse in a coordinate system.
    header |= {key: _text(source[key]) for key in GEOMETRY + SUBSET if key in source}
    if output.nodata is not None:
        header["data ignore value"] = output.nodata
    with whole_file(output.paths[0]) as header_draft, whole_file(output.paths[1]) as draft, draft.open("wb") as file:
        output.copy_to(file)
        envi.write_envi_header(header_draft, header)


def _text(field: str | list[str]) -> str:
    return field if isinstance(field, str) else "{" + ",".join(field) + "}"
