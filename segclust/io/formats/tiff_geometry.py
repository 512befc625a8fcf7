"""Where a TIFF lies in the world and how large its pixels are."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from tifffile import RESUNIT

from segclust.core.image import Array
from segclust.io.pixel_size import METRES, PixelSize, scale_of, unit_named

ORIENTATION, X_RESOLUTION, Y_RESOLUTION = 274, 282, 283
PIXEL_SCALE, TIE_POINTS, TRANSFORMATION, GEO_KEYS = 33550, 33922, 34264, 34735
GEO_TAGS = (PIXEL_SCALE, TIE_POINTS, TRANSFORMATION, GEO_KEYS, 34736, 34737, 50844)
RASTER_TYPE, PROJECTION, LINEAR_UNIT = 1025, 3072, 3076  # GeoTIFF keys
PIXEL_IS_POINT = 2
LINEAR_UNITS = {9001: "m", 9002: "ft", 9003: "ft", 9036: "km"}
UTM = range(32601, 32761)
TAG_UNITS = {RESUNIT.INCH: "in", RESUNIT.CENTIMETER: "cm", RESUNIT.MILLIMETER: "mm", RESUNIT.MICROMETER: "um"}
USUAL_DPI = (*range(75, 401, 25), 72, 96, 120, 144, 180, 220, 240, 360, 500, 600, 720, 800, 1200, 2400)
PRINT_DPI = 4800


@dataclass(frozen=True)
class TiffHeader:
    tags: tuple[tuple[Any, ...], ...] = ()  # georeference and orientation, as tifffile's extratags
    resolution: tuple[Any, Any] | None = None
    resolution_unit: int | None = None
    unit: str | None = None  # what the resolution counts pixels in, if it is a scale
    described: bool = False  # ImageJ's or OME's
    tiled: bool = False
    timing: tuple[tuple[str, Any], ...] = ()

    @property
    def georeferenced(self) -> bool:
        return any(tag[0] in GEO_TAGS for tag in self.tags)


def header(tiff: Any) -> TiffHeader:
    page, description = tiff.series[0].keyframe, _description(tiff)
    copied = [tag for tag in page.tags.values() if tag.code in (*GEO_TAGS, ORIENTATION)]
    tags = tuple((tag.code, tag.dtype, tag.count, _tag_value(tag), True) for tag in copied)
    ratios = page.tags.valueof(X_RESOLUTION), page.tags.valueof(Y_RESOLUTION)
    resolution = ratios if all(isinstance(ratio, tuple) and all(ratio) for ratio in ratios) else None
    named = unit_named(description.get("unit")) or TAG_UNITS.get(page.resolutionunit)
    unit = resolution and _length_unit(ratios[0], named)
    timing = tuple((key, description[key]) for key in ("finterval", "tunit") if key in description)
    described = tiff.is_imagej or tiff.is_ome
    return TiffHeader(tags, resolution, page.resolutionunit, unit, described, page.is_tiled, timing)


def scale(tiff: Any, stated: TiffHeader) -> PixelSize | None:
    page = tiff.series[0].keyframe
    if (transform := affine(page)) is not None:
        keys = _geo_keys(page)
        unit = LINEAR_UNITS.get(keys.get(LINEAR_UNIT, 0), "m" if keys.get(PROJECTION, 0) in UTM else None)
        return scale_of(unit, *np.hypot(*transform[:, :2]))  # degrees are no length
    return _ome_scale(tiff) or _microscope_scale(tiff) or _resolution_scale(stated, _description(tiff))


def affine(page: Any) -> Array | None:
    """From a pixel's top left corner to map coordinates."""
    size, tie = page.tags.valueof(PIXEL_SCALE), page.tags.valueof(TIE_POINTS)
    if TRANSFORMATION in page.tags:
        transform = np.reshape(page.tags.valueof(TRANSFORMATION), (4, 4))[:2, [0, 1, 3]]
    elif size is not None and tie is not None:
        transform = np.array([[size[0], 0, tie[3] - tie[0] * size[0]], [0, -size[1], tie[4] + tie[1] * size[1]]])
    else:
        return None
    if _geo_keys(page).get(RASTER_TYPE) == PIXEL_IS_POINT:
        transform[:, 2] -= transform[:, :2].sum(axis=1) / 2
    return transform


def _tag_value(tag: Any) -> Any:
    return tag.value.encode() if isinstance(tag.value, str) else tag.value


def _geo_keys(page: Any) -> dict[int, int]:
    entries = page.tags.valueof(GEO_KEYS, ())[4:]
    return dict(zip(entries[::4], entries[3::4], strict=False))


def _description(tiff: Any) -> dict[str, Any]:
    """ImageJ's keys, which tifffile's own description may hold too."""
    return tiff.imagej_metadata or (tiff.shaped_metadata or [{}])[0]


def _length_unit(ratio: tuple[int, int], unit: str | None) -> str | None:
    """`unit`, unless so many pixels to it are a setting for print or screen, which says nothing about the subject."""
    density = ratio[0] / ratio[1]
    if unit == "in" and density <= PRINT_DPI:
        return None
    rounded = (1, 28, 37, 47, 56, 59, 94, 118, 236)  # as programs that keep whole dots a centimetre have them
    usual = density in rounded or any(abs(density - dpi / 2.54) < 0.02 for dpi in USUAL_DPI)
    return None if unit == "cm" and usual else unit


def _resolution_scale(stated: TiffHeader, description: dict[str, Any]) -> PixelSize | None:
    if stated.unit is None or stated.resolution is None:
        return None
    x, y = (float(f"{length / pixels:.9g}") for pixels, length in stated.resolution)
    if unit_named(description.get("unit")) is None:
        found = scale_of(stated.unit, x, y)
        return found and found.in_handy_unit()
    y *= _factor(description.get("yunit"), stated.unit)
    z = description.get("spacing")  # ImageJ leaves it out if it is 1, which is also what it has if nobody set it
    z = z * _factor(description.get("zunit"), stated.unit) if isinstance(z, int | float) else None
    return scale_of(stated.unit, x, y, z)


def _factor(name: str | None, unit: str) -> float:
    return METRES[unit_named(name) or unit] / METRES[unit]


def _ome_scale(tiff: Any) -> PixelSize | None:
    if not tiff.is_ome or not (pixels := re.search(r"<(?:\w+:)?Pixels\s[^>]*>", tiff.ome_metadata)):
        return None
    stated = dict(re.findall(r"""PhysicalSize(\w+)=["']([^"']*)""", pixels[0].replace("&#181;", "u")))
    unit = unit_named(stated.get("XUnit", "um"))
    if unit is None:
        return None
    return scale_of(unit, *(float(stated.get(a, 0)) * _factor(stated.get(a + "Unit", "um"), unit) for a in "XYZ"))


def _microscope_scale(tiff: Any) -> PixelSize | None:
    found = None
    if tiff.is_fei:
        scan = tiff.fei_metadata.get("Scan") or tiff.fei_metadata.get("EScan", {})
        found = scale_of("m", scan.get("PixelWidth"), scan.get("PixelHeight"))
    elif tiff.is_sem:
        entry = tiff.sem_metadata.get("ap_image_pixel_size") or tiff.sem_metadata.get("ap_pixel_size", ())
        found = scale_of(entry[2], entry[1]) if len(entry) == 3 else None  # its title, value and unit
    return found and found.in_handy_unit()
