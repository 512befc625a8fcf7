"""Undo a detector's drift in gain and offset, so that one model labels every image of a series."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from segclust.core.errors import SegclustError, SegclustWarning
from segclust.core.image import Array, Block, Image, View, Window
from segclust.core.sampling import spread
from segclust.core.scale import Scale
from segclust.parallel.workers import Workers
from segclust.segmentation.corrections.histogram_match import Drift, Phases, fit_phases, match
from segclust.segmentation.excerpt import Excerpt, take_excerpt

RIM = 2  # a local value comes from 5 x 5 pixels
SAMPLES, LEAST_SAMPLES, SAMPLE_VALUES = 2048, 256, 2**14
EXCERPT_PIXELS = 2**20
FLAT_SHARE = 0.15  # of the squares, at least, lie within one phase, so their relief is that of the noise
BORDER_RELIEF = 2.5  # times that relief; a rougher place is a border, whose value is no phase's
GRAINY = 0.5  # relief over the rest of a square's variance: 5/19 for white noise, and above 1 at a border
CANDIDATES = 8  # images that are tried as the reference of a shared fit
DISTINCT = 2.5  # separation below which two classes are halves of one phase

Description = Mapping[str, Array]


class Corrected(View):
    """An image with a drift undone, in the units of its reference."""

    def __init__(self, source: Image, drift: Drift) -> None:
        super().__init__(source)
        self.drift = drift
        self.dtype = np.result_type(source.dtype, np.float32)

    def read(self, window: Window) -> Block:
        block = self.source.read(window)
        with np.errstate(invalid="ignore", over="ignore"):  # invalid pixels may hold anything
            values = block.values - self.drift.offset.astype(self.dtype)
            values /= self.drift.gain.astype(self.dtype)
        return Block(values, block.valid)


def describe(excerpt: Excerpt, centres: Array) -> dict[str, Array]:
    """What `normalized` needs to know of the fitted images. `excerpt` and `centres` are in the file's units."""
    return vars(fit_phases(_local_values(excerpt), centres))


def normalized(image: Image, description: Description) -> Corrected:
    """`image` as the detector would have recorded it when it took the images described."""
    if not description:
        raise SegclustError("the model does not describe its images' phases. Make it again with --save-model.")
    values = _local_values(_excerpt([image]))
    if not len(values):
        return Corrected(image, Drift(np.ones(image.channels), np.zeros(image.channels)))
    drift = match(values, Phases(**description))
    if drift.doubtful:
        warnings.warn(
            "the image lacks a class, and its values fit the others in two ways. The smaller drift was taken: "
            "check the preview.",
            SegclustWarning,
            stacklevel=2,
        )
    return Corrected(image, drift)


def reference(images: Sequence[Image], clusters: int | None) -> dict[str, Array]:
    """A description to bring drifting images to, before one model is fitted to them all.

    It is that of the image that shows the most phases most clearly, or of all together if no single image does
    better, moved to the median drift.
    """
    chosen = [images[index] for index in spread(len(images), CANDIDATES)]
    samples: list[Array] = []
    candidates: list[Phases] = []
    for group in [*([image] for image in chosen), chosen]:
        if group is chosen and candidates:  # drift repeats each phase, so all together cannot tell their number
            clusters = clusters or max(len(phases.means) for phases in candidates)
        if (excerpt := _excerpt(group)).size:
            samples.append(_local_values(excerpt))
            candidates.append(_own_phases(excerpt, samples[-1], clusters))
    if len(samples) < 2:
        raise SegclustError("every pixel is masked, transparent or without a value. Check the mask and the files.")
    best = max(candidates, key=lambda phases: (len(phases.means) * (phases.separation > DISTINCT), phases.separation))
    drifts = [match(values, best) for values in samples[:-1]]
    gain, offset = np.median([(drift.gain, drift.offset) for drift in drifts], axis=0)
    return vars(Phases(gain * best.means + offset, gain * best.spreads))


def _own_phases(excerpt: Excerpt, values: Array, clusters: int | None) -> Phases:
    from segclust.clustering.starts import start

    scale = Scale.of(excerpt.values(SAMPLE_VALUES))
    if clusters is None:
        from segclust.segmentation.count import choose_count

        clusters = choose_count(excerpt, scale)["chosen"]
    return fit_phases(values, scale.to_file(start(scale.from_file(values), clusters)))


def _excerpt(images: Sequence[Image]) -> Excerpt:
    return take_excerpt(images, Workers(1), RIM, EXCERPT_PIXELS)


def _local_values(excerpt: Excerpt) -> Array:
    """(n, channels): midmeans of small squares away from borders, where phases overlap less than in pixels."""
    values, valid = excerpt.block.values, excerpt.block.valid
    if not excerpt.size:
        return np.zeros((0, values.shape[-1]))
    count = int(np.clip(SAMPLE_VALUES // values.shape[-1], LEAST_SAMPLES, SAMPLES))
    *depth, y, x = (axis[:, None] for axis in np.unravel_index(excerpt.positions(count), excerpt.block.shape))
    down, across = np.mgrid[-RIM : RIM + 1, -RIM : RIM + 1].reshape(2, -1)
    around = (*depth, np.clip(y + down, 0, values.shape[-3] - 1), np.clip(x + across, 0, values.shape[-2] - 1))
    squares = (
        values[around] if valid is None else np.where(valid[around][..., None], values[around], values[*depth, y, x])
    )
    squares = np.ascontiguousarray(squares.swapaxes(1, 2), float)
    ordered = np.sort(squares[_within_one_phase(squares, down, across)], axis=-1)
    return ordered[..., len(down) // 4 : -(len(down) // 4)].mean(axis=-1)


def _within_one_phase(squares: Array, down: Array, across: Array) -> Array:
    """Which of the (n, channels, pixels) squares are among the flattest, or owe their relief to their own grain."""
    shapes = np.linalg.qr(np.column_stack([down**0, down, across, down**2, across**2, down * across]))[0][:, 1:]
    centred = squares - np.median(squares, axis=-1, keepdims=True)
    relief = np.square(centred @ shapes).sum(axis=(1, 2))  # slope and curvature
    grain = centred.var(axis=-1).sum(axis=1) * len(down) - relief
    lit = squares.max(axis=(1, 2)) > squares.min()  # a blank background says nothing of the noise
    usual = np.quantile(relief[lit], FLAT_SHARE) if lit.any() else 0
    return (relief <= BORDER_RELIEF**2 * usual) | (relief < GRAINY * grain)
