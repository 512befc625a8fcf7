"""Finding the block of numbers in a sheet: below titles, names and units, and above totals and notes."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from segclust.core.errors import SegclustError
from segclust.io.sheets.numbers import MARKS, UNIT, is_number, is_word, number

TOP_ROWS = 100  # the names stand within these
JUDGED_ROWS = 200  # spread over the sheet, these say which columns hold numbers
LEAST_SUMMED_ROWS = 4  # fewer may add up to the next by chance
ROUNDING = 1e-3  # a sheet adds up more digits than it shows
FIRST_YEAR = 1800
QUALIFIED_NUMBER = re.compile(r"(^|[\s<>~=])\d+([.,]\d|\s|\*|$)")
SUMMARY = re.compile(
    r"((grand |sub)?totals?|totale|sum|summe|somme|suma|gesamt"
    r"|mean|average|avg|mittelwert|moyenne|median|sd|st\.?d\.?(ev)?)\s*:?",
    re.I,
)
SUBTOTAL = re.compile(r"total|summe|somme|ergebnis", re.I)
EXTREME = re.compile(r"(min|max)(imum)?\s*:?|count|n", re.I)  # also people's names: summaries only beside another one


class SheetRow(NamedTuple):
    number: int  # as a spreadsheet counts, from 1
    cells: list[str]

    def at(self, column: int) -> str:
        return self.cells[column].strip() if column < len(self.cells) else ""

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]


class SheetLayout(NamedTuple):
    header: SheetRow | None
    body: list[SheetRow]
    footer: list[SheetRow]  # subtotals, and all that is below the data


def find_layout(rows: list[SheetRow], header_row: int | None) -> SheetLayout:
    """Find where a sheet's names and values lie.

    `rows` holds no empty ones. `header_row` is the number of the row of names if the user gave it, or 0 for none.
    """
    numeric = numeric_columns(rows)
    if not numeric:
        raise SegclustError(
            "there are no rows of numbers. Save the measurements as CSV, a row for each thing measured."
        )
    header = _header(rows[:TOP_ROWS], numeric) if header_row is None else _given_header(rows, header_row)
    # The names come again wherever files were joined.
    body = [row for row in rows if not header or (row.number > header.number and row.cells != header.cells)]
    while body and (_is_units(body[0], numeric) if header else _is_note(body[0], numeric, body[-1])):
        del body[0]
    body, subtotals = _without_subtotals(body, numeric)
    end = _end_of_data(body, numeric)
    return SheetLayout(header, body[:end], sorted(subtotals + body[end:]))


def numeric_columns(rows: list[SheetRow]) -> list[int]:
    """The columns with at least as many numbers as words, over rows that hold a number."""
    judged = [row for row in rows[:: len(rows) // JUDGED_ROWS + 1] if any(map(is_number, row.cells))]
    columns = ([row.at(k) for row in judged] for k in range(max((len(row.cells) for row in judged), default=0)))
    return [k for k, cells in enumerate(columns) if sum(map(is_number, cells)) >= max(sum(map(is_word, cells)), 1)]


def _given_header(rows: list[SheetRow], header_row: int) -> SheetRow | None:
    header = next((row for row in rows if row.number == header_row), None)
    if header_row and not header:
        raise SegclustError(f"row {header_row} is empty. Give --header the number of the row that names the columns.")
    return header


def _header(top: list[SheetRow], numeric: list[int]) -> SheetRow | None:
    """The row with the most names before the data begin. Export details above it may hold numbers too."""
    best, most_names, widest_data = None, 0, 0
    for above, row in pairwise([SheetRow(0, []), *top]):
        words, numbers = (sum(test(row.at(k)) for k in numeric) for test in (is_word, is_number))
        names = len({cell for cell in row.filled if not UNIT.fullmatch(cell)})
        if words <= numbers:
            widest_data = max(widest_data, len(row.filled) if numbers else 0)
        elif best is None or names >= most_names + bool(widest_data or _has_qualified_number(row, numeric)):
            fresh_start = row.number > above.number + 1 and most_names < len(row.filled) == widest_data
            if len(row.filled) > widest_data or (fresh_start and row is not top[-1]):
                best, most_names = row, names
    if best and (2 * sum(bool(best.at(k)) for k in numeric) > len(numeric) or len(best.filled) >= len(numeric)):
        return best
    return _numbered_header([row for row in top if any(is_number(row.at(k)) for k in numeric)], numeric)


def _numbered_header(rows: list[SheetRow], numeric: list[int]) -> SheetRow | None:
    """A first row such as "country, 2019, 2020, 2021": numbers that rise in even steps, where no other row's do."""
    if rows and any(is_word(rows[0].at(k)) for k in numeric):
        return rows[0]
    if len(rows) > 1 and not rows[0].at(0) and rows[0].filled == [str(k) for k in range(len(rows[0].filled))]:
        return rows[0]  # as pandas writes
    even = [_rises_evenly([row.at(k) for k in numeric if row.at(k)]) for row in rows[:6]]
    return rows[0] if len(even) > 2 and even[0] and not any(even[1:]) else None


