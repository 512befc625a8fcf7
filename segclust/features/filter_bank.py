"""What a pixel's surroundings look like, at scales that double: each is computed on a grid as coarse as it allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod

import numpy as np

from segclust.core.image import Array, Window
from segclust.core.tiles import extent
from segclust.features.filters import enlarged, extreme, shrunk, shrunk_valid, weighted_mean

BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16  # a Gaussian with a standard deviation of 1
FAR = np.float32(1e30)
SIDES = {2: (1, 2, 4, 8, 16, 16), 3: (1, 2, 4)}  # of each octave's cells, in a picture and in a volume
BANDS = 4  # of detail, whose energy is measured
ORIENTED_BANDS = 3  # of gradients, whose coherence is measured

Plane = tuple[str, int]  # the name of a method of Pyramid, and an octave

# Each feature is one plane of the pyramid, less another.
KINDS: dict[str, Callable[[int], tuple[Plane, Plane | None]]] = {
    **dict.fromkeys(("value", "given"), lambda octave: (("blur", -1), None)),  # a given plane is a network's
    **{
        name: lambda octave, name=name: ((name, octave), None)
        for name in (
            *("blur", "opening", "closing", "valley", "ridge", "gradient"),
            *(f"energy{band}" for band in range(BANDS)),
            *(f"coherence{band}" for band in range(ORIENTED_BANDS)),
        )
    },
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
CHROMA = MINOR | {"blur": range(5), "above_mean": range(2, 6)}
MAIN = CHROMA | {
    **dict.fromkeys(("blur", "detail"), range(6)),
    **dict.fromkeys(("opening", "closing"), range(1, 5)),
    **dict.fromkeys(("valley", "ridge", "gradient"), range(5)),
    **dict.fromkeys(("above_least", "below_most", "white_top_hat", "black_top_hat"), range(5)),
    **{f"energy{band}": range(band + 1, 6, 2) for band in range(BANDS)},
    **{f"coherence{band}": (band + 2, band + 3) for band in range(ORIENTED_BANDS)},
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
    def is_local(self) -> bool:
        """Whether this is a pixel's own value, or its blur with its nearest neighbours."""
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

    def _make(self, name: str, octave: int) -> dict[Plane, Array]:
        if name in ("valley", "ridge"):
            mean, spread = _curvature(self["blur", octave], np.flatnonzero(self.grids[octave]).tolist())
            return {("valley", octave): mean + spread, ("ridge", octave): mean - spread}
        if name == f"cosine{octave}" or name == f"sine{octave}":
            cosine, sine = _doubled_gradient(self["blur", octave])
            return {(f"cosine{octave}", octave): cosine, (f"sine{octave}", octave): sine}
        if name.startswith("coherence"):  # the anisotropy of the structure tensor (Bigün & Granlund 1987)
            made = _magnitude(self["cosine" + name[-1], octave], self["sine" + name[-1], octave])
        elif name == "gradient":
            made = _magnitude(*_differences(self["blur", octave], np.flatnonzero(self.grids[octave]).tolist()))
        elif name in ("least", "most"):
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
        return [
            own // finer for own, finer in zip(_sides(self.grids, octave), _sides(self.grids, octave - 1), strict=True)
        ]

    def _from_finer(self, name: str, octave: int) -> Array:
        finer, step = self[name, octave - 1], self._step(octave)
        return finer if max(step) == 1 else shrunk(finer, step, self._valid[octave - 1])

    def _extreme(self, plane: Array, octave: int, size: int, least: bool) -> Array:
        valid, sizes = self._valid[octave], [size if side else 1 for side in self.grids[octave]]
        found = extreme(plane if valid is None else np.where(valid, plane, FAR if least else -FAR), sizes, least)
        return found if valid is None else np.where(np.abs(found) < FAR, found, np.float32(0))


def _sides(grids: Array, octave: int) -> list[int]:
    return np.maximum(grids[max(octave, 0)], 1).tolist()


def _differences(plane: Array, axes: Sequence[int]) -> list[Array]:
    """Central differences along these axes. The edge pixel is repeated."""
    differences = []
    for axis in axes:
        rises = np.zeros_like(plane)
        along, values = np.moveaxis(rises, axis, 0), np.moveaxis(plane, axis, 0)
        if len(values) > 1:
            np.subtract(values[2:], values[:-2], out=along[1:-1])
            along[0], along[-1] = values[1] - values[0], values[-1] - values[-2]
        differences.append(rises)
    return differences


