"""The name and the text of a report on disk."""

import json
from collections.abc import Mapping
from math import log, prod
from statistics import fmean
from typing import Any

# As files hold it: a `segmentation.report.Report` of any release, or the record of a failure. See report_schema.py.
ReportJson = dict[str, Any]
REPORT_FORMAT = 1
REPORT_ENDING = "_report.json"
DOUBTFUL = 0.5  # from this doubt on, a result is pointed out


def report_text(report: Mapping[str, Any]) -> str:
    """Format JSON with a field a line, which is easy to read and several times quicker than indenting."""
    encode = json.JSONEncoder(allow_nan=False).encode
    lines = (f"  {encode(name)}: {encode(value)}" for name, value in report.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def parsed(text: str | bytes) -> Any:
    """Parse strict JSON, or return None."""
    try:
        return json.loads(text, parse_constant=int)  # which raises for NaN and Infinity
    except (ValueError, RecursionError):
        return None


def left_out(report: ReportJson) -> float:
    """The share of the image that has label 0. A report of an earlier release does not say it outright."""
    labelled = sum(entry["pixels"] for entry in report["classes"])
    return float(1 - labelled / (report["time_points"] * prod(report["shape"])))


def largest_drift(report: ReportJson) -> tuple[float, float] | None:
    """The gain and offset that were undone, as the channels' means. Of a series, the greatest change."""
    drifts = report.get("drift") or []
    means = [(fmean(own["gain"]), fmean(own["offset"])) for own in ([drifts] if isinstance(drifts, dict) else drifts)]
    return max(means, key=lambda drift: (abs(log(drift[0])), abs(drift[1])), default=None)
