"""index.html: a page for reviewing results. It holds its own data, style and script, and links to the pictures."""

import json
import os
import re
import shlex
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
WEB = Path(__file__).parent / "web"
MODULES = ("elements.js", "layers.js", "viewer.js", "review_filter.js", "review_plots.js", "review.js")


@dataclass(frozen=True)
class Card:
    """One result."""

    title: str
    report: Mapping[str, Any]  # with the status "failed", only its error is read
    preview: Path | None  # relative to the page
    cells: Mapping[str, Any] = field(default_factory=dict)  # by column: what it can be sorted and filtered by
    diameters: Mapping[int, int] = field(default_factory=dict)  # how many objects fall in each bin


@dataclass(frozen=True)
class FigureLink:
    """A plot that has a file of its own. The paths are relative to the page."""

    title: str
    picture: Path
    download: Path | None = None  # the same as a PDF


def write_page(
    path: Path,
    title: str,
    cards: Sequence[Card],
    columns: Sequence[str],
    by_doubt: bool = True,
    figures: Sequence[FigureLink] = (),
    checksums: Mapping[str, str] | None = None,
) -> None:
    """Write the page. Without `by_doubt` the cards are alternatives for one image, and start in the order given.

    It keeps the `checksums` of the tables beside it, by their names.
    """
    data = {
        "title": title,
        "columns": list(columns),
        "checksums": checksums or {},
        "byDoubt": by_doubt,
        "binsPerDoubling": BINS_PER_DOUBLING,
        "note": next((card.cells["note"] for card in cards if card.cells.get("note")), None),
        "figures": [
            {"title": each.title, "picture": _link(each.picture), "download": _link(each.download)} for each in figures
        ],
        "cards": [_card_data(card, columns) for card in cards],
    }
    text = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")  # no name ends the script
    # A page that is opened from a file may not import modules, so they are joined into one.
    script = re.sub(r"(?m)^import .*\n", "", "".join(map(_web_file, MODULES)))
    page = _web_file("review.html").replace("/* style */", _web_file("common.css")).replace("/* script */", script)
    write_text(path, PAGE_START + page.replace("/* data */", text))


def read_cells(path: Path) -> list[dict[str, Any]]:
    """The cells of each card of a page, by column. There are none if the page is missing, or is not ours."""
    try:
        data = _read_data(path)
        return [dict(zip(data["columns"], card["cells"], strict=True)) for card in data["cards"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def read_checksums(path: Path) -> dict[str, str]:
    """The checksums that a page was written with, if any."""
    try:
        return dict(_read_data(path)["checksums"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _read_data(path: Path) -> Any:
    text = path.read_text(encoding="utf-8")
    return json.JSONDecoder().raw_decode(text, text.index('{"title":'))[0]


def _web_file(name: str) -> str:
    return (WEB / name).read_text(encoding="utf-8")


def _link(path: Path | None) -> str | None:
    return quote(os.fsencode(path.as_posix())) if path else None


def _card_data(card: Card, columns: Sequence[str]) -> dict[str, Any]:
    report = card.report
    cells = [plain(card.cells.get(column)) for column in columns]
    cells = [float(f"{cell:.9g}") if isinstance(cell, float) else cell for cell in cells]
    data: dict[str, Any] = {"title": card.title, "cells": cells}
    if report["status"] == "failed":
        return data | {"error": report.get("error") or "failed"}
    colours = label_colours([entry["label"] for entry in report["classes"]])
    data |= {
        "doubt": report.get("doubt"),
        "notes": [*report.get("doubts", ()), *report.get("warnings", ())],
        "options": shlex.join(report["options"]) if "options" in report else None,
        "classes": [
            {
                "label": entry["label"],
                "name": entry.get("name"),
                "colour": entry.get("colour") or "#" + bytes(colours[entry["label"]]).hex(),
                "share": round(entry["share"], 6),
            }
            for entry in report["classes"]
        ],
        "objects": report.get("objects", {}).get("count"),
        "unit": report.get("unit") or "px",
        "diameters": card.diameters,
    }
    return data | (_picture_data(card.preview, report) if card.preview else {})


def _picture_data(preview: Path, report: Mapping[str, Any]) -> dict[str, Any]:
    """Where the pictures of a result are, and the size of the image that they show."""
    data: dict[str, Any] = {"preview": _link(preview), "views": report.get("preview_views")}
    if not data["views"]:  # the first reports did not record them
        return data
    width, height = data["views"]["input"][2:]
    if len(report["shape"]) == 3:  # the preview's three slices
        return data | {"size": {"width": width, "height": height, "aspect": 1, "isReduced": True}}
    sides = dict(zip(report["axes"], report["shape"], strict=True))
    spacing = dict(zip(report["axes"], report["pixel_size"] or (1, 1), strict=True))
    data["size"] = {"width": sides["X"], "height": sides["Y"], "aspect": spacing["Y"] / spacing["X"]}
    data["isLarge"] = width < sides["X"] or height < sides["Y"]
    if endings := report["origin"]["files"].get("detail"):
        data["detail"] = _link(preview.with_name(preview.name.removesuffix("_preview.png") + endings[0]))
    return data
