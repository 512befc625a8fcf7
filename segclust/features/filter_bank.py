"""What a pixel's surroundings look like, at scales that double: each is computed on a grid as coarse as it allows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod

import numpy as np

from segclust.core.image import Array, Window
from segclust.core.tiles import extent
from segclust.features.filters import enlarged, extreme, shrunk, shrunk_valid, weighted_mean

BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16  # a Gaussian with a standard deviation of 1
FAR = np.float32(1e30)
STRIP_PIXELS = 2**16
SIDES = {2: (1, 2, 4, 8, 16, 16), 3: (1, 2, 4)}  # of each octave's cells, in a picture and in a volume
BANDS = 4  # of detail, whose energy is measured

Plane = tuple[str, int]  # the name of a method of Pyramid, and an octave

# Each feature is one plane of the pyramid, less another.
KINDS: dict[str, Callable[[int], tuple[Plane, Plane | None]]] = {
    **dict.fromkeys(("value", "given"), lambda octave: (("blur", -1), None)),  # no exposure changes a given plane
    **{
        name: lambda octave, name=name: ((name, octave), None)
        for name in ("blur", "opening", "closing", "valley", "ridge")
    },
    **{f"energy{n}": lambda octave, n=n: ((f"energy{n}", octave), None) for n in range(BANDS)},
    "detail": lambda octave: (("blur", octave - 1), ("blur", octave)),
    "above_mean": lambda octave: (("blur", 0), ("blur", octave)),
    "above_least": lambda octave: (("blur", 0), ("least", octave)),
    "below_most": lambda octave: (("most", octave), ("blur", 0)),
    "white_top_hat": lambda octave: (("blur", 0), ("opening", octave)),
    "black_top_hat": lambda octave: (("closing", octave), ("blur", 0)),
}
LEVELS = ("value", "blur", "opening", "closing")  # these move with an offset; all others are contrasts

# The octaves at which each kind is taken.
MINOR: dict[str, Sequence[int]] = {"value": [0], "blur": range(3), "above_mean": [3]}
TINT = MINOR | {"blur": range(5), "above_mean": range(2, 6), "white_top_hat": range(1, 4), "black_top_hat": range(1, 4)}
MAIN = TINT | {
    "detail": range(6),
    **dict.fromkeys(("opening", "closing"), range(1, 5)),
    **dict.fromkeys(("valley", "ridge"), range(3)),
    **dict.fromkeys(("above_least", "below_most", "white_top_hat", "black_top_hat"), range(5)),
    **{f"energy{band}": range(band + 1, 6) for band in range(BANDS)},
}


@dataclass(frozen=True)
class Feature:
    plane: int
    kind: str
    octave: int

    @property
    def is_level(self) -> bool:
        return self.kind in LEVELS

    @property
    def is_near(self) -> bool:
        """A pixel's own value, or its blur with its nearest neighbours."""
        return self.is_level and not self.octave


