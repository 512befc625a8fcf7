"""A report on disk: writing it, and reading one that anybody may have edited since."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from segclust.core.errors import SegclustError

Report = dict[str, Any]
REPORT_FORMAT = 1
REPORT_ENDING = "_report.json"
DOUBTFUL = 0.5  # from this doubt on, a result is pointed out

NUMBER, NOTHING = (int, float), type(None)
ENDING = re.compile(r"_[^/\\\0]+")  # of a file that is replaced or removed with the results, so it names no other
# What is read back. A list stands for any number of its one item, "*" for any key, and "?" marks an optional key.
OF_A_CLASS: dict[str, Any] = {"area?": NUMBER, "volume?": NUMBER, "held_out_accuracy?": (*NUMBER, NOTHING)}
OF_A_CLASS |= {"name?": str, "colour?": re.compile("#[0-9a-f]{6}")}
ORIGIN = {"source": str, "settings": dict, "state": dict, "files": {"*": [ENDING]}}
FIELDS = {
    **dict.fromkeys(("input", "algo", "psnr_reference"), str),
    "status": re.compile("ok"),
    **dict.fromkeys(("clusters", "time_points"), int),
    **dict.fromkeys(("entropy_bits", "seconds"), NUMBER),
    **dict.fromkeys(("unit", "model"), (str, NOTHING)),
    "psnr_db": (*NUMBER, NOTHING),
    "shape": [int],
    "centres": [[NUMBER]],
    "classes": [{"label": int, "pixels": int, "share": NUMBER} | OF_A_CLASS],
    "objects?": {"count": int} | {f"median_{name}?": (*NUMBER, NOTHING) for name in ("area", "volume", "diameter")},
    "doubt?": (*NUMBER, NOTHING),
    "scene?": str,
    "marked?": bool,
    "doubts?": [str],
    "warnings": [str],
    "preview_views?": {"*": [int]},
    "scores?": dict.fromkeys(("accuracy", "ari", "kappa"), (*NUMBER, NOTHING)),
    "origin": ORIGIN,
}


def report_text(report: Mapping[str, Any]) -> str:
    """A field a line: easy to read, and several times quicker to encode than indented JSON."""
    encode = json.JSONEncoder(allow_nan=False).encode
    lines = (f"  {encode(name)}: {encode(value)}" for name, value in report.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_report(path: Path) -> Report | None:
    """None if there is no such file, or it is somebody else's. Raises SegclustError if it is ours, but unusable."""
    try:
        report = parsed(path.read_bytes())
    except OSError:
        return None
    if not (isinstance(report, dict) and {"format", "origin"} <= report.keys()):
        if not path.with_name(path.name.removesuffix(REPORT_ENDING) + "_preview.png").exists():
            return None
        flaw = "it is not a whole report"
    elif report["format"] != REPORT_FORMAT:
        raise SegclustError(f"{path}: the report has format {report['format']}, not {REPORT_FORMAT}. Upgrade segclust.")
    elif (field := misfit(report, FIELDS)) is not None:
        flaw = f"its field {field.strip('.')} is missing or wrong"
    elif not report["time_points"] > 0 < len(report["classes"]) == len(report["centres"]):
        flaw = "its classes, centres and time points do not agree"
    elif not all(0 < len(centre) == len(report["centres"][0]) for centre in report["centres"]):
        flaw = "its centres differ in length"
    else:
        return report
    raise SegclustError(f"{path}: edited or damaged ({flaw}). Segment its image again.")


def parsed(text: str | bytes) -> Any:
    """None unless it is strict JSON."""
    try:
        return json.loads(text, parse_constant=int)  # which raises for NaN and Infinity
    except (ValueError, RecursionError):
        return None


def misfit(value: Any, form: Any) -> str | None:
    """The dotted path to the first part of `value` that does not have its `form`."""
    if isinstance(form, re.Pattern):
        return None if isinstance(value, str) and form.fullmatch(value) else ""
    if isinstance(form, list) and isinstance(value, list):
        return next((found for item in value if (found := misfit(item, form[0])) is not None), None)
    if not (isinstance(form, dict) and isinstance(value, dict)):
        return None if isinstance(form, type | tuple) and isinstance(value, form) else ""
    for key, part in (dict.fromkeys(value, form["*"]) if "*" in form else form).items():
        name = key.removesuffix("?")
        if (name in value or name == key) and (found := misfit(value.get(name, ...), part)) is not None:
            return f"{name}.{found}"
    return None
