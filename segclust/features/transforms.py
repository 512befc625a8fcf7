"""The features that are a few steps on the channels: chroma, log, stain, and dark or bright detail."""

from math import log

import numpy as np

from segclust.clustering.thresholds import Distribution
from segclust.core.image import Array, Image
from segclust.features.colours import chroma, stains
from segclust.features.filters import gaussian
from segclust.features.steps import Linear, Log, Step, TopHat, run_steps
from segclust.features.tones import Tones

TRANSFORMS = ("chroma", "log", "dark", "bright", "stain")
WINDOW_FACTORS = (2, 4, 8, 16)  # a background's window is 9 times this
LOW = 10  # the logarithm levels off in the darkest such part of the values, whose noise it would magnify
TRIAL_SIDE = 512
AS_GOOD = 0.1  # the smallest window is taken whose detail comes this close to the most distinct


def fit_transform(name: str, tones: Tones, values: Array, image: Image) -> tuple[list[Step], Array]:
    """Steps from the tones' 0..1 scale, and a sample of what they give. `values` is as `Tones.of` takes it."""
    points = tones.scale.apply(values.T)
    if name in ("dark", "bright"):
        return _detail(name == "bright", tones, image)
    if name == "log":
        steps: list[Step] = [logarithm(points)]
    else:
        steps = chroma(len(points)) if name == "chroma" else stains(np.zeros(3), 2)
    return steps, run_steps(steps, points.clip(0, 1), None)


def logarithm(points: Array) -> Log:
    """For (planes, n) points. Their own dark end stands in for zero, so an offset changes nothing."""
    ordered = np.sort(points[:, :: 1 + points.shape[1] // 4096])
    zeros, lows, tops = ordered[:, [ordered.shape[1] // 1000, ordered.shape[1] // LOW, -1]].T.astype(float)
    return Log(zeros, max((lows - zeros).mean(), 1e-3 * (tops - zeros).max(), 1e-9))


def _detail(bright: bool, tones: Tones, image: Image) -> tuple[list[Step], Array]:
    """The brightness less its background, whose window is tried out on the middle of the image."""
    sides = (1, TRIAL_SIDE, TRIAL_SIDE)[-len(image.shape) :]
    middle = tuple(
        slice(max(n - side, 0) // 2, min((n + side) // 2, n)) for n, side in zip(image.shape, sides, strict=True)
    )
    planes, valid = tones.read(image, middle, 1)
    if valid is not None and not valid.any():
        valid = None
    tried = []
    for factor in WINDOW_FACTORS:
        top_hat = TopHat(bright, np.array((1, factor, factor)[-len(sides) :]))
        detail = top_hat(planes.clip(-1, 2), valid)[0]
        detail, smooth = (
            each.ravel() if valid is None else each[valid] for each in (detail, gaussian(detail, 0.8, valid))
        )
        found = Distribution.of(smooth).split(2)
        tried.append((found.distinctness + log(np.ptp(found.means)) if found else -np.inf, top_hat, detail))
    _, top_hat, detail = next(each for each in tried if each[0] >= max(merit for merit, *_ in tried) - AS_GOOD)
    return [Linear.of(tones.mixtures[:1]), top_hat], detail[None]
