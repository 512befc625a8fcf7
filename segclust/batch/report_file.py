"""The name and the text of a report on disk."""

import json
from collections.abc import Mapping
from typing import Any

Report = dict[str, Any]
REPORT_FORMAT = 1
REPORT_ENDING = "_report.json"
DOUBTFUL = 0.5  # from this doubt on, a result is pointed out


def report_text(report: Mapping[str, Any]) -> str:
    """A field a line: easy to read, and several times quicker to encode than indented JSON."""
    encode = json.JSONEncoder(allow_nan=False).encode
    lines = (f"  {encode(name)}: {encode(value)}" for name, value in report.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def parsed(text: str | bytes) -> Any:
    """Parse strict JSON, or return None."""
    try:
        return json.loads(text, parse_constant=int)  # which raises for NaN and Infinity
    except (ValueError, RecursionError):
        return None
