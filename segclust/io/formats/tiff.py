"""Reading TIFF: plain, ImageJ and OME. One that is a map is only recognised and checked here, and read by GDAL."""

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
from segclust.io.formats.ome import OmeImage, ome_images, with_time_points
from segclust.io.raster import (
    SMALL,
    STREAMING_MEMORY,
    BadFile,
    Raster,
    byte_count,
    check_length,
    damaged,
    stopped_early,
    with_samples,
)
from segclust.io.scene_choice import chosen_scene
from segclust.io.streaming.tiff_segments import Segments, check_segments

GDAL_NODATA = 42113
MAP_TAGS = (33550, 33922, 34264, 34735, 50844, 42112, GDAL_NODATA)  # GeoTIFF's, RPCs, and GDAL's own
JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
FEW_CHANNELS = 16  # pages narrower than this are more likely an array with its channels last
ALONE = {"is_ome": False, "is_mmstack": False}  # tifffile then opens no other file
POLYNOMIALS = range(4)  # ImageJ's calibration functions from the straight line to the fourth degree


def read(path: Path, scene: str | None = None, **options: Any) -> Raster:
    """Read one series, by default the first. `options` tell tifffile which descriptions to pass over."""
    with tifffile.TiffFile(path, **options) as tiff:
        if not tiff.pages:
            raise damaged("it holds no page")
        described = ome_images(tiff.ome_metadata)
        if not options and (reread := _read_otherwise(path, scene, tiff, described)):
            return reread
        _check_complete(tiff)
        images = [each for each in tiff.series[1:] if not (each.keyframe.is_reduced or each.keyframe.is_mask)]
        images = [tiff.series[0], *([] if tiff.is_svs else images)]  # a slide's others are its label and overview
        number = chosen_scene([each.name or "unnamed" for each in images], scene or "1", "series")
        raster = _series(path, tiff, images[number], options)
        if len(described) == len(images) and tiff.series[0].kind in ("ome", "mmstack"):
            own = described[number]
            scale, step = own.scale or raster.scale, own.time_step or raster.time_step
            raster = replace(raster, scale=scale, time_step=step, channel_names=own.channel_names)
        raster = _on_map(raster, path, tiff, images[number])
    if len(images) == 1 or scene:
        return raster
    note = f"it holds {len(images)} series of images, and only the first is read; --scene 2 reads the second"
    if images[0].kind == "shaped" and len(images[0]) == 1 and all(each.shape == images[0].shape for each in images):
        as_pages = partial(read, path, is_shaped=False)
        return replace(raster, warnings=(note + ", and --axes ZYX takes them as slices",), as_pages=as_pages)
    return replace(raster, warnings=(*raster.warnings, note))


def _series(path: Path, tiff: Any, series: Any, options: dict[str, Any]) -> Raster:
    check_segments(series, tiff.filehandle.size)
    page, number, size = series.keyframe, tiff.series.index(series), byte_count(series.shape, series.dtype)

    def decode() -> Array:
        with tifffile.TiffFile(path, **options) as file:
            return file.series[number].asarray(maxworkers=1).reshape(series.shape)

    header, description = tiff_geometry.header(tiff, page), tiff.imagej_metadata or {}
    raster = Raster(
        series.shape,
        _axes(series),
        series.dtype,
        decode,
        size * (2 if page.compression == COMPRESSION.NONE else 3),
        coding=replace(_coding(page, header.described), rescale=_calibration(description)),
        scale=tiff_geometry.scale(tiff, page, header),
        time_step=tiff_geometry.time_step(tiff),
        header=header,
        channel_names=_channel_names(tiff),
        lossy=page.compression in JPEG,
    )
    if "cf" in description and raster.coding.rescale is None:
        note = "ImageJ calibrates it by a curve that is no polynomial, so centres and means are stored values"
        raster = replace(raster, warnings=(note + ". For calibrated ones, convert it to 32-bit there",))
    if size > SMALL and (segments := Segments.of(path, series)):
        return replace(raster, open=segments.open, memory=STREAMING_MEMORY + segments.memory, streams=True)
    return raster


def _on_map(raster: Raster, path: Path, tiff: Any, series: Any) -> Raster:
    """Let GDAL read a TIFF that is a map. It knows no pages, so for a stack it gives only the place and nodata."""
    masked = any(each.keyframe.is_mask for each in tiff.series)  # how GDAL stores gaps beside lossy pixels
    if series is not tiff.series[0] or not (masked or any(code in series.keyframe.tags for code in MAP_TAGS)):
        return raster
    from segclust.io.geo import geotiff

    if series.size > series.keyframe.size or raster.header.described:
        return geotiff.with_sidecars(raster, path)
    found, page = geotiff.read(path), series.keyframe
    plain = page.compression == COMPRESSION.NONE and page.photometric != PHOTOMETRIC.SEPARATED
    if plain and raster.streams and all(page.databytecounts) and found.dtype == raster.dtype:
        found = with_samples(found, raster)  # a memory map is quicker than GDAL, and needs no scratch file
    return found if found.place else replace(found, scale=raster.scale, header=raster.header)


