"""Keeping the summaries that exist true, when some of their images are done again."""

import os
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from segclust.batch.failures import explain
from segclust.batch.report_file import REPORT_ENDING
from segclust.batch.request import Task
from segclust.batch.summary_table import SUMMARY, is_summary, read_summary
from segclust.core.errors import SegclustError, SegclustWarning


def refresh(out: Path, tasks: Sequence[Task], gathered: bool) -> None:
    """Bring up to date the summary in `out`, unless it was just `gathered`, and any other that lists one of `tasks`."""
    real = cache(Path.resolve)
    inputs = {real(task.base.parent) / (task.base.name + REPORT_ENDING): task for task in tasks}
    for folder in {folder for parent in {path.parent for path in inputs} for folder in (parent, *parent.parents)}:
        if (gathered and folder == real(out)) or not is_summary(folder / SUMMARY):
            continue
        rows = read_summary(folder / SUMMARY)
        if folder == real(out) or any(folder / row.get("report", "") in inputs for row in rows):
            from segclust.batch.gathering import gather

            mended = {(os.path.realpath(task.path), task.scene or "") for path, task in inputs.items() if path.exists()}
            failures = [row for row in rows if row["status"] == "failed" and not row.get("report")]
            try:
                gather(
                    folder, [r for r in failures if (os.path.realpath(r["input"]), r.get("scene", "")) not in mended]
                )
            except (SegclustError, OSError) as error:
                text = f"{folder / SUMMARY} is out of date: {explain(error)}"
                warnings.warn(text, SegclustWarning, stacklevel=2)
