"""The files that clustering a table leaves: the table with its labels, a plot and the report."""

import json
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from segclust.core.image import Array
from segclust.io.sheets.reading import CsvTable
from segclust.io.text import write_csv, write_json
from segclust.tables.plot import draw_rows, draw_variables
from segclust.tables.table_clusters import ClusteredTable

SUFFIXES = {"table": ".csv", "plot": ".png", "report": ".json"}
A_VALUE_A_ROW = ("labels", "memberships")  # these stand in the table, so the stored report goes without


def write_outputs(folder: Path, table: CsvTable, outcome: ClusteredTable) -> dict[str, Path]:
    report = outcome.report
    kind = "variables" if report.get("variables") else "clusters"
    stem = _free_stem(folder, table.path, kind)
    paths = {name: folder / f"{stem}_{kind}{suffix}" for name, suffix in SUFFIXES.items()}
    if kind == "variables":
        paths["merges"] = folder / f"{stem}_{kind}_merges.csv"
    # The report goes first: it is what claims the name for this source.
    stored = {key: value for key, value in report.items() if kind == "variables" or key not in A_VALUE_A_ROW}
    write_json(paths["report"], stored | {"source": table.path.resolve(), "outputs": paths})
    if kind == "variables":
        _write_variables(paths, table, outcome)
    else:
        _write_rows(paths, table, outcome)
    return paths


def _free_stem(folder: Path, source: Path, kind: str) -> str:
    """The table's own name, with a number if that would replace a file that is not an earlier result for it."""
    for number in count(1):
        stem = source.stem + (f"_{number}" if number > 1 else "")
        report = folder / f"{stem}_{kind}.json"
        taken = any(report.with_suffix(suffix).exists() for suffix in SUFFIXES.values())
        if not taken or _source_of(report) == str(source.resolve()):
            break
    return stem


def _source_of(report: Path) -> str | None:
    try:
        return str(json.loads(report.read_bytes())["source"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _write_rows(paths: dict[str, Path], table: CsvTable, outcome: ClusteredTable) -> None:
    report, found = outcome.report, outcome.partition
    added: dict[str, list[Any]] = {"cluster": report["labels"].tolist()}
    if report["algo"] != "hcm":
        for k, memberships in enumerate(report.get("memberships", ()), 1):
            added[f"membership_{k}"] = _decimals(memberships, table)
    if "support_vectors" in report:
        kinds = np.full(len(table.rows), "", object)
        kinds[report["support_vectors"] - 1], kinds[report["bounded_vectors"] - 1] = "support", "bounded"
        added["vector"] = kinds.tolist()
    header = [*table.names, *(_unlike(name, table.names) for name in added)]
    rows = ([*cells, *more] for cells, *more in zip(table.typed, *added.values(), strict=True))
    write_csv(paths["table"], header, rows, _separator(table))
    title = f"{table.path.name}: {report['algo']}, {report['clusters']} cluster(s)"
    draw_rows(paths["plot"], title, report["columns"], outcome.values, outcome.scaling.unit, found)


def _write_variables(paths: dict[str, Path], table: CsvTable, outcome: ClusteredTable) -> None:
    report = outcome.report
    labelled = zip(report["columns"], report["labels"], strict=True)
    write_csv(paths["table"], ["variable", "cluster"], labelled, _separator(table))
    merges = (
        [step, " + ".join(first), " + ".join(second), *_decimals(np.array(figures), table)]
        for step, first, second, *figures in (merge.values() for merge in report["merges"])
    )
    write_csv(paths["merges"], list(report["merges"][0]), merges, _separator(table))
    names = [name for name, varies in zip(report["columns"], outcome.clustered, strict=True) if varies]
    draw_variables(paths["plot"], f"{table.path.name}: {report['clusters']} group(s)", names, outcome.partition)


def _separator(table: CsvTable) -> str:
    """The table's own, so that the spreadsheet that saved it opens ours."""
    return table.separator if table.separator in "\t;," else ","


def _decimals(values: Array, table: CsvTable) -> list[str]:
    return [f"{value:.4f}".replace(".", table.decimal).replace("nan", "") for value in values.tolist()]


def _unlike(name: str, taken: list[str]) -> str:
    names = (name + (f"_{number}" if number > 1 else "") for number in count(1))
    return next(each for each in names if each not in map(str.casefold, taken))
