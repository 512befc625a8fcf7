"""--groups and --by: joining a sheet about the images to their summary, and comparing the groups that it makes.

The folder keeps the sheet as it was read, so that every later summary brings the groups up to date too.
"""

import json
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from segclust.batch.group_table import (
    GROUP_COLUMNS,
    Measures,
    group_measures,
    main_measures,
    object_means,
    write_group_table,
)
from segclust.batch.plate_layout import LayoutRow, PlateLayout, match_images, read_layout
from segclust.batch.report_file import ReportJson
from segclust.batch.summary_table import Row, header_of, is_own_column, keep_copy
from segclust.core.errors import SegclustError, SegclustWarning, UsageError, list_text, shortened
from segclust.io.files import write_text
from segclust.plots.group_plot import plot_groups

KEPT = ".groups.json"
TABLE, PICTURE, PDF = "groups.csv", "groups.svg", "groups.pdf"
MOST_NAMED, LONGEST_NAME, MOST_PLOTTED_GROUPS = 10, 60, 100


@dataclass(frozen=True)
class Grouping:
    layout: PlateLayout
    by: list[str]  # columns of the layout; with none, it only joins the summary


@dataclass(frozen=True)
class Comparison:
    by: str
    measures: Measures  # the main ones, by their titles
    files: list[Path]  # the table, and then any plots


def settle_grouping(folder: Path, sheet: Path | None, by: Sequence[str], force: bool) -> Grouping | None:
    """Read and check what the options say, before any work. What they leave open is as the folder has kept it."""
    if sheet is None and not by:
        return None
    kept = kept_grouping(folder)
    if sheet is not None:
        layout = _without_our_names(read_layout(sheet))
    elif kept:
        layout = kept.layout
    else:
        raise UsageError("--by names a column of a sheet about the images. Give that sheet with --groups.")
    if by:
        columns = [_column(layout, name) for given in by for name in _split(layout, given)]
    elif kept and kept.by and set(kept.by) <= set(layout.columns):
        columns = kept.by
    else:
        columns = layout.columns if len(layout.columns) == 1 else []
    if sheet is not None and any(path.exists() and path.samefile(sheet) for path in _paths(folder)):
        raise SegclustError(f"{sheet}: the groups' results would overwrite it. Rename it, or move it elsewhere.")
    if columns and not force and not (kept and kept.by) and (taken := [p for p in _paths(folder) if p.exists()]):
        raise SegclustError(f"{taken[0]} is not segclust's, so it is kept. Move it, or add --force to replace it.")
    if kept and kept.by and not columns:
        raise UsageError(f"{layout.name} lacks {kept.by[0]!r}, which made the groups. Give --by {_listed(layout)}.")
    return Grouping(layout, list(dict.fromkeys(columns)))


def kept_grouping(folder: Path) -> Grouping | None:
    try:
        kept = json.loads((folder / KEPT).read_text("utf-8"))
        rows = [LayoutRow(**row) for row in kept["layout"]["rows"]]
        return Grouping(PlateLayout(**kept["layout"] | {"rows": rows}), kept["by"])
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise SegclustError(f"{folder / KEPT}: edited or damaged. Delete it, and give --groups again.") from error


def keep_grouping(folder: Path, grouping: Grouping) -> None:
    write_text(folder / KEPT, json.dumps(asdict(grouping)))


def layout_cells(grouping: Grouping, reports: Sequence[ReportJson], is_new: bool) -> list[dict[str, str]]:
    """Each report's cells of the layout. Images that it leaves out are named, and so are a new layout's spare rows."""
    layout = grouping.layout
    matches = match_images(layout, reports)
    if is_new:
        spare = [
            f"{shortened(row.image, LONGEST_NAME) or 'no image'} (row {row.number})" for row in matches.unmatched_rows
        ]
        _warn(f"these rows of {layout.name} match no image", spare)
    _warn(f"these images have no row in {layout.name}", [_title(reports[n]) for n in matches.unmatched_images])
    clashes = [f"{_title(reports[n])} (rows {a.number} and {b.number})" for n, a, b in matches.contradicted_images]
    _warn(f"rows of {layout.name} contradict each other, so those cells stay empty for", clashes)
    named = {*matches.unmatched_images, *(number for number, *_ in matches.contradicted_images)}
    blank = [n for n, cells in enumerate(matches.cells) if n not in named and not all(map(cells.get, grouping.by))]
    _warn(f"these images have no {' or '.join(grouping.by)}, and so no group", [_title(reports[n]) for n in blank])
    return matches.cells


