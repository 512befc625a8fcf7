"""summary.csv: a row for each image, from the reports in a folder."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from segclust.batch.report_file import Report
from segclust.io.suffixes import natural_order
from segclust.io.text import write_csv

Row = dict[str, Any]
SUMMARY = "summary.csv"
FIRST_COLUMNS = ["input", "status", "algo", "clusters"]
FIGURES = ("psnr_db", "psnr_reference", "entropy_bits", "seconds")
SCORES = ("accuracy", "ari", "kappa")
OBJECT_COLUMNS = ("median_area", "median_volume", "median_diameter")
MOST_CENTRE_COLUMNS = 16  # for each class; a longer centre shares one cell
NOT_COMPARABLE = "Class numbers are not comparable between images that were fitted one by one; --shared fits them once."


def summary_rows(reports: Sequence[Report]) -> list[Row]:
    note = None if comparable(reports) else NOT_COMPARABLE
    return [_row(report, note) for report in reports]


def write_summary(path: Path, rows: Sequence[Row]) -> None:
    columns = summary_columns(rows)
    write_csv(path, columns, ([row.get(column) for column in columns] for row in rows))


def starts_with(path: Path, start: str | tuple[str, ...]) -> bool:
    """Whether the file is one of ours, even after a spreadsheet has saved it."""
    return _first_line(path).replace(";", ",").replace('"', "").startswith(start)


def is_summary(path: Path) -> bool:
    return starts_with(path, ",".join(FIRST_COLUMNS))


def read_summary(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        delimiter = ";" if "input;" in _first_line(path).replace('"', "") else ","
        return list(csv.DictReader(file, delimiter=delimiter, restval=""))


def comparable(reports: Iterable[Report]) -> bool:
    """Whether a class number means the same in every image: one model served them all, or marks named it alike."""
    done = [report for report in reports if report["status"] != "failed"]
    if all("marks" in report["origin"]["settings"] for report in done):
        meanings = {
            (row["label"], row.get("name") or row.get("colour")) for report in done for row in report["classes"]
        }
        return len(meanings) == len(dict(meanings))
    return len({report["model"] or number for number, report in enumerate(done)}) <= 1


def _first_line(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.readline(100)
    except OSError:
        return ""


def _row(report: Report, note: str | None) -> Row:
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
        row |= {"objects": objects["count"]} | {name: objects[name] for name in OBJECT_COLUMNS if name in objects}
    row |= {"marked": "yes" if report["marked"] else "no"} if "marked" in report else {}
    row |= {"time_points": frames} if frames > 1 else {}
    row |= {"doubt": report.get("doubt"), "doubts": " ".join(report.get("doubts", ()))}
    row |= {"unit": report["unit"] or "px"} | {name: report[name] for name in FIGURES}
    row |= {name: report["scores"][name] for name in SCORES if "scores" in report}
    return row | {"report": report["report"], "note": note}


def summary_columns(rows: Sequence[Row]) -> list[str]:
    present = {name for row in rows for name in row}
    last = [
        *(name for name in ("objects", *OBJECT_COLUMNS, "marked", "time_points") if name in present),
        "unit",
        *FIGURES,
    ]
    last += [*(name for name in SCORES if name in present), "report", "error", "note", "doubt", "doubts"]
    kinds = ("name", "share", "area", "volume", "centre")
    first = FIRST_COLUMNS + ["scene"] * ("scene" in present)
    by_class = sorted(present - {*first, *last}, key=natural_order)
    return [*first, *(name for kind in kinds for name in by_class if name.startswith(kind)), *last]
