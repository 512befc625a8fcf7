"""Reading TIFF: plain, GeoTIFF, ImageJ and OME."""

import re
import struct
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from segclust.core.image import Array
from segclust.io.coding import Coding, palette_coding
from segclust.io.formats import tiff_geometry
from segclust.io.formats.tiff_alpha import alpha_is_a_band
from segclust.io.raster import SMALL, STREAMING_MEMORY, BadFile, Raster, byte_count, check_length, damaged
from segclust.io.streaming.tiff_segments import Segments, check_segments

GDAL_METADATA, GDAL_NODATA = 42112, 42113
JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
FEW_CHANNELS = 16  # pages narrower than this are more likely an array with its channels last


def read(path: Path, **options: Any) -> Raster:
    """The first series. `options` tell tifffile which descriptions to pass over."""
    with tifffile.TiffFile(path, **options) as tiff:
        _check_complete(tiff)
        first, *rest = tiff.series
        if not options and _spans_files(tiff):
            raster = read(path, is_ome=False, is_mmstack=False)
            note = "it is one file of a set, and is read on its own; --stack and --axes can join the set"
            scale = tiff_geometry.scale(tiff, raster.header)
            return replace(raster, scale=scale, warnings=(*raster.warnings, note))
        header = tiff_geometry.header(tiff)
        raster = _samples(path, tiff, 0, options)
        raster = replace(raster, header=header, scale=tiff_geometry.scale(tiff, header))
        for number, series in enumerate(rest, 1):
            if series.keyframe.is_mask and series.shape == first.keyframe.shaped[2:4] and len(first) == 1:
                mask = _samples(path, tiff, number, options)  # how GDAL stores gaps beside lossy pixels
                raster = replace(raster, mask=mask, memory=raster.memory + mask.memory)
        others = [each for each in rest if not (each.keyframe.is_reduced or each.keyframe.is_mask)]
    if not others:
        return raster
    note = f"it holds {len(others) + 1} series of images, and only the first is read"
    if first.kind == "shaped" and len(first) == 1 and all(each.shape == first.shape for each in others):
        as_pages = partial(read, path, is_shaped=False)
        return replace(raster, warnings=(note + "; --axes ZYX takes them as slices",), as_pages=as_pages)
    return replace(raster, warnings=(note,))


def _samples(path: Path, tiff: Any, number: int, options: dict[str, Any]) -> Raster:
    series = tiff.series[number]
    check_segments(series, tiff.filehandle.size)
    page, coding = series.keyframe, _coding(series.keyframe)
    size, fill = byte_count(series.shape, series.dtype), _nodata(page) or 0  # for tiles that are left out

    def decode() -> Array:
        with tifffile.TiffFile(path, **options) as file:
            file.series[number].keyframe.nodata = fill
            return file.series[number].asarray(maxworkers=1).reshape(series.shape)

    memory = size * (2 if page.compression == COMPRESSION.NONE else 3)
    raster = Raster(series.shape, _axes(series), series.dtype, decode, memory, coding=coding)
    raster = replace(raster, affine=tiff_geometry.affine(page), lossy=page.compression in JPEG)
    if size > SMALL and (segments := Segments.of(path, series, fill)):
        return replace(raster, open=segments.open, memory=STREAMING_MEMORY + segments.memory, streams=True)
    return raster


def _spans_files(tiff: Any) -> bool:
    """Whether the description lists other files, be they at hand or not."""
    return tiff.series[0].is_multifile or len(set(re.findall('FileName="([^"]*)', tiff.ome_metadata or ""))) > 1


