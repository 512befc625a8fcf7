"""An image's phases as a mixture of Gaussians, and the gain and offset that lay them over another image's values.

The shares of the phases are free in that match, so it does not take a change of composition for a drift.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from segclust.clustering.kmeans import nearest
from segclust.core.image import Array

NARROWEST = 0.01  # spread of a phase, in spans; keeps a noise-free image from having infinite likelihood
MOST_STRAYS = 0.5  # share of the values that may belong to no phase: borders, dust
START_SPREAD = 0.03  # wide enough to catch a peak that the start has missed
LEEWAY = 1.5  # factor by which one phase's spread may change more than the others'
START_SHARE = 0.8  # of all phases together
TRIAL_STEPS, MOST_STEPS, SETTLED = 30, 300, 1e-5
FINALISTS = 24  # starts that are followed up
TAILS = (0.02, 0.15)  # the darkest and the brightest phase are sought in these shares of the values
# How far a detector usually drifts. These decide only between matches that fit about equally well.
USUAL_GAIN = 0.2  # as a logarithm
USUAL_OFFSET = 0.2  # in spans
USUAL_NOISE = 0.25  # logarithm of the change in noise that the gain does not explain
FREEDOM = 8
MIDDLE_PIVOT_COST = 1.0  # nats; a gain more often acts about zero than about the middle of the range
EVIDENCE = 50  # values that an image counts as: real phases are not Gaussian, so more would only fit their shapes
CLOSE_CALL = 0.7  # nats, or odds of two to one


@dataclass(frozen=True, eq=False)
class Phases:
    means: Array  # (phases, channels) in the file's units
    spreads: Array  # (phases, channels) standard deviations

    @property
    def span(self) -> float:
        return float(np.ptp(self.means, axis=0).max() or self.spreads.max())

    @property
    def separation(self) -> float:
        """The distance between the two closest phases, in their own spreads."""
        pairs = combinations(zip(self.means, self.spreads, strict=True), 2)
        return min((float(np.linalg.norm((a - b) / np.hypot(s, t))) for (a, s), (b, t) in pairs), default=0.0)


@dataclass(frozen=True, eq=False)
class Drift:
    """image = gain x reference + offset."""

    gain: Array  # (channels,)
    offset: Array  # (channels,)
    doubtful: bool = False  # another match, which names the phases otherwise, fits nearly as well


class _Values:
    """A sample, centred and scaled, with the expectation step for several mixtures at once."""

    def __init__(self, values: Array, means: Array, span: float) -> None:
        self.origin, self.span = means.mean(axis=0), span
        self.scaled = np.clip(self.scale(values), -1e3, 1e3)
        self._powers = np.hstack([np.ones((len(values), 1)), self.scaled, self.scaled**2])
        low, high = np.quantile(self.scaled, [0.01, 0.99], axis=0)
        self._strays = np.full(len(values), -np.log(np.maximum(high - low, 0.2)).sum())  # spread evenly

    def scale(self, values: Array) -> Array:
        return (values - self.origin) / self.span

    def expect(self, means: Array, variances: Array, shares: Array) -> tuple[Array, Array, Array, Array]:
        """Each phase's share, mean and variance of the values, and each mixture's mean log-likelihood.

        `means` and `variances` are (mixtures, phases, channels); `shares` is (mixtures, phases, 1).
        """
        strays = np.clip(1 - shares.sum(axis=1, keepdims=True), 1e-3, MOST_STRAYS)
        shares = shares * (1 - strays) / shares.sum(axis=1, keepdims=True)
        logs = np.concatenate([self._log_density(means, variances) + np.log(shares), self._strays + np.log(strays)], 1)
        top = logs.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(logs - top, -60))
        total = odds.sum(axis=1, keepdims=True)
        sums = (odds[:, :-1] / total) @ self._powers
        first, second = np.split(sums[..., 1:] / sums[..., :1], 2, axis=-1)
        return sums[..., :1] / len(self.scaled), first, second - first**2, (top + np.log(total)).mean(axis=(1, 2))

    def _log_density(self, means: Array, variances: Array) -> Array:
        constant = (means**2 / variances + np.log(variances)).sum(axis=-1, keepdims=True)
        return -0.5 * np.concatenate([constant, -2 * means / variances, 1 / variances], axis=-1) @ self._powers.T


def fit_phases(values: Array, centres: Array) -> Phases:
    """The phases of (n, channels) `values`, one near each of `centres`."""
    span = float(np.ptp(centres, axis=0).max() or np.ptp(values) or np.abs(centres).max() or 1)
    sample = _Values(values, centres, span)
    start = sample.scale(centres)
    usual = np.median((sample.scaled - start[nearest(sample.scaled.T, start)]) ** 2, axis=0) * 2 + NARROWEST**2
    means, variances = start[None], np.broadcast_to(usual, start.shape)[None]
    shares = np.full((1, len(start), 1), START_SHARE / len(start))
    for _ in range(MOST_STEPS):
        before = means
        shares, means, variances, _ = sample.expect(means, variances, shares)
        trust = shares / (shares + 2 / len(values))  # a phase that the sample missed stays at its centre
        means = trust * means + (1 - trust) * start
        variances = np.maximum(trust * variances + (1 - trust) * usual, NARROWEST**2)
        if np.abs(means - before).max() < SETTLED:
            break
    return Phases(means[0] * span + sample.origin, np.sqrt(variances[0]) * span)


class _Matches(NamedTuple):
    """Rival matches, one along the first axis of each array, in the sample's scaled units."""

    gain: Array  # (matches, 1, channels)
    shift: Array  # (matches, 1, channels) of the middle of the range
    noise: Array  # (matches, 1, channels) the image's spreads over the phases' own
    widths: Array  # (matches, phases, channels) variances in the image
    shares: Array  # (matches, phases, 1)
    fit: Array  # (matches,) mean log-likelihood


