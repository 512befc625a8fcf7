"""Which files a call reads, so that none of its results takes the place of one."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from segclust.batch.opened import open_input
from segclust.batch.request import Request, Task
from segclust.core.errors import SegclustError
from segclust.io import files_of


def files_read(tasks: Sequence[Task], request: Request, from_headers: bool = True) -> Iterator[Path]:
    """List the files that a call reads: those named, and those that headers lead to, such as a VRT's sources."""
    seen = set()
    for task in tasks:
        yield from task.slices or [task.path]
        with suppress(SegclustError):  # it is reported when its turn comes
            yield from open_input(task, request).files if from_headers else ()
        for location in task.companions.values():
            if (named := (location,) if isinstance(location, Path) else tuple(location)) not in seen:
                seen.add(named)
                yield from named
                with suppress(SegclustError):
                    yield from files_of(location) if from_headers else ()


def guarded(tasks: Sequence[Task], request: Request, others: Iterable[Path | None]) -> list[Task]:
    """The tasks, each with the files of the whole call that its results could overwrite."""
    # A task looks into its own headers anyway, and an output folder that is not there yet holds nothing to lose.
    read = files_read(tasks, request, from_headers=len(tasks) > 1 and request.out.exists())
    at_risk, real_folder = _by_result_name([*read, *filter(None, others)]), cache(os.path.realpath)
    return [replace(t, inputs_there=frozenset(at_risk[real_folder(t.base.parent), t.base.name])) for t in tasks]


def names_at_risk(base: Path, files: Mapping[str, Iterable[Path]]) -> set[str]:
    at_risk = _by_result_name(path for paths in files.values() for path in paths)
    return at_risk[os.path.realpath(base.parent), base.name]


def _by_result_name(paths: Iterable[Path]) -> defaultdict[tuple[str, str], set[str]]:
    """File names, by their real folder and by the name of an input whose results they resemble."""
    names, real_folder = defaultdict(set), cache(os.path.realpath)
    for path in set(paths):
        for each in {path, path.resolve()} if path.is_symlink() else [path]:
            names[real_folder(each.parent), each.name.rpartition("_")[0]].add(each.name)
    return names
