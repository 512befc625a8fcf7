"""The planes that one name in `--features` stands for: how they are fitted, and how they are computed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segclust.features import discovery, evidence
from segclust.features.cells import CELL, Cells, enlarged
from segclust.features.descriptors import DESCRIPTORS, CellReader
from segclust.features.slowness import LEAST_VARIANCE, STEP, WIDE, moments, slow_factors
from segclust.features.survey import sample_cells
from segclust.features.tones import Tones
from segclust.image import Array, Image, Window
from segclust.parallel import Workers
from segclust.tiles import extent, within

PIXEL_TONES = {"gray": 1, "color": None}  # how many tones each takes; None for the channels themselves

USUAL_FACTORS, MOST_FACTORS = 3, 8
MOST_TEXTURES = 24
SHRINKS = (1, 2, 4)
FEWEST_CELLS = 48  # along each side of a shrunk image
WORTH_SHRINKING = 0.2  # the least rise in the factors' mean log signal-to-noise ratio that pays for coarser borders


@dataclass(frozen=True, eq=False)
class PixelGroup:
    """The pixels' own brightness or channels."""

    name: str
    gain: float  # the group's weight, over its standard deviation

    @property
    def reach(self) -> int:
        return 0

    def count(self, channels: int) -> int:
        return PIXEL_TONES[self.name] or channels

    def read(self, image: Image, window: Window, tones: Tones) -> tuple[Array, Array | None]:
        planes, valid = tones.read(image, window, PIXEL_TONES[self.name])
        return planes * np.float32(self.gain), valid


@dataclass(frozen=True, eq=False)
class CellGroup:
    """A linear map of a descriptor's cells, interpolated to the pixels."""

    name: str
    gain: float
    matrix: Array  # (planes, the descriptor's features)
    offsets: Array  # (planes,)
    shrink: int = 1
    voting: bool = False  # the map gives the log-likelihoods of textures, and the planes are their probabilities

    @property
    def reach(self) -> int:
        """How far away, in y and x, a pixel can affect another's features."""
        return (DESCRIPTORS[self.name].halo + self._margin + 1) * CELL * self.shrink

    @property
    def _margin(self) -> int:
        """The cells that are needed beyond the descriptor's own halo; the last is for interpolation."""
        return (evidence.HALO if self.voting else len(WIDE) // 2) + 1

    def count(self, channels: int) -> int:
        return len(self.matrix)

    def read(self, image: Image, window: Window, tones: Tones) -> tuple[Array, Array | None]:
        reader = CellReader(DESCRIPTORS[self.name], tones, self.shrink)
        outer = reader.surroundings(window, image.shape, self._margin)
        slices, valid = reader.read(image, outer)
        core = within(window, outer)
        planes = np.empty((len(self.matrix), *extent(window)), np.float32)
        for z, cells in zip(np.ndindex(extent(window)[:-2]), slices, strict=True):
            planes[:, *z] = self._pixels(cells.projected(self.matrix, self.offsets), reader.side, core[-2:])
        planes *= np.float32(self.gain)
        return planes, None if valid is None else valid[core]

    def _pixels(self, cells: Cells, side: int, window: Window) -> Array:
        if self.voting:  # probabilities come last, so that a border is sharper than a cell
            return evidence.softmax(enlarged(evidence.votes(cells), side, window))
        return enlarged(cells.smoothed(WIDE).planes, side, window)


Group = PixelGroup | CellGroup


def fit_pixels(name: str, weight: float, values: Array, tones: Tones) -> PixelGroup:
    """From a sample of pixels, (n, channels)."""
    planes = np.clip(tones.mix(tones.scale.apply(values.T), PIXEL_TONES[name]), 0, 1)
    variance = float(planes.var(axis=1, dtype=np.float64).sum())
    return PixelGroup(name, _gain(weight, variance) or weight)  # a speck may lie outside the sample


def fit_windows(
    name: str, weight: float, images: Sequence[Image], tones: Tones, clusters: int | None, workers: Workers
) -> CellGroup:
    """`hsv`, `glcm` or `wavelet`, reduced to its slowest factors."""
    cells = sample_cells(images, CellReader(DESCRIPTORS[name], tones), workers)
    _, factors = slow_factors(cells, min(images[0].shape[-2:]) / CELL)
    return _reduced(name, weight, cells, factors, clusters)


def fit_texture(
    weight: float, images: Sequence[Image], tones: Tones, clusters: int | None, workers: Workers
) -> CellGroup:
    shrink, cells, factors = _best_scale(images, tones, clusters, workers)
    if (clusters or 0) <= MOST_TEXTURES:
        matrix, offsets = discovery.find_textures(cells, factors, clusters)
        odds = evidence.votes(cells.projected(matrix, offsets))
        shares = np.average(evidence.softmax(odds).reshape(len(odds), -1), 1, cells.weight.ravel())
        if len(np.unique(odds.argmax(axis=0)[cells.weight > 0])) >= (clusters or 1):
            return CellGroup("texture", _gain(weight, 1 - shares @ shares), matrix, offsets, shrink, voting=True)
    # There are fewer textures than classes wanted: leave it to the method to cut the gradations between them.
    return _reduced("texture", weight, cells, factors, clusters, shrink)


def _best_scale(
    images: Sequence[Image], tones: Tones, clusters: int | None, workers: Workers
) -> tuple[int, Cells, Array]:
    """Shrink the images for as long as that sets their regions further apart. Gives that scale's cells and factors."""
    shortest_side, best_score, last_score = min(images[0].shape[-2:]), -np.inf, -np.inf
    for shrink in SHRINKS:
        side = shortest_side / (CELL * shrink)
        if shrink > 1 and side < FEWEST_CELLS:
            break
        cells = sample_cells(images, CellReader(DESCRIPTORS["texture"], tones, shrink), workers)
        ratios, factors = slow_factors(cells, side)
        score = np.log(ratios[: max(clusters - 1, 1) if clusters else USUAL_FACTORS]).mean()
        if score > best_score + WORTH_SHRINKING:
            best_score, best = score, (shrink, cells, factors)
        if score < last_score:
            break
        last_score = score
    return best


def _reduced(
    name: str, weight: float, cells: Cells, factors: Array, clusters: int | None, shrink: int = 1
) -> CellGroup:
    matrix = factors[: min(clusters or USUAL_FACTORS, MOST_FACTORS)]
    mean, covariance = moments(*cells.smoothed(WIDE).points(STEP))
    varies = np.trace(covariance) > LEAST_VARIANCE
    gain = _gain(weight, np.trace(matrix @ covariance @ matrix.T)) if varies else 0.0
    return CellGroup(name, gain, matrix, -matrix @ mean, shrink)


def _gain(weight: float, variance: float) -> float:
    return float(weight / np.sqrt(variance)) if variance > LEAST_VARIANCE else 0.0
