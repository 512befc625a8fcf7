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
        images: list[Sequence[Image]] = []
        colours: dict[int, tuple[int, ...]] = {}
        for given, own in zip(givens, marks, strict=True):
            if path := file_behind(own):
                drawn = io.read_marks(path, given.lain_on(path))
                own, colours = drawn.frames[0], colours | drawn.colours
            images.append([] if own is None else given.marks(own))
        return cls(images, colours, {})
