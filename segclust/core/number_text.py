"""Numbers as people read them, for the terminal and for plots. Files keep full precision."""

import math
from collections.abc import Iterable

PLAIN_RANGE = (1e-4, 1e15)  # outside it, a number gets an exponent
HANDY_RANGE = (0.01, 1e6)  # outside it, a size changes its unit
METRIC = {"pm": 1e-12, "nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3}
METRES = {**METRIC, "A": 1e-10, "in": 0.0254, "ft": 0.3048}
SYMBOLS = {"um": "\u00b5m", "us": "\u00b5s", "A": "\u00c5"}
POWERS = {1: "", 2: "\u00b2", 3: "\u00b3"}
IN_ASCII = str.maketrans({"\u00b5": "u", "\u00c5": "A", "\u00b2": "^2", "\u00b3": "^3"})


def number_text(value: float, digits: int = 4) -> str:
    """`value` to so many significant digits, but with all those before the point: 0.01235, 12.35, 1,234,567."""
    if not PLAIN_RANGE[0] <= abs(value) < PLAIN_RANGE[1]:
        return f"{value + 0.0:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def count_text(count: int, noun: str) -> str:
    """A count with its noun, whose plural ends in s: 1 object, 1,200 objects."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def unit_text(unit: str | None, power: int = 1) -> str:
    """The symbol of a unit, or of its square or cube. Pixels are counted, so they have no power."""
    if unit in (None, "px"):
        return "px"
    return SYMBOLS.get(str(unit), str(unit)) + POWERS[power]


def handy_unit(values: Iterable[float], unit: str | None, power: int = 1) -> tuple[float, str]:
    """A factor for lengths, areas or volumes, and the symbol that goes with it.

    They keep their unit unless the largest is unwieldy in it, and then take the nearest that reads better.
    """
    largest, (low, high) = max(map(abs, values), default=0), HANDY_RANGE
    if unit not in (*METRIC, "A") or not 0 < largest < math.inf:
        return 1.0, unit_text(unit, power)
    factors = {name: (METRES[str(unit)] / metres) ** power for name, metres in METRIC.items()}
    chosen, factor = unit, 1.0
    for name, each in factors.items():
        if largest * factor >= high and each < factor and largest * each >= low:
            chosen, factor = name, each
    for name, each in reversed(factors.items()):
        if largest * factor < low and each > factor:
            chosen, factor = name, each
    return factor, unit_text(chosen, power)


def quantity_text(value: float, unit: str | None, power: int = 1, digits: int = 4) -> str:
    """A length, area or volume with its unit: 1.21563e7 square metres are "12.16 km²"."""
    factor, symbol = handy_unit([value], unit, power)
    return f"{number_text(value * factor, digits)} {symbol}"