def _check_complete(tiff: Any) -> None:
    """tifffile reads what is left of a stack that was cut short, which would lose slices in silence."""
    if not tiff.pages:
        raise damaged("it holds no page")
    file, stated = tiff.filehandle, (tiff.imagej_metadata or {}).get("images", 1)
    series = tiff.series[0]
    if series.dataoffset is None or len(series) == len(tiff.pages):
        file.seek(tiff.pages.next_page_offset)
        (following,) = struct.unpack(tiff.tiff.offsetformat, file.read(tiff.tiff.offsetsize))
        check_length(following, file.size - 1)
    if series.kind != "ome" and stated > series.size // series.keyframe.size * series.keyframe.samplesperpixel:
        raise damaged(f"it holds fewer than the {stated} images that its header claims")


def _axes(series: Any) -> str:
    axes = re.sub("[^TZCSYX]", "Q", series.axes)
    used = [(axis, length) for axis, length in zip(axes, series.shape, strict=True) if length > 1]
    unknown = [length for axis, length in used if axis == "Q"]
    if len(unknown) != 1 or "Z" in axes:
        return axes
    if series.kind == "shaped" and axes == "QYX" and series.shape[2] < min(FEW_CHANNELS, min(series.shape[:2]) / 2):
        return "QQQ"
    return "".join("Z" if axis == "Q" and length > 1 else axis for axis, length in zip(axes, series.shape, strict=True))


def _coding(page: Any) -> Coding:
    kind, white = page.photometric, 2**page.bitspersample - 1
    extras = [EXTRASAMPLE.UNSPECIFIED] * (page.samplesperpixel - len(page.extrasamples)) + list(page.extrasamples)
    alphas = [number for number, extra in enumerate(extras) if extra != EXTRASAMPLE.UNSPECIFIED]
    if alphas and alpha_is_a_band(page):
        alphas = []
    if kind == PHOTOMETRIC.PALETTE:
        coding = palette_coding(_palette(page.colormap.T))
    elif kind == PHOTOMETRIC.SEPARATED and page.samplesperpixel - len(alphas) == 4 and page.dtype.kind == "u":
        coding = Coding(colour=True, inverted=white, inks=True)
    elif kind == PHOTOMETRIC.MINISWHITE:
        coding = Coding(inverted={"f": 0, "i": -1}.get(page.dtype.kind, white))
    elif kind == PHOTOMETRIC.RGB or (kind == PHOTOMETRIC.YCBCR and page.compression in JPEG):
        coding = Coding(colour=True)
    elif kind in (PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB):
        raise BadFile(f"its colours are stored as {kind.name}, which segclust does not read. Save it as RGB.")
    else:
        coding = Coding()
    bands = [number for number in range(page.samplesperpixel) if number not in alphas]
    if alphas and bands:
        kept = slice(len(bands)) if bands[-1] < alphas[0] else bands  # a slice is no copy
        coding = replace(coding, bands=kept, alpha=alphas[0], premultiplied=EXTRASAMPLE.ASSOCALPHA in extras)
    nodata = _nodata(page)
    return replace(coding, nodata=None if nodata is None else (nodata, nodata), rescale=_rescale(page, bands))


def _palette(colours: Array) -> Array:
    """TIFF palettes have 16 bits, but nearly all were widened from 8, or not even that."""
    high, low = np.divmod(colours, 256)
    if not high.any():
        return low.astype(np.uint8)
    return high.astype(np.uint8) if ((low == 0) | (low == high)).all() else colours


def _nodata(page: Any) -> float | None:
    # Not page.nodata, which is 0 both without the tag and for the common -3.4e38.
    text = page.tags.valueof(GDAL_NODATA, "").strip()
    return float(text.replace(",", ".")) if text else None


def _rescale(page: Any, bands: list[int]) -> tuple[Array, Array] | None:
    factors = {"scale": np.ones(page.samplesperpixel), "offset": np.zeros(page.samplesperpixel)}
    items = re.findall(r'sample="(\d+)" role="(scale|offset)">([^<]+)<', page.tags.valueof(GDAL_METADATA, ""))
    for band, role, value in items:
        factors[role][int(band)] = float(value)
    if (factors["scale"] == 1).all() and not factors["offset"].any():
        return None
    return factors["scale"][bands], factors["offset"][bands]
