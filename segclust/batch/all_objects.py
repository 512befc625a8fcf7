"""objects.csv: the rows of every image's table of objects, each behind the name of its input."""

import csv
import io
import math
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from segclust.batch.summary_table import header_of, keep_copy
from segclust.core.errors import SegclustWarning
from segclust.io.files import whole_file
from segclust.io.text import csv_cell
from segclust.plots.review import BINS_PER_DOUBLING

ALL_OBJECTS = "objects.csv"


class ObjectTable(NamedTuple):
    input: str
    scene: str | None
    path: Path


def is_all_objects(path: Path) -> bool:
    return {"input", "object", "equivalent_diameter"} <= set(header_of(path))


def write_all_objects(path: Path, tables: Mapping[int, ObjectTable], force: bool) -> dict[int, Counter[int]]:
    """Join the tables, and return a histogram of each one's diameters. Without `force`, no column is lost."""
    headers, histograms = {}, {}
    for number, table in tables.items():
        try:
            headers[number], histograms[number] = _header_and_histogram(table.path)
        except (OSError, ValueError, OverflowError):
            text = f"{table.path} is missing or edited, so {path.name} lacks its objects. Segment its image again."
            warnings.warn(text, SegclustWarning, stacklevel=2)
    columns = [
        *dict.fromkeys(["object", *(name for own in headers.values() for name in own if name != "unit")]),
        "unit",
    ]
    names = ["input", "scene"] if any(table.scene for table in tables.values()) else ["input"]
    if not force and (lost := [name for name in header_of(path) if name not in (*names, *columns)]):
        keep_copy(path, f"the column {lost[0]!r}, which the new one lacks")
    is_ascii = all(text.isascii() for text in (*columns, *(table.input for table in tables.values())))
    encoding = "utf-8" if is_ascii else "utf-8-sig"  # for Excel
    with whole_file(path) as draft, draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as out:
        out.write(",".join([*names, *columns]) + "\r\n")
        for number, header in headers.items():
            name = io.StringIO()
            csv.writer(name).writerow([*map(csv_cell, tables[number][: len(names)]), ""])
            start = name.getvalue().removesuffix("\r\n")
            places = [header.index(column) if column in header else -1 for column in columns]
            with tables[number].path.open(encoding="utf-8-sig") as file:
                lines: Iterator[str] = filter(None, map(str.strip, file))
                next(lines)
                if header != columns:
                    rows = ((line + ",").split(",") for line in lines)
                    lines = (",".join([cells[place] for place in places]) for cells in rows)
                out.writelines(f"{start}{line}\r\n" for line in lines)
    return histograms


def _header_and_histogram(path: Path) -> tuple[list[str], Counter[int]]:
    """Read a table's header and the histogram of its diameters. It holds only numbers and a unit, so no quotes."""
    with path.open(encoding="utf-8-sig") as file:
        lines = filter(None, map(str.strip, file))
        header = next(lines, "").split(",")
        place, bins = header.index("equivalent_diameter"), Counter[int]()
        for line in lines:
            if line.count(",") != len(header) - 1:
                raise ValueError(line)
            bins[math.floor(BINS_PER_DOUBLING * math.log2(float(line.split(",", place + 1)[place])))] += 1
    return header, bins
