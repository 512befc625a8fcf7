"""What `run` and `summary` print."""

import csv
import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from segclust.batch.failures import one_line
from segclust.batch.report_file import DOUBTFUL, ReportJson, largest_drift, left_out
from segclust.cli import messages
from segclust.cli.columns import aligned
from segclust.cli.confusion_text import one_confusion
from segclust.core.number_text import count_text, handy_unit, number_text, quantity_text

if TYPE_CHECKING:
    from segclust.batch.gathering import FolderSummary
    from segclust.batch.grouping import Comparison

POORLY_KNOWN = 0.85  # a class's accuracy on held-out strokes
MOST_ROWS, MOST_CHANNELS, LEAST_SURE = 20, 4, 3
MOST_TIME_POINTS = 10
MUCH_DROPPED = 0.1  # of the foreground


def show(report: ReportJson, as_json: bool, brief: bool) -> None:
    trace = report.get("traceback")
    report = {name: value for name, value in report.items() if name not in ("traceback", "kind")}
    if report["status"] == "failed":
        if trace and messages.is_set("verbose"):
            messages.echo(trace, err=True)
        messages.error(report["error"] + (f" (scene {report['scene']})" if "scene" in report else ""))
    for warning in report["warnings"] if report["status"] == "ok" else ():
        messages.warn(f"{_name(report)}: {warning}")
    if as_json:
        messages.echo(json.dumps(report, allow_nan=False))
    elif report["status"] != "failed" and not messages.is_set("quiet"):
        messages.echo(_line(report) if brief or report["status"] == "skipped" else _page(report))


def advice_on_marks(report: ReportJson) -> str | None:
    """What to try if the marks of some class were poorly recognised when they were held out."""
    accuracies = [own for row in report.get("classes", ()) if (own := row.get("held_out_accuracy")) is not None]
    if not accuracies or min(accuracies) >= POORLY_KNOWN or "deep" in (report["parameters"]["features"] or ()):
        return None
    if (report["parameters"].get("locality") or 0) > 0.5:  # the classes are known by their place
        return None
    return (
        f"Only {min(accuracies):.0%} of one class's held-out marks were recognised. "
        "Try --features deep, which adds a pretrained network's features, or draw more strokes."
    )


def show_summary(gathered: "FolderSummary", as_json: bool = False) -> None:
    from segclust.batch.summary_table import NOT_COMPARABLE, comparability_note

    for line in gathered.unusable:
        messages.error(line)
    statuses = Counter(report["status"] for report in gathered.reports)
    failed = f", {statuses['failed']} failed" if statuses["failed"] else ""
    if not as_json and not messages.is_set("quiet"):
        summary, *others = map(click.format_filename, gathered.files)
        doubtful = f", {gathered.doubtful} worth a look" if gathered.doubtful else ""
        messages.echo(f"{summary}: {statuses['ok']} segmented{failed}{doubtful}")
        for path in others:
            messages.echo(path)
        if gathered.comparison and gathered.comparison.measures:
            messages.echo("\n" + _groups(gathered.comparison))
    if taught := _teaching([report for report in gathered.reports if "marked" in report]):
        messages.note(taught)
    if comparability_note(gathered.reports) == NOT_COMPARABLE:
        messages.note(NOT_COMPARABLE)


def _groups(comparison: "Comparison") -> str:
    """The first of the main measures, in each group."""
    title, groups = next(iter(comparison.measures.items()))
    rows = [[one_line(comparison.by), "images", one_line(title), "95% interval"]]
    for name, group in list(groups.items())[:MOST_ROWS]:
        interval = " to ".join(map(number_text, group.interval)) if group.interval else "-"
        rows.append([one_line(name), f"{len(group.values):,}", number_text(group.mean), interval])
    more = f"\nand {len(groups) - MOST_ROWS:,} more in groups.csv" if len(groups) > MOST_ROWS else ""
    return aligned(rows) + more


def _teaching(reports: list[ReportJson]) -> str | None:
    unmarked = sorted((report for report in reports if not report["marked"]), key=lambda report: -report["doubt"])
    if not unmarked:
        return None
    count = len(reports) - len(unmarked)
    text = f"Taught on {count_text(count, 'image')}."
    if held_out := [row for row in unmarked[0]["classes"][:MOST_ROWS] if row.get("held_out_accuracy") is not None]:
        scores = (f"{_class(row)} {row['held_out_accuracy']:.0%}" for row in held_out)
        text += f" Right on strokes that were held out: {', '.join(scores)}."
    return f"{text} Least sure of {', '.join(map(_name, unmarked[:LEAST_SURE]))}: to improve, mark there next."


