"""Keeping the summaries that exist true, when some of their images are done again."""

import time
import warnings
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from segclust.batch.failures import explain
from segclust.batch.locks import locked
from segclust.batch.report_file import REPORT_ENDING
from segclust.batch.request import Task
from segclust.batch.summary_table import LOCK, SUMMARY, is_outdated, is_summary, mark_outdated, read_summary
from segclust.core.errors import SegclustError, SegclustWarning
from segclust.plots.review import PAGE

# A refresh reads every report. So that a loop of calls stays linear in time, a call may refresh this many rows for each
# of its inputs, and for each second since the summary was last written. Beyond that, it marks the rows as outdated.
ROWS_PER_INPUT, ROWS_PER_SECOND = 500, 50


def folders_above(tasks: Iterable[Task]) -> set[Path]:
    """The real folders whose summaries would cover the results of these tasks."""
    parents = map(Path.resolve, {task.base.parent for task in tasks})
    return {folder for parent in parents for folder in (parent, *parent.parents)}


def refresh(out: Path, tasks: list[Task], gathered: bool) -> None:
    """Bring up to date the summary in `out`, unless it was just `gathered`, and any other that lists one of `tasks`."""
    out = out.resolve()
    for folder in folders_above(tasks):
        summary = folder / SUMMARY
        if (gathered and folder == out) or not is_summary(summary):
            continue
        try:
            if not (folder == out or is_outdated(summary) or _lists_any(summary, tasks)):
                continue
            if not _is_affordable(summary, len(tasks)):
                with locked(folder / LOCK):
                    if not is_outdated(summary):
                        mark_outdated(summary)
                raise SegclustError(f"it is too long to refresh after every call. Run 'segclust summary {folder}'.")
            from segclust.batch.gathering import gather

            gather(folder)
        except (SegclustError, OSError) as error:
            text = f"{summary} is out of date, as are {PAGE} and any objects.csv and groups.csv there: {explain(error)}"
            warnings.warn(text, SegclustWarning, stacklevel=2)


def _is_affordable(summary: Path, inputs: int) -> bool:
    age = max(time.time() - summary.stat().st_mtime, 0)
    allowance = ROWS_PER_INPUT * inputs + int(ROWS_PER_SECOND * age)
    with summary.open("rb") as file:
        return next(islice(file, allowance + 1, None), None) is None


def _lists_any(summary: Path, tasks: Iterable[Task]) -> bool:
    reports = {task.base.parent.resolve() / (task.base.name + REPORT_ENDING) for task in tasks}
    return any(summary.parent / row.get("report", "") in reports for row in read_summary(summary))
