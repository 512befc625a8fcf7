"""Which model an image gets. The one that better predicts a pixel from its neighbours has understood it better."""

from dataclasses import dataclass

import numpy as np

from segclust.features.filters import gaussian
from segclust.image import Array
from segclust.segmentation.auto.basis import projected, whitening
from segclust.segmentation.auto.graded import Graded, fit_graded
from segclust.segmentation.auto.impulses import at_ends, has_ends, impulse_ends, no_ends, without_impulses
from segclust.segmentation.auto.points import largest
from segclust.segmentation.auto.rare import with_close_classes, with_rare_classes
from segclust.segmentation.auto.residue import Residue, is_clean
from segclust.segmentation.auto.sample import Sample, at, every
from segclust.segmentation.auto.shaded import Clean, Shaded, fit_clean, fit_shaded
from segclust.segmentation.auto.sharp import Sharp, fit_sharp
from segclust.segmentation.auto.start import Start, clipped, denoising_blur, first_classes, usual_range
from segclust.segmentation.prior import hidden_pixels

LEAST_PIXELS = 256  # fewer teach nothing about neighbours
BLURS = (0.45, 0.8, 1.5, 3.0)  # from which the linear prediction is mixed
BENEFIT_OF_DOUBT = 1.015  # with few borders the two predictions tie, and the sharp model is the stronger denoiser
GRAINY = 0.94  # thinning hides blurred borders, so there the sharp model must win clearly
FEW_IMPULSES = 0.9  # with fewer pixels than this free of impulses, channels are not mixed, which would spread them

Model = Clean | Shaded | Graded | Sharp


@dataclass(frozen=True, eq=False)
class Choice:
    model: Model
    turn: Array  # from the sample's channels to the model's
    impulses: Array  # (channels, 2): the ends at which pixels are filled in before the model sees them
    ranges: Array  # (channels, 2): values are clipped to these, so that a wild one cannot ring through a filter
    centres: Array  # (c, channels), roughly, in the sample's channels
    classes: Array  # of the sample's pixels
    rounds: int = 1


def choose(raw: Sample, clusters: int) -> Choice:
    impulses, unturned = impulse_ends(raw, clusters), np.eye(len(raw.planes))
    filled = raw.with_planes(without_impulses(raw.planes, raw.valid, impulses))
    sample, start, ranges = _started(filled, clusters, np.inf if len(raw.positions) >= LEAST_PIXELS else 0)
    too_little = len(sample.positions) < LEAST_PIXELS or len(start.centres) == 1
    if too_little or (not has_ends(impulses) and is_clean(sample, start)):
        return Choice(fit_clean(sample, start), unturned, no_ends(len(unturned)), ranges, start.centres, start.classes)
    usable = ~at_ends(raw.planes, impulses)
    residue = Residue.of(sample, start, usable)
    if residue.grain is not None and (sharp := _sharp(raw.planes, sample, start, usable, residue.grain)):
        return sharp
    # The sharp model recovers what a wide first blur has erased, but the others would keep the loss.
    if start.blur and start.blur > (widest := denoising_blur(sample)):
        sample, start, ranges = _started(filled, clusters, widest)
        residue = Residue.of(sample, start, usable)
    model = fit_shaded(sample, start) if residue.shaded else fit_graded(sample, start)
    return Choice(model, unturned, impulses, ranges, start.centres, start.classes)


def _started(sample: Sample, clusters: int, widest: float = np.inf) -> tuple[Sample, Start, Array]:
    """The first classes, and the sample clipped to ranges that take them all in."""
    sample, start = with_rare_classes(sample, first_classes(sample, clusters, widest), clusters)
    ranges = _ranges(sample, start)
    return sample.with_planes(clipped(sample.planes, ranges)), start, ranges


def _ranges(sample: Sample, start: Start) -> Array:
    (low, high), margin = usual_range(sample).T, 0.25 * np.ptp(start.centres, axis=0)
    return np.column_stack(
        [np.minimum(low, start.centres.min(0) - margin), np.maximum(high, start.centres.max(0) + margin)]
    )


def _sharp(planes: Array, sample: Sample, start: Start, usable: Array, grain: Array) -> Choice | None:
    """The sharp model, if it suits the image. It has its own way with impulses, so it is given the raw `planes`."""
    clusters = len(start.centres)
    turn = whitening(sample.planes, sample.counted) if usable.mean() > FEW_IMPULSES else None
    if turn is not None:
        planes = projected(planes, turn)
        sample, start, _ = _started(sample.with_planes(planes), clusters)
        whitened = Residue.of(sample, start, usable).grain
        if whitened is None or len(start.centres) < clusters:
            return None
        grain = whitened
    start = with_close_classes(sample, start)
    model, prior, rounds = fit_sharp(sample.with_planes(planes), start, _ranges(sample, start), grain)
    margin = GRAINY if grain.max() > 1 else BENEFIT_OF_DOUBT
    if not _beats_a_filter(prior, sample.thinned(grain), usable[every(grain)], margin):
        return None
    classes = largest(model.scores(planes, sample.valid))
    if np.count_nonzero(np.bincount(classes[sample.searched])) < clusters:
        return None
    untouched, turn = no_ends(len(planes)), np.eye(len(planes)) if turn is None else turn
    return Choice(model, turn, untouched, untouched, np.linalg.solve(turn, start.centres.T).T, classes, rounds)


def _beats_a_filter(prior: Array, sample: Sample, usable: Array, margin: float) -> bool:
    """Whether `prior` predicts the pixels that it has not seen as well as the best linear filter does."""
    hidden, usable = hidden_pixels(sample.counted), usable if sample.valid is None else usable & sample.valid
    positions, seen = np.flatnonzero(hidden & usable), usable & ~hidden
    shares = at(prior, positions).astype(float)
    linear = sharp = 0.0
    for plane in sample.planes:
        wanted = plane.take(positions).astype(float)
        blurs = [gaussian(plane, tuple(blur / sample.steps), seen).take(positions) for blur in BLURS]
        linear += _misfit(np.vstack([*blurs, np.ones(len(wanted))]), wanted)
        sharp += _misfit(shares, wanted)
    return sharp <= margin * linear + 1e-9


def _misfit(terms: Array, wanted: Array) -> float:
    weights = np.linalg.lstsq(terms @ terms.T, terms @ wanted, rcond=1e-12)[0]
    return float(np.square(weights @ terms - wanted).sum())
