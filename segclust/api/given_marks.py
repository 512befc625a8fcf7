"""The marks of a caller's images, as arrays or as files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from segclust import io
from segclust.api.given import Given
from segclust.api.image_data import file_behind
from segclust.core.image import Image


@dataclass(frozen=True, eq=False)
class GivenMarks:
    images: list[Sequence[Image]]  # for each image, those of its first time points
    colours: Mapping[int, tuple[int, ...]]
    names: Mapping[int, str]

    @classmethod
    def of(cls, givens: Sequence[Given], marks: Sequence[Any]) -> "GivenMarks":
        paths = {index: path for index, own in enumerate(marks) if (path := file_behind(own))}
        files = {index: (path, givens[index].lain_on(path)) for index, path in paths.items()}
        legend = io.read_legend(list(files.values())) if files else None
        images: list[Sequence[Image]] = []
        for index, (given, own) in enumerate(zip(givens, marks, strict=True)):
            if index in files:
                images.append(io.read_marks(*files[index], None, legend).images)
            else:
                images.append([] if own is None else given.marks(own))
        return cls(images, legend.colours if legend else {}, legend.names if legend else {})
