"""What a segmentation gives: its labels and figures, and the model that labels other images."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from segclust import io
from segclust.api.given import Given
from segclust.api.image_data import FilePath, ImageData
from segclust.core.errors import SegclustError
from segclust.core.image import Array, Window
from segclust.io.class_colours import label_colours
from segclust.io.files import write_text
from segclust.io.selected import channel_indices
from segclust.parallel.workers import Workers, own_threads_only, usable_cores
from segclust.segmentation.arrays import UNSTATED
from segclust.segmentation.engine import Scene
from segclust.segmentation.fit import made_reusable
from segclust.segmentation.label import Labeller, Piece
from segclust.segmentation.model import Model as FittedModel
from segclust.segmentation.report import Tally, describe
from segclust.segmentation.settings import Settings

if TYPE_CHECKING:
    from segclust.objects.counting import Objects

LARGEST_MODEL = 1 << 28  # bytes


class Model(FittedModel):
    """A fit, which labels other images of its kind. docs/models.md describes its file.

    Attributes
    ----------
    values : (classes,) array
        The labels, rising: 1..c, or the marks' values.
    centres : (classes, channels) array in the images' units, in the order of `values`
    names, colours : dict
        By label: the names and 8-bit RGB colours that the marks gave.

    Examples
    --------
    >>> image = np.repeat([[10, 200]], 3, axis=1)
    >>> segclust.segment(image, clusters=2, algo="fcm").model.save("model.json")
    >>> segclust.Model.load("model.json").label(image[:, ::-1])
    array([[2, 2, 2, 1, 1, 1]], dtype=uint8)
    """

    def label(self, image: Any, **options: Any) -> Array:
        """The labels of another image, of its spatial shape. Takes the options of `segment`."""
        return self.segment(image, **options).labels

    def segment(
        self,
        image: Any,
        *,
        mask: Any = None,
        channel_axis: int | None = UNSTATED,
        spacing: Sequence[float] | None = None,
        nodata: float | str | None = None,
        normalize: bool = False,
        jobs: int | None = None,
        processes: bool = False,
    ) -> "Result":
        """Segment an array, or what `read` returns, into these classes.

        `mask`, `channel_axis`, `spacing`, `jobs` and `processes` are those of `segclust.segment`, and `normalize`
        undoes a drift in gain and offset.
        Without `channel_axis`, an axis beyond those of the model's images is the last, of channels.
        The `channel` and `nodata` that the model was fitted with apply here too, and so does the fill that
        `auto` found; `nodata="none"` keeps every pixel.
        """
        started, settings = time.perf_counter(), self.settings
        self.require_portable()
        if nodata is not None:
            settings = replace(settings, nodata=Settings.parse(nodata=nodata).nodata)
        model = replace(self, fill=None) if settings.nodata == "none" else self
        layered = self.channels > 1 or self.dimensions == 3 or settings.channel
        if channel_axis is UNSTATED and layered and not isinstance(image, ImageData):
            channel_axis = -1 if np.ndim(image) > self.dimensions else None
        given = Given.of(image, channel_axis, spacing)
        if settings.channel and given.data is None and given.channels == self.channels:
            try:
                channel_indices(given, settings.channel)
            except SegclustError:  # the caller has taken them out already
                settings = replace(settings, channel=None)
        workers = Workers(jobs or usable_cores(), may_fork=processes and not settings.deep)
        return Result(model, given.scenes(settings, mask), workers, started, normalize, given)

    def save(self, path: FilePath) -> None:
        """Write the JSON that `--model` and `load` read."""
        write_text(Path(path), json.dumps(self.to_dict(), allow_nan=False) + "\n")

    @classmethod
    def load(cls, path: FilePath, weights: FilePath | None = None) -> Self:
        """Read what `save` or `--save-model` wrote, in this release or an earlier one.

        For a model that was taught with the feature `deep`, `weights` is a folder that holds its network.
        """
        try:
            stored = json.loads(Path(path).read_bytes()) if Path(path).stat().st_size <= LARGEST_MODEL else None
        except OSError as error:
            raise SegclustError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
        except (ValueError, RecursionError):
            stored = None
        try:
            model = cls.from_dict(stored)
        except SegclustError as error:
            raise SegclustError(f"{path}: {error}") from error
        if weights is None or not model.settings.deep:
            return model
        return replace(model, fit=replace(model.fit, parameters={**model.fit.parameters, "weights": str(weights)}))


class Result:
    """A segmented image. `memberships`, `report` and `model` are made on first use.

    Attributes
    ----------
    labels : unsigned array of the image's spatial shape, after time if it is a series
        0 is not segmented, then 1..c from dark to bright, or the marks' values.
    centres : (classes, channels) array in the image's units

    Examples
    --------
    >>> result = segclust.segment(np.kron([[9, 90, 9, 90]], np.ones((8, 8))), clusters=2, spacing=(0.5, 0.5))
    >>> [row["area"] for row in result.report["classes"]]
    [32.0, 32.0]
    >>> result.objects("bright").table["area"].tolist()
    [16.0, 16.0]
    >>> result.save("labels.png")
    """

    labels: Array
    centres: Array

    def __init__(
        self,
        model: FittedModel,
        scenes: Scene | Sequence[Scene],
        workers: Workers,
        started: float,
        normalize: bool = False,
        given: Given | None = None,
    ) -> None:
        self._scenes = [scenes] if isinstance(scenes, Scene) else scenes
        self._fit, self._workers, self._given, self._entropies = model, workers, given, []
        self._time: Any = slice(None) if len(self._scenes) > 1 else 0
        with own_threads_only():
            self._labellers = [Labeller(model, scene, workers, normalize) for scene in self._scenes]
            self._frames = np.empty((len(self._scenes), *self._scenes[0].image.shape), self._labellers[0].dtype)
            for labeller, labels in zip(self._labellers, self._frames, strict=True):
                made = workers.over(labeller.image).map(partial(_labelled, labeller), labeller.windows)
                for window, (part, entropy) in zip(labeller.windows, made, strict=True):
                    labels[window] = part
                    self._entropies.append(entropy)
        self._model = self._labellers[0].model
        self.labels, self.centres = self._frames[self._time], self._model.centres.copy()
        self._seconds = time.perf_counter() - started

    @cached_property
    def model(self) -> Model:
        """The fit, to label other images with."""
        return Model(**vars(made_reusable(self._fit, self._scenes, self._workers)))

    @cached_property
    def memberships(self) -> Array:
        """(classes, *labels.shape) float32, in the order of `centres`. They sum to 1, or to 0 where not segmented."""
        planes = np.empty((self._model.clusters, *self._frames.shape), np.float32)
        with own_threads_only():
            for number, labeller in enumerate(self._labellers):
                made = self._workers.over(labeller.image).map(partial(_memberships, labeller), labeller.windows)
                for window, part in zip(labeller.windows, made, strict=True):
                    planes[:, number][:, *window] = part
        return planes[:, self._time]

    @cached_property
    def report(self) -> dict[str, Any]:
        """What `segclust run` writes as its report, without the paths. Sizes are in the unit of the spacing."""
        entropies = iter(self._entropies)
        pieces = (
            Piece(at, labels[at], own.image.read(at), next(entropies), None, own.thickness(at), own.fill(at))
            for own, labels in zip(self._labellers, self._frames, strict=True)
            for at in own.windows
        )
        tally = reduce(add, (Tally.of(piece, self._model) for piece in pieces))
        data = self._given and self._given.data
        unit = {"unit": data.unit} if data and data.spacing == self._scenes[0].image.spacing else {}
        return {**describe(self._model, tally, self._scenes[0].image), **unit, "seconds": self._seconds}

    def save(self, path: FilePath) -> None:
        """Write the labels in the format of the suffix, with the geometry of the file that `read` read, if any."""
        source = self._given.source if self._given else None
        io.save_image(Path(path), self.labels, source, colours=label_colours(self._model.values, self._model.colours))

    def objects(
        self,
        which: str | int | Iterable[int] = "bright",
        *,
        min_size: int | None = None,
        split: bool = True,
        drop_edge: bool = False,
        measure: Any = (),
    ) -> "Objects":
        """Split a foreground into separate objects, and measure them.

        Parameters
        ----------
        which : "bright", "dark", a label or a list of labels
        min_size : int
            In pixels. By default it follows from the objects' own size.
        split : bool
            False keeps objects that touch as one.
        drop_edge : bool
            Leave out those that touch the image's edge.
        measure : an image, or a list of them
            Also measure these, beside every channel of the image itself. Channels come last.

        Returns
        -------
        Its `labels` are 1..`count`, shaped as the result's. Its `table` holds a row for each object, as columns that
        `pandas.DataFrame` takes, with sizes in the unit of the spacing.
        """
        from segclust.api.object_tables import objects_in
        from segclust.objects.rules import ObjectRules

        assert self._given
        rules = ObjectRules.parse(which, min_size, split, drop_edge)
        seen = [labeller.image for labeller in self._labellers]
        others = measure if isinstance(measure, list | tuple) else [measure]
        return objects_in(
            self._frames, seen, self._given, self._model.settings.nodata, others, rules, self._workers.over(seen[0])
        )


def _labelled(labeller: Labeller, window: Window) -> tuple[Array, tuple[float, float]]:
    """No more than is needed, since it may have to come from another process."""
    piece = labeller.label(window)
    return piece.labels, piece.entropy


def _memberships(labeller: Labeller, window: Window) -> Array | None:
    return labeller.label(window, memberships=True).memberships
