"""What `run` and `summary` print."""

import json
from collections import Counter
from typing import TYPE_CHECKING

import click

from segclust.batch.report_file import Report
from segclust.cli import messages

if TYPE_CHECKING:
    from segclust.batch.gathering import Gathered

MOST_ROWS, MOST_CHANNELS = 20, 4


def show(report: Report, as_json: bool, brief: bool) -> None:
    trace = report.pop("traceback", None)
    if report["status"] == "failed":
        if trace and messages.is_set("verbose"):
            messages.echo(trace, err=True)
        messages.error(report["error"])
    for warning in report["warnings"] if report["status"] == "ok" else ():
        messages.warn(f"{report['input']}: {warning}")
    if as_json:
        messages.echo(json.dumps(report, allow_nan=False))
    elif report["status"] != "failed" and not messages.is_set("quiet"):
        messages.echo(_line(report) if brief or report["status"] == "skipped" else _page(report))


def show_summary(gathered: "Gathered", as_json: bool = False) -> None:
    from segclust.batch.summary_table import NOT_COMPARABLE, comparable

    for line in gathered.unusable:
        messages.error(line)
    statuses = Counter(report["status"] for report in gathered.reports)
    failed = f", {statuses['failed']} failed" if statuses["failed"] else ""
    if not as_json and not messages.is_set("quiet"):
        messages.echo(f"{click.format_filename(gathered.files[0])}: {statuses['ok']} segmented{failed}")
    if not comparable(gathered.reports):
        messages.note(NOT_COMPARABLE)


def _line(report: Report) -> str:
    name = click.format_filename(report["input"])
    if report["status"] == "skipped":
        return f"{name}: skipped, already done"
    shares = " ".join(f"{row['share']:.1%}" for row in report["classes"][:MOST_ROWS])
    accuracy = f", accuracy {report['scores']['accuracy']:.2%}" if "scores" in report else ""
    return f"{name}: {_count(report)}, {shares}{accuracy}"


def _page(report: Report) -> str:
    chosen = " (chosen automatically)" if not {"clusters", "marks", "model"} & set(report["origin"]["settings"]) else ""
    name = click.style(click.format_filename(report["input"]), bold=True)
    lines = [f"{name}: {report['algo']}, {_count(report)}{chosen}, {report['seconds']:.2f} s", "", *_table(report), ""]
    psnr = "infinite" if report["psnr_db"] is None else f"{report['psnr_db']:.1f} dB"
    lines.append(f"  PSNR {psnr} against the {report['psnr_reference']}, entropy {report['entropy_bits']:.2f} bits")
    if scores := report.get("scores"):
        lines.append(f"  accuracy {scores['accuracy']:.2%}, ARI {scores['ari']:.3f}, kappa {scores['kappa']:.3f}")
    lines += ["", *(f"  {kind:12}{click.format_filename(path)}" for kind, path in report["outputs"].items())]
    return "\n".join(lines)


def _table(report: Report) -> list[str]:
    size = next((name for name in ("area", "volume") if name in report["classes"][0]), None)
    rows = [
        ["class", "share", "pixels", *([f"{size}, {report['unit']}^{len(report['shape'])}"] if size else []), "centre"]
    ]
    for entry, centre in zip(report["classes"][:MOST_ROWS], report["centres"], strict=False):
        values = " ".join(f"{value:.5g}" for value in centre[:MOST_CHANNELS]) + " ..." * (len(centre) > MOST_CHANNELS)
        measured = [f"{entry[size]:.6g}"] if size else []
        rows.append([str(entry["label"]), f"{entry['share']:.1%}", f"{entry['pixels']:,}", *measured, values])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  " + "  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in rows]
    return lines + [f"  and {report['clusters'] - MOST_ROWS} more in the report"] * (report["clusters"] > MOST_ROWS)


def _count(report: Report) -> str:
    return "1 class" if report["clusters"] == 1 else f"{report['clusters']} classes"
