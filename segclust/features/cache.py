"""Keeps an image's features from one fit to the next. Keys name the pixels' content, so nothing goes stale."""

import hashlib
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from segclust.core.image import Array, Block, Image, View, Window

Value = TypeVar("Value")


class FeatureCache:
    """Drops the least recently used values beyond `most_bytes`, but never the newest. A pickled copy is empty."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes, self._lock = most_bytes, threading.RLock()
        self._values: OrderedDict[Hashable, Any] = OrderedDict()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return FeatureCache, (self.most_bytes,)

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The value of `key`, which is computed if it is not kept. It must have `nbytes`."""
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        value = compute()
        with self._lock:
            self._values[key] = value
            while len(self._values) > 1 and sum(kept.nbytes for kept in list(self._values.values())) > self.most_bytes:
                self._values.popitem(last=False)
        return value

    def discard(self, key: Hashable) -> None:
        with self._lock:
            self._values.pop(key, None)


class WithCache(View):
    """An image whose features, and those of any view of it, are kept in `cache`."""

    def __init__(self, source: Image, cache: FeatureCache) -> None:
        super().__init__(source)
        self.cache = cache

    def read(self, window: Window) -> Block:
        return self.source.read(window)


_NEWEST = FeatureCache(0)


def cached(image: Image, key: Hashable, compute: Callable[[], Value]) -> Value:
    """A value made from `image`, from its cache. Without one, only the newest is kept, while its image lives."""
    view = image
    while isinstance(view, View):
        if isinstance(view, WithCache):
            return view.cache.get(key, compute)
        view = view.source

    def compute_for_the_image() -> Value:
        weakref.finalize(image, _NEWEST.discard, key)
        return compute()

    return _NEWEST.get(key, compute_for_the_image)


def digest(*arrays: Array | None) -> bytes:
    """A key for the shapes and the content of these arrays."""
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(b"none" if array is None else f"{array.shape}{array.dtype}".encode())
        if array is not None:
            hashed.update(np.ascontiguousarray(array).data)
    return hashed.digest()
