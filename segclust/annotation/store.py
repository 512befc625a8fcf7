"""All that the user has drawn and chosen. Every change is on disk before it counts, and can be undone."""

import json
import re
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import count, cycle
from pathlib import Path
from typing import Any

from segclust.annotation.label_files import Georeference, LabelFiles
from segclust.annotation.orientation import Orientation
from segclust.annotation.sparse_labels import SparseLabels
from segclust.batch.companions import Location
from segclust.core.errors import SegclustError
from segclust.core.image import Image
from segclust.io import Source, open_outlines
from segclust.io.files import write_text
from segclust.io.marks.reading import read_unfinished_marks
from segclust.objects.outlines import OBJECTS

Found = Mapping[int, tuple[Location, Source]]  # by image: what is drawn on it, and the image
SETTINGS = ".teach.json"  # the classes that have no strokes yet, and what was chosen on the page
MOST_CLASSES, MOST_UNDONE = 255, 200
COLOUR, COUNTED = "#[0-9a-f]{6}", r"bright|dark|\d{1,3}(,\d{1,3})*"
# A word a line. The settings may come with somebody else's marks, so they can name no file or server for `run`.
METHOD_OPTIONS = r"(--bias\n|(-c|--features|--param|--threshold|--roi)\n.*\n)*"
# Okabe and Ito's colours, which show on grey and differ from those of a result that was not taught.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#8c5fd6", "#7a4b20", "#9bd24a")


@dataclass(frozen=True)
class MarkClass:
    number: int  # its label
    name: str
    colour: str  # as #rrggbb


@dataclass(frozen=True, eq=False)
class Annotations:
    """One state of all the drawing. The images are numbered as the inputs are."""

    classes: tuple[MarkClass, ...]
    strokes: Mapping[int, SparseLabels] = field(default_factory=dict)  # their values are the classes' numbers
    outlines: Mapping[int, SparseLabels] = field(default_factory=dict)  # each object has a value of its own

    @property
    def painted(self) -> dict[int, SparseLabels]:
        """The strokes of the images that have any."""
        return {image: labels for image, labels in self.strokes.items() if labels.squares}

    @property
    def outlined(self) -> dict[int, SparseLabels]:
        return {image: labels for image, labels in self.outlines.items() if labels.squares}

    @cached_property
    def marked_classes(self) -> set[int]:
        painted = {number for labels in self.strokes.values() for number in labels.values()}
        return painted | {OBJECTS} if self.outlined else painted

    def with_class(
        self, name: str | None = None, colour: str | None = None, number: int | None = None
    ) -> "Annotations":
        """Change the class `number`, or add one. What is not given is kept, or made up."""
        classes = {each.number: each for each in self.classes}
        number = number or next(number for number in count(1) if number not in classes)
        if number > MOST_CLASSES:
            raise SegclustError(f"the page's classes are numbered up to {MOST_CLASSES}. Use 'segclust run --marks'.")
        others = [each for each in self.classes if each.number != number]
        names, colours = {each.name for each in others}, {each.colour for each in others}
        own = classes.get(number) or MarkClass(
            number,
            next(name for name in (f"class {other}" for other in count(number)) if name not in names),
            next(colour for colour in cycle(COLOURS) if colour not in colours or colours >= set(COLOURS)),
        )
        if (name := " ".join((name or "").split()) or own.name) in names:
            raise SegclustError(f"there is a class called {name} already. Choose another name.")
        classes[number] = MarkClass(number, name, colour or own.colour)
        return replace(self, classes=tuple(classes[number] for number in sorted(classes)))

    def without_class(self, number: int) -> "Annotations":
        strokes = {image: labels.without({number}) for image, labels in self.strokes.items()}
        return replace(self, classes=tuple(each for each in self.classes if each.number != number), strokes=strokes)


