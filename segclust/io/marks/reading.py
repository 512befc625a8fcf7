"""Marks that lie on an image, from a picture or from shapes."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Image
from segclust.io.companion import for_each_frame, open_companion
from segclust.io.marks.drawing import marks_in
from segclust.io.marks.legend import Legend, Mark
from segclust.io.marks.runs import Runs
from segclust.io.source import Location, Source


@dataclass(frozen=True, eq=False)
class Marks:
    images: tuple[Image, ...]  # one unsigned channel, 0 where unmarked: for each time point, or for the first alone
    legend: Legend

    @property
    def colours(self) -> dict[int, tuple[int, ...]]:
        return self.legend.colours

    @property
    def names(self) -> dict[int, str]:
        return self.legend.names

    @property
    def frames(self) -> tuple[Array, ...]:
        """The images as whole (*spatial) arrays."""
        return tuple(image.read_all().values[..., 0] for image in self.images)


def read_marks(path: Location, source: Source, class_field: str | None = None, legend: Legend | None = None) -> Marks:
    """Read one file of marks. With the `legend` of several files, this one may mark any number of their classes."""
    name, marks, picture = _read(path, source, class_field)
    return _numbered(name, marks, picture, legend or _legend({name: marks}))


def read_unfinished_marks(marked: Iterable[tuple[Location, Source]], class_field: str | None = None) -> list[Marks]:
    """Read marks that share one legend, which may as yet have fewer than two classes."""
    files = [_read(path, source, class_field) for path, source in marked]
    legend = Legend.of({name: marks for name, marks, _ in files})
    return [_numbered(*file, legend) for file in files]


def _numbered(name: Path, marks: list[Mark], picture: Runs, legend: Legend) -> Marks:
    dtype = np.min_scalar_type(max(legend.values, default=0))
    values = np.array([0, *(legend.value_of(mark, name) for mark in marks)], dtype)
    picture = picture.recoded(values[picture.values])
    return Marks(tuple(map(picture.plane, range(picture.shape[0]))), legend)


def read_legend(
    marked: Iterable[tuple[Location, Source]], class_field: str | None = None, outlined: bool = False
) -> Legend:
    """The classes of all these marks, each given with the image that it lies on. Beside outlines, one is enough."""
    files = dict(_read(path, source, class_field)[:2] for path, source in marked)
    return Legend.of(files) if outlined else _legend(files)


def _read(path: Location, source: Source, class_field: str | None) -> tuple[Path, list[Mark], Runs]:
    file = open_companion(path, source, "marks picture", class_field=class_field)
    for_each_frame(file, source, "marks picture")
    return file.path, *marks_in(file)


def _legend(files: dict[Path, list[Mark]]) -> Legend:
    legend = Legend.of(files)
    if len(legend.values) < 2:
        subject = "it marks" if len(files) == 1 else "together with the other marks, it marks"
        raise SegclustError(
            f"{next(iter(files))}: {subject} {'only one class' if legend.values else 'nothing'}. Mark at least two "
            "classes, such as the object and its background, each with a value, colour or name of its own."
        )
    return legend
