"""Which columns of a table are measurements."""

import json
import re
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from segclust.core.errors import SegclustError, SegclustWarning, size_text
from segclust.core.image import Array
from segclust.io.sheets.layout import JUDGED_ROWS
from segclust.io.sheets.numbers import is_number
from segclust.io.sheets.reading import CsvTable, column_letters, read_table

# Whole numbers under these headings name a row or its class. They measure nothing.
IDENTIFIER = re.compile(
    r"(label|class|cluster|group|region|object|target|truth|index|row|no\.?|nr\.?|#|unnamed: 0)(_\d+)?|(.*[ _-])?id"
)
# So do those under these, if no two are equal.
SERIAL = re.compile(r"sample|specimen|subject|patient|participant|case|record|serial|code|.*[ _-](no\.?|nr\.?|#)")
JOINED_ID = re.compile(r"(?<=[a-z])(?=(ID|Id|No|Nr)$)")  # SampleID
# The places and flags in segclust's own tables of regions and objects.
PLACE = re.compile(r"(centroid|world)_[xyz]|touches_edge|positive|time")
MEMBERSHIP = re.compile(r"membership_\d+(_\d+)?")  # as an earlier run wrote them
FIGURE = re.compile(
    r"(?<![\w.,:])\d+[.,]\d+(?![\d.,])|^[<>~≈]? ?\d+ |^[<>~≈] ?\d"
)  # "3.1 ± 0.2", "<5"; no date or name
LEAST_NUMBERED_ROWS = 8  # a first column that counts this many rows is their number
COUNTING = 0.8  # the share of its steps that are 1; rows may have been deleted
LEAST_FILLED = 0.25  # of the fullest column; an emptier one holds remarks, and would cost most rows their label


@dataclass(frozen=True, eq=False)
class Measurements:
    names: list[str]
    values: Array  # (rows, columns) float64; NaN is missing
    unused: dict[str, str]  # why each column was passed over that the user did not exclude


def measurements(table: CsvTable, wanted: Sequence[str] = (), dropped: Sequence[str] = ()) -> Measurements:
    """The `wanted` columns, or else all that measure something, less the `dropped` ones."""
    excluded = _indices(table, dropped)
    columns, unused = {}, {}
    for k in _indices(table, wanted) or range(len(table.names)):
        if k in excluded:
            continue
        if wanted or table.holds_numbers(k):
            columns[k] = table.values(k)
        else:
            unused[table.names[k]] = "no numbers"
            _warn_of_figures(table, k)
    ours = {"pixels", "centroid_x"} <= set(table.names)
    fullest = max((np.isfinite(values).sum() for values in columns.values()), default=0)
    for k in [] if wanted else list(columns):
        place = "a place" if ours and PLACE.fullmatch(table.names[k]) else None
        if len(columns) > 1 and (reason := place or _why_unused(table.names[k], columns[k], k == 0, fullest)):
            del columns[k]
            unused[table.names[k]] = reason
    if not columns:
        raise SegclustError(f"{table.path}: no column of numbers is left. Name the ones to use with --columns.")
    return Measurements([table.names[k] for k in columns], np.column_stack(list(columns.values())), unused)


def _warn_of_figures(table: CsvTable, column: int) -> None:
    cells = [cell for row in table.rows[:JUDGED_ROWS] if (cell := row.at(column))]
    if 2 * len(figures := list(filter(FIGURE.search, cells))) > len(cells):
        warnings.warn(
            f"{table.path}: column {table.names[column]!r} is not used, because cells such as {figures[0][:40]!r} are "
            "more than a number and its unit. Keep only the numbers in it, or leave it out with --drop.",
            SegclustWarning,
            stacklevel=3,
        )


def read_centres(path: Path, names: list[str], decimal: str | None = None) -> Array:
    """Starting centres, a row each: a table with or without the columns' names, or JSON as we print it."""
    if path.suffix.lower() == ".json":
        centres = _json_centres(path)
    else:
        table = read_table(path, decimal=decimal)
        if all(map(is_number, table.names)) and table.names != names:
            table = read_table(path, decimal=decimal, header_row=0)
        by_name = set(map(_folded, names)) <= set(map(_folded, table.names))
        numeric = [column_letters(k) for k in range(len(table.names)) if table.holds_numbers(k)]
        centres = measurements(table, names if by_name else numeric).values
    if centres.ndim != 2 or centres.shape[1] != len(names) or not np.isfinite(centres).all():
        raise SegclustError(
            f"{path}: the centres are {size_text(centres.shape)} values, or some are missing. "
            f"Give a row for each cluster, with a number for each of: {', '.join(names)}."
        )
    if len(np.unique(centres, axis=0)) < len(centres):
        raise SegclustError(f"{path}: two centres are equal, and would never part. Give distinct ones.")
    return centres


def _json_centres(path: Path) -> Array:
    try:
        stored = json.loads(path.read_bytes())
        return np.array(stored["centres"] if isinstance(stored, dict) else stored, float)
    except (ValueError, KeyError, TypeError) as error:
        raise SegclustError(f"{path}: no centres in it ({error}). Give a list such as [[1, 2], [3, 4]].") from error


def _indices(table: CsvTable, given: Sequence[str]) -> list[int]:
    """The columns meant by names or spreadsheet letters, each of which may be a list with commas."""
    known: dict[str, list[int]] = {}
    for k, name in enumerate(table.names):
        known.setdefault(_folded(name), []).append(k)
    letters = {column_letters(k): [k] for k in range(len(table.names))}
    indices = []
    for text in given:
        for name in [text] if _folded(text) in known else filter(None, map(str.strip, text.split(","))):
            exact = [k for k, each in enumerate(table.names) if each == name]
            if not (found := exact or known.get(_folded(name)) or letters.get(name)):
                raise SegclustError(
                    f"{table.path}: there is no column {name!r}. Choose from: {', '.join(table.names)}."
                )
            indices += found
    return list(dict.fromkeys(indices))


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _why_unused(name: str, values: Array, first: bool, fullest: int) -> str | None:
    present = values[np.isfinite(values)]
    if _is_identifier(_folded(JOINED_ID.sub(" ", name)), present) or (first and _counts_rows(present)):
        return "labels or row numbers"
    return "mostly empty" if len(present) < LEAST_FILLED * fullest else None


def _is_identifier(name: str, values: Array) -> bool:
    named = IDENTIFIER.fullmatch(name) or (SERIAL.fullmatch(name) and len(np.unique(values)) == len(values))
    return bool(MEMBERSHIP.fullmatch(name) or (named and not (values % 1).any()))


def _counts_rows(values: Array) -> bool:
    steps = np.diff(values)
    return bool(len(values) >= LEAST_NUMBERED_ROWS and steps.min() >= 1 and np.mean(steps == 1) >= COUNTING)
