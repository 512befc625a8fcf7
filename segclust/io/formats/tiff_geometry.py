"""How large a TIFF's pixels are, by its own tags or those of the instrument that wrote it."""

import re
from dataclasses import dataclass
from typing import Any

from tifffile import RESUNIT

from segclust.io.pixel_size import METRES, NUMBER, PixelSize, mixed_scale, scale_of, unit_named
from segclust.io.time_step import TimeStep, time_step_of

ORIENTATION, X_RESOLUTION, Y_RESOLUTION = 274, 282, 283
TAG_UNITS = {RESUNIT.INCH: "in", RESUNIT.CENTIMETER: "cm", RESUNIT.MILLIMETER: "mm", RESUNIT.MICROMETER: "um"}
USUAL_DPI = (*range(75, 401, 25), 72, 96, 120, 144, 180, 220, 240, 360, 500, 600, 720, 800, 1200, 2400)
ROUNDED_DPI = (1, 28, 37, 47, 56, 59, 94, 118, 236)  # as programs that keep whole dots a centimetre have them
PRINT_DPI = 4800
COARSEST_IN_CM = 1  # a pixel this large is believed only if a description names its unit; cameras write nonsense
OVERFLOWED = (2**32 - 1, 1)  # the resolution that is written for a pixel size of 0
ZEISS_FRAME = 1024  # the width, in pixels, that a Zeiss SEM's plain "pixel size" is meant for


@dataclass(frozen=True)
class TiffHeader:
    orientation: int | None = None
    resolution: tuple[Any, Any] | None = None
    resolution_unit: int | None = None
    unit: str | None = None  # what the resolution counts pixels in, if it is a scale
    described: bool = False  # ImageJ's or OME's
    tiled: bool = False


def header(tiff: Any, page: Any) -> TiffHeader:
    description, ratios = _description(tiff), (page.tags.valueof(X_RESOLUTION), page.tags.valueof(Y_RESOLUTION))
    resolution = ratios if all(isinstance(ratio, tuple) and all(ratio) for ratio in ratios) else None
    unit = _length_unit(ratios[0], TAG_UNITS.get(page.resolutionunit), description.get("unit")) if resolution else None
    orientation, described = page.tags.valueof(ORIENTATION), tiff.is_imagej or tiff.is_ome
    return TiffHeader(orientation, resolution, page.resolutionunit, unit, described, page.is_tiled)


def scale(tiff: Any, page: Any, stated: TiffHeader) -> PixelSize | None:
    return _instrument_scale(tiff, page) or _resolution_scale(stated, _description(tiff))


def time_step(tiff: Any) -> TimeStep | None:
    if summary := micro_manager_summary(tiff):
        return time_step_of(summary.get("Interval_ms"), "ms")
    description = _description(tiff)
    return time_step_of(description.get("finterval"), description.get("tunit", "s"))


def micro_manager_summary(tiff: Any) -> dict[str, Any]:
    """The settings of the acquisition, or nothing if another program wrote the file."""
    return (tiff.micromanager_metadata or {}).get("Summary") or {}


def _description(tiff: Any) -> dict[str, Any]:
    """ImageJ's keys, which tifffile's own description may hold too."""
    return tiff.imagej_metadata or (tiff.shaped_metadata or [{}])[0]


def _length_unit(ratio: tuple[int, int], tagged: str | None, described: object) -> str | None:
    """The unit of the description, or else of the tag. None if the resolution says nothing about the subject."""
    density, named = ratio[0] / ratio[1], unit_named(described)
    unit = named or tagged
    if unit is None or ratio == OVERFLOWED:
        return None
    if named is None and METRES[unit] / density >= COARSEST_IN_CM * METRES["cm"]:
        return None
    if unit == "in" and density <= PRINT_DPI:
        return None
    for_print = density in ROUNDED_DPI or any(abs(density - dpi / 2.54) < 0.02 for dpi in USUAL_DPI)
    return None if unit == "cm" and for_print else unit


def _resolution_scale(stated: TiffHeader, description: dict[str, Any]) -> PixelSize | None:
    if stated.unit is None or stated.resolution is None:
        return None
    # Micro-Manager counts pixels a centimetre, and names um in its description. ImageJ reads that pair so too.
    factor = 1e4 if (stated.resolution_unit, stated.unit) == (RESUNIT.CENTIMETER, "um") else 1
    x, y = (float(f"{factor * length / pixels:.9g}") for pixels, length in stated.resolution)
    if unit_named(description.get("unit")) is None:
        found = scale_of(stated.unit, x, y)
        return found.in_handy_unit() if found else None
    z = description.get("spacing")  # ImageJ leaves it out if it is 1, which is also what it has if nobody set it
    sizes = {"X": x, "Y": y, "Z": z if isinstance(z, int | float) else None}
    return mixed_scale({axis: (sizes[axis], description.get(f"{axis.lower()}unit", stated.unit)) for axis in sizes})


def _instrument_scale(tiff: Any, page: Any) -> PixelSize | None:
    found = None
    if tiff.is_fei:
        scan = tiff.fei_metadata.get("Scan") or tiff.fei_metadata.get("EScan", {})
        found = scale_of("m", scan.get("PixelWidth"), scan.get("PixelHeight"))
    elif tiff.is_sem:
        shares = {
            "ap_image_pixel_size": 1,
            "ap_width": 1 / page.imagewidth,
            "ap_pixel_size": ZEISS_FRAME / page.imagewidth,
        }
        entries = [(entry, share) for key, share in shares.items() if len(entry := tiff.sem_metadata.get(key, ())) == 3]
        found = next((scale_of(unit, value * share) for (_, value, unit), share in entries), None)
    elif page.is_svs and (match := re.search(rf"\|\s*MPP\s*=\s*({NUMBER})", page.description)):
        found = scale_of("um", float(match[1]))
    return found.in_handy_unit() if found else None
