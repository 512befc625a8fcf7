"""The rectangle that --crop names."""

import re
from dataclasses import dataclass

from segclust.core.errors import SegclustError, UsageError

RECTANGLE = re.compile(r"(\d+),(\d+),(\d+),(\d+)")
RANGES = re.compile(r"(-?\d+)?:(-?\d+)?,(-?\d+)?:(-?\d+)?")


@dataclass(frozen=True)
class Crop:
    text: str
    ranges: dict[str, tuple[int | None, int | None]]  # by axis, as in a slice

    @classmethod
    def parse(cls, given: str) -> "Crop":
        text = "".join(given.split())
        if match := RECTANGLE.fullmatch(text):
            x, y, width, height = map(int, match.groups())
            if width and height:
                return cls(text, {"X": (x, x + width), "Y": (y, y + height)})
        elif match := RANGES.fullmatch(text):
            top, bottom, left, right = (None if part is None else int(part) for part in match.groups())
            return cls(text, {"X": (left, right), "Y": (top, bottom)})
        raise UsageError(
            f"--crop {given}: not a rectangle. Give X,Y,WIDTH,HEIGHT in pixels from the top left, as in 0,0,1024,880, "
            "or ranges of rows and columns, such as :-80,: for all but the last 80 rows."
        )

    def window(self, axes: str, shape: tuple[int, ...]) -> tuple[slice, ...]:
        sizes, window = dict(zip(axes, shape, strict=True)), []
        for axis, size in sizes.items():
            ends = self.ranges.get(axis, (None, None))
            start, stop, _ = slice(*ends).indices(size)
            if start >= stop or any(abs(end or 0) > size for end in ends):
                raise SegclustError(
                    f"--crop {self.text} does not lie within the image, which is {sizes['X']} wide and {sizes['Y']} "
                    "high. Give X,Y,WIDTH,HEIGHT, counted from 0 at the top left."
                )
            window.append(slice(start, stop))
        return tuple(window)
