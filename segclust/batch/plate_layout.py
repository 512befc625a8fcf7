"""A sheet that says something of each image, such as its treatment, and the finding of each image's rows in it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import translate
from pathlib import Path

from segclust.batch.report_file import ReportJson
from segclust.io.suffixes import stem

KEY_NAMES = ("image", "images", "image name", "file", "filename", "file name", "input")
SCENE = "scene"
WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class LayoutRow:
    number: int  # as a spreadsheet counts
    image: str  # a file's name, stem or path, or a pattern
    scene: str  # empty for every scene
    cells: dict[str, str]


@dataclass(frozen=True)
class PlateLayout:
    name: str  # of its file
    columns: list[str]  # but for the image and its scene
    rows: list[LayoutRow]


@dataclass(frozen=True)
class Matches:
    cells: list[dict[str, str]]  # for each report
    unmatched_images: list[int]  # the numbers of reports
    contradicted_images: list[tuple[int, LayoutRow, LayoutRow]]
    unmatched_rows: list[LayoutRow]


def read_layout(path: Path) -> PlateLayout:
    from segclust.io.sheets.reading import read_keyed_table

    names, key, rows = read_keyed_table(path, KEY_NAMES)
    scene = next((k for k, name in enumerate(names) if name.casefold() == SCENE), None)
    others = {k: name for k, name in enumerate(names) if k not in (key, scene) and any(row.at(k) for row in rows)}
    layout_rows = [
        LayoutRow(
            number=row.number,
            image=row.at(key),
            scene="" if scene is None else row.at(scene),
            cells={name: _tidy(row.at(k)) for k, name in others.items() if row.at(k)},
        )
        for row in rows
    ]
    return PlateLayout(path.name, list(others.values()), layout_rows)


def _tidy(cell: str) -> str:
    """Return the text with single spaces, and without what cannot be seen, which would split a group in two."""
    return "".join(filter(str.isprintable, " ".join(cell.split())))


def match_images(layout: PlateLayout, reports: Sequence[ReportJson]) -> Matches:
    """Give each image the cells of its rows. A row that names it overrules one that fits it less closely.

    Two rows that fit equally well and differ in a cell leave that cell empty.
    """
    by_name = defaultdict(list)
    for row in layout.rows:
        by_name[_normal(row.image)].append(row)
    patterns = {name: re.compile(translate(name)) for name in by_name if WILDCARD.search(name)}
    matches, used = Matches([], [], [], []), set[int]()
    for number, report in enumerate(reports):
        names = list(dict.fromkeys(_names(report)))
        by_depth = defaultdict(list)  # a wildcard stands for no slash, or *ctrl* would match a folder far above
        for name in names:
            by_depth[name.count("/")].append(name)
        fitting = [text for text, pattern in patterns.items() if any(map(pattern.match, by_depth[text.count("/")]))]
        tiers = [by_name[name] for name in names if name in by_name]
        tiers.append([row for text in fitting for row in by_name[text]])
        scenes = dict.fromkeys([report.get(SCENE, ""), ""])
        tiers = [[row for row in tier if row.scene == scene] for scene in scenes for tier in tiers]
        cells: dict[str, str] = {}
        for tier in tiers:
            given, clash = _agreed_cells(tier, cells)
            cells = given | cells
            if clash:
                matches.contradicted_images.append((number, *clash))
            used.update(row.number for row in tier)
        matches.cells.append(cells)
        if not any(tiers):
            matches.unmatched_images.append(number)
    matches.unmatched_rows.extend(row for row in layout.rows if row.number not in used)
    return matches


def _agreed_cells(
    rows: Sequence[LayoutRow], settled: dict[str, str]
) -> tuple[dict[str, str], tuple[LayoutRow, LayoutRow] | None]:
    """The rows' cells that are not `settled`, empty where they differ; and two rows that do."""
    first: dict[str, LayoutRow] = {}
    cells, clash = {}, None
    for row in rows:
        for name in row.cells.keys() - settled.keys():
            if first.setdefault(name, row).cells[name] != row.cells[name]:
                cells[name], clash = "", (first[name], row)
            cells.setdefault(name, row.cells[name])
    return cells, clash


def _names(report: ReportJson) -> Iterator[str]:
    """What a sheet may call an image, from the most exact to the least."""
    as_given = _normal(report["input"]).split("/")
    resolved = _normal(report.get("origin", {}).get("state", {}).get("path") or report["input"]).split("/")
    endings = [parts[start:] for parts in (as_given, resolved) for start in range(len(parts))]
    for *folders, name in sorted(endings, key=len, reverse=True):
        bare = "/".join([*folders, stem(name)])
        if SCENE in report:
            yield f"{bare}_s{_normal(report[SCENE])}"  # as its results are called
        yield from ("/".join([*folders, name]), bare)
    if (bare := stem(as_given[-1])).isdecimal():  # a spreadsheet drops the zeros of 007
        yield bare.lstrip("0") or "0"


def _normal(name: str) -> str:
    """Sheets are typed on other systems: without letter case, with either slash, and with accents composed."""
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/").removeprefix("./").rstrip("/")