def _read_otherwise(path: Path, scene: str | None, tiff: Any, described: list[OmeImage]) -> Raster | None:
    """The file, if its description cannot be followed as it stands: it lists other files, or pages never taken."""
    in_a_set = len({name for image in described for name in image.files}) > 1
    # Before tifffile is asked for a series, since it would make a list of all the pages that are claimed.
    if not in_a_set and (claimed := sum(image.planes for image in described)) > len(tiff.pages):
        image = described[0]
        whole = len(tiff.pages) * image.time_points // claimed
        if len(described) > 1 or not image.time_last or not whole:
            raise damaged(f"its description needs {claimed:,} pages, and it has {len(tiff.pages):,}")
        _check_last_page(tiff)
        raster = read(path, scene, omexml=with_time_points(tiff.ome_metadata, whole), is_mmstack=False)
        return replace(raster, warnings=(*raster.warnings, stopped_early(whole, image.time_points)))
    if in_a_set or tiff.series[0].is_multifile:
        raster = read(path, scene, **ALONE)
        note = "it is one file of a set, and is read on its own; --stack and --as-channels can join the set"
        scale = (described[0].scale if described else None) or raster.scale
        return replace(raster, scale=scale, warnings=(*raster.warnings, note))
    if tiff.series[0].kind == "mmstack" and len(described) > 1:  # so that each position is a series, and no slice
        return read(path, scene, is_mmstack=False)
    return None


def _check_last_page(tiff: Any) -> None:
    """Refuse a file whose last page points to a further one."""
    file = tiff.filehandle
    file.seek(tiff.pages.next_page_offset)
    (following,) = struct.unpack(tiff.tiff.offsetformat, file.read(tiff.tiff.offsetsize))
    check_length(following, file.size - 1)


def _check_complete(tiff: Any) -> None:
    """Refuse a stack that was cut short. tifffile would read what is left, and lose slices in silence."""
    series, stated = tiff.series[0], (tiff.imagej_metadata or {}).get("images", 1)
    if series.dataoffset is None or len(series) == len(tiff.pages):
        _check_last_page(tiff)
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


def _coding(page: Any, measured: bool) -> Coding:
    """How to decode a page. Of `measured` values, a palette or white-is-zero is only how they were last displayed."""
    kind, white = page.photometric, 2**page.bitspersample - 1
    extras = [EXTRASAMPLE.UNSPECIFIED] * (page.samplesperpixel - len(page.extrasamples)) + list(page.extrasamples)
    alphas = [number for number, extra in enumerate(extras) if extra != EXTRASAMPLE.UNSPECIFIED]
    if kind == PHOTOMETRIC.PALETTE and not measured:
        coding = palette_coding(_palette(page.colormap.T))
    elif kind == PHOTOMETRIC.SEPARATED and page.samplesperpixel - len(alphas) == 4 and page.dtype.kind == "u":
        coding = Coding(colour=True, inverted=white, inks=True)
    elif kind == PHOTOMETRIC.MINISWHITE and not measured:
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
    return coding


def _palette(colours: Array) -> Array:
    """Narrow a palette to 8 bits if that loses nothing. TIFF stores 16, but nearly all were widened from 8."""
    high, low = np.divmod(colours, 256)
    if not high.any():
        return low.astype(np.uint8)
    return high.astype(np.uint8) if ((low == 0) | (low == high)).all() else colours


def _calibration(description: dict[str, Any]) -> tuple[float, ...] | None:
    """ImageJ's function from stored to measured values, by which it also saves signed 16-bit data."""
    if (function := description.get("cf", -1)) not in POLYNOMIALS:
        return None
    return tuple(float(description.get(f"c{power}", 0)) for power in reversed(range(function + 2)))


def _channel_names(tiff: Any) -> tuple[str, ...]:
    """Micro-Manager's names, or ImageJ's labels of the first pages, since its channels vary fastest."""
    if summary := tiff_geometry.micro_manager_summary(tiff):
        return tuple(map(str, summary.get("ChNames") or ()))
    description = tiff.imagej_metadata or {}
    labels, count = description.get("Labels"), description.get("channels", 1)
    return tuple(label.partition("\n")[0] for label in labels[:count]) if isinstance(labels, list) else ()
