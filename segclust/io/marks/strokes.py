"""Telling the colours that someone drew with from those that soft edges mixed from them."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from segclust.core.image import Array
from segclust.io.marks.runs import Runs, ranges

MANY = 16  # more colours than this suggest soft edges
ENCLOSED = 0.9  # a blend lies between other colours, so nearly all its pixels touch one
PROBES = 64  # the pixels of each colour by which that is judged
NEAR = 12  # of 255: how far rounding moves a colour
FAINT = 2 * NEAR  # no stroke is closer to the paper than this
CORE = 0.7  # a stroke is what has this share of the strength at its middle, which itself varies as much
REACH = 3  # pixels over which ringing can hide that an edge goes on rising
SOLID = 0.3  # the share of a stroke that has its very colour, unless the brush was soft throughout
RIM = 0.75  # the share of a soft edge's pixels that lie right between their stroke and the paper
FEWEST = 12  # pixels that make a class of a colour that never stands alone


@dataclass(frozen=True)
class Ink:
    """A colour that someone drew with. `paper` is the grey that thins it, if its strokes never show it pure."""

    colour: tuple[int, ...]
    paper: int | None = None

    def distance(self, colours: Array) -> Array:
        """The ink's distance from each of `colours`, at the best-fitting strength that the ink could have."""
        if self.paper is None:
            return np.linalg.norm(colours - np.array(self.colour), axis=-1)
        line, offsets = np.subtract(self.colour, self.paper), colours - self.paper
        shares = offsets @ line / max(int(line @ line), 1)
        # Greys differ in strength alone, so there it must count.
        least = CORE if np.ptp(self.colour) <= NEAR else CORE**4
        return np.linalg.norm(np.clip(shares, least, 1 / least)[..., None] * line - offsets, axis=-1)


def _probes(picture: Runs, count: int) -> tuple[Array, Array]:
    """The numbers and the positions of some pixels of each number up to `count`."""
    order = np.argsort(picture.values, kind="stable")
    lengths = picture.lengths[order]
    sizes = np.bincount(picture.values[order], lengths, count + 1).astype(np.int64)
    probes = np.minimum(sizes, PROBES)
    numbers = np.arange(count + 1).repeat(probes)
    spread = ranges(np.zeros_like(probes), probes) + np.random.default_rng(0).random(len(numbers))
    ranks = (sizes.cumsum() - sizes)[numbers] + (spread * sizes[numbers] / probes[numbers]).astype(np.int64)
    run = np.searchsorted(lengths.cumsum(), ranks, "right")
    return numbers, picture.starts[order][run] + ranks - (lengths.cumsum() - lengths)[run]


def _shares(numbers: Array, holds: Array, count: int) -> Array:
    return (np.bincount(numbers, holds, count + 1) / np.maximum(np.bincount(numbers, minlength=count + 1), 1))[1:]


def touching_shares(picture: Runs, count: int) -> Array:
    """For each number up to `count`, the share of its pixels that have a neighbour with another. 0 is paper."""
    numbers, positions = _probes(picture, count)
    beside = np.array([picture.at(_moved(positions, step, picture)) for step in _steps(1)])
    return _shares(numbers, ((beside != numbers) & (beside > 0)).any(axis=0), count)


def rim_numbers(picture: Runs, count: int) -> Array:
    """The numbers up to `count` that nearly always lie between the paper and a higher one, as a soft edge does."""
    numbers, positions = _probes(picture, count)
    is_between = np.zeros(len(numbers), bool)
    for down, across in ((0, 1), (0, -1), (1, 0), (-1, 0)):
        inner, outer = (picture.at(_moved(positions, (way * down, way * across), picture)) for way in (1, -1))
        is_between |= (inner > numbers) & (outer == 0)
    is_common = np.bincount(numbers, minlength=count + 1)[1:] >= FEWEST
    return 1 + np.flatnonzero(is_common & (_shares(numbers, is_between, count) >= RIM))


def has_soft_edges(colours: Array, enclosed: Array, paper: int | None) -> bool:
    """Whether any colour that only ever lies next to others is a mixture of them and the paper."""
    if not enclosed.any() or (paper is not None and np.linalg.norm(colours - paper, axis=1).max() <= FAINT):
        return False
    return len(colours) > MANY or any(
        _is_mixed(colours[number], np.delete(colours, number, axis=0), paper) for number in np.flatnonzero(enclosed)
    )


