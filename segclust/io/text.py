"""CSV, Markdown and JSON output, in which users' text stays text."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from segclust.io.files import write_text

FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
SIGNED_NUMBER = re.compile(r"\s*[+-][.,]?\d[\d.,' \u00a0\u202f]*([eE][+-]?\d+)?\s*%?\s*")
MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")  # "_" inside a word is no emphasis


def csv_cell(value: Any) -> Any:
    """`value` as a spreadsheet should get it: empty if missing, behind an apostrophe if it would run as a formula."""
    if type(value) is not str:  # most cells of a large table are, and need no converting
        value = plain(value)
    if (
        isinstance(value, str)
        and not value[:1].isalnum()
        and FORMULA.match(value)
        and not SIGNED_NUMBER.fullmatch(value)
    ):
        return "'" + value
    return value


def write_csv(path: Path, header: Sequence[Any], rows: Iterable[Sequence[Any]], delimiter: str = ",") -> None:
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter)
    writer.writerow(map(csv_cell, header))
    writer.writerows(map(csv_cell, row) for row in rows)
    text = buffer.getvalue()
    # Excel needs the byte-order mark to read UTF-8. Scripts trip over it, so plain ASCII goes without.
    write_text(path, text, "utf-8" if text.isascii() else "utf-8-sig")


def markdown_text(text: object) -> str:
    """`text` on one line, with everything escaped that Markdown would take for syntax."""
    return MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(str(text).splitlines()))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table of cells that are Markdown already: pass users' text through `markdown_text` first."""
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def plain(value: Any) -> Any:
    """`value` in JSON's own types. Arrays become lists, paths text, and NaN and infinity None."""
    if value is None or type(value) in (str, int):  # most are, and the other tests are slow
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, (str, int)):
        return value
    if isinstance(value, (dict, Mapping)):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, PurePath) else value


def json_text(value: Any, indent: int | None = None) -> str:
    """Strict JSON, on one line unless indented."""
    return json.dumps(plain(value), indent=indent, allow_nan=False)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json_text(value, indent=2) + "\n")
