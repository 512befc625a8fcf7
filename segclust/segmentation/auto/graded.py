"""The model for blurred borders and shading: filter out the noise, then take the nearest class.

A pixel that mixes two classes goes to the one that fills more of it, so borders fall half-way between their levels.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields

import numpy as np

from segclust.features.filters import gaussian, gaussian_halo, separable
from segclust.image import Array, Window
from segclust.segmentation.auto.impulses import NEVER, impulse_halo, without_impulses
from segclust.segmentation.auto.points import closeness, largest, medians, nearest, residuals
from segclust.segmentation.auto.sample import Sample, at
from segclust.segmentation.auto.start import Start, clipped
from segclust.segmentation.engine import Positions

POINTS = 2**15
ROUNDS = 3
NARROWEST, WIDER = 0.7, 1.6
LOCAL_SIDE = {2: 17, 3: 7}  # of the window in which a class's own level is measured
LOCAL_ROUNDS = {2: 2, 3: 1}
LOCAL_DOUBT = 0.15  # a class that fills this share of the window is moved half-way to its level there
SHARE = 0.2
TEMP = 1.0


@dataclass(frozen=True, eq=False)
class Graded:
    impulses: Array  # (channels, 2): the ends of the range at which pixels are taken for impulses
    ranges: Array  # (channels, 2): values are clipped to these, so that a wild one cannot ring through the filter
    blurs: Array  # (2, axes): standard deviations in pixels
    filter: Array  # the weight of each of `_details`; all 0 leaves the image as it is
    levels: Array  # (c, channels)
    variance: Array  # () of the filtered pixels about their levels, in one direction
    local: Array  # (axes,) the window in which levels follow the image; all 0 for none

    @property
    def halo(self) -> int:
        filtering = gaussian_halo(self.blurs.max()) if self.filter.any() else 0
        return impulse_halo(self.impulses) + filtering + LOCAL_ROUNDS[len(self.local)] * int(self.local.max() // 2)

    def __call__(self, planes: Array, valid: Array | None, core: Window, soft: Positions) -> tuple[Array, Array]:
        planes = clipped(without_impulses(planes, valid, self.impulses), self.ranges)
        if self.filter.any():
            planes = np.array([_filtered(p, _details(p, valid, self.blurs), self.filter) for p in planes])
        if self.local.any():
            scores = self._local_scores(planes[0], valid)[:, *core]
        else:
            scores = closeness(planes[:, *core], self.levels)
        chosen = scores.reshape(len(scores), -1)[:, soft]
        chosen = np.exp(np.maximum((chosen - chosen.max(0)) / np.float32(self.variance), -60))
        return largest(scores), chosen / chosen.sum(0)

    def _local_scores(self, plane: Array, valid: Array | None) -> Array:
        """As `closeness`, to levels that follow each class's mean nearby: a dim object gets a lower threshold."""
        taps = [np.full(side, 1 / side) for side in self.local.astype(int)]
        scores = closeness(plane[None], self.levels)
        reach = np.float32(self.levels.max() - self.levels.min()) / (len(self.levels) - 1)
        for _ in range(LOCAL_ROUNDS[plane.ndim]):
            classes = largest(scores)
            for index, level in enumerate(self.levels[:, 0].tolist()):
                inside = (classes == index if valid is None else (classes == index) & valid).astype(np.float32)
                offsets = plane - level
                inside_offsets = np.clip(offsets, -reach, reach) * inside
                offsets -= separable(inside_offsets, taps) / (separable(inside, taps) + LOCAL_DOUBT)
                np.multiply(offsets, -0.5 * offsets, out=scores[index])
        return scores

    def state(self) -> dict[str, Array]:
        return asdict(self)

    @classmethod
    def restore(cls, state: Mapping[str, Array]) -> "Graded":
        return cls(*(state[field.name] for field in fields(cls)))


def fit_nearest(sample: Sample, start: Start, ranges: Array) -> Graded:
    """No filter at all, for an image whose classes do not overlap."""
    ndim, positions = sample.counted.ndim, sample.some(POINTS)
    variance = np.square(residuals(at(sample.planes, positions), start.centres, start.classes.take(positions))).mean()
    no_ends = np.tile([-NEVER, NEVER], (len(ranges), 1))
    return Graded(
        no_ends,
        ranges,
        np.ones((2, ndim)),
        np.zeros(ndim + 2),
        start.centres,
        np.array(max(variance, 1e-12)),
        np.zeros(ndim),
    )


def fit_graded(sample: Sample, start: Start, ranges: Array, impulses: Array) -> Graded:
    """Learn the linear filter under which the image looks most like its own segmentation (Fisher's criterion)."""
    ndim, positions = sample.counted.ndim, sample.some(POINTS)
    blurs = max(start.blur, NARROWEST) * np.array([[1], [WIDER]]) / sample.steps
    points, classes = at(sample.planes, positions), start.classes.take(positions)
    details = np.array([[d.take(positions) for d in _details(p, sample.valid, blurs)] for p in sample.planes])
    details = details.swapaxes(0, 1)
    terms = np.concatenate([points[None], details]).astype(float)
    terms = (terms - terms.mean(-1, keepdims=True)).reshape(len(terms), -1)
    products = terms @ terms.T
    products += 1e-6 * products[0, 0] * np.eye(len(terms))
    levels = medians(points, classes, start.centres, SHARE)
    for _ in range(ROUNDS):
        weights = np.linalg.solve(products, terms @ levels.T.take(classes, axis=1).ravel())
        weights = weights[1:] / weights[0]
        filtered = _filtered(points, list(details), weights)
        levels = medians(filtered, classes, levels, SHARE)
        levels = medians(filtered, nearest(filtered, levels), levels, SHARE)
        classes = nearest(filtered, levels)
    variance = TEMP * np.square(residuals(filtered, levels, classes)).mean(dtype=float)
    local = 2 * np.rint(LOCAL_SIDE[ndim] // 2 / sample.steps) + 1 if len(points) == 1 else np.zeros(ndim)
    return Graded(impulses, ranges, blurs, weights, levels, np.array(max(variance, 1e-12)), local)


def _details(plane: Array, valid: Array | None, blurs: Array) -> list[Array]:
    """What two blurs, and the neighbours along each axis, would add to each pixel."""
    details = [gaussian(plane, sigmas, valid) - plane for sigmas in blurs]
    for axis in range(plane.ndim):
        before, after = ((*[slice(None)] * axis, part) for part in (slice(None, -1), slice(1, None)))
        rises = plane[after] - plane[before]
        if valid is not None:
            rises *= valid[after] & valid[before]
        bends = np.zeros_like(plane)
        bends[before] = rises
        bends[after] -= rises
        details.append(bends)
    return details


def _filtered(values: Array, details: list[Array], weights: Array) -> Array:
    filtered = values.copy()
    for detail, weight in zip(details, weights.tolist(), strict=True):
        filtered += weight * detail
    return filtered