class Pyramid:
    """The filtered copies of one plane, each made when it is first needed.

    `grids` is (octaves, axes): the side of an octave's cells in pixels, or 0 along an axis that it does not filter.
    """

    def __init__(self, plane: Array, masks: Sequence[Array | None], grids: Array) -> None:
        self.grids, self._made = grids, {("blur", -1): plane}
        self._valid = masks  # of each octave's cells

    def __getitem__(self, plane: Plane) -> Array:
        if plane not in self._made:
            self._made |= self._make(*plane)
        return self._made[plane]

    def sides(self, octave: int) -> list[int]:
        return np.maximum(self.grids[max(octave, 0)], 1).tolist()

    def on(self, plane: Plane, window: Window) -> Array:
        """The plane on a window of pixels."""
        sides = self.sides(plane[1])
        if max(sides) == 1:
            return self[plane][window]
        cells = [slice(max(s.start // n - 1, 0), (s.stop - 1) // n + 2) for s, n in zip(window, sides, strict=True)]
        inner = [
            slice(s.start - c.start * n, s.stop - c.start * n) for s, c, n in zip(window, cells, sides, strict=True)
        ]
        return enlarged(self[plane][*cells], sides, tuple(s.stop for s in inner))[*inner]

    def at(self, plane: Plane, places: Array) -> Array:
        """The plane at (n, axes) pixels."""
        from scipy.ndimage import map_coordinates

        return map_coordinates(self[plane], ((places + 0.5) / self.sides(plane[1]) - 0.5).T, order=1, mode="nearest")

    def _make(self, name: str, octave: int) -> dict[Plane, Array]:
        if name in ("valley", "ridge"):
            mean, spread = _curvature(self["blur", octave], np.flatnonzero(self.grids[octave]).tolist())
            return {("valley", octave): mean + spread, ("ridge", octave): mean - spread}
        if name in ("least", "most"):
            finer = self._from_finer(name, octave) if octave else self["blur", 0]
            made = self._extreme(finer, octave, 3 if octave else 5, name == "least")
        elif name in ("opening", "closing"):
            made = self._extreme(self["least" if name == "opening" else "most", octave], octave, 5, name == "closing")
        elif name == f"energy{octave}":
            made = np.abs(self._from_finer("blur", octave) - self["blur", octave])
        else:
            taps = [BINOMIAL if side else np.ones(1) for side in self.grids[octave]]
            made = weighted_mean(self._from_finer(name, octave), taps, self._valid[octave])
        return {(name, octave): made}

    def _step(self, octave: int) -> list[int]:
        return [own // finer for own, finer in zip(self.sides(octave), self.sides(octave - 1), strict=True)]

    def _from_finer(self, name: str, octave: int) -> Array:
        finer, step = self[name, octave - 1], self._step(octave)
        return finer if max(step) == 1 else shrunk(finer, step, self._valid[octave - 1])

    def _extreme(self, plane: Array, octave: int, size: int, least: bool) -> Array:
        valid, sizes = self._valid[octave], [size if side else 1 for side in self.grids[octave]]
        found = extreme(plane if valid is None else np.where(valid, plane, FAR if least else -FAR), sizes, least)
        return found if valid is None else np.where(np.abs(found) < FAR, found, np.float32(0))


def _curvature(plane: Array, axes: list[int]) -> tuple[Array, Array]:
    """The mean of the Hessian's eigenvalues, and their spread about it."""
    padded, units = np.pad(plane, 1, "edge"), np.eye(plane.ndim, dtype=int)[axes]

    def beside(step: Array) -> Array:
        return padded[*map(slice, step + 1, step + 1 + plane.shape)]

    bends = [beside(unit) + beside(-unit) for unit in units]
    mean = sum(bends) / np.float32(len(axes)) - 2 * plane
    spread = np.zeros_like(plane)
    for (a, first), (b, second) in combinations(zip(units, bends, strict=True), 2):
        spread += np.square(first - second) / (2 * len(axes))
        spread += np.square(beside(a + b) + beside(-a - b) - beside(a - b) - beside(b - a)) / 16
    return mean, np.sqrt(spread, out=spread)


def octave_grids(shape: tuple[int, ...], spacing: tuple[float, ...] | None) -> Array:
    """Cells that are about as long in space along every axis, so thick slices join in only at coarse octaves."""
    pitch = np.array(spacing or [1.0] * len(shape))
    coarseness = 2 ** np.rint(np.log2(pitch / pitch.min()))
    grids = (np.array(SIDES[len(shape)])[:, None] // coarseness).astype(int)
    grids[:, -2:] = np.maximum(grids[:, -2:], 1)
    return grids


def reach(grids: Array) -> tuple[int, ...]:
    """How far any feature looks along each axis."""
    return tuple((2 * grids.sum(0) + 2 * grids[-1] + 2).tolist())


def chosen_features(planes: int, octaves: int) -> tuple[Feature, ...]:
    """All kinds for the first plane, fewer for the next two, and mostly blurs for the rest. Near ones come first."""
    banks = [MAIN, TINT, TINT, *[MINOR] * planes][:planes]
    features = [
        Feature(plane, kind, octave)
        for plane, bank in enumerate(banks)
        for kind, own in bank.items()
        for octave in own
        if octave < octaves
    ]
    return tuple(sorted(features, key=lambda feature: not feature.is_near))


class Bank:
    """The features of the planes of one tile."""

    def __init__(self, planes: Array, valid: Array | None, grids: Array, features: Sequence[Feature]) -> None:
        masks = [shrunk_valid(valid, sides) for sides in np.maximum(grids, 1).tolist()]
        self._pyramids = {index: Pyramid(planes[index], masks, grids) for index in {f.plane for f in features}}
        self._parts = [[(f.plane, part) for part in KINDS[f.kind](f.octave) if part] for f in features]

    def strips(self, window: Window) -> Iterator[Window]:
        """Parts of the window that are small enough for their features to stay in cache."""
        height = max(1, STRIP_PIXELS // prod(extent(window)[1:]))
        for top in range(window[0].start, window[0].stop, height):
            yield slice(top, min(top + height, window[0].stop)), *window[1:]

    def on(self, strip: Window) -> Array:
        """(features, pixels) of a window."""
        return self._rows(lambda pyramid, plane: pyramid.on(plane, strip), extent(strip))

    def at(self, places: Array) -> Array:
        """(features, n) of (n, axes) pixels."""
        return self._rows(lambda pyramid, plane: pyramid.at(plane, places), places.shape[:1])

    def _rows(self, read: Callable[[Pyramid, Plane], Array], shape: tuple[int, ...]) -> Array:
        rows = np.empty((len(self._parts), *shape), np.float32)
        cut: dict[tuple[int, Plane], Array] = {}
        for row, parts in zip(rows, self._parts, strict=True):
            cut |= {part: read(self._pyramids[part[0]], part[1]) for part in parts if part not in cut}
            if len(parts) == 1:
                row[...] = cut[parts[0]]
            else:
                np.subtract(cut[parts[0]], cut[parts[1]], out=row)
        return rows.reshape(len(rows), -1)
