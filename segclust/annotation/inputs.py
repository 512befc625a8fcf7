"""The inputs of a session. The few that are in use stay open, so that their pixels are decoded once."""

import threading
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from segclust.annotation.pictures import Pictures
from segclust.annotation.sparse_labels import SparseImage, SparseLabels
from segclust.batch.opened import Cropped, OpenedInput
from segclust.batch.request import Request, Task
from segclust.core.image import Image
from segclust.features.cache import FeatureCache, WithCache
from segclust.segmentation.engine import Scene

MOST_OPEN, OPEN_BYTES, FEATURE_BYTES = 32, 1 << 30, 1 << 30


class OpenInput:
    def __init__(self, task: Task, request: Request, cache: FeatureCache) -> None:
        self.opened = OpenedInput(task, request)
        self.source = self.opened.source
        self.pictures = Pictures(self.source)
        self.orientation, self.frames = self.pictures.orientation, len(self.source.frames)
        self._cache = cache

    @property
    def kind(self) -> tuple[int, int]:
        """Channels and dimensions. One model serves only images that agree in both."""
        return self.opened.images[0].channels, len(self.source.shape)

    def scene(self, frame: int, strokes: SparseLabels | None = None) -> Scene:
        return Scene(WithCache(self.opened.scene(frame).image, self._cache), self._drawn(strokes, frame, np.uint8))

    def _drawn(self, labels: SparseLabels | None, frame: int, dtype: type) -> Image | None:
        if labels is None or frame not in labels.frames:
            return None
        image = SparseImage(labels, frame, dtype)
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
        """Without `keep`, it displaces none of those that are open."""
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