def _magnitude(*components: Array) -> Array:
    total = np.square(components[0])
    for component in components[1:]:
        total += np.square(component)
    return np.sqrt(total, out=total)


def _doubled_gradient(plane: Array) -> tuple[Array, Array]:
    """Each slice's gradient at twice its angle, so that the two flanks of a line add up instead of cancelling."""
    down, across = _differences(plane, (-2, -1))
    inverse = 1 / (_magnitude(down, across) + np.float32(1e-9))
    return (across - down) * (across + down) * inverse, 2 * across * down * inverse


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
    """All kinds for the first plane, fewer for the next two, and mostly blurs for the rest. Local ones come first."""
    banks = [MAIN, CHROMA, CHROMA, *[MINOR] * planes][:planes]
    features = [
        Feature(plane, kind, octave)
        for plane, bank in enumerate(banks)
        for kind, own in bank.items()
        for octave in own
        if octave < octaves
    ]
    return tuple(sorted(features, key=lambda feature: not feature.is_local))


class FilterBank:
    """The filtered copies of some planes, from which their features are read at any window or points."""

    def __init__(self, planes: Array, valid: Array | None, grids: Array, features: Sequence[Feature]) -> None:
        self.first_plane, self.valid = planes[0], valid
        self._sides = {octave: _sides(grids, octave) for octave in range(-1, len(grids))}
        self._terms = [[(f.plane, *term) for term in KINDS[f.kind](f.octave) if term] for f in features]
        masks = [shrunk_valid(valid, sides) for sides in np.maximum(grids, 1).tolist()]
        pyramids = [Pyramid(plane, masks, grids) for plane in planes]
        self._copies = {term: pyramids[term[0]][term[1:]] for terms in self._terms for term in terms}

    @property
    def nbytes(self) -> int:
        return sum(copy.nbytes for copy in self._copies.values())

    def __len__(self) -> int:
        return len(self._terms)

    def on(self, window: Window, out: Array | None = None) -> Array:
        """The (features, pixels) of a window, in the first rows of `out` if that is given."""
        return self._rows(lambda copy, sides: _enlarged_on(copy, sides, window), extent(window), out)

    def at(self, places: Array) -> Array:
        """The (features, n) of (n, axes) pixels."""
        corners: dict[tuple[int, ...], tuple[Array, Array]] = {}

        def read(copy: Array, sides: list[int]) -> Array:
            if tuple(sides) not in corners:
                corners[tuple(sides)] = linear_weights(places, sides, copy.shape)
            indices, weights = corners[tuple(sides)]
            return (copy.take(indices) * weights).sum(axis=0)

        return self._rows(read, places.shape[:1], None)

    def _rows(self, read: Callable[[Array, list[int]], Array], shape: tuple[int, ...], out: Array | None) -> Array:
        rows = np.empty((len(self), prod(shape)), np.float32) if out is None else out
        parts = {term: read(copy, self._sides[term[2]]) for term, copy in self._copies.items()}
        for row, terms in zip(rows, self._terms, strict=False):
            if len(terms) == 1:
                row.reshape(shape)[...] = parts[terms[0]]
            else:
                np.subtract(parts[terms[0]], parts[terms[1]], out=row.reshape(shape))
        return rows


def _enlarged_on(cells: Array, sides: list[int], window: Window) -> Array:
    """A plane of cells with these sides, interpolated on a window of pixels."""
    if max(sides) == 1:
        return cells[window]
    near = [slice(max(s.start // n - 1, 0), (s.stop - 1) // n + 2) for s, n in zip(window, sides, strict=True)]
    inner = [slice(s.start - c.start * n, s.stop - c.start * n) for s, c, n in zip(window, near, sides, strict=True)]
    return enlarged(cells[*near], sides, tuple(s.stop for s in inner))[*inner]


def linear_weights(places: Array, sides: Sequence[int], shape: tuple[int, ...]) -> tuple[Array, Array]:
    """(corners, n) flat indices and weights, which interpolate a plane of cells at (n, axes) pixels."""
    indices, weights = np.zeros((1, len(places)), np.intp), np.ones((1, len(places)), np.float32)
    for along, side, size in zip(places.T, sides, shape, strict=True):
        if side == 1:
            indices = indices * size + along
            continue
        position = np.clip((along + 0.5) / side - 0.5, 0, size - 1)
        before = position.astype(np.intp)
        fraction = (position - before).astype(np.float32)
        indices = np.vstack([indices * size + before, indices * size + np.minimum(before + 1, size - 1)])
        weights = np.vstack([weights * (1 - fraction), weights * fraction])
    return indices, weights
