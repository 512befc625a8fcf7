"""What the user asks to have counted and measured. The command line reads this, so it imports nothing heavy."""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

from segclust.core.errors import SegclustError, UsageError
from segclust.core.number_text import METRES

if TYPE_CHECKING:
    from segclust.core.image import Image

SIDES = ("bright", "dark")
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
LENGTH = re.compile(rf"\s*({NUMBER})\s*([^\W\d]*)\s*")
RANGE_SIGN = re.compile(r"(?<![eE])[-\u2013]")
COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
COMPARISONS |= {">": operator.gt, "<": operator.lt, "=": operator.eq}
CONDITION = re.compile(rf"\s*([^<>=!]*[^<>=!\s])\s*({'|'.join(COMPARISONS)})\s*([+-]?{NUMBER})\s*")


@dataclass(frozen=True)
class Length:
    value: float
    unit: str = "px"

    @classmethod
    def parse(cls, text: object) -> "Length | None":
        """Read "5", "5px" or "2.5um". None if it is no length."""
        from segclust.io.pixel_size import unit_named

        if not (match := LENGTH.fullmatch(str(text).replace(",", "."))) or float(match[1]) > 1e15:
            return None
        unit = "px" if match[2].lower() in ("", "px", "pixel", "pixels") else unit_named(match[2])
        return cls(float(match[1]), unit) if unit else None

    def __str__(self) -> str:
        return f"{self.value:g}{self.unit.removeprefix('px')}"

    def within(self, spacing: Sequence[float], unit: str) -> float:
        """The length in the unit of an image. A pixel counts by its least side."""
        if self.unit == "px":
            return self.value * min(spacing)
        if unit not in METRES:
            raise SegclustError(
                f"it has no pixel size, so {self} means nothing. Give the length in pixels, or a pixel size."
            )
        return self.value * METRES[self.unit] / METRES[unit]


@dataclass(frozen=True)
class Condition:
    column: str
    comparison: str
    value: float

    @classmethod
    def parse(cls, text: str) -> "Condition":
        if not (match := CONDITION.fullmatch(str(text))):
            raise UsageError(
                f"{text!r} does not say what is positive. Give a column, one of > >= < <= == != and a number, "
                "in quotes, such as 'mean_2>50'."
            )
        return cls(match[1], match[2], float(match[3]))

    def __str__(self) -> str:
        return f"{self.column}{self.comparison}{self.value:.15g}"

    def holds(self, values: Any) -> Any:
        """A missing value meets no condition."""
        return COMPARISONS[self.comparison](values, self.value) & (values == values)


@dataclass(frozen=True)
class ObjectRules:
    side: str | None = "bright"  # None if the classes are named, or the objects are given
    classes: tuple[int, ...] = ()
    way: str = "evidence"  # of cutting: a row of dividing.WAYS
    fill: bool = True  # holes
    drop: bool = True  # debris
    min_size: int | None = None  # in pixels
    diameter: tuple[Length, Length] | None = None
    drop_edge: bool = False
    ring: Length | None = None
    spots: str | None = None  # a channel's number or name
    positive: Condition | None = None
    # These two belong to one time point.
    interior: "Image | None" = None  # of the part that was clustered; see dividing.Patch
    given: "Image | None" = None  # objects that were numbered elsewhere, with the file's shape

    @classmethod
    def parse(
        cls,
        which: str | int | Iterable[int] | None,
        min_size: int | None = None,
        split: bool = True,
        drop_edge: bool = False,
        *,
        diameter: str | Sequence[float] | None = None,
        ring: str | float | None = None,
        spots: str | int | None = None,
        positive: str | None = None,
    ) -> "ObjectRules":
        """Check the options for objects. `which` is None if the objects are given."""
        if min_size is not None and not (isinstance(min_size, Integral) and min_size >= 0):
            raise UsageError(f"the least size cannot be {min_size}. Give a whole number of pixels, 0 or more.")
        width = None if ring is None else Length.parse(ring)
        if ring is not None and not (width and width.value):
            raise UsageError(f"a ring cannot be {ring} wide. Give its width, such as 5 for pixels, or 2um.")
        side, classes = (None, ()) if which is None else _foreground(which)
        return cls(
            side,
            classes,
            way="evidence" if split else "none",
            fill=side is not None,
            drop=min_size is None,
            min_size=None if min_size is None else int(min_size),
            diameter=None if diameter is None else _diameters(diameter),
            drop_edge=drop_edge,
            ring=width,
            spots=None if spots is None else str(spots).strip(),
            positive=None if positive is None else Condition.parse(positive),
        )

    @property
    def settings(self) -> dict[str, Any]:
        """The rules as a report lists them. Those left at their defaults are None or False."""
        texts = {"ring": self.ring, "spots": self.spots, "positive": self.positive}
        return {
            "objects": self.side or list(self.classes) or "given",
            "min_size": self.min_size,
            "no_split": self.way == "none",
            "drop_edge": self.drop_edge,
            "diameter": "-".join(map(str, self.diameter)) if self.diameter else None,
            **{name: None if value is None else str(value) for name, value in texts.items()},
        }


def _foreground(which: str | int | Iterable[int]) -> tuple[str | None, tuple[int, ...]]:
    text = str(which) if isinstance(which, str) or not isinstance(which, Iterable) else ",".join(map(str, which))
    if (side := text.strip().lower()) in SIDES:
        return side, ()
    words = text.replace(",", " ").split()
    if not words or not all(word.isdecimal() and int(word) > 0 for word in words):
        raise UsageError(f"the objects cannot be {text!r}. Give bright, dark, or class numbers such as 2 or 2,3.")
    return None, tuple(sorted(set(map(int, words))))


def _diameters(given: str | Sequence[float]) -> tuple[Length, Length]:
    ends = given if isinstance(given, Sequence) and not isinstance(given, str) else RANGE_SIGN.split(str(given))
    least, most = map(Length.parse, ends) if len(ends) == 2 else (None, None)
    if least and most and least.unit in ("px", most.unit) and least.value < most.value:
        return Length(least.value, most.unit), most
    raise UsageError(
        f"the diameters cannot be {given}. Give the least and the greatest, such as 20-60 for pixels, or 5-12um."
    )
