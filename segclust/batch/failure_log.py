"""The inputs that failed, kept in their output folder until they succeed, so that no summary looks complete."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from segclust.batch.locks import locked
from segclust.batch.report_file import ReportJson, parsed
from segclust.io.files import writing
from segclust.segmentation.stored.fields import Omittable, Plain, Record, Values, read_or_none

FAILURE_LOG = ".failures"
ENTRIES = Values(Record(dict, input=Plain(str), scene=Omittable(Plain(str)), error=Plain(str), path=Plain(str)))


def update_log(folder: Path, mended: Iterable[str], failures: Mapping[str, ReportJson]) -> bool:
    """Forget the failures of the `mended` sources, and add these, by source. Returns whether the log changed."""
    path = folder / FAILURE_LOG
    if not failures and not path.exists():
        return False
    with writing(path), locked(path) as file:
        before = _entries(file.read())
        forgotten = set(mended)
        entries = {source: entry for source, entry in before.items() if source not in forgotten}
        for source, report in failures.items():
            entries[source] = {name: report[name] for name in ("input", "scene", "error") if name in report}
            entries[source]["path"] = os.path.realpath(report["input"])
        file.truncate(0)
        file.write(json.dumps(entries, indent=1) if entries else "")
        file.flush()
    return entries != before


def logged_failures(folder: Path) -> Iterator[tuple[str, ReportJson]]:
    """The source and the report of each failure in and below `folder`, unless its file has since been removed."""
    for path in sorted(folder.rglob(FAILURE_LOG)):
        with locked(path) as file:
            entries = _entries(file.read())
        for source, entry in entries.items():
            # A missing folder may be on another machine, which says nothing about the file.
            if os.path.lexists(entry["path"]) or not os.path.lexists(Path(entry["path"]).parent):
                yield source, entry | {"status": "failed"}


def _entries(text: str) -> dict[str, ReportJson]:
    return read_or_none(ENTRIES, parsed(text)) or {}