def soft_strokes(picture: Runs, colours: Array, strengths: Array, paper: int | None) -> tuple[list[Ink], Runs]:
    """The inks, and the picture with each stroke's core as its ink's number from 1.

    The picture holds 1 + a row of `colours` and `strengths`. Each pixel climbs to the middle of its stroke. The colours
    found there are the candidates, by the area that leads to them away from where strokes cross.
    """
    marked = picture.values > 0
    positions = ranges(picture.starts[marked], picture.lengths[marked])
    own = picture.values[marked].repeat(picture.lengths[marked]) - 1
    hues = (colours / 255 if paper is None else (colours - paper) / strengths.clip(1)[:, None]).astype(np.float32)
    summits, crossed = _climb(positions, hues[own], strengths.astype(np.float32)[own], picture)
    top = own[summits]
    core = (strengths[own] >= CORE * strengths[top]) & (strengths[top] > FAINT)
    whole, clear = (np.bincount(top[kept], minlength=len(colours)) for kept in (core, core & ~crossed))
    pure = (np.bincount(own[core & (own == top)], minlength=len(colours)) >= SOLID * whole) & (clear >= FEWEST)
    inks, owner = _inks(colours, strengths, whole, clear, pure, paper)
    owners = np.where(core & ~(pure[own] & (owner[own] != owner[top])), owner[top], 0)
    for number, ink in enumerate(inks, 1):  # what climbed onto a stroke from another is not its core
        owners[(owners == number) & (Ink(ink.colour, paper).distance(colours) > NEAR)[own]] = 0
    return inks, Runs.of_pixels(picture.shape, positions, owners)


def _inks(
    colours: Array, strengths: Array, whole: Array, clear: Array, pure: Array, paper: int | None
) -> tuple[list[Ink], Array]:
    """The inks, pure and common ones first, and for each colour the one that it is the middle of, from 1."""
    inks: dict[int, Ink] = {}
    owner, candidates = np.zeros(len(colours), np.int32), np.flatnonzero(whole)
    for number in candidates[np.lexsort((-(whole + clear)[candidates], ~pure[candidates]))]:
        if owner[number]:
            continue
        ink, free = (
            Ink(tuple(colours[number].tolist()), None if pure[number] else paper),
            candidates[owner[candidates] == 0],
        )
        alike = free[ink.distance(colours[free]) <= NEAR]
        if inks and (distances := ink.distance(np.array([each.colour for each in inks.values()]))).min() <= NEAR:
            owner[alike] = list(inks)[distances.argmin()]
        elif whole[alike].sum() >= FEWEST:
            strongest = number if ink.paper is None else alike[strengths[alike].argmax()]
            inks[1 + number], owner[alike] = Ink(tuple(colours[strongest].tolist()), ink.paper), 1 + number
    areas, alone = (np.bincount(owner, each, len(colours) + 1) for each in (whole, clear))
    for key in sorted(inks, key=alone.__getitem__):  # where strokes cross, their mixture can be the strongest colour
        rest = sorted(set(inks) - {key}, key=alone.__getitem__, reverse=True)
        others = np.array([inks[other].colour for other in rest])
        doubtful = len(rest) > 1 and not pure[key - 1] and alone[key] < SOLID * max(areas[key], alone[rest[1]])
        if doubtful and _is_mixed(colours[key - 1], others, paper, 1 / CORE**2):
            del inks[key]
    numbers = np.zeros(len(colours) + 1, np.int32)
    numbers[list(inks)] = 1 + np.arange(len(inks))
    return list(inks.values()), numbers[owner]


def _climb(positions: Array, hues: Array, strengths: Array, picture: Runs) -> tuple[Array, Array]:
    """For each pixel, where climbing to ever stronger neighbours ends, and whether a neighbour has another hue."""
    above, crossed = np.arange(len(positions)), np.zeros(len(positions), bool)
    for step in (*_steps(1), *_steps(REACH)):
        wanted = _moved(positions, step, picture)
        found = np.searchsorted(positions, wanted).clip(max=len(positions) - 1)
        beside = np.where(positions[found] == wanted, strengths[found], 0)
        above = np.where(beside > strengths[above], found, above)
        crossed |= np.abs(hues[found] - hues).sum(axis=1) * np.minimum(beside, strengths) > NEAR / 2
    while not np.array_equal(further := above[above], above):
        above = further
    return above, crossed


def _is_mixed(colour: Array, others: Array, paper: int | None, most: float = 1) -> bool:
    """Whether `colour` lies between two of `others`, or between one or two of them and the paper.

    The shares of the others may add up to `most`.
    """
    others = others[:MANY]
    ends = others if paper is None else np.vstack([np.full(3, paper), others])
    corners = [
        *combinations(ends, 2),
        *([] if paper is None else ((ends[0], *pair) for pair in combinations(others, 2))),
    ]
    for first, *rest in corners:
        sides = np.subtract(rest, first).T
        shares = np.linalg.lstsq(sides, colour - first)[0].clip(0)
        if np.linalg.norm(first + sides @ (shares / max(shares.sum() / most, 1)) - colour) <= NEAR:
            return True
    return False


def _steps(length: int) -> list[tuple[int, ...]]:
    return [step for step in product((-length, 0, length), repeat=2) if any(step)]


def _moved(positions: Array, step: tuple[int, ...], picture: Runs) -> Array:
    """The positions so many rows and columns away, or at the plane's edge if that comes first."""
    height, width = picture.shape[-2:]
    rows, columns = positions // width % height, positions % width
    down, across = (rows + step[0]).clip(0, height - 1) - rows, (columns + step[1]).clip(0, width - 1) - columns
    return positions + down * width + across
