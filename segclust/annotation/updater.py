"""Keeps the results up to date in threads of its own, so that painting never waits for them.

One thread labels the images that are in view, and one counts their objects. When both rest, a third looks for
alternative results, and samples the other images for the strip.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from segclust.annotation import engine
from segclust.annotation.engine import Recipe
from segclust.annotation.inputs import Inputs
from segclust.annotation.live_result import LiveResult
from segclust.annotation.small_pictures import result_thumbnail
from segclust.batch.failures import explain
from segclust.core.image import Array, Window
from segclust.core.sampling import spread
from segclust.objects.rules import ObjectRules
from segclust.parallel.workers import Workers
from segclust.segmentation.settings import Settings

KEPT_RESULTS = 4
SAMPLED_TILES, SAMPLED_PIXELS = 4, 4096  # of an image, and of each of those tiles
SMALL, MOST_COUNTED = 1 << 21, 1 << 25  # pixels; a small image is labelled in one step
DRAFT_TILES = 6
REST = 0.6  # seconds after a change for which the third thread waits, in case another follows


@dataclass(frozen=True, eq=False)
class Focus:
    """What one page is looking at."""

    image: int
    frame: int = 0
    point: tuple[float, float, float] = (0, 0, 0)  # slice, row and column

    @property
    def key(self) -> tuple[int, int]:
        return self.image, self.frame


@dataclass(frozen=True, eq=False)
class StripEntry:
    """What the strip knows of an image, from a few tiles of its first time point."""

    recipe: Recipe
    version: int
    figures: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    windows: Sequence[Window] = ()
    labels: Array | None = None
    changed: float | None = None  # the share of those labels that the last strokes changed


@dataclass(frozen=True, eq=False)
class Alternative:
    title: str
    options: tuple[str, ...]
    thumbnail: bytes  # JPEG


class Abandoned(BaseException):
    """Ends work that nobody wants any more. It is no failure, so no handler of errors takes it."""


@dataclass(frozen=True)
class StoppingWorkers(Workers):
    """Raise `Abandoned` between two items once the work is no longer wanted."""

    is_wanted: Callable[[], bool] = field(default=lambda: True)

    def map(self, work: Callable[[Any], Any], items: Sequence[Any], bytes_each: int = 1) -> Generator[Any, None, None]:
        with closing(super().map(work, items, bytes_each)) as outcomes:
            for outcome in outcomes:
                if not self.is_wanted():
                    raise Abandoned
                yield outcome


class Updater:
    """`lock` guards all of its state. `version` rises with every change, and each of `listeners` is then called."""

    def __init__(
        self, inputs: Inputs, recipe: Recipe, settings_for: Callable[[Sequence[str]], Settings], jobs: int
    ) -> None:
        self.inputs, self.recipe, self.jobs, self._settings_for = inputs, recipe, jobs, settings_for
        self.rules: ObjectRules | None = None
        self.lock = threading.Condition()
        self.version = 1
        self.listeners: set[Callable[[], None]] = set()
        self.results: OrderedDict[tuple[int, int], LiveResult] = OrderedDict()
        self.samples: dict[int, StripEntry] = {}
        self.alternatives: dict[int, list[Alternative]] = {}
        self.searches: dict[int, Iterator[Alternative] | None] = {}  # None once it has ended
        self.focus: Focus | None = None  # of the page that was last used
        self._fitted = recipe  # the last for which a model was fitted
        self._watching: list[Focus] = []
        self._rest_until, self._is_closed = 0.0, False
        steps = (self._next_labelling, self._next_count, self._next_chore)
        self._threads = [threading.Thread(target=self._work, args=(step,), daemon=True) for step in steps]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """Wait for the threads to finish the work in hand."""
        with self.changing():
            self._is_closed = True
        for thread in self._threads:
            thread.join()

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self.lock:
            self.version += 1
            yield
            self.lock.notify_all()
            for listener in list(self.listeners):
                listener()

    def look_at(self, focus: Focus) -> None:
        with self.lock:
            self.focus = focus
            self.lock.notify_all()

    @contextmanager
    def watching(self, focus: Focus) -> Iterator[None]:
        """Keep another page's image up to date too."""
        with self.lock:
            self._watching.append(focus)
            self.lock.notify_all()
        try:
            yield
        finally:
            with self.lock:
                self._watching.remove(focus)

    def rest(self, seconds: float = REST) -> None:
        """Put off all that is not in view."""
        with self.lock:
            self._rest_until = time.monotonic() + seconds

    def _work(self, next_job: Callable[[], Callable[[], None] | None]) -> None:
        while True:
            with self.lock:
                while not self._is_closed and not (job := next_job()):
                    self.lock.wait(REST / 2 if time.monotonic() < self._rest_until + REST else None)
                if self._is_closed:
                    return
            assert job
            with suppress(Abandoned):
                job()

    def _workers(self, is_wanted: Callable[[], bool] = lambda: True, jobs: int | None = None) -> Workers:
        return StoppingWorkers(jobs or self.jobs, may_fork=False, is_wanted=lambda: not self._is_closed and is_wanted())

    def _in_view(self) -> list[Focus]:
        return [*([self.focus] if self.focus else []), *self._watching][:KEPT_RESULTS]

    # The images in view

    def _next_labelling(self) -> Callable[[], None] | None:
        for focus in self._in_view():
            result, sample = self.results.get(focus.key), self.samples.get(focus.image)
            is_unreadable = not result and sample and sample.error and sample.recipe is self.recipe
            if not is_unreadable and not (result and result.is_finished(self.recipe)):
                return partial(self._label, focus, self.recipe)
        return None

    def _label(self, focus: Focus, recipe: Recipe) -> None:
        """Label the next few tiles, after a fit if the recipe is new."""
        result = self.results.get(focus.key)
        try:
            result = result or self._new_result(focus)
            is_refining = result.recipe is recipe and result.is_draft

            def is_wanted() -> bool:
                """A quick answer is finished even if another stroke has come, or a busy brush would never get one."""
                is_quick = not (is_refining or recipe.outlines)
                return self.recipe is recipe or (is_quick and self.recipe.is_taught == recipe.is_taught)

            workers, place = self._workers(is_wanted), (focus.image, result.input, focus.frame)
            if result.recipe is not recipe or (
                is_refining and (not result.pending or result.tiles_done >= DRAFT_TILES)
            ):
                draft = None if is_refining else engine.draft(recipe, self._fitted, *place, workers)
                labeller = draft or engine.prepare(recipe, self.inputs, *place, workers)
                with self.lock:
                    result.begin(recipe, labeller, is_draft=draft is not None)
                    self._fitted = self._fitted if draft else recipe
            assert result.labeller
            is_small = result.labels.size <= SMALL
            windows = result.nearest(focus.point, len(result.pending) if is_small else max(self.jobs, 2))
            tiles = list(workers.map(partial(engine.label_tile, result.labeller), windows))
            with self.changing():
                result.add(tiles)
        except Exception as error:
            with self.changing():
                if result:
                    result.begin(recipe, None, explain(error))
                else:
                    self.samples[focus.image] = StripEntry(recipe, self.version, error=explain(error))

    def _new_result(self, focus: Focus) -> LiveResult:
        result = LiveResult(self.inputs.open(focus.image))
        with self.lock:
            self.results[focus.key] = result
            wanted = {each.key for each in self._in_view()} | {focus.key}
            for key in [key for key in self.results if key not in wanted][: max(len(self.results) - KEPT_RESULTS, 0)]:
                del self.results[key]
        return result

    def _next_count(self) -> Callable[[], None] | None:
        for focus in self._in_view() if self.rules else ():
            result = self.results.get(focus.key)
            is_ready = result and result.labeller and result.is_finished(self.recipe)
            if result and self.rules and is_ready and result.counted != (self.recipe, self.rules):
                labels = result.labels.copy() if result.labels.size <= MOST_COUNTED else None
                return partial(self._count, result, result.labeller, labels, (self.recipe, self.rules))
        return None

    def _count(self, result: LiveResult, labeller: Any, labels: Array | None, key: tuple[Recipe, ObjectRules]) -> None:
        found: Array | str = "An image this large is counted only by Label all."
        try:
            if labels is not None:
                found = engine.find_objects(
                    result.input, labeller, labels, key[1], self._workers(lambda: key[0] is self.recipe)
                )
        except Exception as error:
            found = explain(error)
        with self.changing():
            result.set_objects(key, found)

    # All the rest

    def _next_chore(self) -> Callable[[], None] | None:
        if not self.focus or time.monotonic() < self._rest_until or self._next_labelling():
            return None
        image = self.focus.image
        if not self.recipe.is_taught and self.searches.get(image, True):
            return partial(self._search, image)
        stale = (
            (sample.version if sample else 0, number)
            for number in range(len(self.inputs))
            if not (sample := self.samples.get(number)) or sample.recipe is not self.recipe
        )
        oldest = min(stale, default=None)
        return partial(self._sample, oldest[1], self.recipe) if oldest else None

    def _search(self, image: int) -> None:
        """Try the next of an image's alternatives. A search for another image's is given up."""
        search = self.searches.get(image)
        if not search:
            with self.lock:
                self.searches = {number: None for number, other in self.searches.items() if not other}
                self.searches[image] = search = self._alternatives(image)
                self.alternatives[image] = []
        try:
            found = next(search)
        except Abandoned:
            with self.lock:
                del self.searches[image]
            raise
        except Exception:  # the end, or a failure, which the image's own result reports
            found = None
        with self.changing():
            self.alternatives[image] += [found] if found else []
            self.searches[image] = search if found else None

    def _alternatives(self, image: int) -> Iterator[Alternative]:
        own = self.inputs.open(image)
        workers = self._workers(lambda: not self.recipe.is_taught)
        for title, options, labeller in engine.alternatives(own, self._settings_for, workers):
            yield Alternative(title, options, result_thumbnail(own, labeller))

    def _sample(self, image: int, recipe: Recipe) -> None:
        try:
            sample = self._sampled(image, recipe)
        except Exception as error:
            sample = StripEntry(recipe, 0, error=explain(error))
        with self.changing():
            self.samples[image] = replace(sample, version=self.version)

    def _sampled(self, image: int, recipe: Recipe) -> StripEntry:
        with self.lock:
            shown = self.results.get((image, 0))
            labeller = shown.labeller if shown and shown.recipe is recipe and not shown.is_draft else None
        workers = self._workers(lambda: recipe is self.recipe, jobs=1)
        if not labeller:
            labeller = engine.prepare(recipe, self.inputs, image, self.inputs.open(image, keep=False), 0, workers)
        windows = [labeller.windows[at] for at in spread(len(labeller.windows), SAMPLED_TILES)]
        tiles = list(workers.map(partial(engine.label_tile, labeller), windows))
        labels = np.concatenate([tile.labels.ravel()[spread(tile.labels.size, SAMPLED_PIXELS)] for tile in tiles])
        before, changed = self.samples.get(image), None
        if before and before.windows == windows and before.recipe.is_taught and recipe.is_taught:
            changed = float(np.mean(before.labels != labels))
        figures = engine.figures(labeller, [tile.tally for tile in tiles])
        return StripEntry(recipe, 0, figures, windows=windows, labels=labels, changed=changed)
