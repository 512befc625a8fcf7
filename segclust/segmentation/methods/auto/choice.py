"""Choose what to cluster: which mix of the channels, against which background, at which scale, in how many classes."""

from dataclasses import dataclass, replace
from math import log

import numpy as np

from segclust.clustering.pca import principal_axes
from segclust.clustering.thresholds import likelihood
from segclust.core.image import Array
from segclust.features.colours import MOST_MIXED, chroma, has_haematoxylin, stains
from segclust.features.filters import box
from segclust.features.steps import Linear, Step, TopHat, run_steps
from segclust.features.transforms import logarithm
from segclust.segmentation.methods.auto.candidate import GRAINY, PLAIN, Reading, Width, sigma_of
from segclust.segmentation.methods.auto.multiscale import PIXELS, Survey
from segclust.segmentation.methods.auto.partition import POINTS

BLURS = ((0, 0.5), (0, 0.8), (0, 1.2), (1, 0.8), (1, 1.2), (2, 0.8), (3, 0.8), (4, 0.8))
LEAST_PIXELS = 900  # of a level
SPARE_AXES = 3  # c centres span c - 1 directions, so a few more than that lose little
SPECKLE, SPECKLE_RANGE = 0.12, 4  # the median deviation as a share of the level, over this ratio of levels
HIGHLIGHTS = 0.1  # a smaller class in a speckled image is only its strong reflectors
CLOSE, ALIKE = 0.15, 0.7  # a rival's merit is this close, and its classes less alike than this
UNEQUAL = 3  # the ratio of two channels' ranges from which they are also tried on one scale
STAIN_BONUS, BACKGROUND_HANDICAP = 0.6, 0.2  # of merit
SHADING = 2.0  # merit for each unit by which taking off the background lowers the correlation within classes
BACKGROUND_LEVEL = 3  # its window is 9 of that level's pixels
WIDENING = 0.85  # a blur is worth it if the classes thicken by more than this power of its width
THIN, QUIET = 5, 0.1  # classes of this thickness in pixels need no blur under so little noise
AS_GOOD = 0.3  # of that score: the finest blur that comes this close to the best is taken
SMOOTHNESS, SMOOTHEST = 0.065, 3.0  # a blur of this share of the classes' thickness tidies them, up to so many pixels


@dataclass(frozen=True, eq=False)
class Chooser:
    survey: Survey
    free: bool = True  # the user has not said what to cluster
    blur: float | None = None  # nor at which scale

    def reading(self, count: int) -> Reading | None:
        """None if the image has too few values."""
        views = sorted(self._views(count), key=_handicapped, reverse=True)
        flattened = self._without_background(views[0])
        scaled = [found for each in (views[0], *flattened) if (found := self._scaled(each))]
        if not (best := max(scaled, key=_handicapped, default=None)):
            return None
        chosen, *others = [*flattened, *views] if best.top_hat else [*views, *flattened]
        close = (each for each in others if _handicapped(each) > _handicapped(chosen) - CLOSE and _differ(chosen, each))
        return replace(best, rival=rival) if (rival := next(close, None)) else best

    def finished(self, reading: Reading) -> Reading:
        """With thick classes smoothed, and its borders placed by a larger sample."""
        wanted, blur = min(SMOOTHNESS * reading.thickness, SMOOTHEST), reading.blur
        if self.blur is None and wanted > sigma_of(blur):
            blur = min(self._blurs(reading), key=lambda each: abs(log(sigma_of(each) / wanted)))
        final = replace(reading, blur=blur, pixels=4 * PIXELS)
        # Blurred borders may outweigh a small class, and take its place.
        kept = final.attempt and final.attempt.shares.min() < 2 * reading.partition.shares.min()
        return final if kept else reading

    def _views(self, count: int) -> list[Reading]:
        plain, readings = Reading(self.survey, count), list[Reading]()
        points = plain.sample.points(plain.sample.planes, POINTS)
        if self.free and not self.survey.excerpt.colour and _is_speckled(plain) and _sees_only_highlights(plain):
            plain = replace(plain, view="log", transform=(logarithm(points),))
        if self.survey.channels == 1:
            return [plain]
        points = run_steps(plain.transform, points, None)
        for name, steps in {plain.view: [], **(self._other_views(points, count) if self.free else {})}.items():
            if name == "chroma" and readings and _is_unshaded(readings[0]):
                continue
            variances, axes = principal_axes(run_steps(steps, points, None), count + SPARE_AXES)
            if variances[0] > 1e-9:
                kept = axes[variances > 1e-7 * variances[0]]
                readings.append(
                    _on_one_line(replace(plain, view=name, transform=_then((*plain.transform, *steps), kept)))
                )
        return readings or [plain]

    def _other_views(self, points: Array, count: int) -> dict[str, list[Step]]:
        views = {"chroma": chroma(len(points))} if 3 <= len(points) <= MOST_MIXED else {}
        if self.survey.excerpt.colour and count == 2 and has_haematoxylin(points - self.survey.zero[:, None]):
            views["stain"] = stains(self.survey.zero, 1)
        return views | ({"balanced": [step]} if (step := balancing(points)) else {})

    def _without_background(self, reading: Reading) -> list[Reading]:
        """The better of bright and dark detail, if that beats the reading as it is."""
        factors = self.survey.factors(BACKGROUND_LEVEL)
        if not self.free or len(reading.planes) > 1 or min(self.survey.shape[-2:]) < 16 * factors.max():
            return []
        best = max((replace(reading, top_hat=TopHat(bright, factors)) for bright in (True, False)), key=_handicapped)
        lead = _handicapped(best) - _handicapped(reading)
        if reading.attempt and reading.attempt.distinctness > PLAIN:
            return [best] if lead > 0 else []
        if lead + SHADING * reading.far_correlation <= 0:
            return []
        # Shading adds to the contrast of classes that follow it, but leaves them uneven.
        best = replace(best, bonus=SHADING * (reading.far_correlation - best.far_correlation))
        return [best] if lead + best.bonus > 0 else []

    def _scaled(self, reading: Reading) -> Reading | None:
        """Noise makes borders ragged, and blurring it away shortens them fast. A real border keeps its length."""
        if self.blur is None and reading.attempt and reading.thickness < THIN and _is_quiet(reading):
            sharp = replace(reading, blur=(0, 0.0))  # any blur would thicken the strokes
            return sharp if sharp.attempt else reading
        scores: dict[Reading, float] = {}
        for blur in self._blurs(reading):
            other = reading if blur == reading.blur else replace(reading, blur=blur)
            if not (found := other.attempt):
                break
            fit = min(float(likelihood(found.shares, found.spreads)), 1)
            scores[other] = fit + log(other.thickness) - WIDENING * log(sigma_of(blur))
            if scores[other] < max(scores.values()) - AS_GOOD:
                break
        return next((each for each, score in scores.items() if score >= max(scores.values()) - AS_GOOD), None)

    def _blurs(self, reading: Reading) -> list[Width]:
        if self.blur is not None:
            level = min(max(int(self.blur).bit_length() - 1, 0), BACKGROUND_LEVEL if reading.top_hat else 4)
            return [(level, self.blur / 2**level)]
        fitting = (blur for blur in BLURS if not blur[0] or self.survey.size(blur[0]) >= LEAST_PIXELS)
        return [blur for blur in fitting if not reading.top_hat or blur[0] < BACKGROUND_LEVEL - 1]


