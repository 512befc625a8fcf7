"""The one sample on which all candidates are judged: a few thousand weighted points, with their surroundings.

Points are stratified by value, so that borders and rare things are drawn more often, and weigh that much less.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil, log2, prod

import cv2
import numpy as np

from segclust.core.image import Array
from segclust.core.sampling import GOLDEN
from segclust.core.scale import Scale
from segclust.features.filters import REPEAT, gaussian, gaussian_halo, shrunk, shrunk_valid
from segclust.features.steps import Blur, Clip, CoarseBlur, Linear, Step
from segclust.segmentation.excerpt import Excerpt

EVEN_POINTS, STRATIFIED_POINTS, STRATA = 1100, 700, 48
RADIUS = 3  # of the window round each point
WINDOWED = 2  # so many of the finest levels are only seen through windows; coarser ones are blurred whole
GATHERED = 1 << 20  # values that are taken from the image at once
BOUNDS = (-12.0, 13.0)  # on the 0..1 scale; wilder values are clipped
COARSEST = 4
CELL_PIXELS = (2**15, 2**19)  # from each of these sizes on, strata are found on a coarser level
ROUNDED_PIXELS, FINE_GRAINED = 2**17, 64  # with so many pixels and grey levels, a halving may be rounded
UNEVEN = 2.0  # a smaller measured stretch between slices is taken for chance
PLASTIC = 1.324717957  # does for two axes what the golden ratio does for one
STENCIL = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))  # a point and its neighbours in y and x


@dataclass(frozen=True, eq=False)
class Level:
    planes: Array  # (planes, *spatial) float32
    valid: Array | None


class Sample:
    """`basis` (planes, channels) reduces many channels to the few planes that are looked at.

    Level l of its pyramid has pixels 2**l times as long as the shortest side of the image's own.
    """

    def __init__(self, excerpt: Excerpt, scale: Scale, basis: Array | None = None) -> None:
        self.excerpt, self.scale, self.basis = excerpt, scale, basis
        self.shape, self.ndim = excerpt.block.shape, len(excerpt.block.shape)
        self.clip = Clip(np.tile(BOUNDS, (len(scale.low), 1)))
        self._levels: dict[int, Level] = {}
        self._windows: dict[int, tuple[Array, Array | None]] = {}
        self._blurred: dict[float, Array] = {}
        self._blurs: dict[float, tuple[int, Array]] = {}
        self.steps = np.divide(excerpt.spacing or 1, np.min(excerpt.spacing or 1)) * np.ones(self.ndim)
        if self.ndim == 3 and self.steps.max() == 1:
            self.steps = self._measured_steps()
        self.factors = [
            np.array([2 ** min(max(level - round(log2(s)), 0), n.bit_length() - 1) for s, n in self._axes()])
            for level in range(COARSEST + 1)
        ]
        self.places, self.weights = self._points()

    def _axes(self) -> list[tuple[float, int]]:
        return list(zip(self.steps.tolist(), self.shape, strict=True))

    def scaled(self, values: Array) -> Array:
        """From (..., channels) in the file's units to (planes, ...)."""
        planes = self.scale.apply(np.moveaxis(values, -1, 0))
        if values.dtype != np.uint8 or self.scale.span * BOUNDS[1] < 512:
            np.clip(
                np.nan_to_num(planes, copy=False) if self.excerpt.block.valid is not None else planes,
                *BOUNDS,
                out=planes,
            )
        return planes if self.basis is None else Linear.of(self.basis)(planes)

    def _scaled_at(self, values: Array, at: Array) -> Array:
        """(planes, window, n) at flat indices. Many channels are reduced to the planes a few rows at a time."""
        pixels = values.reshape(-1, values.shape[-1])
        rows = max(GATHERED // (at.shape[1] * pixels.shape[1]), 1)
        parts = [self.scaled(pixels.take(at[start : start + rows], axis=0)) for start in range(0, len(at), rows)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def level(self, level: int) -> Level:
        if level not in self._levels:
            if level < len(self._unscaled):
                found = Level(self.scaled(self._unscaled[level]), self.excerpt.block.valid)
            else:
                found = halved_level(self.level(level - 1), self.halving(level))
            self._levels[level] = found
        return self._levels[level]

    def halving(self, level: int) -> list[int]:
        """The factors that lead to this level from the one before."""
        return (self.factors[level] // self.factors[level - 1]).tolist()

    @cached_property
    def _unscaled(self) -> list[Array]:
        """The finest levels of a large picture stay in the file's own type, in which OpenCV halves them fastest."""
        block = self.excerpt.block
        levels, rounds_well = [block.values], self.scale.span >= FINE_GRAINED and block.values.dtype in ("u1", "u2")
        while rounds_well and block.valid is None and self.basis is None and len(levels) <= WINDOWED:
            if self.halving(len(levels)) != [2, 2] or prod(levels[-1].shape[:2]) <= ROUNDED_PIXELS:
                break
            down, across = (size % 2 for size in levels[-1].shape[:2])
            even = cv2.copyMakeBorder(levels[-1], 0, down, 0, across, REPEAT) if down or across else levels[-1]
            levels.append(np.atleast_3d(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)))
        return levels

    def mixed_level(self, level: int, weights: Array) -> Level:
        """One weighted sum of the planes. Of a large picture, the others are then never made."""
        if (
            level in self._levels
            or level >= len(self._unscaled)
            or self._unscaled[level].dtype != np.uint8
            or not level
        ):
            found = self.level(level)
            return Level(Linear.of(weights)(found.planes) if weights.size > 1 else found.planes, found.valid)
        values, gains = self._unscaled[level], weights / self.scale.span
        mixed = cv2.transform(values.astype(np.float32), np.c_[gains, -gains @ self.scale.low])
        return Level(mixed.reshape(1, *values.shape[:2]), None)

    def _points(self) -> tuple[Array, Array]:
        """(axes, n) places, and weights that sum to 1. A flipped or turned picture gets the same ones."""
        index = int(np.searchsorted(CELL_PIXELS, prod(self.shape)))
        cells, factors, counted = self.level(index), self.factors[index], self.excerpt.counted
        shape = cells.planes.shape[1:]
        inside = None if counted is None else np.flatnonzero(shrunk(counted, factors.tolist()))
        rows = cells.planes.reshape(len(cells.planes), -1)
        probabilities = _inclusion_probabilities(rows if inside is None else rows.take(inside, axis=1))
        order = _dither(shape).ravel()
        drawn = np.flatnonzero((order if inside is None else order.take(inside)) < probabilities)
        corners = np.array(np.unravel_index(drawn if inside is None else inside[drawn], shape))
        sides, last = factors[:, None], np.array(shape)[:, None] - 1
        within = np.minimum(corners, last - corners) % sides
        places = corners * sides + np.where(2 * corners > last, sides - 1 - within, within)
        places = np.minimum(places, np.array(self.shape)[:, None] - 1)
        weights = 1 / np.minimum(probabilities[drawn], 1).astype(float)
        if counted is not None:
            kept = counted[tuple(places)]
            places, weights = places[:, kept], weights[kept]
        if len(weights) < min(self.excerpt.size, EVEN_POINTS) / 2:  # a thin mask lies between the points
            places = np.array(np.unravel_index(self.excerpt.positions(EVEN_POINTS), self.shape))
            weights = np.ones(places.shape[1])
        return places, weights / weights.sum()

    @cached_property
    def values(self) -> Array:
        """(channels, n): the points' own, on the 0..1 scale."""
        return self.scale.apply(self.excerpt.block.values[tuple(self.places)].T)

    def windows(self, level: int) -> tuple[Array, Array | None]:
        """(planes, window, n) values round each point, and which of them are valid."""
        if level not in self._windows:
            places = self.places // self.factors[level][:, None]
            if level < len(self._unscaled):  # a large image is never scaled whole
                values, valid = self._unscaled[level], self.excerpt.block.valid
                at = window_indices(places, values.shape[:-1], RADIUS)
                windows = self._scaled_at(values, at)
            else:
                planes, valid = self.level(level).planes, self.level(level).valid
                at = window_indices(places, planes.shape[1:], RADIUS)
                windows = planes.reshape(len(planes), -1).take(at, axis=1)
            self._windows[level] = windows, None if valid is None else valid.take(at)
        return self._windows[level]

    def under(self, plane: Array, level: int) -> Array:
        """(n,): what a smooth plane of that level has at the points."""
        return plane[tuple(self.places // self.factors[level][:, None])]

    def blur_level(self, blur: float) -> tuple[int, Array]:
        """The level on which a blur of so many pixels is made, and its standard deviations there."""
        if blur not in self._blurs:
            level = min(max(ceil(log2(max(blur, 1e-3) / 1.11)), 0), COARSEST)
            sigma = blur if level == 0 else ((blur / 2**level) ** 2 - 1 / 4) ** 0.5  # resampling blurs too
            sizes = self.steps * self.factors[level]
            self._blurs[blur] = level, sigma * sizes.min() / sizes
        return self._blurs[blur]

    def blur_steps(self, blur: float) -> tuple[Step, ...]:
        level, sigmas = self.blur_level(blur)
        if level:
            return (CoarseBlur(self.factors[level], sigmas),)
        return (Blur(sigmas),) if blur else ()

    def blurred(self, blur: float) -> Array:
        """(planes, stencil, n): what `blur_steps` gives."""
        if blur not in self._blurred:
            level, sigmas = self.blur_level(blur)
            if level < WINDOWED:
                found = self.interpolated(filtered(*self.windows(level), stencil_kernels(tuple(sigmas))), level)
            else:
                found = self.blurred_whole(self.level(level), blur)
            self._blurred[blur] = found
        return self._blurred[blur]

    def blurred_whole(self, source: Level, blur: float) -> Array:
        """Likewise, of any planes on the blur's level."""
        level, sigmas = self.blur_level(blur)
        at = self._stencil_indices[level]
        stencils = np.array([gaussian(plane, sigmas.tolist(), source.valid).take(at) for plane in source.planes])
        return self.interpolated(stencils, level)

    @cached_property
    def _stencil_indices(self) -> dict[int, Array]:
        found, moves = {}, np.array([(0, *move)[-self.ndim :] for move in STENCIL]).T[..., None]
        for level in range(WINDOWED, COARSEST + 1):
            factors = self.factors[level]
            places = (self.places // factors[:, None])[:, None] + moves
            found[level] = np.ravel_multi_index(tuple(places), -(-np.array(self.shape) // factors), "clip")
        return found

    def interpolated(self, stencils: Array, level: int) -> Array:
        """Moves (..., stencil, n) values from the centres of a level's pixels to the points."""
        if level:
            stencils += np.einsum("...sn,sn->...n", stencils, self._interpolation[level])[..., None, :]
        return stencils

    @cached_property
    def _interpolation(self) -> Array:
        """(levels, stencil, n): the weights of what linear interpolation adds to the middle of a stencil."""
        sides = np.array(self.factors)[:, -2:, None]
        down, across = (((self.places[-2:] & sides - 1) + 0.5) / sides - 0.5).astype(np.float32).swapaxes(0, 1)
        towards = [np.maximum(offset, 0) for offset in (-down, down, -across, across)]
        return np.stack([-sum(towards), *towards], 1)

    def _measured_steps(self) -> Array:
        """Stretch any axis of a volume along which the picture changes far faster, as between distant slices."""
        block = self.excerpt.block
        at = window_indices(np.array(np.unravel_index(self.excerpt.positions(2048), self.shape)), self.shape, 2)
        values = self._scaled_at(block.values, at)
        valid = np.ones(at.shape, bool) if block.valid is None else block.valid.take(at)
        middle, changes = len(at) // 2, np.zeros((3, 2))
        for axis, lag in np.ndindex(3, 2):
            other = middle + (lag + 1) * 5 ** (2 - axis)
            kept = valid[other] & (at[other] - at[middle] == (lag + 1) * prod(self.shape[axis + 1 :]))
            changes[axis, lag] = np.square(values[:, other] - values[:, middle])[:, kept].sum() / max(kept.sum(), 1)
        if not changes.all():
            return np.ones(3)
        near, far = changes[changes[:, 0].argmin()]  # noise adds the same to both, and borders in proportion to the lag
        steps = 1 + (changes[:, 0] - near) / max(far - near, 0.01 * near)
        return np.where(steps > UNEVEN, steps, 1)


def halved_level(level: Level, factors: list[int]) -> Level:
    planes = np.array([shrunk(plane, factors, level.valid) for plane in level.planes])
    return Level(planes, shrunk_valid(level.valid, factors))


def window_indices(places: Array, shape: tuple[int, ...], radius: int) -> Array:
    """(window, n): the flat indices round (axes, n) places. The image's edge is repeated."""
    offsets = np.arange(-radius, radius + 1)[:, None]
    found = np.zeros((1, places.shape[1]), np.intp)
    for axis, size in enumerate(shape):
        along = np.minimum(np.maximum(places[axis] + offsets, 0), size - 1) * prod(shape[axis + 1 :])
        found = (found[:, None] + along).reshape(-1, places.shape[1])
    return found


def filtered(windows: Array, valid: Array | None, kernels: Array) -> Array:
    """(planes, kernels, n): the mean of each window's valid values under each kernel, whose weights sum to 1."""
    if valid is None:
        return kernels @ windows
    cover = kernels @ valid.astype(np.float32)
    sums = kernels @ (windows * valid)
    means = sums / np.maximum(cover, np.float32(1e-6))
    return np.where(cover > 1e-6, means, means[..., :1, :])


@lru_cache(maxsize=64)
def stencil_kernels(sigmas: tuple[float, ...], shift: tuple[int, int] = (0, 0)) -> Array:
    """(stencil, window): Gaussian weights round each place of the stencil, moved by `shift` in y and x."""

    def taps(sigma: float, offset: int) -> Array:
        reach = gaussian_halo(sigma)
        places = np.clip(np.arange(-reach, reach + 1) + offset + RADIUS, 0, 2 * RADIUS)
        return np.bincount(places, cv2.getGaussianKernel(2 * reach + 1, sigma).ravel(), 2 * RADIUS + 1)

    kernels = []
    for down, across in STENCIL:
        kernel = np.ones(1)
        for sigma, offset in zip(sigmas, (0, down + shift[0], across + shift[1])[-len(sigmas) :], strict=True):
            kernel = np.outer(kernel, taps(sigma, offset)).ravel()
        kernels.append(kernel)
    return np.array(kernels, np.float32)


def _inclusion_probabilities(rows: Array) -> Array:
    """For (planes, cells): an even share, and more for each cell whose value is rare in some plane."""
    probabilities = np.full(rows.shape[1], EVEN_POINTS / rows.shape[1], np.float32)
    mean = rows.mean(0) if len(rows) > 1 else rows[0]
    keys = [mean] if len(rows) == 1 else [mean, rows[0] - mean, rows[1] - mean][: len(rows)]
    for key, share in zip(keys, (1,) if len(keys) == 1 else (0.6, 0.2, 0.2), strict=False):
        low, high = cv2.minMaxLoc(key[None])[:2]
        strata = cv2.convertScaleAbs(
            key[None], None, STRATA / max(high - low, 1e-9), -low * STRATA / max(high - low, 1e-9)
        )
        counts = cv2.calcHist([strata], [0], None, [256], [0, 256]).ravel()
        each = share * STRATIFIED_POINTS / np.count_nonzero(counts)
        probabilities += cv2.LUT(strata, (each / np.maximum(counts, 1)).astype(np.float32))[0]
    return probabilities


@lru_cache(maxsize=8)
def _dither(cells: tuple[int, ...]) -> Array:
    """A number in 0..1 for each cell, the same under a flip or a turn. Those below any level are evenly spread."""
    *depth, down, across = np.ix_(*map(np.arange, cells))
    down, across = np.minimum(down, np.flip(down)), np.minimum(across, np.flip(across))
    turns = np.maximum(down, across) / PLASTIC + np.minimum(down, across) / PLASTIC**2 + sum(depth) * GOLDEN + 0.5
    return (turns - np.floor(turns)).astype(np.float32)
