"""Small bright spots, such as foci in nuclei: peaks of a difference of Gaussians that stand out in their own object."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil

import numpy as np

from segclust.core.image import Array, Image, Window, both
from segclust.core.sampling import spread_by_weight
from segclust.core.tiles import extent, grown, outer_pixels, within
from segclust.features.filters import extreme, gaussian, separable
from segclust.objects.canvas import Canvas
from segclust.objects.geometry import Geometry
from segclust.objects.hulls import group_starts
from segclust.objects.measuring import Columns
from segclust.objects.numbering import ObjectNumbers
from segclust.objects.sums import Measurer
from segclust.parallel.workers import Workers

SCALES = (1, 1.5, 2.2, 3.3, 5)  # the standard deviations of spots that are tried, in pixels
BLUR, REACH = 0.8, 2  # in scales: the blur, and how far from a peak its surroundings lie
SIGNIFICANT = 5  # standard deviations, of the noise and of an object's texture
BRIGHT = 0.25  # of an object's glow: so high a peak is a spot, however rough the object
FAINTEST = 0.25  # of the height of the image's brighter spots
SAMPLES, STRONGEST = 3, 30  # the tiles, and the spots in them, that decide the scale
NEARLY = 0.9  # of the best response. A finer scale that reaches it is taken, since it parts close spots.
HALO_SCALES, LEAST_HALO = 6, 16
SPOT_BYTES = 80  # for a pixel


def spot_names(geometry: Geometry, timed: bool) -> list[str]:
    places = [f"centroid_{axis}" for axis in "xyz"[: len(geometry.spacing)]]
    places += [f"world_{axis}" for axis in geometry.world_axes]
    return ["spot", *(["time"] if timed else []), "object", *places, "value", "glow", "unit"]


def image_with(channel: int, images: Sequence[Image]) -> tuple[Image, int]:
    """The image that holds a channel which is counted through all of them, and its index there."""
    return [(image, own) for image in images for own in range(image.channels)][channel]


def spot_columns(
    numbers: ObjectNumbers, labels: Canvas, measurer: Measurer, channel: int, first: int, workers: Workers
) -> Columns:
    """A row for each spot in a channel of the measured images, numbered from `first`. `place` has its indices."""
    geometry, (image, own_channel) = measurer.geometry, image_with(channel, measurer.images)
    spacing = np.array(geometry.spacing) / min(geometry.spacing)
    read = partial(_SpotTile.of, image, own_channel, numbers, labels, spacing)
    windows = [part for window in numbers.windows for part in measurer.parts(window)]
    scale, least = _scale_and_floor([read(window, SCALES[-1]) for window in _samples(windows, numbers)])

    size = SPOT_BYTES * outer_pixels(extent(windows[0]), _halo(scale, spacing), image.shape)
    found = list(workers.map(lambda window: read(window, scale).spots(scale, least), windows, size))
    places, owner, value, glow, _ = (np.concatenate(each) for each in zip(*found, strict=True))
    positions, count = geometry.positions(places), len(owner)
    columns = [first + np.arange(count), np.full(count, numbers.frame), owner, *positions.T[geometry.x_first]]
    if geometry.world_axes:
        columns += list(geometry.world(positions).T)
    columns += [value, glow, np.full(count, geometry.unit)]
    return dict(zip(spot_names(geometry, timed=True), columns, strict=True)) | {"place": places}


def _samples(windows: list[Window], numbers: ObjectNumbers) -> list[Window]:
    """Tiles that are spread evenly over the objects' pixels."""
    if len(windows) <= SAMPLES:
        return windows
    pixels = np.array([np.count_nonzero(numbers[window]) + 1e-3 for window in windows])
    return [windows[index] for index in spread_by_weight(pixels, SAMPLES)]


def _scale_and_floor(samples: list["_SpotTile"]) -> tuple[float, float]:
    """The scale at which the strongest spots in objects respond most (Lindeberg 1998), and the least height."""
    heights = []
    for scale in SCALES:
        found = [tile.spots(scale, 0) for tile in samples]
        heights.append(np.sort(np.hstack([height[owner > 0] for _, owner, *_, height in found])))
    responses = np.array([own[-STRONGEST:].sum() for own in heights])
    best = int(np.argmax(responses >= NEARLY * responses.max()))
    if not len(heights[best]):
        return SCALES[1], 0.0
    return SCALES[best], FAINTEST * float(np.quantile(heights[best][-STRONGEST:], 0.5))


def _halo(scale: float, spacing: Array) -> tuple[int, ...]:
    return tuple(ceil(max(HALO_SCALES * scale, LEAST_HALO) / side) for side in spacing)


