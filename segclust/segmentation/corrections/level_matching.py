"""Compare an image's class levels with known ones, and find the gain and offset that lay one set over the other."""

from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from segclust.core.image import Array
from segclust.segmentation.corrections.edge_levels import Edges, Levels

NEAR = (0.05, 0.25)  # the least and the most by which two levels differ and are the same, in steps between levels
FAINT = 0.45  # at a smaller gain, the edges may be only the grain of one class
USUAL_DRIFT = 0.2  # of the gain's logarithm, and of the offset in spans. It decides between matches that fit alike
NO_NOISE = 1e-3  # in spans
MISFIT_WEIGHT = 20
CLOSE_CALL = 0.7  # a difference in cost, or odds of two to one

NO_EVIDENCE = "it shows no two classes whose levels fit the model's, so its gain and offset were left as they are."
TWO_WAYS = "the image lacks a class, and fits the others in two ways. The smaller drift was taken: check the preview."


@dataclass(frozen=True, eq=False)
class Drift:
    """image = gain x fitted images + offset."""

    gain: Array  # (channels,)
    offset: Array  # (channels,)

    @classmethod
    def unchanged(cls, channels: int) -> "Drift":
        return cls(np.ones(channels), np.zeros(channels))

    def described(self) -> dict[str, list[float]]:
        return {"gain": self.gain.tolist(), "offset": self.offset.tolist()}

    def undone(self, edges: Edges) -> Edges:
        values, ground = ((own - self.offset) / self.gain for own in (edges.values, edges.ground))
        return Edges(values, edges.noise / self.gain.mean(), ground)


class LevelMatch(NamedTuple):
    drift: Drift | None = None
    warning: str | None = None


def coincide(shown: Levels, known: Levels) -> Array:
    """(shown, known): whether the two levels are the same in every channel."""
    spreads = np.hypot(shown.spreads[:, None], known.spreads)
    tolerance = np.clip(3 * spreads, *np.multiply(NEAR, known.step))
    return (np.abs(shown.means[:, None] - known.means) <= tolerance).all(axis=2)


def has_moved(shown: Levels, known: Levels) -> bool:
    """Whether the image has no known level, neither at its edges nor as its ground."""
    stays = [bool(row.any()) for row in coincide(shown, known)]
    if _is_rescaled(shown, known):
        return not (stays[0] and stays[-1])
    return not (any(stays) or _has_known_ground(shown, known))


def _has_known_ground(shown: Levels, known: Levels) -> bool:
    gaps = np.abs(shown.ground - np.vstack([known.ground, known.means]))
    return bool((gaps <= NEAR[0] * known.step).all(axis=1).any())


def _is_rescaled(shown: Levels, known: Levels) -> bool:
    """Whether contrast and noise have changed by one large factor. That shows a gain even where the ground is black."""
    gain, noise = np.log([shown.span / known.span, noise_ratio(shown, known)])
    return bool(_have_noise(shown, known) and abs(gain) > np.log(1.7) and abs(noise - gain) < 0.3 * abs(gain))


def _have_noise(*levels: Levels) -> bool:
    """A clipped class has none, so it says nothing of the gain."""
    return all(own.noise.min() > 2 * NO_NOISE * own.span for own in levels)


def noise_ratio(shown: Levels, known: Levels) -> float:
    """The ratio of the quietest levels' noise, since a bright or thin class adds noise and curvature of its own."""
    own, usual = (float(levels.noise.min()) + NO_NOISE * levels.span for levels in (shown, known))
    return own / usual


