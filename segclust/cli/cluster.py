"""segclust cluster: the rows or the variables of a CSV table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from segclust.cli import messages, options
from segclust.cli.columns import aligned
from segclust.core.errors import SegclustError, UsageError
from segclust.core.number_text import number_text
from segclust.segmentation.parameters import MAX_CLUSTERS
from segclust.tables.algorithms import METHODS, checked_parameters

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " ", "bar": "|"}
DECIMALS = {"point": ".", "comma": ","}
SHOWN_COLUMNS, SHOWN_ROWS = 8, 30


@click.command(cls=options.Grouped)
@click.argument("path", metavar="TABLE", type=FILE)
@click.option(
    "-a",
    "--algo",
    type=click.Choice(list(METHODS), case_sensitive=False),
    help="fcm, hcm and kfcm find round clusters; svc finds any shape; single is single linkage.  [default: fcm]",
)
@options.clusters()
@click.option(
    "--columns", multiple=True, metavar="LIST", help="Use these, by name or letter.  [default: all measurements]"
)
@click.option("--drop", multiple=True, metavar="LIST", help="Leave these columns out.")
@click.option("--variables", is_flag=True, help="Cluster the columns instead: z-scores and single linkage.")
@options.out("segclust_out/cluster_<algo>_c<N>")
@options.as_json
@options.section("Method")
@click.option("--centres", type=FILE, help="Starting centres, a row each. Clusters keep their order.")
@click.option(
    "--scale/--no-scale",
    default=None,
    help="Standardise the columns.  [default: for svc, and where their spreads differ tenfold; not with --sigma]",
)
@options.fuzzifier
@options.sigma
@options.init
@options.max_iter
@options.tol
@options.seed
@options.param
@options.section("Only for a table whose layout is ambiguous")
@click.option(
    "--separator", type=click.Choice(list(SEPARATORS)), metavar="NAME", help=f"One of: {', '.join(SEPARATORS)}."
)
@click.option("--decimal", type=click.Choice(list(DECIMALS)), help="The decimal mark.")
@click.option("--header", type=click.IntRange(0), metavar="ROW", help="The row that names the columns; 0 for none.")
@options.section("Messages")
@options.quiet
@options.verbose
def command(
    path: Path,
    algo: str | None,
    clusters: int | str,
    columns: tuple[str, ...],
    drop: tuple[str, ...],
    variables: bool,
    out: Path | None,
    as_json: bool,
    centres: Path | None,
    scale: bool | None,
    parameters: dict[str, Any],
    separator: str | None,
    decimal: str | None,
    header: int | None,
) -> None:
    """Cluster the rows or the variables of a CSV table.

    \b
      segclust cluster grains.csv                        choose the number of clusters too
      segclust cluster grains.csv -a svc --drop depth    clusters of any shape
      segclust cluster grains.csv --variables            which columns move together?

    svc takes --param C=, g= and R=; with -c auto, the c-means methods take c_min= and c_max=.
    """
    from segclust.io.sheets.reading import read_table
    from segclust.io.text import json_text
    from segclust.tables.measurements import measurements, read_centres
    from segclust.tables.saving import write_outputs
    from segclust.tables.table_clusters import cluster_rows, cluster_variables

    algo, count = algo or ("single" if variables else "fcm"), clusters if isinstance(clusters, int) else None
    _check_usage(algo, count, variables, centres)
    parameters = checked_parameters(algo, parameters)
    table = read_table(path, SEPARATORS.get(separator or ""), DECIMALS.get(decimal or ""), header)
    data = measurements(table, columns, drop)
    start = read_centres(centres, data.names, DECIMALS.get(decimal or "")) if centres else None
    if start is not None and len(start) != (count := count or len(start)):
        raise UsageError(f"{centres}: it holds {len(start)} centres, but -c is {count}. Leave out -c.")
    try:
        if variables:
            outcome = cluster_variables(table, data, count)
        else:
            outcome = cluster_rows(table, data, algo, count, parameters, start, scale)
    except SegclustError as error:
        raise SegclustError(f"{path}: {error}") from error
    folder = out or Path("segclust_out", f"cluster_{algo}" + (f"_c{count}" if count else ""))
    report = outcome.report | {"outputs": write_outputs(folder, table, outcome)}
    if as_json:
        messages.echo(json_text(report))
    elif not messages.is_set("quiet"):
        messages.echo("\n".join(_lines(report)))


def _check_usage(algo: str, count: int | None, variables: bool, centres: Path | None) -> None:
    if variables and algo != "single":
        raise UsageError(f"--variables uses single linkage, not {algo}. Leave out -a.")
    if centres and algo in ("svc", "single"):
        raise UsageError(f"{algo} has no centres. Leave out --centres, or use hcm, fcm or kfcm.")
    if count and count > MAX_CLUSTERS:
        raise UsageError(f"-c is over the limit of {MAX_CLUSTERS}. Ask for fewer clusters.")


def _lines(report: dict[str, Any]) -> Iterator[str]:
    names = [" ".join(name.split()) for name in report["columns"]]
    what = f"{len(names)} variables over " if report.get("variables") else ""
    missing = f", {report['missing_rows']:,} with a missing value" if report["missing_rows"] else ""
    found = f"{report['algo']}, {report['clusters']} cluster(s)"
    yield f"{report['input']}: {found} of {what}{report['rows']:,} rows{missing}"
    yield f"Columns{' (standardised)' if report.get('scaled') else ''}: {', '.join(names)}"
    if report["unused_columns"]:
        yield "Not used: " + ", ".join(f"{name} ({why})" for name, why in report["unused_columns"].items())
    if passed_over := report["rows_passed_over"]:
        yield "Not data: row " + ", ".join(map(str, passed_over[:SHOWN_ROWS]))
    if "support_vectors" in report:
        used = ", ".join(f"{name} {number_text(report['parameters'][name], 3)}" for name in ("sigma", "C", "g", "R"))
        yield f"{len(report['support_vectors'])} support and {len(report['bounded_vectors'])} bounded vectors; {used}"
    yield ""
    yield from _variable_lines(report, names) if report.get("variables") else _cluster_lines(report, names)
    yield ""
    yield "Wrote " + ", ".join(map(str, report["outputs"].values()))


def _cluster_lines(report: dict[str, Any], names: list[str]) -> Iterator[str]:
    centres = report.get("centres", [[]] * report["clusters"])
    rows = [
        [str(k), f"{size:,}", *(number_text(value, 5) for value in centre[:SHOWN_COLUMNS])]
        for k, (size, centre) in enumerate(zip(report["sizes"], centres, strict=True), 1)
    ]
    yield _table(["cluster", "rows", *names[: len(rows[0]) - 2]], rows)


def _variable_lines(report: dict[str, Any], names: list[str]) -> Iterator[str]:
    for k in range(1, report["clusters"] + 1):
        yield f"{k}: " + ", ".join(name for name, label in zip(names, report["labels"], strict=True) if label == k)
    yield ""
    rows = [
        [f"{_few(merge['first'])} + {_few(merge['second'])}", f"{merge['distance']:.3f}", f"{merge['correlation']:.3f}"]
        for merge in report["merges"]
    ]
    yield _table(["merge", "distance", "correlation"], rows)


def _few(names: list[str]) -> str:
    listed = " ".join(", ".join(names[:2]).split()) + (f" and {len(names) - 2} more" if len(names) > 2 else "")
    return f"({listed})" if len(names) > 1 else listed


def _table(header: list[str], rows: list[list[str]]) -> str:
    return aligned([header, *rows[:SHOWN_ROWS]]) + ("\n..." if len(rows) > SHOWN_ROWS else "")
