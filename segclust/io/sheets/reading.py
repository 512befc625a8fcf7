"""CSV tables as spreadsheets save them. Cells stay text, so that a table written back holds what the user typed."""

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import charset_normalizer
import numpy as np

from segclust.core.errors import SegclustError, SegclustWarning, list_text
from segclust.core.image import Array
from segclust.io.sheets.layout import JUDGED_ROWS, TOP_ROWS, SheetLayout, SheetRow, find_layout
from segclust.io.sheets.numbers import column_unit, decimal_mark, is_number, is_word, number, quantity

MOST_BYTES = 500_000_000
MOST_LISTED = 30
SEPARATORS = "\t;,| "  # on a tie the earlier wins
JOINED = re.compile(r"\S[\t;,|]\S")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods", ".numbers"}


@dataclass(frozen=True, eq=False)
class CsvTable:
    path: Path
    names: list[str]
    rows: list[SheetRow]  # the data alone, each with a cell for every name, and without the `units`
    typed: list[list[str]]  # the cells of those rows as they stand in the file
    units: dict[int, str]  # of the columns whose cells carry one
    separator: str
    decimal: str
    passed_over: list[int]  # the numbers of the rows that hold something, but neither names nor data

    def holds_numbers(self, column: int) -> bool:
        """Whether the column's numbers are at least as many as its words."""
        cells = list(islice(filter(None, (row.cells[column].strip() for row in self.rows)), 5 * JUDGED_ROWS))
        return column in self.units or sum(map(is_number, cells)) >= max(sum(map(is_word, cells)), 1)

    def values(self, column: int) -> Array:
        """(rows,) float64, with NaN where a value is missing or infinite."""
        cells = [row.cells[column] for row in self.rows]
        values = _plain_numbers(cells, self.decimal)
        if values is None:
            values = np.array([self._value(row, column) for row in self.rows])
        return np.where(np.isfinite(values), values, np.nan)

    def _value(self, row: SheetRow, column: int) -> float:
        value = number(row.cells[column], self.decimal)
        if value is None:
            example = f"1{self.decimal}5 {self.units.get(column, '')}".strip()
            raise SegclustError(
                f"{self.path}: cell {column_letters(column)}{row.number}, in column {self.names[column]!r}, holds "
                f"{row.at(column)[:40]!r}, which is not a number like {example}. "
                "Correct or empty the cell, or leave the column out with --drop."
            )
        return value


def _plain_numbers(cells: list[str], decimal: str) -> Array | None:
    """The whole column at once, if no cell needs a closer look."""
    if decimal == ",":
        cells = [cell.replace(".", "?").replace(",", ".") for cell in cells]
    try:
        return np.array([cell or "nan" for cell in cells], float)
    except ValueError:
        return None


