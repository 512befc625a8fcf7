"""The inputs of a session. The few that are in use stay open, so that their pixels are decoded once."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segclust.annotation.pictures import Pictures
from segclust.annotation.sparse_labels import SparseImage, SparseLabels
from segclust.batch.opened import Cropped, OpenedInput
from segclust.batch.request import Request, Task
from segclust.core.image import Image
from segclust.features.cache import FeatureCache, WithCache
from segclust.io.selected import chosen_channels
from segclust.objects.outlines import OutlinedMarks
from segclust.segmentation.engine import Scene

MOST_OPEN, OPEN_BYTES, FEATURE_BYTES = 32, 1 << 30, 1 << 30


class OpenInput:
    def __init__(self, task: Task, request: Request, cache: FeatureCache) -> None:
        self.opened = OpenedInput(task, request)
        self.source = self.opened.source
        self.pictures = Pictures(self.source)
        self.orientation, self.frames = self.pictures.orientation, len(self.source.frames)
        self._task, self._request, self._cache = task, request, cache
        self._by_names: dict[tuple[str, ...], OpenedInput] = {}

    @property
    def kind(self) -> tuple[int, int]:
        """Channels and dimensions. One model serves only images that agree in both."""
        return self.opened.images[0].channels, len(self.source.shape)

    def scene(
        self,
        frame: int,
        strokes: SparseLabels | None = None,
        outlines: SparseLabels | None = None,
        channel_names: tuple[str, ...] = (),
    ) -> Scene:
        """Read a scene as `run` would from the saved files, for a fit that takes its channels by these names."""
        marks = self._cropped(SparseImage(strokes, frame, np.uint8)) if strokes and frame in strokes.frames else None
        if outlines and (frame == 0 or outlines.frames != [0]):
            marks = OutlinedMarks(self._cropped(SparseImage(outlines, frame, np.uint16)), marks)
        return Scene(WithCache(self._with_channels(channel_names).scene(frame).image, self._cache), marks)

    def _with_channels(self, names: tuple[str, ...]) -> OpenedInput:
        if chosen_channels(self.source, self._request.settings.channel, names) == self.opened.channels:
            return self.opened
        if names not in self._by_names:
            self._by_names[names] = OpenedInput(self._task, replace(self._request, channel_names=names))
        return self._by_names[names]

    def _cropped(self, image: Image) -> Image:
        return image if self.opened.box == self.opened.whole else Cropped(image, self.opened.box)


class Inputs:
    def __init__(self, tasks: Sequence[Task], request: Request) -> None:
        self.tasks, self.request = tasks, request
        self._open: OrderedDict[int, OpenInput] = OrderedDict()
        self._features = FeatureCache(FEATURE_BYTES)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.tasks)

    def open(self, number: int, keep: bool = True) -> OpenInput:
        """Open an input. Without `keep`, it displaces none of those that are open."""
        with self._lock:
            own = self._open.get(number)
        own = own or OpenInput(self.tasks[number], self.request, self._features if keep else FeatureCache(0))
        if not keep:
            return own
        with self._lock:
            own = self._open.setdefault(number, own)
            self._open.move_to_end(number)
            while len(self._open) > MOST_OPEN or (len(self._open) > 2 and self._memory() > OPEN_BYTES):
                self._open.popitem(last=False)
        return own

    def _memory(self) -> int:
        return sum(each.source.memory for each in self._open.values())
