"""index.html: a page for reviewing results. It holds its own data, style and script, and links only to the previews."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from segclust.io.class_colours import label_colours
from segclust.io.files import write_text
from segclust.io.text import plain

PAGE = "index.html"
PAGE_START = "<!doctype html><!-- written by segclust -->"
BINS_PER_DOUBLING = 6  # of the objects' diameters: bin k starts at 2 ** (k / BINS_PER_DOUBLING)


@dataclass(frozen=True)
class Card:
    """One result."""

    title: str
    report: Mapping[str, Any]  # with the status "failed", only its error is read
    preview: Path | None  # relative to the page
    cells: Mapping[str, Any] = field(default_factory=dict)  # by column: what it can be sorted and filtered by
    diameters: Mapping[int, int] = field(default_factory=dict)  # how many objects fall in each bin


def write_page(path: Path, title: str, cards: Sequence[Card], columns: Sequence[str], by_doubt: bool = True) -> None:
    """Without `by_doubt` the cards start out in the order given."""
    data = {
        "title": title,
        "columns": list(columns),
        "byDoubt": by_doubt,
        "binsPerDoubling": BINS_PER_DOUBLING,
        "cards": [_shown(card, columns) for card in cards],
    }
    here = Path(__file__).parent
    template, script = ((here / name).read_text(encoding="utf-8") for name in ("review.html", "review.js"))
    text = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")  # no name ends the script
    write_text(path, PAGE_START + template.replace("/* script */", script).replace("/* data */", text))


def _shown(card: Card, columns: Sequence[str]) -> dict[str, Any]:
    report = card.report
    cells = [plain(card.cells.get(column)) for column in columns]
    shown = {"title": card.title, "cells": [float(f"{c:.6g}") if isinstance(c, float) else c for c in cells]}
    if report["status"] == "failed":
        return shown | {"error": report.get("error") or "failed"}
    colours = label_colours([entry["label"] for entry in report["classes"]])
    return shown | {
        "preview": card.preview and quote(os.fsencode(card.preview.as_posix())),
        "views": report.get("preview_views"),
        "doubt": report.get("doubt"),
        "notes": [*report.get("doubts", ()), *report.get("warnings", ())],
        "classes": [
            [
                " ".join([str(entry["label"]), *filter(None, [entry.get("name")])]),
                entry.get("colour") or "#" + bytes(colours[entry["label"]]).hex(),
                round(entry["share"], 5),
            ]
            for entry in report["classes"]
        ],
        "objects": report.get("objects", {}).get("count"),
        "unit": report.get("unit") or "px",
        "diameters": card.diameters,
    }
