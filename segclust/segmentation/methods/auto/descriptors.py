"""What the score knows of a candidate: figures without a unit, of its classes, its borders and the whole image."""

import numpy as np

from segclust.core.image import Array
from segclust.segmentation.methods.auto.candidates import Candidates
from segclust.segmentation.methods.auto.cuts import BINS, CUTS, MIDDLES, cumulative
from segclust.segmentation.methods.auto.views import VIEWS, Viewer

BAND = 0.15  # of the gap between two classes: how near to a threshold or a mean a value must be to count as there
TINY = 1e-9


def describe(candidates: Candidates, image: Array) -> Array:
    """(candidates, descriptors) float32, which end with those of the `image` and with what each is."""
    viewer, histograms = candidates.viewer, candidates.histograms
    per_point, image_edges = _point_attributes(viewer)
    mass = histograms.mass
    sums = [mass, mass * MIDDLES, mass * MIDDLES**2, histograms.flat_mass, histograms.summed(histograms.ranges)]
    running = cumulative(np.array([*sums, *map(histograms.summed, per_point)])).reshape(len(sums) + len(per_point), -1)

    # One entry for each class of each candidate, and one for each border between two classes.
    owner, rank = np.nonzero(np.arange(candidates.edges.shape[1] - 1) < candidates.count[:, None])
    starts = np.flatnonzero(rank == 0)
    origin = candidates.plane[owner] * (BINS + 1)
    lower, upper = origin + candidates.edges[owner, rank], origin + candidates.edges[owner, rank + 1]
    totals = running.take(upper, axis=1) - running.take(lower, axis=1)
    share = np.maximum(totals[0], TINY)
    mean, square, flat, ranges, *attributes = totals[1:] / share
    variance = np.maximum(square - mean**2, 0) + 1 / BINS**2 / 12
    above = np.flatnonzero(rank > 0)  # the class above each border
    below = above - 1
    gap = np.maximum(mean[above] - mean[below], 1 / BINS)
    nearest = np.ones(len(share))
    nearest[above] = gap
    nearest[below] = np.minimum(nearest[below], gap)

    def mass_near(middle: Array, reach: Array, start: Array, sums: Array = running[0]) -> Array:
        bins = np.clip(np.rint([middle - np.maximum(reach, 0.51), middle + np.maximum(reach, 0.51)]), 0, BINS)
        low, high = sums.take(bins.astype(np.intp) + start)
        return high - low

    peak = mass_near(BINS * mean, BAND * BINS * nearest, origin)
    borders = histograms.borders.ravel()
    whole = running.take(origin + BINS, axis=1)
    of_classes = _log(
        [
            share,
            np.sqrt(variance) / nearest + 0.01,
            ranges / nearest + 0.01,
            flat / whole[3] + 0.01,
            peak / share + 0.01,
            (borders.take(lower) + borders.take(upper)) / share + 0.003,
        ]
    )

    at, threshold, start = lower[above], candidates.edges[owner[above], rank[above]], origin[above]
    reach, smaller = BAND * BINS * gap, np.minimum(share[above], share[below])
    valley = mass_near(threshold, reach, start)
    length = borders.take(at) + TINY
    contrast = histograms.border_contrast.ravel()
    steepness = contrast.take(at) / length
    towards_smaller = np.where(share[above] < share[below], 1, -1)
    inward, outward = (
        start + np.clip(np.rint(threshold + side * towards_smaller * np.maximum(reach, 1)), 0, BINS).astype(np.intp)
        for side in (1, -1)
    )
    longer = (borders.take([inward, outward]) + 0.1 * length) / length
    steeper = (contrast.take([inward, outward]) + 0.1 * contrast.take(at) + TINY) / (
        longer * (contrast.take(at) + TINY)
    )
    bends = mass_near(threshold, reach, start, cumulative(histograms.summed(histograms.bends)).ravel())
    of_borders = np.vstack(
        [
            _log(
                [
                    valley / smaller + 0.003,
                    (valley + 0.003 * smaller) / (np.minimum(peak[above], peak[below]) + 0.01 * smaller),
                    gap**2 / (variance[above] + variance[below]),
                    steepness / gap + 0.01,
                    steepness / (whole[4, above] + TINY) + 0.1,
                    histograms.crossing(np.abs(histograms.bends)).take(at) / (contrast.take(at) + TINY) + 0.03,
                    histograms.crossing(image_edges).take(at) / length + 0.1,
                    *longer,
                    *(steeper + 0.05),
                ]
            ),
            towards_smaller * ((threshold / BINS - mean[below]) / gap - 0.5),
            np.clip(towards_smaller * bends / (valley * steepness + TINY), -1.5, 1.5),
        ]
    )

    def total(values: Array) -> Array:
        return np.add.reduceat(values, starts, axis=-1)

    by_share = np.lexsort((share, owner))
    rarest, commonest = by_share[starts], by_share[starts + candidates.count - 1]
    extremes = np.vstack(
        [each.reduceat(of_borders, starts - np.arange(len(starts)), 1) for each in (np.minimum, np.maximum)]
    )
    within = total(share * variance)
    between = total(share * np.square(mean - whole[1]))
    means = np.array(attributes)
    explained = total(share * np.square(means))
    planes = candidates.planes
    spans = histograms.span * [plane.centres is None for plane in planes]
    own = np.vstack(
        [
            of_classes[:, rarest],
            of_classes[:, commonest],
            np.maximum.reduceat(of_classes[1:], starts, 1),
            extremes,
            _log([within / (within + between) + 1e-3, *(1.003 - np.minimum(explained[:3], 1))]),
            np.sqrt([*explained[:3], explained[3:].sum(0)]),
            np.arcsinh(means[:2, rarest] - means[:2, commonest]),
            np.arcsinh(np.abs(means[2, rarest] - means[2, commonest])),
            2 * rank[rarest] / (candidates.count - 1) - 1,
            rank[commonest] % (candidates.count - 1) > 0,
            _log([spans[candidates.plane] * np.minimum.reduceat(nearest, starts) + 0.01]),
            _log([candidates.count, np.array([plane.blur for plane in planes])[candidates.plane] + 0.4]),
            -total(share * np.log(share)),
            _best_finer(extremes, candidates.count, of_classes[0, rarest]),
        ]
    ).T
    context = np.r_[image, candidates.count_given, _best_of(extremes, own[:, 0])]
    views = np.array([list(VIEWS).index(plane.view) for plane in planes])[candidates.plane]
    names = np.hstack([np.eye(len(VIEWS))[views], np.eye(len(CUTS))[candidates.cut]])
    return np.hstack([own, np.broadcast_to(context, (len(own), len(context))), names], dtype=np.float32)


