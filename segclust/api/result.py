"""What a segmentation gives: its labels and figures, and the model that labels other images."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from segclust import io
from segclust.api.given import ImageArgument
from segclust.api.image_data import FilePath, ImageData
from segclust.api.wording import in_python_terms, public, warn_caller
from segclust.core.errors import SegclustError
from segclust.core.image import Array
from segclust.io.class_colours import label_colours
from segclust.io.files import write_text
from segclust.io.selected import channel_indices
from segclust.io.text import plain
from segclust.parallel.workers import Workers, usable_cores
from segclust.segmentation.arrays import UNSTATED
from segclust.segmentation.driver import ArraySink, Driver, ImageHeader
from segclust.segmentation.engine import Scene
from segclust.segmentation.fit import made_reusable
from segclust.segmentation.model import Model as FittedModel
from segclust.segmentation.report import Report
from segclust.segmentation.settings import Settings

if TYPE_CHECKING:
    from segclust.objects.counting import Objects

LARGEST_MODEL = 1 << 28  # bytes


class Model(FittedModel):
    """A fit, which labels other images of its kind. docs/internals/model-format.md describes its file.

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

    @public
    def segment(
        self,
        image: Any,
        *,
        mask: Any = None,
        channel_axis: int | None = UNSTATED,
        spacing: Sequence[float] | None = None,
        nodata: float | str | None = None,
        roi: str | None = None,
        normalize: bool | None = None,
        jobs: int | None = None,
        processes: bool = False,
    ) -> "Result":
        """Segment an array, or what `read` returns, into these classes.

        `mask`, `channel_axis`, `spacing`, `jobs` and `processes` are those of `segclust.segment`, and `normalize`
        says whether to undo a drift in gain and offset; by default `auto` does so if all levels have moved.
        Without `channel_axis`, an axis beyond those of the model's images is the last, of channels.
        The `channel`, `nodata` and `roi` that the model was fitted with apply here too, and `auto` leaves out fill.
        `nodata="none"` keeps every pixel, and `roi="none"` seeks no disc.
        """
        started, settings = time.perf_counter(), self.settings
        self.require_portable()
        if nodata is not None:
            settings = replace(settings, nodata=Settings.parse(nodata=nodata).nodata)
        model = self.for_input(Settings.parse(nodata=settings.nodata, roi=roi))
        layered = self.channels > 1 or self.dimensions == 3 or settings.channel
        if channel_axis is UNSTATED and layered and not isinstance(image, ImageData):
            channel_axis = -1 if np.ndim(image) > self.dimensions else None
        given = ImageArgument.of(image, channel_axis, spacing)
        if settings.channel and given.data is None and given.channels == self.channels:
            try:
                channel_indices(given, settings.channel)
            except SegclustError:  # the caller has taken them out already
                settings = replace(settings, channel=None)
        workers = Workers(jobs or usable_cores(), may_fork=processes and not settings.deep)
        if self.crop and mask is None:
            warn_caller([f"the model was fitted to only the rectangle {self.crop}. Give a mask to leave out the rest."])
        settings = given.with_channels(settings, self.channel_names)
        return Result(model, given.scenes(settings, mask), workers, started, normalize, given)

    @public
    def save(self, path: FilePath) -> None:
        """Write the JSON that `--model` and `load` read."""
        write_text(Path(path), json.dumps(self.to_dict(), allow_nan=False) + "\n")

    @classmethod
    @public
    def from_dict(cls, stored: Any) -> Self:
        """The model that `to_dict` gave, in this release or an earlier one."""
        return super().from_dict(stored)

    @classmethod
    @public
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
        normalize: bool | None = None,
        given: ImageArgument | None = None,
    ) -> None:
        scenes = [scenes] if isinstance(scenes, Scene) else scenes
        self._driver, self._given = Driver(model, scenes, workers, normalize, keeps_labellers=True), given
        self._time: Any = slice(None) if len(scenes) > 1 else 0
        self._results = self._driver.run(sink := ArraySink(len(scenes)), tally=False)
        warn_caller((message for result in self._results for message in result.warnings), depth=1)
        self._frames, self._model = sink.array, self._driver.labeller().model
        self.labels, self.centres = self._frames[self._time], self._model.centres.copy()
        self._seconds = time.perf_counter() - started

    @cached_property
    def model(self) -> Model:
        """The fit, to label other images with."""
        return Model(**vars(made_reusable(self._driver.model, self._driver.scenes, self._driver.workers)))

    @cached_property
    def memberships(self) -> Array:
        """(classes, *labels.shape) float32, in the order of `centres`. They sum to 1, or to 0 where not segmented."""
        self._driver.run(sink := ArraySink(len(self._frames), memberships=True), tally=False)
        return sink.array[:, self._time]

    @cached_property
    def report(self) -> Report:
        """What `segclust run` writes as its report, without the paths. Sizes are in the unit of the spacing."""
        driver, given, shape = self._driver, self._given, self._frames.shape[1:]
        source, wanted = given.source if given else None, self._model.settings.channel
        header = ImageHeader(
            axes=source.axes if source else "ZYX"[-len(shape) :],
            shape=shape,
            unit=given.data.unit if given and given.data and given.data.spacing == given.spacing else None,
            channels=channel_indices(given, wanted)
            if given and given.channels > self._model.channels and wanted
            else None,
        )
        report = driver.report(driver.tallied(self._results, self._frames), header, self._model.warnings)
        report["warnings"] = list(map(in_python_terms, report["warnings"]))
        report["doubts"] = list(map(in_python_terms, report["doubts"]))
        report["seconds"] = self._seconds
        return plain(report)

    @public
    def save(self, path: FilePath) -> None:
        """Write the labels in the format of the suffix, with the geometry of the file that `read` read, if any."""
        source = self._given.source if self._given else None
        io.save_image(Path(path), self.labels, source, colours=label_colours(self._model.values, self._model.colours))

    @public
    def objects(
        self,
        which: str | int | Iterable[int] = "bright",
        *,
        min_size: int | None = None,
        split: bool = True,
        drop_edge: bool = False,
        diameter: str | Sequence[float] | None = None,
        objects_from: Any = None,
        measure: Any = (),
        ring: str | float | None = None,
        spots: str | int | None = None,
        positive: str | None = None,
    ) -> "Objects":
        """Split a foreground into separate objects, and measure them.

        Parameters
        ----------
        which : "bright", "dark", a label or a list of labels
        min_size : int
            Count every piece of at least so many pixels. By default, those that look like debris are dropped.
        split : bool
            False keeps objects that touch as one.
        drop_edge : bool
            Leave out those that touch the image's edge.
        diameter : (least, greatest) in pixels, or text such as "5-12um"
            It guides the splitting, and other objects are dropped.
        objects_from : a label image, or its file
            Only measure these objects, with their numbers. `which` and `split` then do nothing.
        measure : an image, or a list of them
            Also measure these, beside every channel of the image itself. Channels come last.
        ring : a width in pixels, or text such as "2um"
            Also measure a band round each object.
        spots : a channel's number from 1, or its name
            Count its small bright spots in each object.
        positive : text such as "mean_2>50"
            Adds the column `positive`.

        Returns
        -------
        Its `labels` are 1..`count`, shaped as the result's. Its `table` holds a row for each object, as columns that
        `pandas.DataFrame` takes, with sizes in the unit of the spacing. `spots` is a table too, and `summary` has the
        figures of a report.
        """
        from segclust.api.object_tables import objects_in
        from segclust.objects.rules import ObjectRules

        assert self._given
        rules = ObjectRules.parse(
            which if objects_from is None else None,
            min_size,
            split,
            drop_edge,
            diameter=diameter,
            ring=ring,
            spots=spots,
            positive=positive,
        )
        labellers = [self._driver.labeller(frame) for frame in range(len(self._frames))]
        others = measure if isinstance(measure, list | tuple) else [measure]
        return objects_in(
            self._frames,
            labellers,
            self._given,
            self._model.settings.nodata,
            others,
            rules,
            self._driver.workers.over(labellers[0].image),
            objects_from=objects_from,
        )
