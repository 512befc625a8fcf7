"""The default kernel width is the data's variance, unless that draws two centres together."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps

from segclust.clustering.distance import separations
from segclust.clustering.validity import run_together
from segclust.core.image import Array
from segclust.segmentation.engine import Fit, Job

MERGED = 1 / 3  # the gap between the closest centres, as a share of that at the start
WIDER, NEARLY_EUCLIDEAN = (2, 4), 32  # times sigma


def keeping_centres_apart(fit: Callable[[Job], Fit]) -> Callable[[Job], Fit]:
    """Widen a default sigma until the closest centres are at least half as far apart as the Euclidean twin's.

    A kernel distance is at most 1, so a centre gains little by staying with a small or scattered class, and drifts
    into a dense one.
    """

    @wraps(fit)
    def guarded(job: Job) -> Fit:
        found = fit(job)
        if not job.method.kernel or job.parameters["sigma"] or len(found.centres) == 1:
            return found
        gap, variance = _gap(found.centres), job.scale.variance
        if gap >= MERGED * _gap(found.levels[0]["start"]) and not run_together(found.centres, variance):
            return found

        def widened(factor: float) -> Fit:
            return fit(replace(job, parameters={**job.parameters, "sigma": factor * found.parameters["sigma"]}))

        twin = widened(NEARLY_EUCLIDEAN)
        if 2 * gap >= (apart := _gap(twin.centres)) or run_together(twin.centres, variance):
            return found
        return next((wider for wider in map(widened, WIDER) if 2 * _gap(wider.centres) >= apart), twin)

    return guarded


def _gap(centres: Array) -> float:
    return float(separations(centres).min()) ** 0.5