def _class(entry: dict[str, Any]) -> str:
    if "name" in entry:
        return one_line(f"{entry['name']} ({entry['label']})")
    return f"class {entry['label']}" + (f" ({entry['colour']})" if "colour" in entry else "")


def _name(report: ReportJson) -> str:
    return click.format_filename(report["input"]) + (f", scene {report['scene']}" if "scene" in report else "")


def _line(report: ReportJson) -> str:
    name = _name(report)
    if report["status"] == "skipped":
        return f"{name}: skipped, already done"
    parts = [_count(report), _shares(report["classes"][:MOST_ROWS])]
    parts += [f"{share:.1%} left out" if share >= 0.001 else "<0.1% left out"] if (share := left_out(report)) else []
    parts += _drift(report)
    if objects := report.get("objects"):
        parts.append(_object_count(report))
        if objects["count"] and report["unit"]:
            parts.append(f"d50 {quantity_text(objects['d50'], report['unit'], digits=3)}")
        parts += _object_findings(objects, MUCH_DROPPED)
    parts += [f"accuracy {_figure(report['scores']['accuracy'], '.2%')}"] if "scores" in report else []
    return f"{name}: {', '.join(parts)}" + "".join(f". {line}" for line in _doubts(report))


def _shares(classes: list[dict[str, Any]]) -> str:
    if all("name" in entry for entry in classes):
        return ", ".join(f"{entry['share']:.1%} {one_line(entry['name'])}" for entry in classes)
    return " ".join(f"{entry['share']:.1%}" for entry in classes)


def _page(report: ReportJson) -> str:
    chosen = (
        " (chosen automatically)"
        if not {"clusters", "marks", "outlines", "model"} & set(report["origin"]["settings"])
        else ""
    )
    name = click.style(_name(report), bold=True)
    lines = [f"{name}: {report['algo']}, {_count(report)}{chosen}, {report['seconds']:.2f} s"]
    lines += [f"  {report['reading']}"] if report.get("reading") else []
    for fill in report.get("fill") or ():
        value = _values(fill["value"] if isinstance(fill["value"], list) else [fill["value"]])
        lines.append(f"  left out {fill['pixels']:,} pixels of {value} as never measured; --nodata none keeps them")
    lines += [f"  {line}" for line in (*_disc(report), *_drift(report))]
    lines += ["", *_table(report), "", *_time_course(report), *_objects(report)]
    psnr = "infinite" if report["psnr_db"] is None else f"{report['psnr_db']:.1f} dB"
    lines.append(f"  PSNR {psnr} against the {report['psnr_reference']}, entropy {report['entropy_bits']:.2f} bits")
    if scores := report.get("scores"):
        accuracy, ari, kappa = map(_figure, (scores["accuracy"], scores["ari"], scores["kappa"]), (".2%", ".3f", ".3f"))
        lines.append(f"  accuracy {accuracy}, ARI {ari}, kappa {kappa}")
        if matrix := one_confusion(scores):
            lines += ["", *(f"  {line}" for line in matrix.splitlines())]
    lines += [f"  {line}" for line in _doubts(report)]
    lines += ["", *(f"  {kind:14}{click.format_filename(path)}" for kind, path in report["outputs"].items())]
    return "\n".join(lines)


def _disc(report: ReportJson) -> list[str]:
    if not (found := report.get("roi")):
        return []
    disc = found[0] if isinstance(found, list) else found
    place = f"radius {disc['radius']:.0f} px round x {disc['x']:.0f}, y {disc['y']:.0f}"
    return [f"inside the disc of {place}; {left_out(report):.1%} is left out"]


def _drift(report: ReportJson) -> list[str]:
    drift = largest_drift(report)
    if drift is None or drift == (1, 0):
        return []
    extent = "up to " if report["time_points"] > 1 else ""
    return [f"undid {extent}a gain of {drift[0]:.3g} and an offset of {drift[1]:.3g}"]