def _rises_evenly(cells: list[str]) -> bool:
    if not all(map(str.isdecimal, cells)):
        return False
    steps = {int(b) - int(a) for a, b in pairwise(cells)}
    return len(steps) == 1 and min(steps) > 0 and (len(cells) > 2 or (steps == {1} and int(cells[0]) > FIRST_YEAR))


def _has_qualified_number(row: SheetRow, numeric: list[int]) -> bool:
    """A cell such as "<5" marks a row of data, which must be mended and not passed over."""
    return any(QUALIFIED_NUMBER.search(row.at(k)) and not UNIT.fullmatch(row.at(k)) for k in numeric)


def _is_units(row: SheetRow, numeric: list[int]) -> bool:
    if any(is_number(row.at(k)) for k in numeric) or _has_qualified_number(row, numeric):
        return False
    return any(is_word(row.at(k)) for k in numeric) or all(map(UNIT.fullmatch, row.filled))


def _is_note(row: SheetRow, numeric: list[int], data: SheetRow) -> bool:
    """Text outside the table, as against a row whose measurements are all missing or unreadable."""
    if any(is_number(row.at(k)) for k in numeric):
        return False
    wordy = any(is_word(row.at(k)) for k in numeric)
    return len(row.cells) < len(data.cells) or (wordy and len(row.filled) < len(data.filled))


def _without_subtotals(body: list[SheetRow], numeric: list[int]) -> tuple[list[SheetRow], list[SheetRow]]:
    """The data, and the rows such as "North Total" that hold the sums of the rows since the last of their kind."""
    data: list[SheetRow] = []
    subtotals, start = [], 0
    for row in body:
        if SUBTOTAL.search(" ".join(row.cells)):
            columns = [k for k in numeric if is_number(row.at(k))]
            named = "subtotal" in map(str.casefold, row.filled)  # it may hold means or counts
            if named or (columns and _holds_sums([*data[start:], row], columns)):
                subtotals.append(row)
                start = len(data)
                continue
        data.append(row)
    return data, subtotals


def _end_of_data(body: list[SheetRow], numeric: list[int]) -> int:
    end = len(body)
    while end > 1 and (_is_note(body[end - 1], numeric, body[0]) or _is_set_apart(body[end - 1], body[end - 2])):
        end -= 1
    start = end
    while start > 1 and any(SUMMARY.fullmatch(cell) or EXTREME.fullmatch(cell) for cell in body[start - 1].filled[:2]):
        start -= 1
    above = {cell for row in body[max(start - JUDGED_ROWS, 0) : start] for cell in row.filled[:2]}
    words = [cell for row in body[start:end] for cell in row.filled[:2] if SUMMARY.fullmatch(cell)]
    if words and above.isdisjoint(words):  # "average" may also be one of a column's categories
        return start
    return end - 1 if _ends_in_sums(body[:end], numeric) else end


def _is_set_apart(row: SheetRow, above: SheetRow) -> bool:
    return row.number > above.number + 1 and len(row.filled) == 1 and is_word(row.filled[0])


def _ends_in_sums(body: list[SheetRow], numeric: list[int]) -> bool:
    """Whether the last row, though it has no name that says so, holds the sum of each column."""
    if len(body) <= LEAST_SUMMED_ROWS:
        return False
    columns = [k for k in numeric if is_number(body[-1].at(k))]
    if not any(_stands_out(body[-1], body[:-1][:JUDGED_ROWS], k) for k in columns):  # spares a pass over a long table
        return False
    return len(columns) > 1 and _holds_sums(body, columns)


def _holds_sums(rows: list[SheetRow], columns: list[int]) -> bool:
    return any(all(_sums_up(rows, k, mark) for k in columns) for mark in MARKS)


def _stands_out(row: SheetRow, others: list[SheetRow], column: int) -> bool:
    """Whether its number is larger than all of theirs, with either decimal mark."""
    sizes = ([abs(number(each.at(column), mark) or 0) for each in (row, *others)] for mark in MARKS)
    return any(own > 0 and not any(size >= own for size in rest) for own, *rest in sizes)


def _sums_up(body: list[SheetRow], column: int, mark: str) -> bool:
    *parts, total = (number(row.at(column), mark) or 0.0 for row in body)
    size = np.nansum(np.abs(parts))
    return bool(abs(total) > 0.01 * size and abs(total - np.nansum(parts)) <= ROUNDING * size)