def match_levels(edges: Edges, known: Levels) -> LevelMatch:
    """Try every two of the image's levels as every two known ones, and refine the likeliest, as RANSAC does."""
    shown = edges.levels()
    pairs = [*combinations(shown.means, 2), tuple(edges.levels(most=2).means)]
    lines = (_line(np.array(usual), np.array(own)) for own, usual in product(pairs, combinations(known.means, 2)))
    drifts = [line for line in lines if line]
    if coincide(shown, known).any():
        drifts.append(Drift.unchanged(known.means.shape[1]))
    if not drifts:
        return LevelMatch(warning=NO_EVIDENCE)
    costs = np.array([_cost(drift, edges, shown, known) for drift in drifts])
    order = costs.argsort(kind="stable")
    classes = _nearest(drifts[order[0]], edges, known)[0]
    best = _refined(drifts[order[0]], edges, known)
    if best is None or (best.gain.mean() < FAINT and _is_grain(shown, known, best)):
        return LevelMatch(warning=NO_EVIDENCE)
    rivals = (drifts[index] for index in order[1:] if costs[index] < costs.min() + CLOSE_CALL)
    is_doubtful = any(np.mean(_nearest(rival, edges, known)[0] != classes) > 0.4 for rival in rivals)
    return LevelMatch(best, TWO_WAYS if is_doubtful else None)


def _is_grain(shown: Levels, known: Levels, drift: Drift) -> bool:
    """Whether faint edges are those of one class's grain. A true loss of light lowers the noise too, by its root."""
    if _have_noise(shown, known) and noise_ratio(shown, known) > 1.3 * np.sqrt(drift.gain.mean()):
        return True
    return _has_known_ground(shown, known) and not _is_rescaled(shown, known)


def _line(usual: Array, own: Array) -> Drift | None:
    """Least squares for own = gain x usual + offset, over (levels, channels). None if the colours are too unlike.

    A channel in which the levels hardly differ takes the gain of the others (ridge regression).
    """
    unit = np.ptp(usual, axis=0).max() or 1  # keeps the squares finite
    x, y = (usual - usual.mean(axis=0)) / unit, (own - own.mean(axis=0)) / unit
    products, squares = (x * y).sum(axis=0), np.square(x).sum(axis=0)
    if products.sum() <= 0:
        return None
    common, ridge = products.sum() / squares.sum(), 0.01 * squares.max()
    gain = (products + ridge * common) / (squares + ridge)
    is_plausible = ((gain > common / 3) & (gain < 3 * common)).all()
    return Drift(gain, own.mean(axis=0) - gain * usual.mean(axis=0)) if is_plausible else None


def _nearest(drift: Drift, edges: Edges, known: Levels) -> tuple[Array, Array]:
    """For each side, the known level that the drift puts nearest in brightness, and how far that is."""
    expected = (drift.gain * known.means + drift.offset).mean(axis=1)
    distances = np.abs(edges.brightness[..., None] - expected)
    return distances.argmin(axis=2), distances.min(axis=2)


def _cost(drift: Drift, edges: Edges, shown: Levels, known: Levels) -> float:
    """Minus the log of the posterior, with Student's long tails: a change from 8 bits to 16 is rare but possible."""
    width = max(shown.spreads.mean(), NEAR[0] * shown.span)
    misfit = np.log1p(np.minimum(_nearest(drift, edges, known)[1] / width, 5) ** 2 / 4).mean()
    gain, middle = drift.gain.mean(), known.means.mean(axis=0)
    offset = np.abs(drift.offset).mean() / (known.span * max(gain, 1))
    shift = np.abs(drift.gain * middle + drift.offset - middle).mean() / known.span
    # Most often there is a gain alone. Otherwise it more often acts about zero than about the middle of the range.
    placement = min(_surprise(5 * offset), _surprise(offset) + 1, _surprise(shift) + 2)
    noise = np.log(noise_ratio(shown, known) / gain) / 2
    scaling = _surprise(np.log(gain)) + _surprise(noise) + _surprise(2 * np.log(drift.gain).std())
    return float(MISFIT_WEIGHT * misfit + placement + scaling)


def _surprise(change: float) -> float:
    return float(2.5 * np.log1p((change / USUAL_DRIFT) ** 2 / 4))


def _refined(drift: Drift, edges: Edges, known: Levels) -> Drift | None:
    """Fitted again to the median of the sides that each level has drawn. None unless two levels have some."""
    classes = _nearest(drift, edges, known)[0]
    present = np.flatnonzero(np.bincount(classes.ravel()) > 0.1 * classes.size)
    if len(present) < 2:
        return None
    return _line(known.means[present], np.array([np.median(edges.values[classes == own], axis=0) for own in present]))