def _table(report: ReportJson) -> list[str]:
    size, frames = (
        next((name for name in ("area", "volume") if name in report["classes"][0]), None),
        report["time_points"],
    )
    sizes = [entry[size] / frames for entry in report["classes"]] if size else []
    factor, unit = handy_unit(sizes, report["unit"], len(report["shape"]))
    heading = [f"{size}, {unit}"] if size else []
    is_tested = any(entry.get("held_out_accuracy") is not None for entry in report["classes"])
    rows = [["class", "share", "pixels", *heading, *(["held out"] if is_tested else []), "centre"]]
    for entry, centre in zip(report["classes"][:MOST_ROWS], report["centres"], strict=False):
        label = _class(entry) if "name" in entry else str(entry["label"])
        measured = [number_text(factor * entry[size] / frames)] if size else []
        if is_tested:
            measured.append(_figure(entry.get("held_out_accuracy"), ".0%"))
        rows.append([label, f"{entry['share']:.1%}", f"{entry['pixels'] / frames:,.0f}", *measured, _values(centre)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  " + "  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in rows]
    if report["clusters"] > MOST_ROWS:
        lines.append(f"  and {report['clusters'] - MOST_ROWS} more in the report")
    if frames > 1:
        lines.append(f"  sizes are the mean of {frames:,} time points")
    return lines


def _time_course(report: ReportJson) -> list[str]:
    """The shares and the count at evenly spaced time points of a series, from its first to its last."""
    if "frames" not in report["outputs"]:
        return []
    classes = report["classes"][:MOST_CHANNELS]
    last = report["time_points"] - 1
    shown = {round(step * last / (MOST_TIME_POINTS - 1)) for step in range(MOST_TIME_POINTS)}
    by_time = defaultdict(list)
    with Path(report["outputs"]["frames"]).open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            if int(row["time"]) in shown:
                by_time[row["time"]].append(row)
    counted = ["objects"] if "objects" in report else []
    rows = [["time", *map(_class, classes), *counted]]
    for time, entries in by_time.items():
        first = entries[0]
        when = f"{number_text(float(first['elapsed']))} {first['time_unit']}" if "elapsed" in first else time
        shares = [f"{float(entry['share']):.1%}" for entry in entries[: len(classes)]]
        rows.append([when, *shares, *(f"{int(first[name]):,}" for name in counted)])
    return [*(f"  {line}" for line in aligned(rows).splitlines()), ""]


def _objects(report: ReportJson) -> list[str]:
    from segclust.batch.summary_table import counted_classes

    if not (objects := report.get("objects")):
        return []
    lines, unit, dimensions = [_object_count(report)], report["unit"] or "px", len(report["shape"])
    if objects["count"]:
        size = "area" if dimensions == 2 else "volume"
        lines[0] += f", median {size} {quantity_text(objects[f'median_{size}'], unit, dimensions)}"
        lines[0] += f"; {objects['touching_edge']:,} at the edge"
        diameters = (f"{name} {quantity_text(objects[name], unit, digits=3)}" for name in ("d10", "d50", "d90"))
        lines.append(f"diameter {', '.join(diameters)}")
    if len(counted := counted_classes(objects)) > 1:
        names = {entry["label"]: _class(entry) for entry in report["classes"]}
        counts = [f"{count:,} of {names.get(label, f'class {label}')}" for label, count in counted.items()]
        lines.append(", ".join(counts[:MOST_ROWS]))
    lines += _object_findings(objects, least_dropped=0)
    return [f"  {line}" for line in lines]


def _object_findings(objects: dict[str, Any], least_dropped: float) -> list[str]:
    """The spots, the positive objects, and what was dropped if its share is above `least_dropped`."""
    findings, dropped = [], objects["dropped"]
    if objects.get("spots_per_object") is not None:
        spots = f"{objects['spots']:,} spot{'s' * (objects['spots'] != 1)}"
        findings.append(f"{spots} in objects ({objects['spots_per_object']:.1f} each)")
        if objects["spots_outside"]:
            findings[-1] += f" and {objects['spots_outside']:,} outside"
    if objects.get("positive_share") is not None:
        findings.append(f"{objects['positive']:,} positive ({objects['positive_share']:.1%})")
    if dropped["share"] > least_dropped:
        share = f"{dropped['share']:.1%}" if dropped["share"] >= 0.001 else "<0.1%"
        text = f"{dropped['count']:,} dropped ({share} of the foreground)"
        findings.append(click.style(text, fg="yellow") if dropped["share"] > MUCH_DROPPED else text)
    return findings


def _object_count(report: ReportJson) -> str:
    count, frames = report["objects"]["count"], report["time_points"]
    return count_text(count, "object") if frames == 1 else f"{count / frames:,.1f} objects a time point"


def _doubts(report: ReportJson) -> list[str]:
    if (report.get("doubt") or 0) < DOUBTFUL:
        return []
    return [click.style("Have a look: ", fg="yellow") + one_line(" ".join(report.get("doubts", ())))]


def _values(values: list[float]) -> str:
    text = " ".join(number_text(value, 5) for value in values[:MOST_CHANNELS])
    return f"{text} ..." if len(values) > MOST_CHANNELS else text


def _figure(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _count(report: ReportJson) -> str:
    return "1 class" if report["clusters"] == 1 else f"{report['clusters']} classes"
