"""summary.csv: a row for each image, from the reports in a folder."""

import csv
import io
import math
import re
import warnings
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation
from itertools import count, islice, zip_longest
from pathlib import Path
from typing import Any

from segclust.batch.report_file import ReportJson, largest_drift, left_out
from segclust.core.errors import SegclustWarning
from segclust.io.files import write_bytes
from segclust.io.suffixes import natural_order
from segclust.io.text import csv_cell, write_csv
from segclust.plots.review import PAGE, read_cells

Row = dict[str, Any]
SUMMARY = "summary.csv"
LOCK = f".{SUMMARY}.lock"
OUTDATED = "outdated"  # the status of rows that later calls may have overtaken
FIRST_COLUMNS = ["input", "status", "algo", "clusters"]
FIGURES = ("psnr_db", "psnr_reference", "entropy_bits", "seconds")
SCORES = ("accuracy", "ari", "kappa")
OBJECT_COLUMNS: tuple[str, ...] = ("median_area", "median_volume", "median_diameter", "d10", "d50", "d90")
OBJECT_COLUMNS += ("spots", "spots_per_object", "positive", "positive_share")
CLASS_COLUMNS = ("name", "share", "area", "volume", "centre", "objects")  # each with the label after it
# After those of the classes, in this order. A column that is not listed here is taken for the user's.
LAST_COLUMNS = (
    *("objects", *OBJECT_COLUMNS, "dropped", "dropped_share"),
    *("left_out", "gain", "offset", "marked", "time_points", "unit", *FIGURES, *SCORES),
    *("report", "error", "note", "doubt", "doubts"),
)
ALWAYS_PRESENT = {"unit", *FIGURES, "report", "error", "note", "doubt", "doubts"}
OF_A_CLASS = re.compile(rf"({'|'.join(CLASS_COLUMNS)})_\d+(_\d+)?")
LONGEST_HEADER = 1 << 20
MOST_CENTRE_COLUMNS = 16  # for each class; a longer centre shares one cell
ONE_BY_ONE = "are not comparable between images that were fitted one by one; --shared fits them once."
NOT_COMPARABLE = f"Classes and their shares {ONE_BY_ONE}"
ONLY_OBJECTS_COMPARABLE = f"{NOT_COMPARABLE} Counts and sizes of objects can be compared as they are."
OUR_NOTES = (NOT_COMPARABLE, ONLY_OBJECTS_COMPARABLE, f"Class numbers {ONE_BY_ONE}")  # the last is 0.2.0's


def summary_rows(reports: Sequence[ReportJson]) -> list[Row]:
    note = comparability_note(reports)
    return [_row(report, note) for report in reports]


def comparability_note(reports: Sequence[ReportJson]) -> str | None:
    """What cannot be compared. Objects that are given, or asked for by shade, do not depend on class numbers."""
    if comparable(reports):
        return None
    asked = [report["origin"]["settings"].get("objects") for report in reports if report["status"] != "failed"]
    return ONLY_OBJECTS_COMPARABLE if all(each in ("bright", "dark", "given") for each in asked) else NOT_COMPARABLE


def write_summary(path: Path, rows: Sequence[Row], joined: Sequence[str] = (), outdated: Sequence[str] = ()) -> None:
    """Write the rows, with what the user has added to the summary that they replace.

    The columns `joined` come from a layout, and the `outdated` ones came from a layout that it replaces.
    """
    earlier = read_summary(path) if is_summary(path) else []
    rows = [dict(row) for row in rows]
    written = read_cells(path.with_name(PAGE)) if earlier else []  # the page shows the rows as they were last written
    edited = _edited_columns(earlier, written, rows, outdated)
    renamed = {name: f"user_{name}" for name in edited if written and name not in (*written[0], *outdated)}
    renamed = {name: new for name, new in renamed.items() if new not in earlier[0]}
    earlier = [{renamed.get(name, name): cell for name, cell in old.items()} for old in earlier]
    added = [name for name in (earlier[0] if earlier else ()) if name and not is_own_column(name)]
    added = [name for name in added if name not in outdated]
    by_report = {_key(row): row for row in rows}
    by_input = {_key(row | {"report": None}): row for row in rows}  # a row may fail, or be mended
    is_lost = bool(edited - renamed.keys())
    for old in earlier:
        cells = {name: old[name] for name in added if old[name]}
        if old.get("note") and old["note"] not in OUR_NOTES:
            cells["note"] = old["note"]
        row = by_report.get(_key(old)) or by_input.get(_key(old | {"report": None}))
        if row:
            is_lost |= any(
                old.get(name) not in (None, "", csv_cell(row.get(name))) for name in set(joined) & set(added)
            )
            row |= {name: cell for name, cell in cells.items() if name not in joined}
        is_users_row = old["status"] not in ("ok", "failed", OUTDATED) and any(old.values())
        is_lost |= is_users_row or bool(old[""]) or bool(cells.keys() - set(joined) and not row)
    if is_lost:
        keep_copy(path, "cells of yours that have no place in the new one")
    columns = list(dict.fromkeys([*summary_columns(rows, joined), *added]))
    write_csv(path, columns, ([row.get(column) for column in columns] for row in rows))


