"""The features that are a few steps on the channels. table.py names the function that fits each."""

from itertools import product
from math import log
from operator import itemgetter

import numpy as np

from segclust.core.image import Array, Image
from segclust.features.colours import STAINS, chroma, stains
from segclust.features.filters import gaussian
from segclust.features.local_contrast import Ridges
from segclust.features.mixer import ChannelMixer
from segclust.features.steps import Linear, Log, Step, TopHat, run_steps
from segclust.scores.fidelity import ValueRange

LINE_SCALES = ((1, 1.0), (1, 1.8), (2, 1.6))  # a factor by which the image is shrunk, and a blur in those pixels
WINDOW_FACTORS = (2, 4, 8, 16)  # a background's window is 9 times this
LOW = 10  # the logarithm levels off in the darkest such part of the values, whose noise it would magnify
TRIAL_SIDE = 512
AS_GOOD = 0.1  # the smallest window is taken whose detail comes this close to the most distinct


# Steps from the mixer's 0..1 scale, and a sample of what they give, from values as `ChannelMixer.of` takes them.
SampledSteps = tuple[list[Step], Array]


def fit_chroma(mixer: ChannelMixer, values: Array, image: Image) -> SampledSteps:
    """The channels without their mean."""
    return _applied(chroma(image.channels), mixer, values)


def fit_log(mixer: ChannelMixer, values: Array, image: Image) -> SampledSteps:
    """The logarithm of each channel."""
    return _applied([logarithm(mixer.scale.apply(values.T))], mixer, values)


def fit_stain(mixer: ChannelMixer, values: Array, image: Image) -> SampledSteps:
    """Haematoxylin and eosin, by colour deconvolution."""
    return _applied(stains(np.zeros(3), 2), mixer, values)


def _applied(steps: list[Step], mixer: ChannelMixer, values: Array) -> SampledSteps:
    return steps, run_steps(steps, mixer.scale.apply(values.T).clip(0, 1), None)


def fit_dab(mixer: ChannelMixer, values: Array, image: Image) -> SampledSteps:
    """The optical density of DAB (Ruifrok and Johnston 2001). White is the top of the file's bit depth."""
    black, white = (np.array(ValueRange.of(values).nominal(image.dtype)) - mixer.low) / mixer.span
    darkest = (white - black) / 255
    unmixing = np.linalg.inv(STAINS / np.linalg.norm(STAINS, axis=1, keepdims=True)).T[2:] / log(10)
    steps: list[Step] = [
        Log(np.full(3, black + darkest), darkest),
        Linear(-unmixing, unmixing.sum(1) * log(white - black)),
    ]
    return steps, run_steps(steps, mixer.scale.apply(values.T), None)


def logarithm(points: Array) -> Log:
    """Fit the step to (planes, n) points. Their own dark end stands in for zero, so an offset changes nothing."""
    ordered = np.sort(points[:, :: 1 + points.shape[1] // 4096])
    zeros, lows, tops = ordered[:, [ordered.shape[1] // 1000, ordered.shape[1] // LOW, -1]].T.astype(float)
    return Log(zeros, max((lows - zeros).mean(), 1e-3 * (tops - zeros).max(), 1e-9))


def fit_dark(mixer: ChannelMixer, values: Array, image: Image) -> SampledSteps:
    """Dark detail, by a black top-hat."""
    return _detail(False, mixer, image)


def fit_bright(mixer: ChannelMixer, values: Array, image: Image) -> SampledSteps:
    """Bright detail, by a white top-hat."""
    return _detail(True, mixer, image)


def _detail(bright: bool, mixer: ChannelMixer, image: Image) -> SampledSteps:
    """The brightness less its background, by the smallest window under which two classes are distinct."""
    planes, valid = _middle(mixer, image)
    tried = []
    for factor in WINDOW_FACTORS:
        top_hat = TopHat(bright, np.array((1, factor, factor)[-len(image.shape) :]))
        detail = top_hat(planes, valid)[0]
        detail, smooth = (_inside(each, valid) for each in (detail, gaussian(detail, 0.8, valid)))
        tried.append((_separation(smooth), top_hat, detail))
    _, top_hat, detail = next(each for each in tried if each[0] >= max(merit for merit, *_ in tried) - AS_GOOD)
    return [Linear.of(mixer.mixtures[:1]), top_hat], detail[None]


def fit_lines(mixer: ChannelMixer, values: Array, image: Image) -> SampledSteps:
    """Ridges or valleys, at the scale at which a few pixels stand out most from the rest."""
    planes, valid = _middle(mixer, image)
    tried = []
    for bright, (factor, sigma) in product((True, False), LINE_SCALES):
        factors, sigmas = (np.array(each[-len(image.shape) :]) for each in ((1, factor, factor), (0, sigma, sigma)))
        ridges = Ridges(bright, factors, sigmas)
        strength = _inside(ridges(planes, valid)[0], valid)
        usual, strong = np.quantile(strength, [0.75, 0.995]) * sigma**2  # comparable between scales
        tried.append((strong - 2 * usual, ridges, strength))
    _, ridges, strength = max(tried, key=itemgetter(0))
    return [Linear.of(mixer.mixtures[:1]), ridges], strength[None]


def _middle(mixer: ChannelMixer, image: Image) -> tuple[Array, Array | None]:
    """The brightness of the part of the image on which scales are tried out."""
    sides = (1, TRIAL_SIDE, TRIAL_SIDE)[-len(image.shape) :]
    middle = tuple(
        slice(max(n - side, 0) // 2, min((n + side) // 2, n)) for n, side in zip(image.shape, sides, strict=True)
    )
    planes, valid = mixer.read(image, middle, 1)
    return planes.clip(-1, 2), valid if valid is not None and valid.any() else None


def _inside(plane: Array, valid: Array | None) -> Array:
    return plane.ravel() if valid is None else plane[valid]


def _separation(values: Array) -> float:
    """The logarithm of the gap between Otsu's two classes, over the share of the variance that is left in them."""
    ordered = np.sort(values[:: 1 + len(values) // 2**15]).astype(float)
    if not np.ptp(ordered):
        return -np.inf
    below, sums = np.arange(1, len(ordered)), np.cumsum(ordered)
    gaps = (sums[-1] - sums[:-1]) / below[::-1] - sums[:-1] / below
    explained = below * below[::-1] * gaps**2 / (len(ordered) ** 2 * ordered.var())
    return log(gaps[explained.argmax()] / max(1 - explained.max(), 1e-3))
