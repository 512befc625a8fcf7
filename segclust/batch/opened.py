"""An input with its companions, opened: headers are read, and pixels only when a window is."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from segclust import io
from segclust.batch.request import Request, Task
from segclust.core.errors import SegclustError
from segclust.core.image import Block, Image, Masked, View, Window
from segclust.core.tiles import extent, placed
from segclust.io.companion import for_each_frame, open_companion
from segclust.io.selected import channel_names, chosen_channels, selected
from segclust.io.source import Frame
from segclust.segmentation.engine import LazySequence, Scene


class Cropped(View):
    """The part of an image that lies in `box`."""

    def __init__(self, source: Image, box: Window) -> None:
        super().__init__(source)
        self.box, self.shape = box, extent(box)
        self.thickness = None if source.thickness is None else source.thickness[box[0]]

    def read(self, window: Window) -> Block:
        return self.source.read(placed(window, self.box))


def open_input(task: Task, request: Request) -> "io.Source":
    if task.slices and request.as_channels:
        return io.open_channels(task.slices, request.axes, request.pixel_size, task.scene)
    if task.slices:
        return io.open_stack(task.slices, request.axes, request.pixel_size, task.scene)
    return io.open_source(task.path, request.axes, request.pixel_size, task.scene)


class OpenedInput:
    """An input with its companions. Headers are read on first use, and pixels only when a window is."""

    def __init__(self, task: Task, request: Request) -> None:
        if task.problem:
            raise SegclustError(task.problem)
        self.companions, self.class_field, self.legend = task.companions, request.class_field, request.legend
        self.source = open_input(task, request)
        self.nodata, wanted = request.settings.nodata, request.settings.channel
        self.channels = chosen_channels(self.source, wanted, request.channel_names)
        self.images = LazySequence(partial(selected, channels=self.channels, nodata=self.nodata), self.source.frames)
        self.whole = tuple(slice(0, size) for size in self.source.shape)
        self.box = request.crop.window(self.source.axes, self.source.shape) if request.crop else self.whole

    @cached_property
    def files(self) -> dict[str, list[Path]]:
        """All that is read, by role."""
        companions = {role: list(io.files_of(at)) for role, at in self.companions.items()}
        return {"input": list(self.source.files)} | companions

    @cached_property
    def masks(self) -> tuple[Image, ...]:
        return io.open_mask(self.companions["mask"], self.source) if "mask" in self.companions else ()

    @cached_property
    def marks(self) -> "io.Marks | None":
        return (
            io.read_marks(at, self.source, self.class_field, self.legend)
            if (at := self.companions.get("marks"))
            else None
        )

    @cached_property
    def outlines(self) -> Sequence[Image]:
        return io.open_outlines(at, self.source) if (at := self.companions.get("outlines")) else ()

    @cached_property
    def references(self) -> Sequence[Image]:
        """The clean image of each scene."""
        frames: Any = (
            io.open_reference(self.companions["reference"], self.source) if "reference" in self.companions else ()
        )
        return LazySequence(lambda frame: self._cropped(selected(frame, channels=self.channels)), frames)

    @cached_property
    def also_measured(self) -> list[Sequence[Frame]]:
        """The frames of each image that --measure names."""
        locations = [at for role, at in self.companions.items() if role.startswith("measure")]
        files = [open_companion(at, self.source, "image to measure", labels=False) for at in locations]
        return [for_each_frame(file, self.source, "image to measure") for file in files]

    @cached_property
    def given_objects(self) -> Sequence[Image]:
        """The objects of --objects-from, by time point."""
        return io.open_objects(at, self.source) if (at := self.companions.get("objects_from")) else ()

    @cached_property
    def truths(self) -> Sequence[Sequence[Image]]:
        """The frames of each person's truth."""
        if "truth" not in self.companions:
            return []
        return io.open_truths(
            self.companions["truth"], self.source, self.class_field, self.marks.legend if self.marks else self.legend
        )

    def measured(self, frame: int) -> list[Image]:
        """Every channel of the input, whichever are clustered, and then the other images."""
        return [selected(self.source.frames[frame], None, self.nodata), *(other[frame] for other in self.also_measured)]

    def measured_names(self) -> list[str]:
        """The name of each channel in `measured`, with that of its file."""
        names = []
        for source in (self.source, *(other[0].source for other in self.also_measured)):
            own = channel_names(source) or [str(number) for number in range(1, source.channels + 1)]
            file = source.path.name
            names += [file] if source.channels == 1 else [f"{file}: {name}" for name in own]
        return names

    def scenes(self) -> Sequence[Scene]:
        """The scene of each time point. Those of a series are made on access, so memory does not grow with it."""
        return LazySequence(self.scene, range(len(self.images))) if len(self.images) > 1 else [self._only_scene]

    @cached_property
    def _only_scene(self) -> Scene:
        return self.scene(0)

    def scene(self, frame: int) -> Scene:
        """One time point as it is segmented: its chosen channels, masked and cropped, with its marks."""
        image: Image = self.images[frame]
        if self.masks:
            image = Masked(image, self.masks[frame])
        marks = self._cropped(self.marks.images[frame]) if self.marks and frame < len(self.marks.images) else None
        if frame < len(self.outlines):
            from segclust.objects.outlines import OutlinedMarks

            marks = OutlinedMarks(self._cropped(self.outlines[frame]), marks)
        return Scene(self._cropped(image), marks)

    def _cropped(self, image: Image) -> Image:
        return image if self.box == self.whole else Cropped(image, self.box)
