"""What describes a whole output folder, gathered from the reports in it."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from segclust.batch.all_objects import ALL_OBJECTS, HEADER_START, Table, write_all_objects
from segclust.batch.failures import failed
from segclust.batch.inputs import source_text
from segclust.batch.ledger import OTHER_SETTINGS
from segclust.batch.locks import locked
from segclust.batch.outliers import with_batch_doubts
from segclust.batch.report_file import DOUBTFUL, REPORT_ENDING, Report, read_report
from segclust.batch.summary_table import (
    SUMMARY,
    Row,
    is_summary,
    starts_with,
    summary_columns,
    summary_rows,
    write_summary,
)
from segclust.core.errors import SegclustError, SegclustWarning
from segclust.io.suffixes import natural_order
from segclust.plots.review import PAGE, PAGE_START, Card, write_page

LOCK = f".{SUMMARY}.lock"  # it also holds a mark for each time in a row that a large summary was refreshed


@dataclass(frozen=True)
class Gathered:
    reports: list[Report]  # failures included
    unusable: list[str]  # a line for each report that is edited or damaged
    files: list[Path]  # that were written

    @property
    def doubtful(self) -> int:
        return sum((report.get("doubt") or 0) >= DOUBTFUL for report in self.reports)


def gather(folder: Path, failures: Sequence[Report] = (), force: bool = False) -> Gathered:
    """From every report in and below `folder`.

    A failure takes the place of its input's earlier report, unless it is a refusal to replace that.
    """
    failures = [report for report in failures if OTHER_SETTINGS not in report["error"]]
    with locked(folder / LOCK) as lock:  # so that the last process to write has seen every report
        lock.truncate(0)
        path = folder / SUMMARY
        if path.exists() and not force and not is_summary(path):
            raise SegclustError(f"{path}: it is not a summary of segclust's, so it is kept. Add --force to replace it.")
        failed_inputs = {source_text(Path(report["input"]), report.get("scene") or None) for report in failures}
        found = [report for report in _reports(folder) if report.get("origin", {}).get("source") not in failed_inputs]
        if not (reports := with_batch_doubts([*found, *failures])):
            raise SegclustError(f"{folder}: there are no reports here. Give the folder that 'segclust run' wrote to.")
        write_summary(path, rows := summary_rows(reports))
        others = _write_objects_and_page(folder, reports, rows, force)
    return Gathered(reports, [report["error"] for report in found if report["status"] == "failed"], [path, *others])


def withdraw(folder: Path) -> None:
    """Remove the files that `gather` wrote."""
    starts: dict[str, str | tuple[str, ...]] = {PAGE: PAGE_START, ALL_OBJECTS: HEADER_START}
    with locked(folder / LOCK) as lock:
        lock.truncate(0)
        for name in [*(name for name, start in starts.items() if starts_with(folder / name, start)), SUMMARY]:
            (folder / name).unlink(missing_ok=True)


def _write_objects_and_page(folder: Path, reports: Sequence[Report], rows: Sequence[Row], force: bool) -> list[Path]:
    written, diameters = [], {}
    tables = {
        number: Table(report["input"], report.get("scene"), folder / table)
        for number, report in enumerate(reports)
        if (table := _output(report, "measurements"))
    }
    if not tables and starts_with(folder / ALL_OBJECTS, HEADER_START):
        (folder / ALL_OBJECTS).unlink()
    elif tables and _may_replace(folder / ALL_OBJECTS, HEADER_START, force):
        diameters = write_all_objects(folder / ALL_OBJECTS, tables)
        written.append(folder / ALL_OBJECTS)
    if _may_replace(folder / PAGE, PAGE_START, force):
        cards = [
            Card(_title(report), report, _output(report, "preview"), row, diameters.get(number, {}))
            for number, (report, row) in enumerate(zip(reports, rows, strict=True))
        ]
        write_page(folder / PAGE, folder.resolve().name, cards, summary_columns(rows))
        written.append(folder / PAGE)
    return written


def _may_replace(path: Path, start: str | tuple[str, ...], force: bool) -> bool:
    if force or not path.exists() or starts_with(path, start):
        return True
    text = f"{path} is not segclust's, so it is kept. Move it, and run 'segclust summary {path.parent}'."
    warnings.warn(text, SegclustWarning, stacklevel=2)
    return False


def _title(report: Report) -> str:
    if report.get("report"):
        return report["report"].removesuffix(REPORT_ENDING)
    return report["input"] + (f", scene {report['scene']}" if report.get("scene") else "")


def _output(report: Report, kind: str) -> Path | None:
    """Relative to the folder, wherever that has been moved."""
    endings = report["origin"]["files"].get(kind) if report["status"] == "ok" else None
    return Path(_title(report) + endings[0]) if endings else None


def _reports(folder: Path) -> Iterator[Report]:
    paths = folder.rglob(f"*{REPORT_ENDING}")
    for path in sorted(paths, key=lambda path: natural_order(str(path).removesuffix(REPORT_ENDING))):
        try:
            report = read_report(path)
        except SegclustError as error:
            report = failed(path, error)
        if report:
            yield report | {"report": path.relative_to(folder).as_posix()}
