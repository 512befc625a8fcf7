"""Which model an image gets. The one that better predicts a pixel from its neighbours has understood it better."""

from dataclasses import dataclass

import numpy as np

from segclust.core.classwise import largest
from segclust.core.image import Array
from segclust.features.filters import gaussian
from segclust.features.steps import Clip, Step, run_steps
from segclust.segmentation.methods.auto.basis import projected, whitening
from segclust.segmentation.methods.auto.first_classes import Start, clipped, denoising_blur, first_classes, usual_range
from segclust.segmentation.methods.auto.graded import fit_graded
from segclust.segmentation.methods.auto.impulses import at_ends, has_ends, impulse_ends
from segclust.segmentation.methods.auto.patches import Sample, at
from segclust.segmentation.methods.auto.prior import hidden_pixels
from segclust.segmentation.methods.auto.rare import with_close_classes, with_rare_classes
from segclust.segmentation.methods.auto.residuals import Residue, border_softness, is_clean
from segclust.segmentation.methods.auto.shaded import fit_clean, fit_shaded
from segclust.segmentation.methods.auto.sharp import fit_sharp
from segclust.segmentation.steps.denoising import Despike
from segclust.segmentation.steps.markov import every

LEAST_PIXELS = 256  # fewer teach nothing about neighbours
BLURS = (0.45, 0.8, 1.5, 3.0)  # from which the linear prediction is mixed
# The sharp model is kept if a filter adds next to nothing to its prediction, or if it clearly beats that filter.
NOTHING_TO_ADD, CLEAR_WIN = 1.015, 0.88
CLEAR_WIN_IN_GRAIN = 0.94  # thinning hides the blurred borders that a filter would add, so only a win counts
# Of `border_softness`. Far below 0, the classes have come to follow the noise.
ASTRAY, PLAINLY_SHARP, BLURRED = -0.9, 0.075, 0.27
NEAR_ENOUGH = 1.1  # with plainly sharp borders the prior need not win: a filter foresees straight ones better
FEW_IMPULSES = 0.9  # with fewer pixels than this free of impulses, channels are not mixed, which would spread them


@dataclass(frozen=True, eq=False)
class Choice:
    name: str
    turn: Array  # from the sample's channels to those of the steps
    steps: list[Step]
    centres: Array  # (c, channels), roughly, in the sample's channels
    classes: Array  # of the sample's pixels
    rounds: int = 1


def choose(raw: Sample, clusters: int) -> Choice:
    impulses, unturned = impulse_ends(raw, clusters), np.eye(len(raw.planes))
    despike: list[Step] = [Despike(impulses)] if has_ends(impulses) else []
    filled = raw.with_planes(run_steps(despike, raw.planes, raw.valid))
    sample, start, ranges = _started(filled, clusters, np.inf if len(raw.positions) >= LEAST_PIXELS else 0)
    too_little = len(sample.positions) < LEAST_PIXELS or len(start.centres) == 1
    if too_little or (not has_ends(impulses) and is_clean(sample, start, usual_range(sample))):
        return Choice("clean", unturned, [Clip(ranges), *fit_clean(sample, start)], start.centres, start.classes)
    usable = ~at_ends(raw.planes, impulses)
    residue = Residue.of(sample, start, usable)
    if residue.grain is not None and (sharp := _sharp(raw.planes, sample, start, usable, residue.grain)):
        return sharp
    # The sharp model recovers what a wide first blur has erased, but the others would keep the loss.
    if start.blur and start.blur > (widest := denoising_blur(sample)):
        sample, start, ranges = _started(filled, clusters, widest)
        residue = Residue.of(sample, start, usable)
    name, fit = ("shaded", fit_shaded) if residue.shaded else ("graded", fit_graded)
    return Choice(name, unturned, [*despike, Clip(ranges), *fit(sample, start)], start.centres, start.classes)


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
    steps, prior, on_lines, rounds = fit_sharp(sample.with_planes(planes), start, _ranges(sample, start), grain)
    # A filter foresees a straight line better than the prior does, and would still erase it.
    errors = _prediction_errors(prior, sample.thinned(grain), usable[every(grain)] & ~on_lines)
    classes = largest(run_steps(steps, planes, sample.valid))
    if not _suits(errors, border_softness(sample, classes, usable, start.centres), grain, clusters):
        return None
    if np.count_nonzero(np.bincount(classes[sample.searched])) < clusters:
        return None
    turn = np.eye(len(planes)) if turn is None else turn
    return Choice("sharp", turn, steps, np.linalg.solve(turn, start.centres.T).T, classes, rounds)


def _suits(errors: Array, softness: float, grain: Array, clusters: int) -> bool:
    alone, linear, together = errors.tolist()
    if grain.max() > 1:
        return bool(alone <= CLEAR_WIN_IN_GRAIN * linear + 1e-9)
    if softness < ASTRAY or (softness > BLURRED and clusters > 2):  # a blur costs rims of the classes in between
        return False
    share = NEAR_ENOUGH if abs(softness) < PLAINLY_SHARP else CLEAR_WIN
    return bool(alone <= max(share * linear, NOTHING_TO_ADD * together) + 1e-9)


def _prediction_errors(prior: Array, sample: Sample, usable: Array) -> Array:
    """On the pixels that `prior` has not seen: its squared error, the best linear filter's, and that of the two."""
    hidden, usable = hidden_pixels(sample.counted), usable if sample.valid is None else usable & sample.valid
    positions, seen = np.flatnonzero(hidden & usable), usable & ~hidden
    shares, errors = at(prior, positions).astype(float), np.zeros(3)
    for plane in sample.planes:
        wanted = plane.take(positions).astype(float)
        blurs = np.array([gaussian(plane, tuple(blur / sample.steps), seen).take(positions) for blur in BLURS])
        for index, terms in enumerate(([shares], [blurs, np.ones(len(wanted))], [shares, blurs])):
            errors[index] += _misfit(np.vstack(terms), wanted)
    return errors


def _misfit(terms: Array, wanted: Array) -> float:
    """The squared error that a least-squares fit can be expected to make on new pixels."""
    weights = np.linalg.lstsq(terms @ terms.T, terms @ wanted, rcond=1e-12)[0]
    return float(np.square(weights @ terms - wanted).sum()) / max(len(wanted) - 2 * len(terms), 1)
