"""What the user asks to have counted."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

from segclust.core.errors import UsageError

SIDES = ("bright", "dark")


@dataclass(frozen=True)
class ObjectRules:
    side: str | None = "bright"  # None if the classes are named
    classes: tuple[int, ...] = ()
    min_size: int | None = None  # in pixels; None leaves it to the objects' own size
    split: bool = True
    drop_edge: bool = False

    @classmethod
    def parse(
        cls, which: str | int | Iterable[int], min_size: int | None = None, split: bool = True, drop_edge: bool = False
    ) -> "ObjectRules":
        if min_size is not None and not (isinstance(min_size, Integral) and min_size >= 0):
            raise UsageError(f"the least size cannot be {min_size}. Give a whole number of pixels, 0 or more.")
        size = None if min_size is None else int(min_size)
        text = str(which) if isinstance(which, str) or not isinstance(which, Iterable) else ",".join(map(str, which))
        if (side := text.strip().lower()) in SIDES:
            return cls(side, (), size, split, drop_edge)
        words = text.replace(",", " ").split()
        if not words or not all(word.isdecimal() and int(word) > 0 for word in words):
            raise UsageError(f"the objects cannot be {text!r}. Give bright, dark, or class numbers such as 2 or 2,3.")
        return cls(None, tuple(sorted(set(map(int, words)))), size, split, drop_edge)
