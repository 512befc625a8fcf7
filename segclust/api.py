"""Arrays in, arrays out."""

import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial, reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segclust.core.errors import SegclustWarning
from segclust.core.image import Array
from segclust.parallel.workers import Workers, own_threads_only, usable_cores
from segclust.segmentation.arrays import UNSTATED, as_scene
from segclust.segmentation.engine import Scene
from segclust.segmentation.fit import fit, made_reusable
from segclust.segmentation.label import Labeller, Piece
from segclust.segmentation.model import Model as FittedModel
from segclust.segmentation.report import Tally, describe
from segclust.segmentation.settings import Settings


class Model(FittedModel):
    """A fit, which labels other images."""

    def label(self, image: Any, **options: Any) -> Array:
        """Label another array with these classes.

        Takes `mask`, `channel_axis`, `spacing` and `jobs` as `segment` does, and `normalize=True` to undo a drift in
        gain and offset. Without `channel_axis`, the array is taken to be laid out as the model's channels require.
        """
        return apply(self, image, **options).labels


class Result:
    """A segmented array. `memberships`, `report` and `model` are made on first use."""

    labels: Array  # (*spatial,) unsigned; 0 is not segmented, then 1..c from dark to bright, or the marks' values
    centres: Array  # (clusters, channels), in the input's own units

    def __init__(
        self, model: FittedModel, scene: Scene, workers: Workers, started: float, normalize: bool = False
    ) -> None:
        self._model, self.centres = model, model.centres.copy()
        self._scene, self._workers, self._entropies = scene, workers, []
        with own_threads_only():
            self._labeller = Labeller(model, scene, workers, normalize)
            self.labels = np.empty(scene.image.shape, self._labeller.dtype)
            for piece in workers.map(self._labeller.label, self._labeller.windows):
                self.labels[piece.window] = piece.labels
                self._entropies.append(piece.entropy)
        self._seconds = time.perf_counter() - started

    @cached_property
    def model(self) -> Model:
        """The fit, to label other images with."""
        return Model(**vars(made_reusable(self._model, [self._scene], self._workers)))

    @cached_property
    def memberships(self) -> Array:
        """(clusters, *spatial) float32, in the order of `centres`. They sum to 1, or to 0 where not segmented."""
        planes = np.empty((self._model.clusters, *self.labels.shape), np.float32)
        with own_threads_only():
            for piece in self._workers.map(partial(self._labeller.label, memberships=True), self._labeller.windows):
                planes[:, *piece.window] = piece.memberships
        return planes

    @cached_property
    def report(self) -> dict[str, Any]:
        """What `segclust run` writes as its report, without the paths."""
        tallies = (
            Tally.of(Piece(window, self.labels[window], self._labeller.image.read(window), entropy), self._model)
            for window, entropy in zip(self._labeller.windows, self._entropies, strict=True)
        )
        return {**describe(self._model, reduce(add, tallies), self._scene.image), "seconds": self._seconds}


def segment(
    image: ArrayLike,
    clusters: int | str | None = "auto",
    algo: str = "auto",
    mask: ArrayLike | None = None,
    marks: ArrayLike | None = None,
    features: str | Iterable[str] | Mapping[str, float] | None = None,
    *,
    channel_axis: int | None = UNSTATED,
    spacing: Sequence[float] | None = None,
    levels: int | str | None = "auto",
    bias: bool = False,
    jobs: int | None = None,
    **parameters: Any,
) -> Result:
    """Segment a 2-D or 3-D array, which is never changed.

    Parameters
    ----------
    image : (y, x) or (z, y, x) array of real numbers, with one more axis if it has channels
        NaN and infinite pixels are left out.
    clusters : int or "auto"
    algo : str
        A name from `segclust methods`.
    mask : array of the image's spatial shape
        Non-zero is inside.
    marks : array of the image's spatial shape, of whole numbers
        0 is unmarked, and each other value is a class.
    features : str, list or mapping of weights
        Such as "color,glcm:0.5". The default is all channels.
    channel_axis : int or None
        The axis of the channels; three are taken to be RGB. None says that a 3-D array is a volume.
    spacing : a pixel's size along each spatial axis
    levels : int or "auto"
        Depth of the pyramid. 0 iterates on every pixel at full size, as published.
    bias : bool
        Estimate and remove uneven illumination.
    jobs : int
        Threads; all usable cores by default. Labels do not depend on it.
    **parameters
        The method's own, such as `m`, `alpha`, `sigma` (in the image's units) or `init` (a name, or the centres).

    Raises
    ------
    SegclustError
        A ValueError that names the cause and the remedy.

    Examples
    --------
    >>> import numpy as np
    >>> segment(np.repeat([[10, 200]], 3, axis=1), clusters=2, algo="fcm").labels
    array([[1, 1, 1, 2, 2, 2]], dtype=uint8)
    """
    started = time.perf_counter()
    settings = Settings.parse(algo, clusters, features, levels, bias, marks is not None, parameters=parameters)
    scene, workers = as_scene(image, channel_axis, mask, marks, spacing), Workers(jobs or usable_cores())
    model = fit([scene], settings, workers)
    for message in (*settings.warnings(), *model.warnings):
        warnings.warn(message, SegclustWarning, stacklevel=2)
    return Result(model, scene, workers, started)


def apply(
    model: Model,
    image: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    channel_axis: int | None = UNSTATED,
    spacing: Sequence[float] | None = None,
    normalize: bool = False,
    jobs: int | None = None,
) -> Result:
    started = time.perf_counter()
    model.require_portable()
    if channel_axis is UNSTATED and (model.channels > 1 or model.dimensions == 3):
        channel_axis = -1 if np.ndim(image) > model.dimensions else None
    scene = as_scene(image, channel_axis, mask, None, spacing)
    return Result(model, scene, Workers(jobs or usable_cores()), started, normalize)
