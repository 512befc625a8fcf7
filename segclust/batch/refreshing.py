"""Keeping the summaries that exist true, when some of their images are done again."""

import os
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from segclust.batch.failures import explain
from segclust.batch.locks import locked
from segclust.batch.report_file import REPORT_ENDING
from segclust.batch.request import Task
from segclust.batch.summary_table import SUMMARY, Row, is_summary, read_summary
from segclust.core.errors import SegclustError, SegclustWarning

# A refresh reads every report, so a loop of calls would take a time that grows with the square of their number.
ALWAYS_REFRESHED = 100  # rows
MOST_REFRESHES = 3  # in a row, of a summary that has more


def refresh(out: Path, tasks: Sequence[Task], gathered: bool) -> None:
    """Bring up to date the summary in `out`, unless it was just `gathered`, and any other that lists one of `tasks`."""
    real = cache(Path.resolve)
    inputs = {real(task.base.parent) / (task.base.name + REPORT_ENDING): task for task in tasks}
    for folder in {folder for parent in {path.parent for path in inputs} for folder in (parent, *parent.parents)}:
        if (gathered and folder == real(out)) or not is_summary(folder / SUMMARY):
            continue
        rows = read_summary(folder / SUMMARY)
        if folder == real(out) or any(folder / row.get("report", "") in inputs for row in rows):
            mended = {(os.path.realpath(task.path), task.scene or "") for path, task in inputs.items() if path.exists()}
            failures = [row for row in rows if row["status"] == "failed" and not row.get("report")]
            failures = [row for row in failures if (os.path.realpath(row["input"]), row.get("scene", "")) not in mended]
            try:
                _gather_or_withdraw(folder, failures, len(rows) > ALWAYS_REFRESHED)
            except (SegclustError, OSError) as error:
                text = f"{folder / SUMMARY} is out of date: {explain(error)}"
                warnings.warn(text, SegclustWarning, stacklevel=2)


def _gather_or_withdraw(folder: Path, failures: list[Row], is_large: bool) -> None:
    from segclust.batch.gathering import LOCK, gather, withdraw

    with locked(folder / LOCK) as lock:
        marks = lock.read()
    if is_large and len(marks) >= MOST_REFRESHES:
        withdraw(folder)
        text = f"{folder / SUMMARY} and its page are removed, as they would slow every call. "
        warnings.warn(f"{text}After the last call, run 'segclust summary {folder}'.", SegclustWarning, stacklevel=3)
        return
    gather(folder, failures)
    with locked(folder / LOCK) as lock:
        lock.write((marks + ".") * is_large)
        lock.flush()