@dataclass(frozen=True, eq=False)
class _SpotTile:
    """One channel of a tile with its halo. Figures for each object are indexed as `present`, which begins with 0."""

    window: Window
    outer: Window
    raw: Array
    values: Array  # float32, less the least of them
    valid: Array | None
    objects: Array
    spacing: Array

    @classmethod
    def of(
        cls,
        image: Image,
        channel: int,
        numbers: ObjectNumbers,
        labels: Canvas,
        spacing: Array,
        window: Window,
        scale: float,
    ) -> "_SpotTile":
        outer = grown(window, _halo(scale, spacing), image.shape)
        block, segmented = image.read(outer), labels[outer] > 0
        raw, valid = block.values[..., channel], both(block.valid, None if segmented.all() else segmented)
        known = raw if valid is None else raw[valid]
        least = known.min() if known.size else 0
        values = np.subtract(raw if valid is None else np.where(valid, raw, least), least, dtype=float)
        return cls(window, outer, raw, values.astype(np.float32), valid, numbers[outer], spacing)

    @cached_property
    def sample(self) -> tuple[Array, Array, Array]:
        """The objects that are present, the flat positions of some pixels, and the index of each one's object."""
        taken = np.zeros(self.values.shape, bool)
        taken[..., ::3, ::3] = True
        taken[..., ::2, :] |= self.objects[..., ::2, :] > 0
        at = np.flatnonzero(taken if self.valid is None else taken & self.valid)
        owner = self.objects.ravel()[at]
        present = np.union1d(0, owner[group_starts(owner)])
        return present, at, np.searchsorted(present, owner)

    def quantiles(self, values: Array, share: float) -> Array:
        """Quantiles of the values at the sample's pixels, for each object. It is 0 for one that has none."""
        present, _, index = self.sample
        counts, span = np.bincount(index, minlength=len(present)), 2 * float(values.max(initial=0)) + 1e-30
        ordered = np.append(np.sort(index + values.astype(float) / span), 0)  # the values are not negative
        return ordered[np.cumsum(counts) - counts + (share * counts).astype(int)] % 1 * span * (counts > 0)

    @cached_property
    def glow(self) -> Array:
        return self.quantiles(self.values.ravel()[self.sample[1]], 0.5)

    @cached_property
    def noise(self) -> Array:
        """The noise's standard deviation in each object, by Immerkaer's (1996) mask.

        A small object borrows from all.
        """
        present, at, index = self.sample
        taps = [np.ones(1)] * (self.values.ndim - 2) + [np.array([1.0, -2, 1])] * 2
        sizes = np.abs(separable(self.values, taps).ravel()[at]) * (np.sqrt(np.pi / 2) / 6)
        if self.valid is not None:
            sizes *= extreme(self.valid.view(np.uint8), [len(each) for each in taps], least=True).ravel()[at]
        overall = sizes[index > 0].mean() if index.any() else 0
        return (np.bincount(index, sizes, len(present)) + 30 * overall) / (np.bincount(index, None, len(present)) + 30)

    def spots(self, scale: float, least: float) -> tuple[Array, Array, Array, Array, Array]:
        """The tile's own spots: their indices in the image, objects, values, objects' glows and heights."""
        from scipy.spatial import KDTree

        present, at, _ = self.sample
        sigmas, shape = BLUR * scale / self.spacing, self.values.shape
        smooth = gaussian(self.values, list(sigmas), self.valid)
        response = smooth - gaussian(self.values, list(2 * sigmas), self.valid)
        # Fewer pixels are averaged along an axis on which the blur is narrower than one.
        noise = SIGNIFICANT * self.noise / np.sqrt(np.maximum(2 * np.sqrt(np.pi) * sigmas, 1).prod())
        # In a normal distribution, a quarter lies within 0.32 deviations. The response is about half of a height.
        texture = SIGNIFICANT * 2 * self.quantiles(np.abs(response.ravel()[at]), 0.25) / 0.32
        texture = np.minimum(texture, np.maximum(BRIGHT * (self.glow - self.glow[0]), texture[0]))
        needed = np.maximum(np.maximum(noise, texture), max(least, 1e-3 * float(smooth.max())))

        sides = (2 * np.maximum(np.rint(scale / self.spacing), 1) + 1).astype(int).tolist()
        is_peak = (response >= extreme(response, sides, least=False)) & (response > needed.min() / 4)
        peaks = np.flatnonzero(is_peak if self.valid is None else is_peak & self.valid)
        places, owner = np.column_stack(np.unravel_index(peaks, shape)), self.objects.ravel()[peaks]
        index = np.searchsorted(present, owner).clip(max=len(present) - 1)
        height = smooth.ravel()[peaks] - np.maximum(self._surroundings(smooth, places, scale), self.glow[index])
        kept = np.flatnonzero(height > needed[index])
        kept = kept[np.argsort(-response.ravel()[peaks[kept]], kind="stable")]
        twins = KDTree(places[kept] * self.spacing).query_pairs(REACH * scale, output_type="ndarray")
        kept = np.sort(np.delete(kept, twins[:, 1]))
        core = np.array([(side.start, side.stop) for side in within(self.window, self.outer)])
        kept = kept[((places[kept] >= core[:, 0]) & (places[kept] < core[:, 1])).all(axis=1)]

        value = self.raw[tuple(places[kept].T)].astype(float)
        glow = self.glow[index[kept]] + value - self.values.ravel()[peaks[kept]]
        centres = _refined(response, places[kept]) + [side.start for side in self.outer]
        return centres, owner[kept].astype(int), value, glow, height[kept]

    def _surroundings(self, smooth: Array, places: Array, scale: float) -> Array:
        """The highest mean of two opposite points round each peak. Edges and ridges do not rise above it."""
        plane = np.argsort(-self.spacing, kind="stable")[-2:]  # the two finest axes
        highest, last = np.full(len(places), -np.inf), np.array(smooth.shape) - 1
        for direction in np.array([(0, 1), (1, 0), (0.75, 0.75), (0.75, -0.75)]):
            step = np.zeros(smooth.ndim, int)
            step[plane] = np.rint(REACH * scale * direction / self.spacing[plane])
            one, other = (smooth[tuple((places + sign * step).clip(0, last).T)] for sign in (1, -1))
            highest = np.maximum(highest, (one + other) / 2)
        return highest


def _refined(response: Array, places: Array) -> Array:
    """The tops of the parabolas through each peak and its two neighbours along each axis."""
    centres, last, middle = places.astype(float), np.array(response.shape) - 1, response[tuple(places.T)]
    for axis, step in enumerate(np.eye(response.ndim, dtype=int)):
        before, after = (response[tuple((places + sign * step).clip(0, last).T)] for sign in (-1, 1))
        centres[:, axis] += ((after - before) / np.maximum(2 * (2 * middle - before - after), 1e-30)).clip(-0.5, 0.5)
    return centres.clip(0, last)
