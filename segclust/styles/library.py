"""A library: a folder with one subfolder of pictures for each school."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from segclust.batch.inputs import SYSTEM_FOLDERS, images_in
from segclust.core.errors import SegclustError, SegclustWarning
from segclust.core.image import Array
from segclust.io import natural_order
from segclust.styles.paintings import Painting, is_result

Describe = Callable[[Sequence[Path]], Iterable[Painting | SegclustError]]


@dataclass(frozen=True, eq=False)
class Library:
    names: tuple[str, ...]  # of the schools; each has a painting
    paintings: tuple[Painting, ...]
    schools: Array  # each painting's index in `names`


def read_library(folder: Path, pass_over: Path, describe: Describe) -> Library:
    """Unreadable pictures and empty schools are named in warnings and left out. `pass_over` is where results go."""
    listed = _pictures_by_school(folder, os.path.realpath(pass_over))
    owner = {path: name for name, paths in listed.items() for path in paths}
    paintings = []
    for outcome in describe(list(owner)):
        if isinstance(outcome, Painting):
            paintings.append(outcome)
        else:
            _warn(f"{outcome} It is left out of the library.")
    if not paintings:
        raise SegclustError(
            f"{folder}: it has no subfolder with a readable picture. "
            "Give a folder with one subfolder of pictures for each school."
        )
    names = tuple(dict.fromkeys(owner[painting.path] for painting in paintings))
    for name in listed:
        if name not in names:
            _warn(f"{folder / name}: this school has no readable picture, so it is left out.")
    if len(names) == 1:
        _warn(f"{folder}: {names[0]} is the only school, so it comes first for every query. Add another.")
    return Library(names, tuple(paintings), np.array([names.index(owner[painting.path]) for painting in paintings]))


def _pictures_by_school(folder: Path, pass_over: str) -> dict[str, list[Path]]:
    schools = {}
    for entry in sorted(folder.iterdir(), key=lambda path: natural_order(path.name)):
        unwanted = entry.name.startswith(".") or entry.name in SYSTEM_FOLDERS or os.path.realpath(entry) == pass_over
        if entry.is_dir() and not unwanted:
            try:
                schools[entry.name] = [path for path in images_in(entry, [pass_over]) if not is_result(path)]
            except OSError as error:
                _warn(f"{error.filename} cannot be searched ({error.strerror}), so {entry.name} is left out.")
    return schools


def _warn(message: str) -> None:
    warnings.warn(message, SegclustWarning, stacklevel=2)
