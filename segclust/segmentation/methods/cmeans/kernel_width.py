"""The default kernel width is the data's variance, unless that draws two centres together."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps

from segclust.clustering.distance import separations
from segclust.segmentation.engine import Fit, Job

SUSPECT_GAP = 0.5  # standard deviations over the count; an even ramp leaves 3.5
WIDER, NEARLY_EUCLIDEAN = (2, 4), 32  # times sigma


def keeping_centres_apart(fit: Callable[[Job], Fit]) -> Callable[[Job], Fit]:
    """Widen a default sigma until the closest centres are at least half as far apart as the Euclidean twin's.

    A kernel distance is at most 1, so far classes all claim a share of each pixel, and many of them blur the fit.
    """

    @wraps(fit)
    def guarded(job: Job) -> Fit:
        found = fit(job)
        suspect = SUSPECT_GAP * job.scale.variance**0.5 / len(found.centres)
        if not job.method.kernel or job.parameters["sigma"] or _gap(found) >= suspect:
            return found

        def widened(factor: float) -> Fit:
            return fit(replace(job, parameters={**job.parameters, "sigma": factor * found.parameters["sigma"]}))

        twin = widened(NEARLY_EUCLIDEAN)
        if _gap(twin) < max(suspect, 2 * _gap(found)):
            return found
        return next((wider for wider in map(widened, WIDER) if 2 * _gap(wider) >= _gap(twin)), twin)

    return guarded


def _gap(found: Fit) -> float:
    return float(separations(found.centres).min()) ** 0.5
