"""Uneven illumination: a smooth field that multiplies the image, fitted together with the classes.

The model is value = black + field x (class level - black). `black` is fitted too, so signed values and a camera's
offset change nothing. The field's logarithm is a polynomial.
"""

from itertools import product
from math import ceil

import numpy as np
from numpy.polynomial.legendre import legvander

from segclust.core.image import Array, Block, Image, View, Window
from segclust.core.sampling import spread, spread_inside
from segclust.core.tiles import Tile, read_tile, windows
from segclust.features.filters import gaussian, gaussian_halo, median
from segclust.segmentation.corrections.shading import ShadingSample, fit_shading, gains

DEGREE = 4
POINTS = 2**14
LEAST_POINTS = 200
MOST_TILES = 256
MOST_CHANNELS = 4
LIGHT_BLUR, HEAVY_BLUR = 0.65, 1.5  # the heavy one follows a median, for strong noise and impulses
LAG = 0.03  # of the image's side: the step between the two pixels of a pair
UNKNOWN_COUNT = 5


class IlluminationField(Image):
    """exp(polynomial), with a geometric mean of 1 over the valid pixels. It is level beyond their bounding box."""

    channels, dtype = 1, np.dtype(np.float32)

    def __init__(self, like: Image, bounds: Array, coefficients: Array, black: float) -> None:
        self.shape, self.spacing = like.shape, like.spacing
        self.bounds, self.coefficients, self.black = bounds, coefficients, black

    def read(self, window: Window) -> Block:
        logs = self.coefficients
        for part, bounds in zip(window, self.bounds, strict=True):
            logs = np.tensordot(logs, _polynomials(np.arange(part.start, part.stop), bounds), (0, 1))
        return Block(gains(logs).astype(np.float32)[..., None])

    def removed_from(self, image: Image) -> Image:
        """`image` as it would be under even light, in its own units."""
        return _EvenlyLit(image, self)


class _EvenlyLit(View):
    def __init__(self, source: Image, field: IlluminationField) -> None:
        super().__init__(source)
        self.field, self.dtype = field, np.result_type(source.dtype, np.float32)

    def read(self, window: Window) -> Block:
        block, black = self.source.read(window), self.dtype.type(self.field.black)
        with np.errstate(invalid="ignore", over="ignore"):
            return Block.of((block.values - black) / self.field.read(window).values + black, block.valid)


def estimate_field(image: Image, clusters: int | None) -> IlluminationField:
    """Fit the field to a bounded, even sample of the valid pixels."""
    ndim = len(image.shape)
    places, light, heavy, other_places, others = _sample(image)
    coefficients = np.zeros((DEGREE + 1,) * ndim)
    if places.shape[1] < LEAST_POINTS or not np.ptp(light, axis=1).any():
        return IlluminationField(image, np.array([[0, 1]] * ndim), coefficients, 0.0)
    bounds = np.column_stack([places.min(1), places.max(1)])
    powers = np.array(sorted((p for p in product(range(DEGREE + 1), repeat=ndim) if 0 < sum(p) <= DEGREE), key=sum))
    terms, other_terms = (
        np.prod([_polynomials(x, b).T[p] for x, b, p in zip(where, bounds, powers.T, strict=True)], axis=0)
        for where in (places, other_places)
    )
    middle = terms.mean(1)
    sample = ShadingSample(terms - middle[:, None], powers.sum(1), light, heavy, other_terms - terms, others)
    weights, black = fit_shading(sample, clusters or UNKNOWN_COUNT)
    coefficients[tuple(powers.T)] = weights
    coefficients.flat[0] = -weights @ middle
    return IlluminationField(image, bounds, coefficients, black)


def _polynomials(positions: Array, bounds: Array) -> Array:
    return legvander(np.clip(2 * (positions - bounds[0]) / max(bounds[1] - bounds[0], 1) - 1, -1, 1), DEGREE)


def _sample(image: Image) -> list[Array]:
    """`_tile_sample` of tiles all over the image, thinned so that each valid pixel has the same chance."""
    tiles = windows(image)
    chosen = spread(len(tiles), MOST_TILES)
    wanted = ceil(POINTS / np.sqrt(len(chosen)))
    found = [_tile_sample(read_tile(image, tiles[i], gaussian_halo(HEAVY_BLUR) + 1), image, wanted) for i in chosen]
    rate = min(POINTS / max(sum(pixels for pixels, _ in found), 1), wanted / max(1, *(pixels for pixels, _ in found)))
    thinned = [[part[:, spread(part.shape[1], ceil(rate * pixels))] for part in parts] for pixels, parts in found]
    return [np.hstack(parts) for parts in zip(*thinned, strict=True)]


def _tile_sample(tile: Tile, image: Image, wanted: int) -> tuple[int, list[Array]]:
    """The count of valid pixels, and for some: places, light and heavy blurs, a nearby pixel's place and blur."""
    block = tile.block
    valid = np.ones(block.shape, bool) if block.valid is None else block.valid
    inside = np.zeros(block.shape, bool)
    inside[tile.core] = valid[tile.core]
    pixels = int(np.count_nonzero(inside))
    places = np.array(np.unravel_index(spread_inside(inside, wanted), block.shape))
    lags = np.clip(np.rint(LAG * np.array(image.shape)), 1, np.array(block.shape) // 4).astype(int)
    steps = np.eye(len(lags), dtype=int)[:, np.arange(places.shape[1]) % len(lags)] * lags[:, None]
    others = np.minimum(places + steps, np.array(block.shape)[:, None] - 1)
    others = np.where(valid[*others], others, places)
    blurs = []
    for channel in spread(image.channels, MOST_CHANNELS):
        origin = float(block.values[*places[:, 0], channel]) if pixels else 0.0  # float32 holds no huge offset
        plane = (np.where(valid, block.values[..., channel], origin) - np.float64(origin)).astype(np.float32)
        heavy = gaussian(median(plane, 3, block.valid) if plane.ndim == 2 else plane, HEAVY_BLUR, block.valid)
        light = gaussian(plane, LIGHT_BLUR, block.valid)
        blurs.append(np.array([light[*places], heavy[*places], heavy[*others]], float) + origin)
    light, heavy, other = np.swapaxes(blurs, 0, 1)
    corner = np.array([[part.start] for part in tile.outer])
    return pixels, [places + corner, light, heavy, others + corner, other]
