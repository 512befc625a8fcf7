"""Numbers as spreadsheets show them: 1,234.5 and 1.234,5, (12) and 12-, 5% and $3, 12 mm."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import islice

MARKS = ".,"
VOTERS = 2000  # cells that decide the decimal mark
MISSING = re.compile(
    r"|[-\u2013\u2014.?]+|n[./]?[ad]\.?|<na>|[+-]?(nan|inf|infinity|\u221e)|null|none|missing|#\D.*|err:\d+", re.I
)
DECORATION = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\uff0e": ".", "\uff0d": "-"} | dict.fromkeys("$\u20ac\u00a3\u00a5")
)
NEGATIVE = re.compile(r"\(\s*([^+-].*)\)|([^+-].*)-")
UNIT = re.compile(r"[(\[].*[)\]]|[-%1]|°.?|[kcmuµμn]?[mgsl](\^?[23²³])?(/\w+)?|px|pixels?|deg|a\.?u\.?|units?", re.I)
QUANTITY = re.compile(r"(.{0,30}?\d)(\s*)((?:[^\W\d_]|[°‰])[^\s,;|]{0,15})")


def _number_pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}'\u2019\s]\d{{3}})+"
    return re.compile(rf"([+-]?)\s*(?=[{mark}]?\d)({grouped}|\d*)(?:[{mark}](\d+)|\.)?([eE][+-]?\d+)?\s*(%?)")


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def number(cell: str, mark: str) -> float | None:
    """The cell's value with that decimal mark: NaN if it is missing, None if it is text."""
    text = cell.translate(DECORATION).strip()
    if negative := NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2]).strip()
    if not (match := NUMBER[mark].fullmatch(text)):
        return math.nan if MISSING.fullmatch(cell.strip()) else None
    sign, whole, fraction, exponent, percent = match.groups("")
    value = float(f"{sign}0{''.join(filter(str.isdecimal, whole))}.{fraction}{exponent}")
    return value / 100 if percent else value


def is_number(cell: str) -> bool:
    """Whether the cell is a number, with either decimal mark."""
    return any((value := number(cell, mark)) is not None and not math.isnan(value) for mark in MARKS)


def is_word(cell: str) -> bool:
    return all(number(cell, mark) is None for mark in MARKS)


def quantity(cell: str) -> tuple[str, str] | None:
    """The number and the unit of a cell such as "12.5 mm" or "3kg", but not of a name such as "4th" or "12b"."""
    if not (match := QUANTITY.fullmatch(cell.strip())) or is_number(cell):
        return None
    figure, space, unit = match.groups()
    if is_number(figure) and (space or UNIT.fullmatch(unit) or not figure.isdecimal()):
        return figure, unicodedata.normalize("NFKC", unit)
    return None


def column_unit(cells: list[str]) -> str | None:
    """The commonest unit of a column of quantities. One that we do not know must stand in most of its cells."""
    filled = [cell for cell in cells if cell.strip() and not MISSING.fullmatch(cell.strip())]
    units = Counter(parts[1] for parts in map(quantity, filled) if parts)
    for unit, count in units.most_common(1):
        bare = sum(map(is_number, filled))
        if units.total() >= bare and 2 * (bare + (units.total() if UNIT.fullmatch(unit) else count)) >= len(filled):
            return unit
    return None


def decimal_mark(cells: Iterable[str]) -> tuple[str | None, str | None]:
    """The mark that more of the cells need, if any needs one; and a cell that reads both ways, such as 1,234."""
    lead, doubtful = 0, None
    for cell in islice((cell for cell in cells if "." in cell or "," in cell), VOTERS):
        point, comma = (number(cell, mark) for mark in MARKS)
        lead += (point is not None) - (comma is not None)
        if point is not None and comma is not None and abs(point - comma) > 0:
            doubtful = doubtful or cell.strip()
    return None if lead == 0 else MARKS[lead < 0], doubtful