def column_letters(column: int) -> str:
    """A, B, ... Z, AA, as a spreadsheet names the column of that index."""
    return (column_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def read_table(
    path: Path, separator: str | None = None, decimal: str | None = None, header_row: int | None = None
) -> CsvTable:
    """Read a table, working out whatever is not given. `header_row` counts from 1; 0 says that there is none."""
    try:
        text = _text(path)
        separator = separator or _separator(text)
        sheet = list(_rows(text, separator, strict=True))
        units = _units(sheet)
        layout = find_layout([_without_units(row, units) for row in sheet] if units else sheet, header_row)
        used = {row.number for row in (layout.header, *layout.body) if row}
        passed_over = [row.number for row in sheet if row.number not in used]
        names, rows = _rectangle(layout)
        as_typed = dict(sheet)
        typed = [_fitted(as_typed[row.number], len(names)) if units else row.cells for row in rows]
        table = CsvTable(
            path=path,
            names=names,
            rows=rows,
            typed=typed,
            units=units,
            separator=separator,
            decimal=decimal or _decimal(rows, separator),
            passed_over=passed_over,
        )
    except SegclustError as error:
        raise SegclustError(f"{path}: {error}") from error
    if header_row is None and layout.header and sum(map(is_number, layout.header.cells)) > 1:
        taken = f"the numbers in row {layout.header.number} are taken for the columns' names"
        warnings.warn(f"{path}: {taken}. If they are data, give --header 0.", SegclustWarning, 2)
    if left_out := [str(row.number) for row in layout.footer if any(map(is_number, row.cells))]:
        warnings.warn(f"{path}: left out as totals or statistics: row {', '.join(left_out)}.", SegclustWarning, 2)
    return table


def read_keyed_table(path: Path, keys: Sequence[str]) -> tuple[list[str], int, list[SheetRow]]:
    """Read a table that may hold only words: its names, the place of its key column, and its rows.

    The key column has one of the names `keys`, which are in lower case. That name shows where the header is, and
    what parts its cells.
    """
    try:
        text = _text(path)
        tops = [
            (row, separator) for separator in SEPARATORS for row in islice(_rows(text[:1_000_000], separator), TOP_ROWS)
        ]
        # Spaces part the cells only if nothing else does.
        keyed = [each for each in tops if not set(keys).isdisjoint(map(str.casefold, each[0].filled))]
        keyed = [each for each in keyed if each[1] != " "] or [each for each in keyed if not _has_separators(tops)]
        header, separator = max(keyed or tops, key=lambda each: (each[1] != " ", len(each[0].filled)))
        if not keyed:
            listed = list_text(header.filled, MOST_LISTED)
            raise SegclustError(f"it has no column called {keys[0]}, but only: {listed}. Rename one of them.")
        rows = _rows(text, separator, strict=True)
        body = [row for row in rows if row.number > header.number and row.cells != header.cells]
        if not body:
            raise SegclustError("there are no rows below the names. Export the table again.")
        names, body = _rectangle(SheetLayout(header, body, []))
    except SegclustError as error:
        raise SegclustError(f"{path}: {error}") from error
    names = [" ".join(name.split()) for name in names]
    if twice := [name for name in names if names.count(name) > 1]:
        raise SegclustError(f"{path}: two columns are called {twice[0]!r}. Rename one of them.")
    folded = [name.casefold() for name in names]
    return names, next(folded.index(key) for key in keys if key in folded), body


def _has_separators(rows: list[tuple[SheetRow, str]]) -> bool:
    """Whether anything but a space parts most of these rows, each of which is given under every separator."""
    parted = {row.number for row, separator in rows if separator != " " and len(row.cells) > 1}
    return 2 * len(parted) > len({row.number for row, _ in rows})


def _text(path: Path) -> str:
    if path.suffix.lower() in WORKBOOKS:
        raise SegclustError("workbooks are not read. Save the sheet as CSV.")
    if path.stat().st_size > MOST_BYTES:
        raise SegclustError(f"the table is over the limit of {MOST_BYTES // 10**6} MB. Keep fewer rows or columns.")
    # With no threshold, since its test for garbled prose rejects a column of "€3" or "20 °C".
    decoded = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=np.inf).best()
    if decoded is None:
        raise SegclustError("this is not text in UTF-8, UTF-16 or Windows-1252. Save the table as 'CSV UTF-8'.")
    if not str(decoded).strip():
        raise SegclustError("the file is empty. Export the table again.")
    return str(decoded)


def _rows(text: str, separator: str, strict: bool = False) -> Iterator[SheetRow]:
    """The rows that hold something."""
    lines = io.StringIO(text, newline="")
    place = 0
    try:
        for place, cells in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 1):
            if "".join(cells).strip():
                yield SheetRow(place, cells)
    except csv.Error as error:
        if strict:
            raise SegclustError(f"row {place + 1} is not CSV ({error}). Check its quotation marks.") from error


