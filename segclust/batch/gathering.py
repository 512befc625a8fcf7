"""What describes a whole output folder, gathered from the reports in it."""

import hashlib
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segclust.batch.all_objects import ALL_OBJECTS, ObjectTable, is_all_objects, write_all_objects
from segclust.batch.failure_log import logged_failures
from segclust.batch.failures import failed
from segclust.batch.grouping import (
    PDF,
    PICTURE,
    TABLE,
    Comparison,
    Grouping,
    compare_groups,
    keep_grouping,
    kept_grouping,
    layout_cells,
)
from segclust.batch.locks import locked
from segclust.batch.outliers import with_batch_doubts
from segclust.batch.report_file import DOUBTFUL, REPORT_ENDING, ReportJson
from segclust.batch.report_schema import read_report
from segclust.batch.summary_table import (
    LOCK,
    SUMMARY,
    Row,
    is_summary,
    keep_copy,
    summary_columns,
    summary_rows,
    write_summary,
)
from segclust.core.errors import SegclustError, SegclustWarning
from segclust.io.suffixes import natural_order
from segclust.plots.review import PAGE, PAGE_START, Card, FigureLink, read_checksums, write_page

MOST_NAMED = 5


@dataclass(frozen=True)
class FolderSummary:
    """What `gather` read and wrote."""

    reports: list[ReportJson]  # failures included
    unusable: list[str]  # a line for each report that is edited or damaged
    files: list[Path]  # that were written
    comparison: Comparison | None = None  # of the groups

    @property
    def doubtful(self) -> int:
        return sum((report.get("doubt") or 0) >= DOUBTFUL for report in self.reports)


def gather(
    folder: Path,
    failures: Mapping[str, ReportJson] | None = None,
    force: bool = False,
    grouping: Grouping | None = None,
) -> FolderSummary:
    """Write the summary, the table of objects and the page, from every report and failure in and below `folder`.

    `failures` are those of the running call, by source. A failure takes the place of its input's earlier report.
    Without a `grouping`, the one that the folder was last given holds.
    """
    with locked(folder / LOCK):  # so that the last process to write has seen every report
        path = folder / SUMMARY
        if path.exists() and not force and not is_summary(path):
            raise SegclustError(f"{path}: it is not a summary of segclust's, so it is kept. Add --force to replace it.")
        failures = {**dict(logged_failures(folder)), **(failures or {})}
        found = [report for report in _reports(folder) if report.get("origin", {}).get("source") not in failures]
        found = [report for report in found if not _state(report).get("trial")] or found
        if not (reports := with_batch_doubts([*_without_renamed(found, folder), *failures.values()])):
            raise SegclustError(f"{folder}: there are no reports here. Give the folder that 'segclust run' wrote to.")
        _keep_edited_tables(folder)
        rows, joined, comparison = _write_summary_and_groups(folder, reports, grouping)
        figures = []
        if comparison and len(comparison.files) > 1:
            figures.append(FigureLink(f"Groups by {comparison.by}", Path(PICTURE), download=Path(PDF)))
        columns, grouped = summary_columns(rows, joined), comparison.files if comparison else []
        others = _write_objects_and_page(folder, reports, rows, columns, figures, grouped, force)
    unusable = [report["error"] for report in found if report["status"] == "failed"]
    return FolderSummary(reports, unusable, [path, *grouped, *others], comparison)


def _keep_edited_tables(folder: Path) -> None:
    """Copy the tables of objects and groups if they are not as they were written."""
    written = read_checksums(folder / PAGE)
    for path in (folder / ALL_OBJECTS, folder / TABLE):
        if path.name in written and path.is_file() and _checksum(path) != written[path.name]:
            keep_copy(path, "changed since it was written")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _write_summary_and_groups(
    folder: Path, reports: Sequence[ReportJson], given: Grouping | None
) -> tuple[list[Row], list[str], Comparison | None]:
    """Returns the summary's rows, its columns from the layout, and the comparison of the groups."""
    rows, kept = summary_rows(reports), kept_grouping(folder)
    if not (grouping := given or kept):
        write_summary(folder / SUMMARY, rows)
        return rows, [], None
    rows = [row | cells for row, cells in zip(rows, layout_cells(grouping, reports, bool(given)), strict=True)]
    outdated = kept.layout.columns if kept and kept.layout != grouping.layout else []
    write_summary(folder / SUMMARY, rows, grouping.layout.columns, outdated)
    keep_grouping(folder, grouping)
    if not grouping.by:
        return rows, grouping.layout.columns, None
    tables = {n: folder / table for n, report in enumerate(reports) if (table := _output(report, "measurements"))}
    return rows, grouping.layout.columns, compare_groups(folder, grouping, reports, rows, tables)