class Store:
    """The folder of marks, and that of outlines. `names` are those of the inputs' results."""

    def __init__(self, marks: Path, outlines: Path, names: Sequence[str]) -> None:
        self.marks = LabelFiles(marks, "_marks.geojson", names)
        self.outlines = LabelFiles(outlines, "_outlines.geojson", names, joins_shapes=True)
        self.now = Annotations(()).with_class().with_class()
        self.choices: dict[str, Any] = {}
        self.revision = 0  # rises with every change of `now`
        self.places: dict[int, Georeference] = {}  # of the images that have labels
        self.done: deque[Annotations] = deque(maxlen=MOST_UNDONE)
        self.undone: list[Annotations] = []

    def load(self, found: Found, outlined: Found, class_field: str | None) -> None:
        """Read the marks that were `found` for some images, the outlines, and the settings."""
        saved = self._read_settings()
        strokes = {}
        state = Annotations(())
        for (image, (location, source)), marks in zip(
            found.items(), read_unfinished_marks(found.values(), class_field), strict=True
        ):
            strokes[image] = self._adopted(self.marks, image, location, source, marks.images)
            for number in marks.legend.values:
                colour = f"#{bytes(marks.colours[number]).hex()}" if marks.colours else None
                state = state.with_class(marks.names.get(number), colour, number)
        for each in saved:
            if all(each.number != other.number and each.name != other.name for other in state.classes):
                state = state.with_class(each.name, each.colour, each.number)
        while len(state.classes) < 2:
            state = state.with_class()
        outlines = {
            image: self._adopted(self.outlines, image, location, source, open_outlines(location, source))
            for image, (location, source) in outlined.items()
        }
        self.now = replace(state, strokes=strokes, outlines=outlines)

    def _adopted(
        self, files: LabelFiles, image: int, at: Location, source: Source, frames: Sequence[Image]
    ) -> SparseLabels:
        files.adopt(image, at)
        self.places[image] = Georeference.of(source)
        return SparseLabels.read_from(frames, Orientation(source.axes, source.shape))

    def commit(self, state: Annotations) -> None:
        before = self.now
        if (state.classes, state.strokes, state.outlines) != (before.classes, before.strokes, before.outlines):
            self._go_to(state)
            self.done.append(before)
            self.undone.clear()

    def undo(self) -> None:
        if self.done:
            before = self.now
            self._go_to(self.done[-1])
            self.done.pop()
            self.undone.append(before)

    def redo(self) -> None:
        if self.undone:
            before = self.now
            self._go_to(self.undone[-1])
            self.undone.pop()
            self.done.append(before)

    def choose(self, **choices: Any) -> None:
        self._write_settings(self.now.classes, self.choices | choices)
        self.choices |= choices

    def _go_to(self, state: Annotations) -> None:
        classes = {each.number: each for each in state.classes}

        def of_stroke(number: int) -> dict[str, Any]:
            name, colour = classes[number].name, list(bytes.fromhex(classes[number].colour[1:]))
            return {"objectType": "annotation", "classification": {"name": name, "color": colour, "number": number}}

        def of_outline(number: int) -> dict[str, Any]:
            return {"objectType": "annotation"}

        is_restyled = not set(self.now.classes) <= set(state.classes)
        for files, old, new, properties, is_all in (
            (self.marks, self.now.strokes, state.strokes, of_stroke, is_restyled),
            (self.outlines, self.now.outlines, state.outlines, of_outline, False),
        ):
            changed = {image for image in {*old, *new} if is_all or old.get(image) is not new.get(image)}
            if changed:  # files of two forms could not be read together, so all take ours
                changed |= files.foreign.keys()
            for image in sorted(changed):
                labels = new.get(image) or SparseLabels(old[image].orientation)
                files.save(image, labels, self.places[image], properties)
        if state.classes != self.now.classes:
            self._write_settings(state.classes, self.choices)
        self.now = state
        self.revision += 1

    def _write_settings(self, classes: Sequence[MarkClass], choices: Mapping[str, Any]) -> None:
        write_text(self.marks.folder / SETTINGS, json.dumps({"classes": list(map(asdict, classes)), **choices}))

    def _read_settings(self) -> list[MarkClass]:
        path = self.marks.folder / SETTINGS
        if not path.exists():
            return []
        try:
            stored = json.loads(path.read_bytes())
            classes = [MarkClass(int(each["number"]), str(each["name"]), each["colour"]) for each in stored["classes"]]
            options, objects = tuple(stored.get("options", ())), stored.get("objects")
            checks = [(COLOUR, each.colour) for each in classes] + [(COUNTED, objects or "bright")]
            checks.append((METHOD_OPTIONS, "".join(f"{word}\n" for word in options)))
            if not all(re.fullmatch(pattern, text) for pattern, text in checks):
                raise ValueError(stored)
        except (ValueError, TypeError, KeyError) as error:
            raise SegclustError(f"{path}: edited or damaged. Remove it; the strokes are not in it.") from error
        self.choices = {"options": options, "objects": objects}
        return classes
