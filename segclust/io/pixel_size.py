"""The physical size of a pixel."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from segclust.core.errors import UsageError
from segclust.core.image import Array
from segclust.core.number_text import METRES

SPELLINGS = {
    "A": ("a", "å", "angstrom", r"\u00c5"),
    "nm": ("nanometer", "nanometre"),
    "um": ("\u03bcm", r"\u00b5m", "micron", "micrometer", "micrometre"),  # ImageJ escapes the micro sign
    "mm": ("millimeter", "millimetre"),
    "cm": ("centimeter", "centimetre"),
    "m": ("meter", "metre"),
    "km": ("kilometer", "kilometre"),
    "in": ("inch", "inche"),
    "ft": ("foot", "feet"),
}
UNITS = {unit: unit for unit in METRES} | {name: unit for unit, names in SPELLINGS.items() for name in names}
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
PIXEL_SIZE = re.compile(rf"\s*({NUMBER}(?:\s*x\s*{NUMBER}){{0,2}})\s*(\w+)\s*")


@dataclass(frozen=True)
class PixelSize:
    sizes: dict[str, float]  # by axis: X, Y and, if known, Z
    unit: str

    def to(self, unit: str) -> "PixelSize":
        factor = METRES[self.unit] / METRES[unit]
        return PixelSize({axis: float(f"{size * factor:.12g}") for axis, size in self.sizes.items()}, unit)

    def in_handy_unit(self) -> "PixelSize":
        """Choose a readable unit, for formats that have a fixed one: 12 nm reads better than 1.2e-08 m."""
        metres = self.sizes["X"] * METRES[self.unit]
        return self.to("nm" if metres < 1e-7 else "um" if metres < 1e-4 else "mm" if metres < 0.1 else "m")


def unit_named(name: object) -> str | None:
    return UNITS.get(str(name).strip().casefold().removesuffix("s"))


def scale_of(unit: object, x: float | None, y: float | None = None, z: float | None = None) -> PixelSize | None:
    """The scale that a file states, or None if its unit is no length or its sizes are unusable."""
    stated = {"X": x, "Y": y or x, "Z": z}
    sizes = {axis: abs(float(size)) for axis, size in stated.items() if size and math.isfinite(size)}
    known = unit_named(unit)
    return PixelSize(sizes, known) if known and {"X", "Y"} <= sizes.keys() else None


def mixed_scale(sizes: Mapping[str, tuple[Any, object]]) -> PixelSize | None:
    """Make a pixel size from each axis's size and its own unit, in the unit of X."""
    unit = unit_named(sizes.get("X", (None, None))[1])
    known = {axis: (float(size), own) for axis, (size, name) in sizes.items() if size and (own := unit_named(name))}
    if unit is None:
        return None
    converted = {axis: float(f"{size * METRES[own] / METRES[unit]:.12g}") for axis, (size, own) in known.items()}
    return scale_of(unit, *map(converted.get, "XYZ"))


def grid_sizes(steps: Array) -> list[float]:
    """The sides of a pixel whose edges are the columns of `steps`. Even if it is skewed, their product is its size."""
    return np.abs(np.linalg.qr(steps).R.diagonal()).tolist()


def parse_pixel_size(text: str) -> PixelSize:
    """Read "12nm", or width x height x depth as in "0.2x0.2x1um"."""
    if match := PIXEL_SIZE.fullmatch(text.replace(",", ".")):
        sizes = [float(size) for size in match[1].split("x")]
        if all(0 < size < math.inf for size in sizes) and (scale := scale_of(match[2], *sizes)):
            return scale
    raise UsageError(
        f"--pixel-size {text}: not a size. Give a positive number and one of the units {' '.join(METRES)}, "
        "such as 12nm, or width x height x depth, such as 0.2x0.2x1um."
    )
