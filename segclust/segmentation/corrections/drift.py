"""Undo a change in an image's gain and offset, so that one model serves images of different exposure.

The only evidence is the levels of the classes that an image shows (see `edge_levels`), which their shares cannot move.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, compress, product
from typing import Literal, NamedTuple

import numpy as np

from segclust.core.image import Array, Block, Image, View, Window
from segclust.core.sampling import spread
from segclust.segmentation.corrections.edge_levels import Edges, Levels, find_edges

MOST_IMAGES = 16  # from which a calibration is made
VARYING = 0.25  # if this share of them has another exposure, every image is matched
NEAR = (0.05, 0.25)  # the least and the most by which two levels differ and are the same, in steps between levels
FAINT = 0.45  # at a smaller gain, the edges may be only the grain of one class
GRAIN = 0.2  # an image with less of the clearest one's contrast, and more of its noise, shows only one class
USUAL_DRIFT = 0.2  # of the gain's logarithm, and of the offset in spans. It decides between matches that fit alike
NO_NOISE = 1e-3  # in spans
MISFIT_WEIGHT = 20
CLOSE_CALL = 0.7  # a difference in cost, or odds of two to one

NO_EVIDENCE = "it shows no two classes whose levels fit the model's, so its gain and offset were left as they are."
TWO_WAYS = "the image lacks a class, and fits the others in two ways. The smaller drift was taken: check the preview."
NOT_MATCHED = "none of its classes has the level that the model knows. If its exposure differs, give --normalize."


@dataclass(frozen=True, eq=False)
class Calibration:
    """The exposure of the images that a model was fitted to."""

    levels: Levels
    # When an image is matched without --normalize: never, if none of its levels is a known one, or always.
    follow: Literal["never", "moved", "always"]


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


class Match(NamedTuple):
    drift: Drift | None = None
    warning: str | None = None


class DriftCorrected(View):
    """An image with a drift undone, in the units of the fitted images."""

    def __init__(self, source: Image, drift: Drift) -> None:
        super().__init__(source)
        self.drift = drift
        self.dtype = np.result_type(source.dtype, np.float32)

    def read(self, window: Window) -> Block:
        block = self.source.read(window)
        with np.errstate(invalid="ignore", over="ignore"):  # invalid pixels may hold anything
            values = block.values - self.drift.offset.astype(self.dtype)
            values /= self.drift.gain.astype(self.dtype)
        return Block(values, block.valid)


def find_drift(image: Image, calibration: Calibration | None, normalize: bool | None = None) -> Match:
    """The drift to undo, if any. `normalize` asks for a match or forbids it; None leaves that to the calibration."""
    follow = {True: "always", False: "never", None: calibration.follow if calibration else "never"}[normalize]
    if follow == "never":
        return Match()
    edges = find_edges(image)
    if calibration is None or edges is None:
        return Match(warning=NO_EVIDENCE if follow == "always" else None)
    if follow == "always":
        return _match(edges, calibration.levels)
    if not _has_moved(edges.levels(), calibration.levels):
        return Match()
    match = _match(edges, calibration.levels)
    return Match(warning=NOT_MATCHED) if match.warning == TWO_WAYS else match


def fit_calibration(images: Sequence[Image], clusters: int | None, normalize: bool | None = None) -> Calibration | None:
    """The class levels that the images share, at their median exposure. None if no image shows two classes."""
    found = [edges for index in spread(len(images), MOST_IMAGES) if (edges := find_edges(images[index]))]
    if not found:
        return None
    shown = [edges.levels(clusters) for edges in found]
    clearest = max(shown, key=lambda own: own.span / (own.noise.mean() + NO_NOISE * own.span))
    is_faint = [own.span / clearest.span < GRAIN < _noise_ratio(own, clearest) for own in shown]
    kept = [not faint or _has_moved(own, clearest) for own, faint in zip(shown, is_faint, strict=True)]
    found, shown = list(compress(found, kept)), list(compress(shown, kept))
    pooled = Edges.pooled(found).levels(clusters)
    if clusters and len(pooled.means) > 2 and all(_coincide(own, pooled).any(axis=1).all() for own in shown):
        levels = pooled  # all levels together are no more than the classes that were asked for
    else:
        levels = _most_complete(shown)
        for _ in range(2):  # an image that shares one level with these adds its others
            steady = [edges for edges, own in zip(found, shown, strict=True) if not _has_moved(own, levels)]
            levels = Edges.pooled(steady).levels(clusters) if steady else levels
    moved = [edges for edges, own in zip(found, shown, strict=True) if _has_moved(own, levels)]
    varies = sum(_match(edges, levels).drift is not None for edges in moved) >= VARYING * len(found)
    if normalize or (varies and normalize is None):
        levels = _aligned(found, _most_complete(shown if varies else [*shown, levels]), clusters)
    if normalize is False:
        return Calibration(levels, "never")
    if varies:
        return Calibration(levels, "always")
    unseen = (clusters or 0) - len(levels.means)
    return Calibration(levels, "moved" if unseen < 2 else "never")  # two unseen classes could give two new levels


def _most_complete(shown: Sequence[Levels]) -> Levels:
    """Of those with the most levels, the one of median brightness."""
    most = max(len(own.means) for own in shown)
    complete = sorted((own for own in shown if len(own.means) == most), key=lambda own: own.brightness.mean())
    return complete[len(complete) // 2]


def _aligned(found: Sequence[Edges], pivot: Levels, clusters: int | None) -> Levels:
    """The levels of all images once each is matched to `pivot`, moved to their median drift."""
    matched = [(edges, drift) for edges in found if (drift := _match(edges, pivot).drift)]
    if not matched:
        return pivot
    levels = Edges.pooled([drift.undone(edges) for edges, drift in matched]).levels(clusters)
    gain, offset = np.median([(drift.gain, drift.offset) for _, drift in matched], axis=0)
    means, ground = (gain * own + offset for own in (levels.means, levels.ground))
    return Levels(means, gain * levels.spreads, gain.mean() * levels.noise, ground)


def _coincide(shown: Levels, known: Levels) -> Array:
    """(shown, known): whether the two levels are the same in every channel."""
    spreads = np.hypot(shown.spreads[:, None], known.spreads)
    tolerance = np.clip(3 * spreads, *np.multiply(NEAR, known.step))
    return (np.abs(shown.means[:, None] - known.means) <= tolerance).all(axis=2)


def _has_moved(shown: Levels, known: Levels) -> bool:
    """Whether the image has no known level, neither at its edges nor as its ground."""
    stays = _coincide(shown, known).any(axis=1)
    if _is_rescaled(shown, known):
        return not stays.all()
    return not (stays.any() or _has_known_ground(shown, known))


def _has_known_ground(shown: Levels, known: Levels) -> bool:
    gaps = np.abs(shown.ground - np.vstack([known.ground, known.means]))
    return bool((gaps <= NEAR[0] * known.step).all(axis=1).any())


def _is_rescaled(shown: Levels, known: Levels) -> bool:
    """Whether contrast and noise have changed by one large factor. That shows a gain even where the ground is black."""
    gain, noise = np.log([shown.span / known.span, _noise_ratio(shown, known)])
    return bool(_have_noise(shown, known) and abs(gain) > np.log(1.7) and abs(noise - gain) < 0.3 * abs(gain))


def _have_noise(*levels: Levels) -> bool:
    """A clipped class has none, so it says nothing of the gain."""
    return all(own.noise.min() > 2 * NO_NOISE * own.span for own in levels)


def _noise_ratio(shown: Levels, known: Levels) -> float:
    """That of the quietest levels, since a bright or thin class adds noise and curvature of its own."""
    own, usual = (float(levels.noise.min()) + NO_NOISE * levels.span for levels in (shown, known))
    return own / usual


def _match(edges: Edges, known: Levels) -> Match:
    """Try every two of the image's levels as every two known ones, and refine the likeliest, as RANSAC does."""
    shown = edges.levels()
    pairs = [*combinations(shown.means, 2), tuple(edges.levels(most=2).means)]
    lines = (_line(np.array(usual), np.array(own)) for own, usual in product(pairs, combinations(known.means, 2)))
    drifts = [line for line in lines if line]
    if _coincide(shown, known).any():
        drifts.append(Drift.unchanged(known.means.shape[1]))
    if not drifts:
        return Match(warning=NO_EVIDENCE)
    costs = np.array([_cost(drift, edges, shown, known) for drift in drifts])
    order = costs.argsort(kind="stable")
    classes = _nearest(drifts[order[0]], edges, known)[0]
    best = _refined(drifts[order[0]], edges, known)
    if best is None or (best.gain.mean() < FAINT and _is_grain(shown, known, best)):
        return Match(warning=NO_EVIDENCE)
    rivals = (drifts[index] for index in order[1:] if costs[index] < costs.min() + CLOSE_CALL)
    is_doubtful = any(np.mean(_nearest(rival, edges, known)[0] != classes) > 0.4 for rival in rivals)
    return Match(best, TWO_WAYS if is_doubtful else None)


def _is_grain(shown: Levels, known: Levels, drift: Drift) -> bool:
    """Whether faint edges are those of one class's grain. A true loss of light lowers the noise too, by its root."""
    if _have_noise(shown, known) and _noise_ratio(shown, known) > 1.3 * np.sqrt(drift.gain.mean()):
        return True
    return _has_known_ground(shown, known) and not _is_rescaled(shown, known)


def _line(usual: Array, own: Array) -> Drift | None:
    """Least squares for own = gain x usual + offset, over (levels, channels). None if the colours are too unlike.

    A channel in which the levels hardly differ takes the gain of the others (ridge regression).
    """
    x, y = usual - usual.mean(axis=0), own - own.mean(axis=0)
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
    noise = np.log(_noise_ratio(shown, known) / gain) / 2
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
