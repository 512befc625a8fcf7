"""segclust try"""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from segclust.cli import messages, options, run
from segclust.core.errors import SegclustError, UsageError

if TYPE_CHECKING:
    from segclust.batch.request import Request

PASSED_ON = (
    "clusters",
    "mask",
    "channel",
    "nodata",
    "roi",
    "crop",
    "axes",
    "pixel_size",
    "stack",
    "as_channels",
    "scene",
    "objects",
    "diameter",
    "min_size",
    "no_split",
    "drop_edge",
)


@click.command("try", params=[option for option in run.command.params if option.name in PASSED_ON])
@click.argument("image")
@options.out("segclust_out/try_c<N>")
@options.jobs
@options.force
@options.as_json
@options.verbose
def command(image: str, out: Path | None, jobs: int | None, force: bool, as_json: bool, **given: Any) -> None:
    """Show up to eight different results for IMAGE on one sheet, the best guess first.

    Each comes with the options that make 'segclust run' give it, for this image or a whole folder.

    \b
      segclust try retina.png -c 2
      segclust try cells.tif --objects bright
    """
    from segclust.batch.inputs import DEFAULT_OUT
    from segclust.batch.suggesting import SuggestionRuns
    from segclust.parallel.workers import workers

    if not image:
        raise UsageError("IMAGE is empty. Check the shell variable that should name it.")
    words, count = options.words(given, PASSED_ON), given["clusters"]
    folder = out or Path(DEFAULT_OUT, "try" if count == "auto" else f"try_c{count}")

    def request_for(added: Sequence[str]) -> "Request":
        forcing = ["--force"] if force else []
        arguments = [*words, *added, "--save", "detail", "--out", str(folder), *forcing, "--", image]
        return run.request_from(**run.command.make_context("run", arguments).params)

    trial, reports = SuggestionRuns([image], request_for), []
    with workers(jobs) as team:
        for report in messages.progress(trial.run(team), unit="result"):
            if report["status"] == "failed":
                raise SegclustError(report["error"])
            reports.append(report | {"options": [*words, *report["added"]]})
    sheet, page = trial.show(reports)
    for warning in reports[0]["warnings"]:
        messages.warn(f"{image}: {warning}")
    if as_json:
        for report in reports:
            messages.echo(
                json.dumps(report | {"outputs": report["outputs"] | {"sheet": str(sheet), "page": str(page)}})
            )
        return
    room = max(len(report["suggestion"]) for report in reports)
    for number, report in enumerate(reports, 1):
        own = ["-o", str(Path(DEFAULT_OUT, report["name"]))] if report["added"] else []  # the default may be taken
        line = shlex.join(["segclust", "run", click.format_filename(image), *report["options"], *own])
        counted = f"{report['objects']['count']:7,} objects  " if "objects" in report else ""
        messages.echo(f"{number}. {report['suggestion']:{room}}  {counted}{line}")
    messages.echo("\n".join(["", *map(click.format_filename, (sheet, page))]))
