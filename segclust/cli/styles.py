"""`segclust styles`: which school does a painting resemble?"""

from pathlib import Path
from typing import Any

import click

from segclust.batch.failures import one_line
from segclust.batch.inputs import DEFAULT_OUT
from segclust.cli import messages, options
from segclust.io.text import json_text
from segclust.parallel.workers import Workers, own_threads_only, usable_cores
from segclust.styles.choices import METHODS, PARAMETERS, checked_parameters


def _method(ctx: click.Context, option: click.Parameter, text: str) -> str:
    return click.Choice(METHODS).convert(text.lower().replace("-", "").replace("_", ""), option, ctx)


def _threshold(ctx: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise click.BadParameter(f"{value:g} is no similarity. Give a number from 0 to 1.")
    return value


@click.command(
    epilog="\b\nParameters of setkernel:\n" + "\n".join(f"  {name}  {p.meaning}" for name, p in PARAMETERS.items())
)
@click.argument("library", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("queries", metavar="QUERY...", nargs=-1, required=True)
@click.option(
    "-a",
    "--algo",
    default="auto",
    callback=_method,
    metavar="|".join(METHODS),
    help=" ".join(f"{name}: {meaning}." for name, meaning in METHODS.items()) + "  [default: auto]",
)
@click.option(
    "--merge",
    type=float,
    callback=_threshold,
    metavar="T",
    help="Rank together the queries that are more similar than T, from 0 (all of them) to 1 (none).",
)
@options.out(f"{DEFAULT_OUT}/styles")
@options.param
@options.jobs
@options.as_json
@options.quiet
@options.verbose
def command(
    library: Path,
    queries: tuple[str, ...],
    algo: str,
    merge: float | None,
    out: Path | None,
    parameters: dict[str, Any],
    jobs: int | None,
    as_json: bool,
) -> None:
    """Match paintings to the schools in a library.

    LIBRARY has one subfolder of pictures for each school. A QUERY is a picture, a folder or a pattern.

    \b
      segclust styles schools/ unknown.jpg
      segclust styles schools/ one_artist/ --merge 0     rank them as one set
    """
    from segclust.styles.query import StylesJob

    settings, out = checked_parameters(algo, parameters), out or Path(DEFAULT_OUT, "styles")
    job = StylesJob(library, algo, settings, merge, out, Workers(jobs or usable_cores()), messages.progress)
    statuses = set()
    with own_threads_only():
        for record in job.run(queries):
            statuses.add(record["status"])
            if record["status"] == "failed":
                messages.error(record["error"])
            if as_json:
                messages.echo(json_text(record))
            elif record["status"] == "ok" and not messages.is_set("quiet"):
                messages.echo(_text(record))
    if "ok" in statuses and not as_json:
        messages.note(f"Each query is drawn beside its nearest pictures in {out}")
    if "failed" in statuses:
        raise click.exceptions.Exit(1)


def _text(record: dict[str, Any]) -> str:
    group = f"  (group {record['group']}, {record['group_size']} pictures)" if record["group_size"] > 1 else ""
    lines = [f"{record['input']}{group}", *(f"  {r['similarity']:.3f}  {r['style']}" for r in record["ranking"])]
    return "\n".join(click.format_filename(one_line(line)) for line in lines)