def match(values: Array, phases: Phases) -> Drift:
    """The most probable drift of (n, channels) `values` from `phases`, any of which may be absent."""
    sample = _Values(values, phases.means, phases.span)
    means, variances = sample.scale(phases.means), (phases.spreads / phases.span) ** 2
    zero = sample.scale(np.zeros(1))
    gain, shift = _starts(sample.scaled, means)
    likeliest = np.argsort(_surprise(gain, shift, gain, zero), kind="stable")[:FINALISTS]
    gain, shift = gain[likeliest], shift[likeliest]
    widths = np.maximum(2 * gain**2 * variances, START_SPREAD**2)
    shares = np.full((len(gain), len(means), 1), START_SHARE / len(means))
    rivals = _Matches(gain, shift, gain, widths, shares, np.zeros(len(gain)))
    for _ in range(TRIAL_STEPS):
        rivals = _improved(rivals, sample, means, variances)
    cost = _surprise(rivals.gain, rivals.shift, rivals.noise, zero) - EVIDENCE * rivals.fit / values.shape[1]
    best = _Matches(*(part[[cost.argmin()]] for part in rivals))
    otherwise = np.abs(rivals.shares - best.shares).sum(axis=(1, 2)) > 0.5
    for _ in range(MOST_STEPS):
        before, best = best, _improved(best, sample, means, variances)
        if np.abs([best.gain - before.gain, best.shift - before.shift]).max() < SETTLED * best.gain.max():
            break
    offset = best.shift[0, 0] * phases.span + (1 - best.gain[0, 0]) * sample.origin
    return Drift(best.gain[0, 0], offset, bool((cost[otherwise] < cost.min() + CLOSE_CALL).any()))


def _improved(old: _Matches, sample: _Values, means: Array, variances: Array) -> _Matches:
    """One step of expectation and maximisation."""
    shares, found, scatter, fit = sample.expect(old.gain * means + old.shift, old.widths, old.shares)
    likely_gain = np.sqrt(old.gain.mean(axis=-1, keepdims=True) * old.noise)
    gain, shift = _line(means, found, shares * old.gain**2 / old.widths, likely_gain)
    ratios = np.log(np.maximum(scatter + (found - gain * means - shift) ** 2, NARROWEST**2) / variances) / 2
    noise = np.exp((shares * ratios).sum(axis=1, keepdims=True) / shares.sum(axis=1, keepdims=True))
    widths = variances * np.clip(np.exp(ratios), noise / LEEWAY, noise * LEEWAY) ** 2
    return _Matches(gain, shift, noise, widths, shares, fit)


def _starts(values: Array, means: Array) -> tuple[Array, Array]:
    """Gains and shifts, (starts, 1, channels): no drift; one phase alone; each pair as the two ends of the values."""
    starts = [(1.0, 0 * means[0])] + [(1.0, np.median(values, axis=0) - mean) for mean in means]
    for one, other in combinations(means[:FINALISTS], 2):
        ordered = values[np.argsort(values @ (other - one))]
        for tail in TAILS:
            low, high = (np.median(end[: int(tail * len(values)) + 1], axis=0) for end in (ordered, ordered[::-1]))
            if (high - low) @ (other - one) > 0:
                gain = float(np.linalg.norm(high - low) / np.linalg.norm(other - one))
                starts.append((gain, (low + high - gain * (one + other)) / 2))
    gains, shifts = (np.array(part) for part in zip(*starts, strict=True))
    return gains[:, None, None] * np.ones(values.shape[1]), shifts[:, None]


def _line(means: Array, found: Array, weights: Array, fallback: Array) -> tuple[Array, Array]:
    """Weighted least squares for found = gain x means + shift. Where one phase is all there is, gain is `fallback`."""
    total = weights.sum(axis=1, keepdims=True)
    x, y = ((weights * points).sum(axis=1, keepdims=True) / total for points in (means, found))
    pull = 1 / (EVIDENCE * USUAL_GAIN**2)
    slope = (weights * (means - x) * (found - y)).sum(axis=1, keepdims=True) + pull * fallback
    gain = np.maximum(slope / ((weights * (means - x) ** 2).sum(axis=1, keepdims=True) + pull), 1e-3)
    return gain, y - gain * x


def _surprise(gain: Array, shift: Array, noise: Array, zero: Array) -> Array:
    """Minus the log prior of each drift. `shift` is how far the middle of the range moves."""
    about_zero = _rarity((shift + (gain - 1) * zero) / (USUAL_OFFSET * np.maximum(gain, 1)))
    about_middle = _rarity(shift / USUAL_OFFSET) + MIDDLE_PIVOT_COST
    rest = _rarity(np.log(gain) / USUAL_GAIN) + _rarity(np.log(noise / gain) / USUAL_NOISE)
    apart = 2 * (
        np.log(gain).var(axis=(1, 2)) / USUAL_GAIN**2 + (shift / np.maximum(gain, 1)).var(axis=(1, 2)) / USUAL_OFFSET**2
    )
    return (np.minimum(about_zero, about_middle) + rest).mean(axis=(1, 2)) + apart  # channels tend to drift together


def _rarity(z: Array) -> Array:
    """Minus the log of Student's density: a huge change, as from 8 bits to 16, is rare but not impossible."""
    return (FREEDOM + 1) / 2 * np.log1p(z**2 / FREEDOM)