def _edited_columns(
    earlier: Sequence[Row], written: Sequence[Row], rows: Sequence[Row], outdated: Sequence[str]
) -> set[str]:
    """The columns that we fill, and in which the user has typed: a cell agrees with no version of its row."""
    versions: dict[tuple[str, ...], list[Row]] = {}
    for row in (*written, *rows):
        versions.setdefault(_key(row), []).append(row)
    names = {name for old in earlier[:1] for name in old if is_own_column(name) or name in outdated}
    names -= {"status", "note", "seconds"}
    rounded = written[0] if written else ()  # a spreadsheet can have rounded only what we wrote
    return {
        name
        for old in earlier
        if (own := versions.get(_key(old)))
        for name in names
        if old[name] and not any(_shows(old[name], row.get(name), name in rounded) for row in own)
    }


def _shows(cell: str, value: Any, may_be_rounded: bool) -> bool:
    """Whether a cell holds this value. A spreadsheet that rounds it may also give it a decimal comma."""
    if not (may_be_rounded and isinstance(value, int | float)):
        return value is not None and cell in (value, str(csv_cell(value)))
    try:
        shown = Decimal(cell.replace(",", "."))
        last_digit = 10.0 ** int(shown.as_tuple().exponent)
    except (InvalidOperation, ValueError, OverflowError):
        return False
    return math.isclose(shown, value, rel_tol=1e-5, abs_tol=last_digit / 2)


def mark_outdated(path: Path) -> None:
    """Say in each row of a summary that it may no longer hold."""
    text = _decoded(path.read_bytes())
    delimiter = _delimiter(text.partition("\n")[0])
    header, *lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    place = header.index("status")
    for line in lines:
        if line[place : place + 1] in (["ok"], ["failed"]):
            line[place] = OUTDATED
    write_csv(path, header, lines, delimiter)


def is_outdated(path: Path) -> bool:
    """Whether `mark_outdated` was here. Only the first row is read."""
    with path.open("rb") as file:
        head = _decoded(b"".join(islice(file, 2)))
    rows = csv.DictReader(io.StringIO(head, newline=""), delimiter=_delimiter(head.partition("\n")[0]))
    return any(row["status"] == OUTDATED for row in rows)


def keep_copy(path: Path, what: str) -> None:
    """Copy a table that is about to be replaced to a free name beside it, and say that it has `what`."""
    data = path.read_bytes()
    for number in count(1):
        if not (copy := path.with_stem(f"{path.stem}_earlier_{number}")).exists():
            break
        if copy.is_file() and copy.stat().st_size == len(data) and copy.read_bytes() == data:  # it is kept already
            return
    write_bytes(copy, data)
    warnings.warn(f"{path} had {what}, so it is kept as {copy.name}.", SegclustWarning, stacklevel=2)


def header_of(path: Path) -> list[str]:
    """The columns of a table, even after a spreadsheet has saved it. There are none if it cannot be read."""
    try:
        with path.open("rb") as file:
            line = _decoded(file.readline(LONGEST_HEADER))
        return next(csv.reader(io.StringIO(line, newline=""), delimiter=_delimiter(line)), [])
    except (OSError, csv.Error):
        return []


def is_summary(path: Path) -> bool:
    return set(FIRST_COLUMNS) <= set(header_of(path))


def read_summary(path: Path) -> list[Row]:
    """Read a summary's rows as text. Cells without a column of their own are joined under the empty name."""
    text = _decoded(path.read_bytes())
    delimiter = _delimiter(text.partition("\n")[0])
    header, *lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    names = ["" if name in header[:place] else name for place, name in enumerate(header)]
    rows = [dict.fromkeys([*names, ""], "") for _ in filter(None, lines)]
    for row, line in zip(rows, filter(None, lines), strict=True):
        for name, cell in zip_longest(names, line, fillvalue=""):
            row[name] += cell
    return rows


