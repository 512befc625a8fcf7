"""From what a caller gives (arrays, or what `read` returns) to scenes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from segclust import io
from segclust.api.image_data import ImageData, file_behind
from segclust.core.errors import SegclustError
from segclust.core.image import Array, ArrayImage, Image, Masked
from segclust.io.selected import channel_indices, chosen_channels, selected
from segclust.segmentation.arrays import UNSTATED, checked_spacing, marks_image, pixels_of, zero_where_hidden
from segclust.segmentation.engine import Scene
from segclust.segmentation.settings import Settings


@dataclass(frozen=True, eq=False)
class ImageArgument:
    """A copy of one image or series that the caller gave, with its mask and spacing."""

    values: Array  # (time points, *spatial, channels)
    hidden: Array | None  # likewise: the values that are missing
    spacing: tuple[float, ...] | None
    data: ImageData | None  # if it was read from a file

    @classmethod
    def of(cls, image: Any, channel_axis: int | None, spacing: Sequence[float] | None) -> "ImageArgument":
        if not isinstance(image, ImageData):
            values, hidden = pixels_of(image, channel_axis)
            return cls(values, hidden, checked_spacing(spacing, values.ndim - 2), None)
        axis = image.channel_axis if channel_axis is UNSTATED else channel_axis
        values, hidden = pixels_of(image.values, axis, "T" in image.axes)
        if image.mask is not None:
            if image.mask.size * values.shape[-1] != values.size:
                raise SegclustError("the image's mask does not have the shape of its values. Replace both together.")
            outside = np.broadcast_to(np.logical_not(image.mask).reshape(*values.shape[:-1], 1), values.shape)
            hidden = outside if hidden is None else hidden | outside
        if spacing is None:
            spacing = image.spacing if values.ndim - 2 == len(image.source.shape) else None
        return cls(values, hidden, checked_spacing(spacing, values.ndim - 2), image)

    @property
    def channels(self) -> int:
        return self.values.shape[-1]

    @property
    def colour(self) -> bool:
        return self.channels == 3 and (self.data is None or self.data.source.colour)

    @property
    def channel_names(self) -> Sequence[str] | None:
        names = self.data.channel_names if self.data else None
        return names if names and len(names) == self.channels else None

    @property
    def source(self) -> "io.Source | None":
        """The file on which the values lie."""
        return self.data.source if self.data and self.data.source.shape == self.values.shape[1:-1] else None

    def frames(self, channel: Sequence[int | str] | None = None, nodata: float | str | None = None) -> list[Image]:
        """Each time point as an image, with only these channels and without this `nodata` value."""
        chosen, colour = self, self.colour
        if channel:
            indices = channel_indices(self, channel)
            hidden = None if self.hidden is None else self.hidden[..., indices]
            chosen = replace(self, values=self.values.take(indices, -1), hidden=hidden)
            colour = colour and indices == (0, 1, 2)
        frames: list[Image] = []
        for number, values in enumerate(chosen.values):
            valid: Any = None if chosen.hidden is None else ~chosen.hidden[number].any(-1)
            frame = ArrayImage(values, valid, colour=colour, spacing=self.spacing)
            if self.source and self.source.spacing == self.spacing:
                frame.thickness, frame.unit = self.source.thickness, self.source.unit
            frames.append(selected(frame, None, nodata))
        return frames

    def with_channels(self, settings: Settings, names: Sequence[str]) -> Settings:
        """The settings, with the channels that have a fit's `names` in that order."""
        indices = chosen_channels(self, settings.channel, names) if names and self.channel_names else None
        return replace(settings, channel=tuple(index + 1 for index in indices)) if indices else settings

    def scenes(self, settings: Settings, mask: Any = None, marks: Sequence[Image] = ()) -> list[Scene]:
        """Make a scene of each time point. Those beyond the last of `marks` have no marks."""
        frames = self.frames(settings.channel, settings.nodata)
        if mask is not None:
            masks = self._masks(mask)
            frames = [Masked(frame, masks[number % len(masks)]) for number, frame in enumerate(frames)]
        return [Scene(frame, marks[number] if number < len(marks) else None) for number, frame in enumerate(frames)]

    def marks(self, marks: Any) -> list[Image]:
        return [marks_image(plane) for plane in self._by_time(zero_where_hidden(marks, "the marks"))]

    def outlined(self, outlines: Any, strokes: Sequence[Image]) -> list[Image]:
        """The marks of each time point, with its outlines if it has any."""
        from segclust.objects.outlines import OutlinedMarks

        path = file_behind(outlines)
        frames = io.open_outlines(path, self.aligned_with(path)) if path else self.marks(outlines)
        return [OutlinedMarks(objects, own) if objects else own for objects, own in zip_longest(frames, strokes)]

    def aligned_with(self, path: Any) -> "io.Source":
        """The image that a file of marks or a mask is aligned with: this one's file, or else that file itself."""
        return self.source or io.open_labels(path)

    def _masks(self, mask: Any) -> Sequence[Image]:
        if path := file_behind(mask):
            return io.open_mask(path, self.aligned_with(path))
        return [ArrayImage(plane[..., None]) for plane in self._by_time(zero_where_hidden(mask, "the mask"))]

    def _by_time(self, array: Array) -> Array:
        return array if len(self.values) > 1 and array.shape == self.values.shape[:-1] else array[None]


@dataclass(frozen=True, eq=False)
class MarksArgument:
    images: list[Sequence[Image]]  # for each image, those of its first time points
    colours: Mapping[int, tuple[int, ...]]
    names: Mapping[int, str]
    has_outlines: bool

    @classmethod
    def of(cls, givens: Sequence[ImageArgument], marks: Sequence[Any], outlines: Sequence[Any]) -> "MarksArgument":
        paths = {index: path for index, own in enumerate(marks) if (path := file_behind(own))}
        files = {index: (path, givens[index].aligned_with(path)) for index, path in paths.items()}
        outlined = any(own is not None for own in outlines)
        legend = io.read_legend(list(files.values()), outlined=outlined) if files else None
        images: list[Sequence[Image]] = []
        for index, (given, own) in enumerate(zip(givens, marks, strict=True)):
            if index in files:
                images.append(io.read_marks(*files[index], None, legend).images)
            else:
                images.append([] if own is None else given.marks(own))
            if outlines[index] is not None:
                images[-1] = given.outlined(outlines[index], images[-1])
        return cls(images, legend.colours if legend else {}, legend.names if legend else {}, outlined)
