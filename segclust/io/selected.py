"""--channel and --nodata: a view of just those values of a file that the user means."""

import re
from collections.abc import Sequence
from typing import Any, Protocol

from segclust.core.errors import SegclustError, list_text
from segclust.core.image import Block, Image, View, Window, both
from segclust.io.coding import is_nodata

COLOURS = ("red", "green", "blue")
RANGE = re.compile(r"(\d{1,9})-(\d{1,9})")
MOST_LISTED = 12


class HasChannels(Protocol):
    @property
    def channels(self) -> int: ...
    @property
    def colour(self) -> bool: ...
    @property
    def channel_names(self) -> Sequence[str] | None: ...


class SelectedChannels(View):
    """`channels` can be chosen only of a file's frame."""

    source: Any

    def __init__(self, frame: Image, channels: tuple[int, ...] | None, nodata: float | str | None) -> None:
        super().__init__(frame)
        self.chosen, self.nodata = channels, nodata
        if channels:
            self.channels, self.colour = len(channels), frame.colour and channels == (0, 1, 2)

    def read(self, window: Window) -> Block:
        block = self.source.read(window, self.chosen) if self.chosen else self.source.read(window)
        if isinstance(self.nodata, str):  # "none", which leaves out only what is no number
            return Block.of(block.values)
        if self.nodata is None or not (missing := is_nodata(block.values, self.nodata, self.nodata)).any():
            return block
        return Block(block.values, both(block.valid, ~missing))


def selected(frame: Image, channels: tuple[int, ...] | None, nodata: float | str | None = None) -> Image:
    return frame if channels is None and nodata is None else SelectedChannels(frame, channels, nodata)


def channel_names(source: HasChannels) -> Sequence[str]:
    """Empty if the channels have none."""
    return source.channel_names or (COLOURS if source.colour else ())


def channel_indices(source: HasChannels, wanted: Sequence[int | str]) -> tuple[int, ...]:
    """Find the channels' indices from numbers, which count from 1, ranges of them, and names in any letter case."""
    indices = tuple(index for item in wanted for index in _indices(source, item))
    if len(set(indices)) < len(indices):
        raise SegclustError(f"--channel {','.join(map(str, wanted))} names one of its channels twice. Name each once.")
    return indices


def chosen_channels(
    source: HasChannels, wanted: Sequence[int | str] | None, names: Sequence[str] = ()
) -> tuple[int, ...] | None:
    """The indices of a fit's channels: those with its `names` if the file has them all, or else those `wanted`.

    None is all of them, in their order.
    """
    own, known = ([name.strip().casefold() for name in each] for each in (source.channel_names or (), names))
    if known and all(own.count(name) == 1 for name in known):
        named = tuple(map(own.index, known))
        return None if named == tuple(range(source.channels)) and not wanted else named
    indices = channel_indices(source, wanted) if wanted else None
    taken = [own[index] for index in indices] if own and indices else own
    if any(name in known and name != usual for name, usual in zip(taken, known, strict=False)):
        raise SegclustError(
            f"its channels are {', '.join(source.channel_names or ())}, but the fit's are {', '.join(names)}. "
            "Say with --channel which to take for those, in that order."
        )
    return indices


def names_of(source: HasChannels, indices: Sequence[int] | None) -> tuple[str, ...]:
    """The names that a file states for these channels. Empty unless each has one of its own."""
    stated = source.channel_names or ()
    names = tuple(stated[index] for index in indices) if stated and indices else tuple(stated)
    return names if len({name.strip().casefold() for name in names} - {""}) == len(names) else ()


def _indices(source: HasChannels, item: int | str) -> Sequence[int]:
    if isinstance(item, int) and item <= source.channels:
        return [item - 1]
    names = channel_names(source)
    named = [index for index, name in enumerate(names) if name.strip().casefold() == str(item).casefold()]
    if len(named) == 1:  # which may be a number too, such as a laser's 488
        return named
    if not named and (ends := RANGE.fullmatch(str(item))) and 0 < int(ends[1]) <= int(ends[2]) <= source.channels:
        return range(int(ends[1]) - 1, int(ends[2]))
    listed = list_text([f"{number} ({name})" for number, name in enumerate(names, 1)], MOST_LISTED)
    choices = listed or f"a number from 1 to {source.channels}"
    raise SegclustError(f"it has {'more than one' if named else 'no'} channel {item}. Give --channel {choices}.")
