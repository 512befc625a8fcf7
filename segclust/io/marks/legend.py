"""The classes of one or several files of marks, so that a number, a colour or a name means the same in each."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import LUMA
from segclust.io.marks.strokes import FAINT, NEAR, Ink

MAX_VALUE = 65535  # what a 16-bit label file holds


@dataclass(frozen=True)
class Mark:
    """A class as one file has it."""

    value: int | None  # None if it was painted, and so has only a colour
    ink: Ink | None = None
    name: str | None = None
    is_stated: bool = False  # the file itself gives this value to this name

    @property
    def seen(self) -> Ink:
        return self.ink or Ink((self.value or 0,) * 3)


@dataclass(frozen=True)
class Legend:
    values: tuple[int, ...]
    colours: dict[int, tuple[int, ...]] = field(default_factory=dict)  # red, green and blue; empty for plain numbers
    names: dict[int, str] = field(default_factory=dict)
    inks: dict[int, Ink] = field(default_factory=dict)  # if it is by these that a file's classes are known

    @classmethod
    def of(cls, files: Mapping[Path, Sequence[Mark]]) -> "Legend":
        """Numbers and palette indices are kept. Colours count from dark to bright, and names alphabetically."""
        marks = [mark for each in files.values() for mark in each]
        if any(mark.name for mark in marks):
            _refuse_mixture(files, lambda mark: mark.name is None, "names", "none")
            stated = stated_numbers((mark.name, mark.value) for mark in marks if mark.is_stated)
            values = numbered_names((mark.name for mark in marks if mark.name), stated)
            colours = {values[mark.name]: mark.ink.colour for mark in marks if mark.name and mark.ink}
            names = {value: name for name, value in values.items()}
            return cls(tuple(names), colours if len(colours) == len(names) else {}, names)
        if all(mark.value for mark in marks) and _palettes_agree(files):
            numbers = sorted({mark.value for mark in marks if mark.value})
            colours = {mark.value: mark.ink.colour for mark in marks if mark.value and mark.ink}
            return cls(tuple(numbers), colours if len(colours) == len(numbers) else {})
        inks = _merged(files)
        if all(0 < min(ink.colour) == max(ink.colour) for ink in inks):  # greys keep their value
            by_value = {ink.colour[0]: ink for ink in sorted(inks, key=lambda ink: ink.colour)}
            return cls(tuple(by_value), inks=by_value)
        _refuse_mixture(files, lambda mark: not mark.ink and not FAINT < (mark.value or 0) < 256, "colours", "numbers")
        by_value = dict(enumerate(sorted(inks, key=lambda ink: (ink.colour @ LUMA, ink.colour)), 1))
        return cls(tuple(by_value), {value: ink.colour for value, ink in by_value.items()}, inks=by_value)

    def value_of(self, mark: Mark, path: Path) -> int:
        if self.inks:
            nearest = _nearest(mark, list(self.inks.values()))
            value = None if nearest is None else list(self.inks)[nearest]
        else:
            value = (
                {name: value for value, name in self.names.items()}.get(mark.name or "") if self.names else mark.value
            )
        if value is None or value not in self.values:
            what = mark.name or mark.value or "#" + bytes(mark.seen.colour).hex()
            raise SegclustError(f"{path}: its class {what} is in none of the other marks. Read them all again.")
        return value


def numbered_names(names: Iterable[str], known: Mapping[str, int] | None = None) -> dict[str, int]:
    """Names that are not `known` follow those that are, alphabetically."""
    new = sorted(set(names) - set(known or ()), key=lambda name: (name.casefold(), name))
    return {
        **(known or {}),
        **{name: value for value, name in enumerate(new, 1 + max((known or {}).values(), default=0))},
    }


def stated_numbers(pairs: Iterable[tuple[str | None, int | None]]) -> dict[str, int]:
    """The numbers that are given to names, in rising order. Empty unless they match one to one."""
    given = sorted({(number, name) for name, number in pairs if name and number is not None})
    numbers = {name: number for number, name in given}
    return numbers if len(given) == len(numbers) == len(set(numbers.values())) else {}


def _palettes_agree(files: Mapping[Path, Sequence[Mark]]) -> bool:
    """A paint program numbers each file's colours afresh, and then only the colour says which class is meant."""
    palettes = [{(mark.value, mark.ink) for mark in marks if mark.ink} for marks in files.values()]
    pairs = set().union(*palettes)
    return pairs in palettes or len(pairs) == len({value for value, _ in pairs}) == len({ink for _, ink in pairs})


def _merged(files: Mapping[Path, Sequence[Mark]]) -> list[Ink]:
    """Each ink once. What one file tells apart stays apart, and pure colours come before thinned ones."""
    inks: list[Ink] = []
    for thinned in (False, True):
        for marks in files.values():
            own = [mark for mark in marks if (mark.seen.paper is not None) == thinned]
            found = [_nearest(mark, inks) for mark in own]
            twice = {each for each in found if found.count(each) > 1}
            new = [mark.seen for mark, each in zip(own, found, strict=True) if each is None or each in twice]
            inks += [ink for ink in dict.fromkeys(new) if ink not in inks]
    return inks


def _nearest(mark: Mark, inks: Sequence[Ink]) -> int | None:
    if mark.seen in inks:
        return inks.index(mark.seen)
    if not inks:
        return None
    own, colours = mark.seen, np.array([ink.colour for ink in inks])
    distances = np.minimum(own.distance(colours), [ink.distance(np.array(own.colour)) for ink in inks])
    exact = (
        own.paper is None and np.ptp(own.colour) == 0 and all(ink.paper is None for ink in inks)
    )  # greys are numbers
    near = np.flatnonzero(distances <= (0 if exact else NEAR))
    return int(near[np.linalg.norm(colours[near] - own.colour, axis=1).argmin()]) if len(near) else None


def _refuse_mixture(files: Mapping[Path, Sequence[Mark]], odd: Callable[[Mark], bool], usual: str, other: str) -> None:
    if culprit := next((path for path, marks in files.items() if any(map(odd, marks))), None):
        raise SegclustError(
            f"{culprit}: the other marks give their classes {usual} and these {other}, so they cannot be matched. "
            "Save all of them in the same way."
        )