def _log(rows: list[Array]) -> Array:
    return np.log(np.maximum(np.array(rows, np.float32), np.float32(TINY)))


def _best_of(extremes: Array, log_share: Array) -> Array:
    """The best borders that any candidate has, and any without a tiny class: they show how plain the image is."""
    least, most = np.split(extremes, 2)
    sizeable = log_share >= min(np.log(0.02), log_share.max())
    return np.array(
        [[most[1, rows].min(), least[2, rows].max(), least[4, rows].max()] for rows in (slice(None), sizeable)]
    ).ravel()


def _best_finer(extremes: Array, counts: Array, log_share: Array) -> Array:
    """For each candidate, the best borders of any with more classes, none of them tiny: such a one may outdo it."""
    least, most = np.split(extremes, 2)
    best = np.zeros((2, counts.max() + 2))
    sizeable = log_share >= np.log(0.005)
    for row, merits in zip(best, (-most[1], least[2]), strict=True):
        np.maximum.at(row, counts[sizeable], merits[sizeable])
    return np.maximum.accumulate(best[:, ::-1], 1)[:, ::-1][:, counts + 1]


def _point_attributes(viewer: Viewer) -> tuple[Array, Array]:
    """What classes may explain, standardised: brightness, energy, colour, and place. Then the image's own edges."""
    sample = viewer.sample
    grey = viewer.mixed(1.1)[0][0]
    energy = np.sqrt(np.abs(viewer.mixed(0.6)[0][0] - grey).sum(0) + np.abs(viewer.mixed(2)[0][0, 0] - grey[0]))
    chroma = viewer.mixed(1.1, "chroma", 0)[0][0, 0] if "chroma" in viewer.mixes else 0 * energy
    down, across = (sample.places[-2:] + 0.5) / np.array(sample.shape[-2:])[:, None] - 0.5
    rows = np.array([grey[0], energy, chroma, down, across, down**2 + across**2], float)
    rows -= (rows @ sample.weights)[:, None]
    rows /= np.sqrt(np.square(rows) @ sample.weights)[:, None] + 1e-6
    stencils = sample.blurred(1.1)
    edges = (stencils.max(1) - stencils.min(1)).sum(0)
    return rows, edges / (edges @ sample.weights + TINY)