def comparable(reports: Iterable[ReportJson]) -> bool:
    """Whether a class number means the same in every image: one model served them all, or it is named alike."""
    done = [report for report in reports if report["status"] != "failed"]
    if all({"marks", "outlines", "threshold"} & report["origin"]["settings"].keys() for report in done):
        meanings = {
            (row["label"], row.get("name") or row.get("colour")) for report in done for row in report["classes"]
        }
        return len(meanings) == len(dict(meanings))
    return len({report["model"] or number for number, report in enumerate(done)}) <= 1


def _decoded(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:  # as Excel saves it on Western Windows
        return data.decode("cp1252", errors="replace")


def _delimiter(header: str) -> str:
    return max(",;\t", key=header.count)


def is_own_column(name: str) -> bool:
    return name in (*FIRST_COLUMNS, "scene", *LAST_COLUMNS) or bool(OF_A_CLASS.fullmatch(name))


def _key(row: Row) -> tuple[str, ...]:
    """The cells that identify a row, equal whether it is new or was read back."""
    return tuple(csv_cell(row.get(name) or "") for name in (["report"] if row.get("report") else ["input", "scene"]))


def _row(report: ReportJson, note: str | None) -> Row:
    row = {name: report.get(name) or None for name in FIRST_COLUMNS}
    row |= {"scene": report["scene"]} if report.get("scene") else {}
    if report["status"] == "failed":
        return row | {"error": report.get("error"), "report": report.get("report")}
    frames = report["time_points"]
    for entry, centre in zip(report["classes"], report["centres"], strict=True):
        label = entry["label"]
        size = next((name for name in ("area", "volume") if name in entry), "pixels")
        row |= {
            f"share_{label}": entry["share"],
            f"{'volume' if len(report['shape']) == 3 else 'area'}_{label}": entry[size] / frames
            if frames > 1
            else entry[size],
        }
        row |= {f"name_{label}": entry["name"]} if "name" in entry else {}
        if 1 < len(centre) <= MOST_CENTRE_COLUMNS:
            row |= {f"centre_{label}_{channel}": value for channel, value in enumerate(centre, 1)}
        else:
            row[f"centre_{label}"] = centre[0] if len(centre) == 1 else " ".join(f"{value:.6g}" for value in centre)
    if objects := report.get("objects"):
        row |= object_cells(objects)
        if len(counted := counted_classes(objects)) > 1:
            row |= {f"objects_{label}": count for label, count in counted.items()}
    row |= {"left_out": left_out(report)}
    if drift := largest_drift(report):
        row |= {"gain": drift[0], "offset": drift[1]}
    row |= {"marked": "yes" if report["marked"] else "no"} if "marked" in report else {}
    row |= {"time_points": frames} if frames > 1 else {}
    row |= {"doubt": report.get("doubt"), "doubts": " ".join(report.get("doubts", ()))}
    row |= {"unit": report["unit"] or "px"} | {name: report[name] for name in FIGURES}
    row |= {name: report["scores"][name] for name in SCORES if "scores" in report}
    return row | {"report": report["report"], "note": note}


def object_cells(objects: dict[str, Any]) -> Row:
    """The columns that a report's `objects` give to a table."""
    cells = {"objects": objects["count"]} | {name: objects[name] for name in OBJECT_COLUMNS if name in objects}
    if "dropped" in objects:
        cells |= {"dropped": objects["dropped"]["count"], "dropped_share": objects["dropped"]["share"]}
    return cells


def counted_classes(objects: dict[str, Any]) -> dict[int, int]:
    """The number of objects in each class that has some, or was asked for."""
    if "by_class" not in objects:
        return {}
    counts = dict.fromkeys(objects.get("classes", ()), 0)
    counts |= {int(label): count for label, count in objects["by_class"].items() if label.isdecimal()}
    return dict(sorted(counts.items()))


def summary_columns(rows: Sequence[Row], joined: Sequence[str] = ()) -> list[str]:
    present = {name for row in rows for name in row}
    first = [*FIRST_COLUMNS, "scene"] if "scene" in present else FIRST_COLUMNS
    by_class = sorted(filter(OF_A_CLASS.fullmatch, present), key=natural_order)
    middle = [name for kind in CLASS_COLUMNS for name in by_class if name.startswith(kind)]
    return [*first, *joined, *middle, *(name for name in LAST_COLUMNS if name in present or name in ALWAYS_PRESENT)]
