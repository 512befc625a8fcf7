"""The table of views: the ways in which an image is turned into what is clustered, each at a few scales."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import cv2
import numpy as np

from segclust.clustering.pca import principal_axes
from segclust.core.image import Array
from segclust.core.scale import Scale
from segclust.features.colours import MOST_MIXED, STAINS, chroma
from segclust.features.local_contrast import OwnHeight, Ridges, Roughness, ridge_strength
from segclust.features.steps import Clip, Linear, Log, Step, TopHat
from segclust.segmentation.excerpt import Excerpt
from segclust.segmentation.methods.auto.sample import (
    RADIUS,
    STENCIL,
    WINDOWED,
    Level,
    Sample,
    halved_level,
    stencil_kernels,
)
from segclust.segmentation.steps.denoising import Median

OWN_CHANNELS = 4  # more are reduced to their principal components before anything else
AXIS_POINTS, USUAL_COUNT, SPARE_AXES, MOST_AXES = 1024, 4, 2, 12
DARKEST = 0.1  # of the range; keeps the logarithm of a black pixel finite
BULK = 0.04  # the share of the values at each end that may be lint or glints
GROUND, LEAST_HEIGHT = 0.25, 0.2  # a quantile of the values; a share of the tallest objects' height

Projection = tuple[Array, tuple[Step, ...]]  # (planes, stencil, n) at the sample's points, and the steps that give it


class Viewer:
    """Makes the views of one excerpt, and shares between them what they have in common."""

    def __init__(self, excerpt: Excerpt, scale: Scale, count: int | None) -> None:
        self.channels, self.colour = len(scale.low), excerpt.colour
        self.mixes = {"brightness": np.full((1, self.channels), 1 / self.channels)}  # each (planes, channels)
        if self.channels > 1:
            self.points = scale.apply(excerpt.values(AXIS_POINTS).T).clip(-1, 2)
            self.mixes |= _principal_mixes(self.points, min((count or USUAL_COUNT) + SPARE_AXES, MOST_AXES))
        reduced = self.channels > OWN_CHANNELS
        self.sample = Sample(excerpt, scale, np.vstack(list(self.mixes.values())) if reduced else None)
        self.of_planes = self.mixes  # the same mixes, of the sample's planes
        if reduced:
            sizes = [len(mix) for mix in self.mixes.values()]
            self.of_planes = dict(zip(self.mixes, np.split(np.eye(sum(sizes)), np.cumsum(sizes)[:-1]), strict=True))
        self._mixed: dict[tuple[float, str, int | None], Projection] = {}
        self._grey: dict[int, Level] = {}
        self._backgrounds: dict[tuple[object, ...], Array] = {}
        self._roughness: dict[tuple[int, int], Level] = {}

    def mixed(self, blur: float, name: str = "brightness", row: int | None = None) -> Projection:
        """A mix of the channels, or one row of it."""
        if (key := (blur, name, row)) not in self._mixed:
            rows, steps = slice(None) if row is None else slice(row, row + 1), self.sample.blur_steps(blur)
            level = self.sample.blur_level(blur)[0]
            if name == "brightness" and level >= WINDOWED:
                values = self.sample.blurred_whole(self.grey(level), blur)
            elif self.channels == 1:
                values = self.sample.blurred(blur)
            else:
                values = Linear.of(self.of_planes[name][rows])(self.sample.blurred(blur))
            self._mixed[key] = values, (Linear.of(self.mixes[name][rows]), *steps) if self.channels > 1 else steps
        return self._mixed[key]

    def of_logarithms(self, blur: float, name: str) -> Projection:
        log, mixes = self._logarithms
        mix = Linear.of(mixes[name])
        return mix(log(self.sample.blurred(blur))), (*self.sample.blur_steps(blur), log, mix)

    @cached_property
    def _logarithms(self) -> tuple[Log, dict[str, Array]]:
        log = Log(self.sample.scale.common_zero, DARKEST)
        return log, {"hue": _chroma_axes(log(self.points), 1), "stain": np.linalg.inv(STAINS).T[:1]}

    @property
    def _to_grey(self) -> tuple[Step, ...]:
        return (Linear.of(self.mixes["brightness"]),) if self.channels > 1 else ()

    def grey(self, level: int) -> Level:
        if level not in self._grey:
            if level > 1:
                self._grey[level] = halved_level(self.grey(level - 1), self.sample.halving(level))
            else:
                self._grey[level] = self.sample.mixed_level(level, self.of_planes["brightness"])
        return self._grey[level]

    @cached_property
    def fine_windows(self) -> Array:
        """(window, n) brightnesses, in which a pixel that is left out has the value of the window's middle."""
        planes, valid = self.sample.windows(0)
        (windows,) = Linear.of(self.of_planes["brightness"])(planes) if self.channels > 1 else planes
        return windows if valid is None else np.where(valid, windows, windows[len(windows) // 2])

    @cached_property
    def _windows_in_a_row(self) -> Array:
        side = 2 * RADIUS + 1
        return np.ascontiguousarray(self.fine_windows.reshape(side, side, -1).transpose(0, 2, 1)).reshape(side, -1)

    def median(self, blur: float, window: int) -> Projection:
        side = 2 * RADIUS + 1
        calm = cv2.medianBlur(self._windows_in_a_row, window).reshape(side, -1, side)
        kernels = stencil_kernels((blur, blur)).reshape(-1, side, side)
        values = (kernels.swapaxes(0, 1) @ calm.swapaxes(1, 2)).sum(0, keepdims=True)
        return values, (*self._to_grey, Median(window, np.zeros(1)), *self.sample.blur_steps(blur))

    def without_extremes(self, blur: float) -> Projection:
        low, high = self._quantiles(self.mixed(0)[0][0, 0], [BULK, 1 - BULK])
        clip = Clip(np.array([[low, high]]) + ((high - low) or 1) * np.array([-0.25, 0.25]))
        kernels = stencil_kernels(tuple(self.sample.blur_level(blur)[1]))
        return kernels @ clip(self.fine_windows[None]), (*self._to_grey, clip, *self.sample.blur_steps(blur))

    def _quantiles(self, values: Array, shares: list[float]) -> list[float]:
        order = values.argsort()
        ranks = np.cumsum(self.sample.weights[order]).searchsorted(shares)
        return values[order[np.minimum(ranks, len(order) - 1)]].tolist()

    def without_background(self, blur: float, bright: bool, level: int, radius: int, sigma: float) -> Projection:
        top_hat, key = TopHat(bright, self.sample.factors[level], radius, sigma), (bright, level, radius)
        if key not in self._backgrounds:
            grey = self.grey(level)
            self._backgrounds[key] = self.sample.under(top_hat.background(grey.planes[0], grey.valid), level)
        values, steps = self.mixed(blur)
        return values - self._backgrounds[key], (*self._to_grey, top_hat, *steps[len(self._to_grey) :])

    def own_height(self, blur: float, bright: bool) -> Projection:
        values, steps = self.mixed(blur)
        ground, top = self._quantiles(values[0, 0], [GROUND, 0.998] if bright else [1 - GROUND, 0.002])
        step = OwnHeight(bright, ground, max(LEAST_HEIGHT * abs(top - ground), 1e-6), self.sample.factors[2])
        grey = self.grey(2)
        return step.heights(values) / self.sample.under(step.peaks(grey.planes[0], grey.valid), 2), (*steps, step)

    def roughness(self, level: int, pooled: int | None = None) -> Level:
        """That of a level, perhaps averaged down to a coarser one."""
        if (key := (level, pooled := pooled or level)) not in self._roughness:
            if pooled > level:
                self._roughness[key] = halved_level(self.roughness(level, pooled - 1), self.sample.halving(pooled))
            else:
                grey = self.grey(level)
                self._roughness[key] = Level(Roughness.of_coarse(grey.planes[0], grey.valid)[None], grey.valid)
        return self._roughness[key]

    def texture(self, blur: float, level: int) -> Projection:
        steps = (*self._to_grey, Roughness(self.sample.factors[level]), *self.sample.blur_steps(blur))
        return self.sample.blurred_whole(self.roughness(level, self.sample.blur_level(blur)[0]), blur), steps

    def lines(self, blur: float, bright: bool) -> Projection:
        sigmas = self.sample.blur_level(blur)[1]
        yy, xx, xy = (_hessian_kernels(tuple(sigmas)) @ self.fine_windows).reshape(3, 1, len(STENCIL), -1)
        return ridge_strength(yy, xx, xy, bright), (*self._to_grey, Ridges(bright, self.sample.factors[0], sigmas))


@lru_cache(maxsize=8)
def _hessian_kernels(sigmas: tuple[float, ...]) -> Array:
    """(3 x stencil, window): the second differences of a blur, along y, along x, and across both."""

    def moved(down: int, across: int) -> Array:
        return stencil_kernels(sigmas, (down, across))

    yy, xx = moved(1, 0) + moved(-1, 0) - 2 * moved(0, 0), moved(0, 1) + moved(0, -1) - 2 * moved(0, 0)
    return np.vstack([yy, xx, (moved(1, 1) + moved(-1, -1) - moved(1, -1) - moved(-1, 1)) / 4])


def _principal_mixes(points: Array, count: int) -> dict[str, Array]:
    ranges = np.ptp(np.sort(points)[:, [points.shape[1] // 500, -1 - points.shape[1] // 500]], axis=1)
    gains = np.where(ranges > 0, ranges.max() / np.maximum(ranges, 1e-9), 0)
    unit = len(points) ** -0.5  # so that a change in all channels alike keeps its size
    mixes = {
        "channels": unit * principal_axes(points, count)[1],
        "balanced": unit * principal_axes(points * gains[:, None].astype(np.float32), count)[1] * gains,
    }
    return mixes | ({"chroma": _chroma_axes(points, count - 1)} if len(points) <= MOST_MIXED else {})


def _chroma_axes(points: Array, count: int) -> Array:
    """The principal axes of the channels without their mean. Each points towards its longer tail."""
    (helmert,) = chroma(len(points))
    assert isinstance(helmert, Linear)
    axes = principal_axes(helmert(points), count)[1] @ helmert.matrix
    offsets = Linear.of(axes)(points - points.mean(1, keepdims=True))
    return axes * np.where((offsets * offsets * offsets).sum(1, keepdims=True) < 0, -1, 1) * len(points) ** -0.5


@dataclass(frozen=True)
class ViewSpec:
    title: str  # for users
    project: Callable[[Viewer, float], Projection]
    blurs: tuple[float, ...]  # in pixels
    most_classes: int = 2  # that are tried when the user gives no count
    suits: Callable[[Viewer], bool] = lambda viewer: True
    shows: tuple[str, ...] = ("bright", "dark")  # the kinds of object that it can find
    by_centres: bool = False  # it has several planes, which k-means divides; thresholds divide the others
    flat: bool = False  # a noise model may take the place of its blur
    local: bool = False  # it compares a pixel with its surroundings, so it holds less well on other images
    portable: bool = True  # it means the same in images whose noise differs
    any_blur: bool = True  # the user may give another

    @property
    def drops_lightness(self) -> bool:
        return not self.shows


def _several(viewer: Viewer) -> bool:
    return viewer.channels > 1


def _has_bands(viewer: Viewer) -> bool:
    return viewer.channels > 1 and not viewer.colour


def _has_chroma(viewer: Viewer) -> bool:
    return "chroma" in viewer.mixes


def _has_two_chroma(viewer: Viewer) -> bool:
    return len(viewer.mixes.get("chroma", ())) > 1


def _is_colour(viewer: Viewer) -> bool:
    return viewer.colour and viewer.channels == 3


def _is_2d(viewer: Viewer) -> bool:
    return viewer.sample.ndim == 2


def _pair(name: str, title: str, project: Callable[..., Projection], **traits: Any) -> dict[str, ViewSpec]:
    """A local view of bright things and its twin for dark ones. `name` and `title` have a place for the word."""
    return {
        name.format(side): ViewSpec(
            title.format(side), partial(project, bright=side == "bright"), shows=(side,), local=True, **traits
        )
        for side in ("bright", "dark")
    }


def _mix(name: str, row: int | None = None) -> Callable[[Viewer, float], Projection]:
    return partial(Viewer.mixed, name=name, row=row)


_background = Viewer.without_background
_robust: dict[str, Any] = {"flat": True, "any_blur": False}
_texture: dict[str, Any] = {"shows": (), "local": True, "portable": False, "any_blur": False}

# The order is that of the score's inputs.
VIEWS = {
    "brightness": ViewSpec("brightness", Viewer.mixed, (0, 0.6, 1.1, 2, 4, 8), 8, flat=True),
    "clipped": ViewSpec("brightness without its extremes", Viewer.without_extremes, (0, 0.8), 4, **_robust),
    "median": ViewSpec(
        "brightness without stray pixels", partial(Viewer.median, window=3), (0.6,), 8, _is_2d, **_robust
    ),
    "wide-median": ViewSpec(
        "brightness without many stray pixels", partial(Viewer.median, window=5), (0,), 8, _is_2d, **_robust
    ),
    **_pair(
        "{}", "{} detail against its background", partial(_background, level=3, radius=4, sigma=2),
        blurs=(0.6, 2), most_classes=3,
    ),
    **_pair("fine-{}", "fine {} detail", partial(_background, level=2, radius=2, sigma=1), blurs=(1.1,)),
    "even": ViewSpec(
        "brightness under even light", partial(_background, bright=True, level=4, radius=0, sigma=3), (1.1,), 4,
        local=True,
    ),
    **_pair("{}-objects", "{} objects, each by its own contrast", Viewer.own_height, blurs=(0.6,)),
    "texture": ViewSpec("fine texture", partial(Viewer.texture, level=1), (4, 8), **_texture),
    "coarse-texture": ViewSpec("coarse texture", partial(Viewer.texture, level=2), (16,), **_texture),
    **_pair("{}-lines", "thin {} lines", Viewer.lines, blurs=(1.1,), any_blur=False),
    "component": ViewSpec("the channels' main contrast", _mix("channels", 0), (0.6,), 2, _several, flat=True),
    "chroma-1": ViewSpec("colour without lightness", _mix("chroma", 0), (1.1,), 3, _has_chroma, shows=(), flat=True),
    "chroma-2": ViewSpec("a lesser contrast of colour", _mix("chroma", 1), (2,), 2, _has_two_chroma, shows=()),
    "hue": ViewSpec(
        "colour whatever the shadows", partial(Viewer.of_logarithms, name="hue"), (1.1,), 2, _is_colour, shows=()
    ),
    "stain": ViewSpec(
        "the haematoxylin stain", partial(Viewer.of_logarithms, name="stain"), (1.1,), 2, _is_colour, shows=("dark",)
    ),
    "channels": ViewSpec("all channels", _mix("channels"), (0.6, 2), 8, _several, by_centres=True, flat=True),
    "balanced": ViewSpec(
        "the channels, each on its own scale", _mix("balanced"), (1.1,), 4, _has_bands, by_centres=True, flat=True
    ),
    "chroma": ViewSpec(
        "colours without lightness", _mix("chroma"), (2,), 3, _has_two_chroma, shows=(), by_centres=True, flat=True
    ),
}  # fmt: skip
