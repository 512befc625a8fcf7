"""The confidence interval of a mean."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev


def mean_interval(values: Sequence[float]) -> tuple[float, tuple[float, float] | None]:
    """The mean, and its 95% interval by Student's t. There is none for a single value, or an infinite one."""
    from scipy.special import stdtrit

    mean = fmean(values)
    if len(values) < 2 or not math.isfinite(mean):
        return mean, None
    reach = float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
    return mean, (mean - reach, mean + reach)
