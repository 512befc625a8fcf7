"""One run of `segclust teach`: its inputs, its marks, and every change that the page can make."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from segclust.annotation.batch_run import BatchRun
from segclust.annotation.engine import Recipe
from segclust.annotation.inputs import Inputs
from segclust.annotation.label_files import Georeference
from segclust.annotation.run_line import RunLine
from segclust.annotation.sparse_labels import SparseLabels
from segclust.annotation.store import Annotations, Store
from segclust.annotation.updater import Focus, Updater
from segclust.batch.call import Call
from segclust.batch.companions import DRAWN, Location, NoMarks
from segclust.batch.failures import explain
from segclust.batch.opened import open_input
from segclust.batch.request import Request, Task
from segclust.core.errors import SegclustError
from segclust.core.image import Array
from segclust.io import Source
from segclust.objects.outlines import OBJECTS
from segclust.segmentation.settings import Settings


@dataclass(frozen=True)
class Options:
    """What the command line gave. The tuples are words for `segclust run`."""

    line: RunLine  # without a method or objects
    marks: Path
    outlines: Path
    untaught: tuple[str, ...] = ()  # these apply until the marks teach
    taught: tuple[str, ...] = ()  # and these from then on
    objects: str | None = None
    object_rules: tuple[str, ...] = ()
    class_field: str | None = None
    owns_out: bool = False  # nothing but "Label all" writes to the output folder


class Session:
    """`request_for` makes a request from the words of a `run` line. Any thread may call any method."""

    def __init__(self, options: Options, request_for: Callable[[Sequence[str]], Request], jobs: int) -> None:
        self.options, self._request_for = options, request_for
        self.batch: BatchRun | None = None
        request = request_for(options.line.words)
        tasks = self._find_tasks()
        self.names = [task.base.relative_to(request.out).as_posix() for task in tasks]
        self.store = Store(options.marks, options.outlines, self.names)
        found: dict[str, dict[int, tuple[Location, Source]]] = {role: {} for role in DRAWN}
        for number, task in enumerate(tasks):
            others = {role: location for role, location in task.companions.items() if role not in DRAWN}
            try:
                for role in task.companions.keys() & DRAWN:
                    found[role][number] = task.companions[role], open_input(task, request)
            except SegclustError as error:
                task = replace(task, problem=explain(error))
            tasks[number] = replace(task, companions=others)
        self.store.load(found["marks"], found["outlines"], options.class_field)
        if options.objects:
            self.store.choices["objects"] = options.objects
        self.inputs = Inputs(tasks, request)

        def settings_for(added: Sequence[str]) -> Settings:
            return request_for(replace(options.line, method=(*options.untaught, *added)).words).settings

        self.updater = Updater(self.inputs, Recipe(request.settings), settings_for, jobs)
        with self._editing():
            pass

    def _find_tasks(self) -> list[Task]:
        """The inputs, with whatever is drawn on them already. `run` refuses a folder that has nothing for any."""
        line, marks = self.options.line, ("--marks", str(self.options.marks))
        outlines = ("--outlines", str(self.options.outlines)) if self.options.outlines.is_dir() else ()
        for folders in dict.fromkeys([(*marks, *outlines), marks, outlines, ()]):
            with suppress(NoMarks):
                method = (*folders, *self.options.taught) if folders else ()
                tasks = Call(line.inputs, self._request_for(replace(line, method=method).words)).tasks
                break
        if all(task.problem for task in tasks):
            raise SegclustError(f"{tasks[0].path}: {tasks[0].problem}")
        return list(tasks)

    def close(self) -> None:
        self.stop_labelling()
        self.updater.close()

    # The line

    @property
    def is_taught(self) -> bool:
        return len(self.store.now.marked_classes) > 1 or bool(self.store.now.outlined)

    @property
    def objects(self) -> str | None:
        """What is counted. A class is counted only while it is marked, and outlines are there to be counted."""
        now, chosen = self.store.now, self.store.choices.get("objects")
        if chosen and chosen.isdecimal() and self.is_taught and int(chosen) not in now.marked_classes:
            chosen = None
        return str(OBJECTS) if now.outlined and not (chosen or "").isdecimal() else chosen

    @property
    def line(self) -> RunLine:
        options, store = self.options, self.store
        method = [*options.untaught, *store.choices.get("options", ())]
        if self.is_taught:
            method = ["--marks", str(options.marks)] if store.now.painted else []
            if options.class_field and store.marks.foreign:
                method += ["--class-field", options.class_field]
            if store.now.outlined:
                method += ["--outlines", str(options.outlines)]
            method += options.taught
        objects = ("--objects", self.objects, *options.object_rules) if self.objects else ()
        return replace(options.line, method=tuple(method), objects=objects)

    # Changes

    @contextmanager
    def _editing(self) -> Iterator[None]:
        """Afterwards the results follow whatever was changed."""
        with self.updater.changing():
            if self.batch and self.batch.is_running:
                raise Busy("the images are being labelled. Wait for that, or stop it.")
            yield
            request, recipe = self._request_for(self.line.words), self.updater.recipe
            drawn = (self.store.now.painted, self.store.now.outlined) if self.is_taught else ({}, {})
            if (request.settings, *drawn) != (recipe.settings, recipe.strokes, recipe.outlines):
                self.updater.recipe = Recipe(request.settings, *drawn)
            self.updater.rules = request.objects
            self.updater.rest()

    def draw(self, focus: Focus, tool: str, points: Array, width: int, number: int) -> None:
        """Use the brush with the class `number`, the eraser or the outline, on the slice of `focus`."""
        own, image, frame, z = self.inputs.open(focus.image), focus.image, focus.frame, int(focus.point[0])
        if frame >= own.frames or z >= own.orientation.shape[0]:
            raise SegclustError("the image has no such slice or time point.")
        with self._editing():
            state, blank = self.store.now, SparseLabels(own.orientation)
            strokes, outlines = state.strokes.get(image, blank), state.outlines.get(image, blank)
            if tool == "outline":
                outlines = outlines.with_polygon(frame, z, points, max(outlines.values(), default=0) + 1)
            elif tool == "eraser":
                strokes = strokes.with_stroke(frame, z, points, width, 0)
                outlines = outlines.without(outlines.values_under(blank.with_stroke(frame, z, points, width, 1)))
            elif any(each.number == number for each in state.classes):
                strokes = strokes.with_stroke(frame, z, points, width, number)
            else:
                raise SegclustError("that class has been removed. Choose another.")
            self.store.places[image] = Georeference.of(own.source)
            if strokes is not blank:
                state = replace(state, strokes={**state.strokes, image: strokes})
            if outlines is not blank:
                state = replace(state, outlines={**state.outlines, image: outlines})
            self.store.commit(state)
            self.updater.look_at(focus)

    def edit_classes(self, change: Callable[[Annotations], Annotations]) -> int | None:
        """Returns the number of any class that is new."""
        with self._editing():
            before = {each.number for each in self.store.now.classes}
            self.store.commit(change(self.store.now))
            return next((each.number for each in self.store.now.classes if each.number not in before), None)

    def undo(self, again: bool = False) -> dict[str, int] | None:
        """Undo the last change, or do it `again`. Returns the image, time point and slice of a stroke that changed."""
        with self._editing():
            before = self.store.now
            self.store.redo() if again else self.store.undo()
            return _difference(before, self.store.now)

    def choose_alternative(self, image: int, place: int) -> None:
        with self._editing():
            found = self.updater.alternatives.get(image, [])
            if place >= len(found):
                raise SegclustError("there is no such result.")
            self.store.choose(options=found[place].options)

    def choose_objects(self, which: str | None) -> None:
        with self._editing():
            self._request_for(replace(self.line, objects=("--objects", which) if which else ()).words)
            self.store.choose(objects=which)

    def label_all(self, force: bool) -> None:
        def on_change() -> None:
            with self.updater.changing():
                self.updater.rest(3600 if self.batch and self.batch.is_running else 0)

        with self._editing():
            line = self.line
            running = [*line.running, *(["--save", "detail"] if len(self.names) == 1 else [])]
            if force or (self.options.owns_out and line.out.exists()):
                running.append("--force")
            self.batch = BatchRun(replace(line, running=tuple(running)), len(self.names), on_change)
        on_change()

    def stop_labelling(self) -> None:
        if self.batch:
            self.batch.stop()

    def result_file(self, name: str) -> Path | None:
        """The review page of the last "Label all", or one of the pictures that it shows."""
        out = Path(os.path.realpath(self.options.line.out))
        path = Path(os.path.realpath(out / name))
        is_shown = name == "index.html" or name.endswith(("_preview.png", "_detail.js"))
        return path if self.batch and is_shown and path.is_relative_to(out) and path.is_file() else None


class Busy(SegclustError):
    """The change can be made later."""


def _difference(one: Annotations, other: Annotations) -> dict[str, int] | None:
    for first, second in ((one.strokes, other.strokes), (one.outlines, other.outlines)):
        for image in sorted({*first, *second}):
            before, after = (set(own[image].squares.items()) if image in own else set() for own in (first, second))
            if keys := [key for key, _ in before ^ after]:
                return {"image": image, "frame": min(keys)[0], "z": min(keys)[1]}
    return None
