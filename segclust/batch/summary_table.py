"""summary.csv: a row for each image, from the reports in a folder."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from segclust.batch.ledger import REPORT_ENDING, read_report
from segclust.batch.locks import locked
from segclust.core.errors import SegclustError
from segclust.io.suffixes import natural_order
from segclust.io.text import write_csv

Report = dict[str, Any]
SUMMARY = "summary.csv"
FIRST_COLUMNS = ["input", "status", "algo", "clusters"]
FIGURES = ("psnr_db", "psnr_reference", "entropy_bits", "seconds")
SCORES = ("accuracy", "ari", "kappa")
MOST_CENTRE_COLUMNS = 16  # for each class; a longer centre shares one cell
NOT_COMPARABLE = "Class numbers are not comparable between images that were fitted one by one; --shared fits them once."


def write_summary(folder: Path, failures: Iterable[Report] = (), force: bool = False) -> list[Report]:
    """Gather every report in and below `folder`. A failure takes the place of its input's earlier report."""
    path = folder / SUMMARY
    with locked(folder / f".{SUMMARY}.lock"):  # so that the last process to write has seen every report
        if path.exists() and not force and not _is_summary(path):
            raise SegclustError(f"{path}: it is not a summary of segclust's, so it is kept. Add --force to replace it.")
        failures = list(failures)
        failed = {os.path.realpath(report["input"]) for report in failures}
        reports = [report for report in _reports(folder) if report["origin"]["source"] not in failed] + failures
        if not reports:
            raise SegclustError(f"{folder}: there are no reports here. Give the folder that 'segclust run' wrote to.")
        note = None if comparable(reports) else NOT_COMPARABLE
        rows = [_row(report, note) for report in reports]
        columns = _columns(rows)
        write_csv(path, columns, ([row.get(column) for column in columns] for row in rows))
    return reports


def comparable(reports: Iterable[Report]) -> bool:
    """Whether a class number means the same in every image: one model served them all, or marks named the classes."""
    fits = {
        report["model"] or ("marks" if "marks" in report["origin"]["settings"] else number)
        for number, report in enumerate(reports)
        if report["status"] != "failed"
    }
    return len(fits) <= 1


def _is_summary(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(100).replace(";", ",").replace('"', "").startswith(",".join(FIRST_COLUMNS))


def _reports(folder: Path) -> Iterator[Report]:
    for path in sorted(
        folder.rglob(f"*{REPORT_ENDING}"), key=lambda path: natural_order(str(path).removesuffix(REPORT_ENDING))
    ):
        if report := read_report(path):
            yield report | {"report": path.relative_to(folder).as_posix()}


def _row(report: Report, note: str | None) -> dict[str, Any]:
    row = {name: report.get(name) for name in FIRST_COLUMNS}
    if report["status"] == "failed":
        return row | {"error": report["error"]}
    for entry, centre in zip(report["classes"], report["centres"], strict=True):
        label = entry["label"]
        size = next((name for name in ("area", "volume") if name in entry), "pixels")
        row |= {
            f"share_{label}": entry["share"],
            f"{'volume' if len(report['shape']) == 3 else 'area'}_{label}": entry[size],
        }
        if 1 < len(centre) <= MOST_CENTRE_COLUMNS:
            row |= {f"centre_{label}_{channel}": value for channel, value in enumerate(centre, 1)}
        else:
            row[f"centre_{label}"] = centre[0] if len(centre) == 1 else " ".join(f"{value:.6g}" for value in centre)
    row |= {"unit": report["unit"] or "px"} | {name: report[name] for name in FIGURES}
    row |= {name: report["scores"][name] for name in SCORES if "scores" in report}
    return row | {"report": report["report"], "note": note}


def _columns(rows: list[dict[str, Any]]) -> list[str]:
    present = {name for row in rows for name in row}
    last = ["unit", *FIGURES, *(name for name in SCORES if name in present), "report", "error", "note"]
    kinds = ("share", "area", "volume", "centre")
    by_class = sorted(present - {*FIRST_COLUMNS, *last}, key=natural_order)
    return [*FIRST_COLUMNS, *(name for kind in kinds for name in by_class if name.startswith(kind)), *last]
