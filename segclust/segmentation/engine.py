"""What a method must provide. An engine is a module with `fit` and `labeller`, named in the table of methods."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, overload

import numpy as np

from segclust.core.image import Array, Image
from segclust.core.scale import Scale
from segclust.core.tiles import Halo, Tile
from segclust.features.steps import Step
from segclust.parallel.workers import Workers
from segclust.segmentation.excerpt import Excerpt
from segclust.segmentation.methods.table import Method

Value = TypeVar("Value")
Source = TypeVar("Source")
Positions = Array | slice  # flat indices into a tile's window; slice(None) is all of it


@dataclass(frozen=True, eq=False)
class Memoized:
    """Keeps the results of work that would otherwise be repeated. A copy made by `replace` shares them."""

    memo: dict[Hashable, Any] = field(default_factory=dict, repr=False, kw_only=True)

    def once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Compute a value on the first call only. `key` must say all that it depends on."""
        if key not in self.memo:
            self.memo[key] = compute()
        return self.memo[key]


@dataclass(frozen=True, eq=False)
class Scene(Memoized):
    """One image with what belongs to it alone. Its memo shares work between the fit and the labelling."""

    image: Image
    marks: Image | None = None  # one channel of whole numbers; 0 is unmarked


class LazySequence(Sequence[Value]):
    """`make(item)` for each item, made anew on every access, so that a long list of files is never open at once."""

    def __init__(self, make: Callable[[Source], Value], items: Sequence[Source]) -> None:
        self._make, self._items = make, items

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, index: int) -> Value: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Value]: ...
    def __getitem__(self, index: int | slice) -> Value | Sequence[Value]:
        return (
            LazySequence(self._make, self._items[index]) if isinstance(index, slice) else self._make(self._items[index])
        )


@dataclass(frozen=True, eq=False)
class Job(Memoized):
    """What an engine fits. Its images have had illumination removed and features computed, if those were asked for.

    Its memo shares work between fits that differ only in their parameters.
    """

    method: Method
    parameters: Mapping[str, Any]  # the method's defaults, overridden by the user's; sigma and init in the file's units
    clusters: int | None  # None only for a method that picks its own count
    levels: int | None
    scenes: Sequence[Scene]  # for methods that need more than the excerpt
    excerpt: Excerpt  # has at least one counted pixel
    scale: Scale
    workers: Workers
    mark_values: tuple[int, ...] = ()  # with marks, rising: class i is marked mark_values[i]
    features: tuple[str, ...] = ()  # the names of what the user has chosen to cluster
    deep: bool = False  # with marks: a pretrained network's features are wanted too


@dataclass(frozen=True, eq=False)
class Fit:
    """What an engine found. It is stored as JSON, so it is small and says nothing about any one image."""

    centres: Array  # (c, channels) on the 0..1 scale, in any order; c may be less than asked, if the data has less
    state: Mapping[str, Any] = field(default_factory=dict)  # what else labelling needs; finite arrays, if portable
    parameters: Mapping[str, Any] = field(default_factory=dict)  # values that were taken from the image, for the report
    iterations: int = 0
    converged: bool = True
    levels: Sequence[Mapping[str, Any]] = ()  # coarse to fine: level, centres on the 0..1 scale, iterations
    count: Mapping[str, Any] | None = None  # how the count was chosen: index (its name), best, values ({count: value})
    notes: Mapping[str, Any] | None = None  # for the report: `reading`, `doubt` and `doubts`
    steps: tuple[Step, ...] = ()  # for an engine that labels by steps: from the 0..1 scale to each class's log-odds
    names: tuple[str, ...] = ()  # of the classes, if the engine has given them their order and their meaning


@dataclass(frozen=True)
class Suggestion:
    """Another result that an engine could give."""

    name: str  # in file names
    title: str
    options: tuple[str, ...] = ()  # of `segclust run`


@dataclass(frozen=True, eq=False)
class Fitted:
    """What an engine labels with."""

    method: Method
    parameters: Mapping[str, Any]  # as resolved
    scale: Scale
    fit: Fit
    mark_values: tuple[int, ...] = ()


class TileLabeller(Protocol):
    """Labels the tiles of one scene, in any order, from any thread. It can be pickled.

    One that holds many float32 planes of a tile at once says how many in an attribute `held_planes`.
    """

    @property
    def halo(self) -> Halo | None:
        """How far a label looks; None is anywhere, and makes the whole image one tile."""

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        """The class of each pixel of `tile.window`, and the memberships of those at `soft`.

        Classes are rows of `fit.centres`, of `class_type`, and in range even where the tile is invalid.
        Memberships are (c, positions) float32, finite and summing to 1. `soft` is usually a small sample.
        """


class Engine(Protocol):
    def fit(self, job: Job) -> Fit: ...

    def labeller(self, fitted: Fitted, scene: Scene) -> TileLabeller:
        """Do here whatever must be prepared for each image."""


class TaughtEngine(Engine, Protocol):
    def adapt(self, fitted: Fitted, scene: Scene, workers: Workers) -> Fit:
        """The fit as it applies to one scene, which follows its own marks if it has any. Its classes are the same."""


def class_type(clusters: int) -> type[np.unsignedinteger[Any]]:
    return np.uint8 if clusters < 256 else np.uint16
