"""An input with its companions, opened: headers are read, and pixels only when a window is."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from segclust import io
from segclust.batch.companions import Location
from segclust.batch.request import Request, Task
from segclust.core.errors import SegclustError
from segclust.core.image import ArrayImage, Block, Image, Masked, View, Window
from segclust.core.tiles import extent
from segclust.segmentation.engine import Scene


class Cropped(View):
    def __init__(self, source: Image, box: Window) -> None:
        super().__init__(source)
        self.box, self.shape = box, extent(box)

    def read(self, window: Window) -> Block:
        return self.source.read(shifted(window, self.box))


def shifted(window: Window, box: Window) -> Window:
    """From the coordinates of `box` to those of the image around it."""
    return tuple(slice(s.start + b.start, s.stop + b.start) for s, b in zip(window, box, strict=True))


def open_input(task: Task, request: Request) -> "io.Source":
    if task.slices:
        return io.open_stack(task.slices, request.axes, request.pixel_size)
    return io.open_source(task.path, request.axes, request.pixel_size)


def files_of(companion: Location) -> list[Path]:
    return list(io.Source(companion if isinstance(companion, Path) else tuple(companion), labels=True).files)


class Opened:
    def __init__(self, task: Task, request: Request) -> None:
        if task.problem:
            raise SegclustError(task.problem)
        self.companions = task.companions
        self.source = open_input(task, request)
        self.frames: Sequence[Image] = self.source.frames  # as in the file
        self.images = self.frames
        self.whole = tuple(slice(0, size) for size in self.source.shape)
        self.box = request.crop.window(self.source.axes, self.source.shape) if request.crop else self.whole

    @cached_property
    def files(self) -> dict[str, list[Path]]:
        """All that is read, by role."""
        companions = {role: files_of(at) for role, at in self.companions.items()}
        return {"input": list(self.source.files)} | companions

    @cached_property
    def masks(self) -> tuple[Image, ...]:
        return io.open_mask(self.companions["mask"], self.source) if "mask" in self.companions else ()

    @cached_property
    def marks(self) -> "io.Marks | None":
        return io.read_marks(self.companions["marks"], self.source) if "marks" in self.companions else None

    @cached_property
    def references(self) -> tuple[Image, ...]:
        return io.open_reference(self.companions["reference"], self.source) if "reference" in self.companions else ()

    @cached_property
    def truths(self) -> list[tuple[Image, ...]]:
        """By person, then by time point."""
        return io.open_truths(self.companions["truth"], self.source) if "truth" in self.companions else []

    def scene(self, frame: int) -> Scene:
        """What is segmented of one time point."""
        image: Image = self.images[frame]
        if self.masks:
            image = Masked(image, self.masks[frame])
        marks = self._cropped(ArrayImage(self.marks.frames[frame][..., None])) if self.marks else None
        return Scene(self._cropped(image), marks)

    def _cropped(self, image: Image) -> Image:
        return image if self.box == self.whole else Cropped(image, self.box)
