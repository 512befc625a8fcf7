"""The doubt of an image that is unlike the rest of its batch, by robust z-scores of a few figures of its report."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, median
from typing import NamedTuple

from segclust.batch.report_file import DOUBTFUL, ReportJson
from segclust.core.number_text import number_text

LEAST_BATCH = 5  # fewer images do not show what is usual
UNUSUAL = 5  # standard deviations at which the doubt is one half
NOTABLE = 0.1  # the doubt at about three standard deviations, from which it is given as a reason
# However alike the others are, these count as one standard deviation: of a share, and of a logarithm.
LEAST_SHARE_SPREAD, LEAST_RELATIVE_SPREAD = 0.03, 0.15


class Statistic(NamedTuple):
    sentence: str  # with a place for the value and one for the batch's
    value: float
    position: float  # on the scale on which images are compared
    least_spread: float
    text: Callable[[float], str] = number_text


def with_batch_doubts(reports: Sequence[ReportJson]) -> list[ReportJson]:
    """A batch is the images that have the same settings, channels and unit."""
    judged, batches = list(reports), defaultdict(list)
    for number, report in enumerate(reports):
        if report["status"] == "ok":
            settings = json.dumps(report["origin"]["settings"], sort_keys=True)
            batches[settings, len(report["centres"][0]), report["unit"]].append(number)
    for numbers in batches.values():
        for number, (doubt, sentence) in zip(numbers, _unlikeness([reports[n] for n in numbers]), strict=True):
            report = reports[number]
            own, reasons = report.get("doubt") or 0, report.get("doubts", [])
            joint = round(1 - (1 - doubt) * (1 - own), 3)
            if sentence and joint >= DOUBTFUL and (doubt >= NOTABLE or own < DOUBTFUL):
                reasons = [sentence, *reasons] if doubt >= min(own, DOUBTFUL) else [*reasons, sentence]
            judged[number] = report | {"doubt": joint, "doubts": reasons}
    return judged


def _unlikeness(batch: Sequence[ReportJson]) -> list[tuple[float, str]]:
    """Rate how unlike the batch each image is, by the figure in which it stands out most."""
    by_sentence: dict[str, dict[int, Statistic]] = defaultdict(dict)
    for number, report in enumerate(batch):
        for statistic in _statistics(report):
            by_sentence[statistic.sentence][number] = statistic
    worst = [(0.0, "")] * len(batch)
    for sentence, statistics in by_sentence.items():
        if len(statistics) < LEAST_BATCH:
            continue
        _, values, positions, least_spreads, _ = zip(*statistics.values(), strict=True)
        usual, middle, spread = median(values), median(positions), max(_deviation(positions), median(least_spreads))
        for number, statistic in statistics.items():
            if spread and (score := abs(statistic.position - middle) / spread) > worst[number][0]:
                reason = sentence.format(statistic.text(statistic.value), statistic.text(usual))
                worst[number] = score, f"Unlike the rest of the batch: {reason}"
    return [(1 - 1 / (1 + min(score / UNUSUAL, 100) ** 4), sentence) for score, sentence in worst]


def _deviation(positions: Sequence[float]) -> float:
    """A normal sample's middle two thirds span two standard deviations. A large group is thus no outlier."""
    ordered, cut = sorted(positions), max(1, len(positions) // 6)
    return (ordered[-1 - cut] - ordered[cut]) / 2


def _statistics(report: ReportJson) -> Iterator[Statistic]:
    def relative(sentence: str, value: float, offset: float = 0) -> Iterator[Statistic]:
        if value + offset > 0:
            yield Statistic(sentence, value, math.log(value + offset), LEAST_RELATIVE_SPREAD)

    classes, levels = report["classes"], [fmean(centre) for centre in report["centres"]]
    for entry in classes:  # among the images with as many classes
        sentence = f"class {entry['label']} of {len(classes)} covers {{}}, where {{}} is usual."
        yield Statistic(sentence, entry["share"], entry["share"], LEAST_SHARE_SPREAD, "{:.1%}".format)
    contrast = max(levels) - min(levels)
    mean = sum(entry["share"] * level for entry, level in zip(classes, levels, strict=True))
    yield Statistic("its mean value is {}, where {} is usual.", mean, mean, LEAST_RELATIVE_SPREAD * contrast)
    yield from relative("its classes span {} in value, where {} is usual.", contrast)
    yield Statistic("it has {} class(es), where {} is usual.", len(classes), min(len(classes), 2), 0.1)
    if objects := report.get("objects"):
        yield from relative("it has {} objects, where {} is usual.", objects["count"] / report["time_points"], 3)
        yield from relative("its objects are {} wide, where {} is usual.", objects.get("median_diameter") or 0)