def _is_quiet(reading: Reading) -> bool:
    """Whether adjacent pixels differ little beside the classes' contrast, and not as counts of a few photons do."""
    planes, sample = reading.unblurred, reading.sample
    steps = np.linalg.norm(sample.points(np.diff(planes, append=planes[..., -1:]), POINTS), axis=0)
    is_smooth = np.square(steps).mean() < 1.4 * sample.points(planes, POINTS).var(1).sum()  # white noise gives 2
    return bool(is_smooth and np.median(steps) < QUIET * reading.partition.contrast)


def _is_unshaded(reading: Reading) -> bool:
    return bool(reading.attempt and reading.attempt.distinctness > PLAIN and reading.far_correlation < GRAINY)


def _sees_only_highlights(reading: Reading) -> bool:
    two = replace(reading, count=2).attempt
    return bool(two and (two.by_ratio or two.shares.min() < HIGHLIGHTS))


def _is_speckled(reading: Reading) -> bool:
    """Whether noise is a fixed and large share of the value, as in radar. Only ratios then mean anything."""
    sample = reading.sample
    level = box(sample.planes[0], 5, sample.valid)
    levels, offsets = sample.points(np.array([level, np.abs(sample.planes[0] - level)]), POINTS)
    fifths = levels.argsort()[: len(levels) // 5 * 5].reshape(5, -1)[[0, -1]]
    (dark, bright), noise = np.median(levels[fifths], axis=1), np.median(offsets[fifths], axis=1)
    return bool(bright > SPECKLE_RANGE * dark > 0 and (noise / [dark, bright]).min() > SPECKLE)


def balancing(points: Array) -> Linear | None:
    """What gives the channels of (channels, n) points one range, if theirs are far from that."""
    ranges = np.ptp(np.sort(points)[:, [len(points[0]) // 500, -1 - len(points[0]) // 500]], axis=1)
    if ranges.max() <= UNEQUAL * ranges.min() or len(points) > MOST_MIXED:
        return None
    return Linear.of(np.diag(ranges.max() / np.where(ranges > 0, ranges, np.inf)))


def _handicapped(reading: Reading) -> float:
    bonus = reading.bonus + STAIN_BONUS * (reading.view == "stain") - BACKGROUND_HANDICAP * bool(reading.top_hat)
    return reading.merit + bonus


def _differ(one: Reading, other: Reading) -> bool:
    """Whether a class of one reading is far from any of another of the same sample, by Dice's score."""
    pairs = one.sample.points((one.classes.astype(np.intp) * one.count + other.classes)[None], POINTS)[0]
    shared = np.bincount(pairs, minlength=one.count**2).reshape(one.count, -1)
    return bool((2 * shared / np.maximum(shared.sum(0) + shared.sum(1)[:, None], 1)).max(1).min() < ALIKE)


def _on_one_line(reading: Reading) -> Reading:
    """Two classes differ in one direction only, along which a threshold can be placed with more care."""
    if reading.count > 2 or len(reading.planes) == 1 or not reading.attempt:
        return reading
    line = np.diff(reading.partition.centres, axis=0)
    return replace(reading, transform=_then(reading.transform, line / np.copysign(np.linalg.norm(line), line[0, 0])))


def _then(steps: tuple[Step, ...], matrix: Array) -> tuple[Step, ...]:
    if steps and isinstance(last := steps[-1], Linear):
        return (*steps[:-1], Linear.of(matrix @ last.matrix))
    return (*steps, Linear.of(matrix))
