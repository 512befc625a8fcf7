"""What `import segclust` offers: arrays or files in, arrays out."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segclust.api.given import ImageArgument, MarksArgument
from segclust.api.image_data import FilePath, ImageData, read
from segclust.api.label_scores import score
from segclust.api.result import Model, Result
from segclust.api.wording import public, warn_caller
from segclust.core.errors import SegclustError
from segclust.io.selected import chosen_channels, names_of
from segclust.parallel.workers import Workers, usable_cores
from segclust.segmentation.arrays import UNSTATED
from segclust.segmentation.engine import Scene
from segclust.segmentation.fit import fit
from segclust.segmentation.model import Model as FittedModel
from segclust.segmentation.settings import Settings

__all__ = ["ImageData", "Model", "Result", "read", "score", "segment", "teach"]


@public
def segment(
    image: ArrayLike,
    clusters: int | str | None = "auto",
    algo: str = "auto",
    mask: ArrayLike | FilePath | None = None,
    marks: ArrayLike | FilePath | None = None,
    features: str | Iterable[str] | Mapping[str, float] | None = None,
    *,
    outlines: ArrayLike | FilePath | None = None,
    channel_axis: int | None = UNSTATED,
    spacing: Sequence[float] | None = None,
    channel: int | str | Iterable[int | str] | None = None,
    nodata: float | str | None = None,
    levels: int | str | None = "auto",
    bias: bool = False,
    roi: str | None = None,
    normalize: bool | None = None,
    jobs: int | None = None,
    processes: bool = False,
    **parameters: Any,
) -> Result:
    """Segment a picture, a volume or a series, which is never changed.

    Parameters
    ----------
    image : (y, x) or (z, y, x) array of real numbers, with one more axis if it has channels
        NaN and infinite pixels are left out. What `read` returns brings its own axes, spacing and mask, and the time
        points of a series share one fit.
    clusters : int or "auto"
    algo : str
        A name from `segclust methods`.
    mask : array of the image's spatial shape, or a file
        Non-zero is inside.
    marks : array of the image's spatial shape, of whole numbers, or a file
        0 is unmarked, and each other value is a class. Marks without a time axis lie on the first time point.
    outlines : array of the image's spatial shape, or a file
        A few whole objects, each with a number. They become class 2, and `Result.objects(2)` finds others like them.
    features : str, list or mapping of weights
        Such as "color,glcm:0.5". The default is all channels.
    channel_axis : int or None
        The axis of the channels; three are taken to be RGB. None says that a 3-D array is a volume.
    spacing : a pixel's size along each spatial axis
    channel : int, str or list
        Cluster only these channels, by number from 1 or by the file's own names.
    nodata : number or "none"
        Leave out the pixels that have this value. "none" keeps every pixel that is a number.
    levels : int or "auto"
        Depth of the pyramid. 0 iterates on every pixel at full size, as published.
    bias : bool
        Estimate and remove uneven illumination.
    roi : "disc"
        Find the round dish, well or field of view, and segment only inside its rim.
    normalize : bool
        Whether to match the gain and offset of a series' time points. By default `auto` does so if all levels moved.
    jobs : int
        How many cores to use; all by default. Labels do not depend on it.
    processes : bool
        On Linux, share a large image's tiles among forked processes, which is faster on more than four cores. It is
        safe only while no other thread of the program, or of a library such as PyTorch, is at work.
    **parameters
        The method's own, such as `m`, `alpha`, `sigma` (in the image's units) or `init` (a name, or the centres).
        `threshold`, a number or a list, cuts at those values and fits nothing.

    Raises
    ------
    SegclustError
        A ValueError that names the cause and the remedy.

    Examples
    --------
    >>> segclust.segment(np.repeat([[10, 200]], 3, axis=1), clusters=2, algo="fcm").labels
    array([[1, 1, 1, 2, 2, 2]], dtype=uint8)
    """
    started = time.perf_counter()
    choices = {"parameters": parameters, "channel": _listed(channel), "nodata": nodata, "roi": roi}
    is_marked = marks is not None or outlines is not None
    settings = Settings.parse(algo, clusters, features, levels, bias, is_marked, normalize, **choices)
    workers = Workers(jobs or usable_cores(), may_fork=processes and not settings.deep)
    given = ImageArgument.of(image, channel_axis, spacing)
    drawn = MarksArgument.of([given], [marks], [outlines])
    scenes = given.scenes(settings, mask, drawn.images[0])
    return Result(
        _fitted(scenes, settings, workers, drawn, _names(given, settings)), scenes, workers, started, normalize, given
    )


@public
def teach(
    images: Sequence[ArrayLike],
    marks: Sequence[ArrayLike | FilePath | None] | None = None,
    *,
    outlines: Sequence[ArrayLike | FilePath | None] | None = None,
    channel_axis: int | None = UNSTATED,
    masks: Sequence[ArrayLike | FilePath | None] | None = None,
    names: Mapping[int, str] | None = None,
    features: str | Iterable[str] | Mapping[str, float] | None = None,
    spacing: Sequence[float] | None = None,
    channel: int | str | Iterable[int | str] | None = None,
    nodata: float | str | None = None,
    bias: bool = False,
    roi: str | None = None,
    normalize: bool | None = None,
    jobs: int | None = None,
    **parameters: Any,
) -> Model:
    """Learn from strokes on a few images how to label others of their kind.

    Parameters
    ----------
    images : list of arrays, or of what `read` returns
        They may differ in size, but not in their channels or their number of spatial axes.
    marks : list with an item for each image
        Whole numbers of the image's spatial shape (0 is unmarked, and each other value is a class), a file, or None.
        A class may be missing from any one image.
    outlines : list with an item for each image
        A few whole objects, each with a number, or a file, or None. They become class 2, and marks of class 1 show
        where there is none. `Result.objects(2)` then finds such objects.
    masks : list with an item for each image
    names : dict
        The classes' names, by value.

    The other options are those of `segment`. `features="deep"` adds those of a pretrained network.

    Examples
    --------
    >>> image = np.kron([[10, 200]], np.ones((8, 8)))
    >>> strokes = np.zeros(image.shape, int)
    >>> strokes[:, 2], strokes[:, 13] = 4, 9
    >>> segclust.teach([image], [strokes]).label(image[:, ::-1])[0, ::5]
    array([9, 9, 4, 4], dtype=uint8)
    """
    if not isinstance(images, list | tuple) or not all(
        isinstance(own, list | tuple | None) for own in (marks, outlines)
    ):
        raise SegclustError("teach takes a list of images and a list of their marks. For one, give [image], [marks].")
    marks, outlines, masks = ([None] * len(images) if own is None else own for own in (marks, outlines, masks))
    for name, items in (("marks", marks), ("outlines", outlines), ("masks", masks)):
        if len(items) != len(images):
            raise SegclustError(
                f"there are {len(images)} images but {len(items)} {name}. Give None where one has none."
            )
    choices = {"parameters": parameters, "channel": _listed(channel), "nodata": nodata, "roi": roi}
    settings = Settings.parse("auto", None, features, None, bias, marks=True, normalize=normalize, **choices)
    taught = [index for index, own in enumerate(marks) if own is not None or outlines[index] is not None]
    givens = [ImageArgument.of(images[index], channel_axis, spacing) for index in taught]
    drawn = MarksArgument.of(givens, [marks[index] for index in taught], [outlines[index] for index in taught])
    channel_names = _names(givens[0], settings) if givens else ()
    scenes = [
        scene
        for index, given, own in zip(taught, givens, drawn.images, strict=True)
        for scene in given.scenes(given.with_channels(settings, channel_names), masks[index], own)
    ]
    drawn = replace(drawn, names={**drawn.names, **{value: str(name) for value, name in (names or {}).items()}})
    return Model(
        **vars(_fitted(scenes, settings, Workers(jobs or usable_cores()), drawn, channel_names, reusable=True))
    )


def _fitted(
    scenes: Sequence[Scene],
    settings: Settings,
    workers: Workers,
    drawn: MarksArgument,
    channel_names: tuple[str, ...],
    reusable: bool = False,
) -> FittedModel:
    if drawn.has_outlines and not settings.taught:
        raise SegclustError(f"{settings.algo} cannot learn from outlines. Leave out --algo.")
    if drawn.has_outlines:
        from segclust.objects.outline_fit import fit_outlines

        model = fit_outlines(scenes, settings, workers)
    else:
        model = fit(scenes, settings, workers, reusable)
    warn_caller([*settings.warnings(), *model.warnings], depth=1)
    return replace(model, colours=drawn.colours, names={**model.names, **drawn.names}, channel_names=channel_names)


def _names(given: ImageArgument, settings: Settings) -> tuple[str, ...]:
    """The names that a file gives to the channels that are fitted."""
    return names_of(given, chosen_channels(given, settings.channel))


def _listed(channel: Any) -> Any:
    return [channel] if isinstance(channel, int | np.integer) else channel