def _units(sheet: list[SheetRow]) -> dict[int, str]:
    judged = sheet[:: len(sheet) // JUDGED_ROWS + 1]
    columns = zip_longest(*(row.cells for row in judged), fillvalue="")
    return {k: unit for k, cells in enumerate(columns) if (unit := column_unit(list(cells)))}


def _without_units(row: SheetRow, units: dict[int, str]) -> SheetRow:
    """A cell in another unit than its column's stays as it is, and so is refused by name."""
    cells = list(row.cells)
    for k, unit in units.items():
        if (parts := quantity(row.at(k))) and parts[1] == unit:
            cells[k] = parts[0]
    return SheetRow(row.number, cells)


def _is_figure(cell: str) -> bool:
    return is_number(cell) or bool(quantity(cell))


def _separator(text: str) -> str:
    """The separator that leaves the most characters in numbers, which tells a decimal comma from a separating one."""
    heads = {separator: list(islice(_rows(text[:1_000_000], separator), JUDGED_ROWS)) for separator in SEPARATORS}
    in_numbers = {
        separator: sum(len(cell) for row in head if len(row.cells) > 1 for cell in row.filled if _is_figure(cell))
        for separator, head in heads.items()
    }
    whole = [row.cells for row in heads[";"]]
    if not any(in_numbers.values()) or _is_one_named_column(whole):
        return ";" if any("," in cells[0] for cells in whole) else ","
    best_other = max(SEPARATORS.strip(" "), key=in_numbers.__getitem__)
    if in_numbers[best_other] and any(JOINED.search(c) and is_word(c) for row in heads[" "] for c in row.cells):
        return best_other  # the spaces are within cells, as in "Plot 12,5"
    return max(SEPARATORS, key=in_numbers.__getitem__)


def _is_one_named_column(lines: list[list[str]]) -> bool:
    """Whether there is one name above lines such as 1,5 and 2,25, which would otherwise be two columns of whole
    numbers.
    """
    if any(len(cells) > 1 for cells in lines):
        return False
    names = [cells[0] for cells in lines if is_word(cells[0]) and not quantity(cells[0])]
    if not 0 < len(names) < len(lines) / 2:
        return False
    return set(names[-1]).isdisjoint("\t,|") and (" " not in (last := lines[-1][0].strip()) or _is_figure(last))


def _decimal(rows: list[SheetRow], separator: str) -> str:
    mark, doubtful = decimal_mark(cell for row in rows for cell in row.cells)
    # 1.234 is a plain decimal, except between semicolons: those come from places where it is a thousand and more.
    if mark is None and doubtful and ("," in doubtful or separator == ";"):
        raise SegclustError(
            f"{doubtful!r} may have a decimal mark or a thousands mark, and no other cell says which. "
            "Give the decimal mark: --decimal point or --decimal comma."
        )
    return mark or "."


def _rectangle(layout: SheetLayout) -> tuple[list[str], list[SheetRow]]:
    """The names and the rows, all of one width, without the empty columns at the right."""
    if not layout.body:
        raise SegclustError("there are no rows of numbers below the names. Export the table again.")
    names = [name.strip() for name in layout.header.cells] if layout.header else []
    widths = [_width(row.cells) for row in layout.body]
    if names and min(widths) == max(widths) == len(names) + 1:  # as R writes: no name above the rows' names
        names.insert(0, "")
    usual = len(names) or max(set(widths), key=widths.count)
    for row, width in zip(layout.body, widths, strict=True):
        if width > max(usual, 0 if names else len(layout.body[0].cells)):
            raise SegclustError(
                f"row {row.number} has {width} cells, but the table has {usual} columns. "
                "Put quotation marks round any cell that holds the separator, or give --separator or --header."
            )
    width = max(*widths, _width(names))
    names = [name or column_letters(k) for k, name in enumerate(_fitted(names, width))]
    return names, [
        row if len(row.cells) == width else SheetRow(row.number, _fitted(row.cells, width)) for row in layout.body
    ]


def _width(cells: list[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _fitted(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))