def compare_groups(
    folder: Path,
    grouping: Grouping,
    reports: Sequence[ReportJson],
    rows: Sequence[Row],
    object_tables: Mapping[int, Path],
) -> Comparison:
    """Write groups.csv and its plots. `rows` are the summary's, with the layout's cells."""
    by = " / ".join(grouping.by)
    members: dict[str, list[int]] = {_group(row.cells, grouping): [] for row in grouping.layout.rows}  # in their order
    for number, row in enumerate(rows):
        if row["status"] != "failed":
            members.setdefault(_group(row, grouping), []).append(number)
    members = {name: numbers for name, numbers in members.items() if name and numbers}
    spellings = defaultdict(list)
    for name in members:
        spellings[_loosely(name)].append(name)
    alike = [" and ".join(each) for each in spellings.values() if len(each) > 1]
    _warn("these count as different groups, though they look like one", alike)

    def figures(number: int) -> Row:
        return rows[number] | (object_means(object_tables[number]) if number in object_tables else {})

    grouped = [reports[number] for numbers in members.values() for number in numbers]
    measures = group_measures({name: list(map(figures, numbers)) for name, numbers in members.items()}, grouped)
    table, *plots = _paths(folder)
    if added := [name for name in header_of(table) if name not in GROUP_COLUMNS]:
        keep_copy(table, f"the column {added[0]!r}, which the new one lacks")
    write_group_table(table, list(members), measures)
    main = main_measures(measures, grouped[0]) if grouped else {}
    if is_crowded := len(members) > MOST_PLOTTED_GROUPS:
        _warn(f"{len(members):,} groups are too many to plot, and are only in", [str(table)])
    if is_crowded or not main:
        for path in plots:
            path.unlink(missing_ok=True)  # it would show earlier groups
        return Comparison(by, main, [table])
    for path in plots:
        plot_groups(path, by, list(members), main)
    return Comparison(by, main, [table, *plots])


def _paths(folder: Path) -> list[Path]:
    return [folder / name for name in (TABLE, PICTURE, PDF)]


def _group(cells: Mapping[str, str], grouping: Grouping) -> str:
    """Empty unless every column has a value."""
    values = [cells.get(column) or "" for column in grouping.by]
    return " / ".join(values) if all(values) else ""


def _loosely(group: str) -> str:
    """Equal for names that differ only in letter case, spaces, a final stop, or the spelling of a number."""
    text = unicodedata.normalize("NFKC", group).casefold().rstrip(".")
    return re.sub(r"\d+(?:[.,]\d+)?", lambda found: str(float(found[0].replace(",", "."))), text).replace(" ", "")


def _without_our_names(layout: PlateLayout) -> PlateLayout:
    """A column that is called like one of the summary's, such as `note`, becomes `layout_note`."""
    names = {name: name for name in layout.columns}
    for name in filter(is_own_column, layout.columns):
        while names[name] in layout.columns:
            names[name] = f"layout_{names[name]}"
    rows = [replace(row, cells={names[name]: cell for name, cell in row.cells.items()}) for row in layout.rows]
    return PlateLayout(layout.name, list(names.values()), rows)


def _split(layout: PlateLayout, given: str) -> list[str]:
    """Commas part the names of columns, unless they are within one."""
    return [given] if given.casefold() in map(str.casefold, layout.columns) else given.split(",")


def _column(layout: PlateLayout, name: str) -> str:
    name = " ".join(name.split())
    for spelling in (name, f"layout_{name}"):
        alike = [column for column in layout.columns if column.casefold() == spelling.casefold()]
        if alike:
            return spelling if spelling in alike else alike[0]
    raise UsageError(f"--by {name}: {layout.name} has no such column with values. Give {_listed(layout)}.")


def _listed(layout: PlateLayout) -> str:
    return "one of: " + ", ".join(layout.columns) if layout.columns else "it a column beside that of the images"


def _title(report: ReportJson) -> str:
    return report["input"] + (f", scene {report['scene']}" if report.get("scene") else "")


def _warn(text: str, names: Sequence[str]) -> None:
    if names:
        warnings.warn(f"{text}: {list_text(names, MOST_NAMED)}.", SegclustWarning, stacklevel=3)