def _without_renamed(reports: Sequence[ReportJson], folder: Path) -> list[ReportJson]:
    """Leave out the reports of images that are gone, but have a report under their new names too.

    Other images that are gone still count, since people clear away inputs that are done. They get a warning if images
    beside them remain.
    """
    paths = {
        number: path for number, report in enumerate(reports) if isinstance(path := _state(report).get("path"), str)
    }
    gone = [number for number, path in paths.items() if not os.path.lexists(path)]
    present = paths.keys() - gone
    contents = {_content(reports[number]) for number in present}
    folders = {Path(paths[number]).parent for number in present} if gone else set()
    renamed = {number for number in gone if _content(reports[number]) in contents}
    removed = [number for number in gone if number not in renamed and Path(paths[number]).parent in folders]
    for numbers, text in (
        (sorted(renamed), "these images were renamed, so their earlier results in {} are left out of the summary"),
        (removed, "these images are gone, but count in the summary until you delete their results from {}"),
    ):
        if numbers:
            names = ", ".join(reports[number]["input"] for number in numbers[:MOST_NAMED])
            more = f" and {len(numbers) - MOST_NAMED} more" if len(numbers) > MOST_NAMED else ""
            warnings.warn(f"{text.format(folder)}: {names}{more}.", SegclustWarning, stacklevel=3)
    return [report for number, report in enumerate(reports) if number not in renamed]


def _state(report: ReportJson) -> dict[str, Any]:
    return report.get("origin", {}).get("state", {})


def _content(report: ReportJson) -> str:
    """Equal for the reports of one image, whatever it is called."""
    return f"{_state(report).get('fingerprint')} {report.get('scene')}"


def _write_objects_and_page(
    folder: Path,
    reports: Sequence[ReportJson],
    rows: Sequence[Row],
    columns: Sequence[str],
    figures: Sequence[FigureLink],
    grouped: Sequence[Path],
    force: bool,
) -> list[Path]:
    written, diameters = [], {}
    tables = {
        number: ObjectTable(report["input"], report.get("scene"), folder / table)
        for number, report in enumerate(reports)
        if (table := _output(report, "measurements"))
    }
    objects, page = folder / ALL_OBJECTS, folder / PAGE
    if not tables and is_all_objects(objects):
        if not force:
            keep_copy(objects, "objects that no report accounts for")
        objects.unlink()
    elif tables and (force or _may_replace(objects, is_all_objects)):
        diameters = write_all_objects(objects, tables, force)
        written.append(objects)
    if force or _may_replace(page, _is_page):
        cards = [
            Card(_title(report), report, _output(report, "preview"), row, diameters.get(number, {}))
            for number, (report, row) in enumerate(zip(reports, rows, strict=True))
        ]
        checksums = {path.name: _checksum(path) for path in (*written, *grouped) if path.suffix == ".csv"}
        write_page(page, folder.resolve().name, cards, columns, figures=figures, checksums=checksums)
        written.append(page)
    return written


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(PAGE_START)) == PAGE_START.encode()


def _may_replace(path: Path, is_ours: Callable[[Path], bool]) -> bool:
    if not path.exists() or is_ours(path):
        return True
    text = f"{path} is not segclust's, so it is kept. Move it, and run 'segclust summary {path.parent}'."
    warnings.warn(text, SegclustWarning, stacklevel=2)
    return False


def _title(report: ReportJson) -> str:
    if report.get("report"):
        return report["report"].removesuffix(REPORT_ENDING)
    return report["input"] + (f", scene {report['scene']}" if report.get("scene") else "")


def _output(report: ReportJson, kind: str) -> Path | None:
    """The path of a report's output of this kind, relative to the folder, which may have been moved."""
    endings = report["origin"]["files"].get(kind) if report["status"] == "ok" else None
    return Path(_title(report) + endings[0]) if endings else None


def _reports(folder: Path) -> Iterator[ReportJson]:
    paths = folder.rglob(f"*{REPORT_ENDING}")
    for path in sorted(paths, key=lambda path: natural_order(str(path).removesuffix(REPORT_ENDING))):
        try:
            report = read_report(path)
        except SegclustError as error:
            report = failed(path, error)
        if report:
            yield report | {"report": path.relative_to(folder).as_posix()}
