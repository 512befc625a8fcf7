"""Numbers as spreadsheets show them: 1,234.5 and 1.234,5, (12) and 12-, 5% and $3."""

import math
import re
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
    """With either decimal mark."""
    return any((value := number(cell, mark)) is not None and not math.isnan(value) for mark in MARKS)


def is_word(cell: str) -> bool:
    return all(number(cell, mark) is None for mark in MARKS)


def decimal_mark(cells: Iterable[str]) -> tuple[str | None, str | None]:
    """The mark that more of the cells need, if any needs one; and a cell that reads both ways, such as 1,234."""
    lead, doubtful = 0, None
    for cell in islice((cell for cell in cells if "." in cell or "," in cell), VOTERS):
        point, comma = (number(cell, mark) for mark in MARKS)
        lead += (point is not None) - (comma is not None)
        if point is not None and comma is not None and abs(point - comma) > 0:
            doubtful = doubtful or cell.strip()
    return None if lead == 0 else MARKS[lead < 0], doubtful
