"""What a call asks for, and what that means for each of its inputs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segclust.batch.companions import DRAWN, Companions, Location, drawn_on
from segclust.batch.crop import Crop
from segclust.batch.inputs import Input, source_text
from segclust.batch.kept_model import KeptModel
from segclust.core.errors import SegclustError
from segclust.io.pixel_size import parse_pixel_size
from segclust.io.text import plain
from segclust.objects.rules import ObjectRules
from segclust.segmentation.settings import Settings

if TYPE_CHECKING:
    from segclust.io import Legend

# The settings that describe the input, and so may differ from those of a kept fit.
WITH_A_MODEL = ("normalize", "channel", "nodata", "roi")


@dataclass(frozen=True)
class Request:
    """The options of a call, checked and parsed."""

    settings: Settings
    out: Path
    companions: Mapping[str, Path] = field(default_factory=dict)  # by role: mask, marks, truth, measure_1, ...
    save: tuple[str, ...] = ()
    crop: Crop | None = None
    axes: str | None = None
    pixel_size: str | None = None
    stack: bool = False
    as_channels: bool = False
    scene: str | None = None
    class_field: str | None = None
    objects: ObjectRules | None = None
    ignore: tuple[int, ...] = ()
    model_path: Path | None = None
    shared: bool = False
    model: KeptModel | None = None  # from `model_path` or the shared fit; without it each input gets its own
    legend: "Legend | None" = None  # the classes of all the marks, or of a taught model
    channel_names: tuple[str, ...] = ()  # of the fit, by which each input's channels are found
    resume: bool = False
    force: bool = False
    given: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "given", self._given())  # now, while relative paths mean what the user meant

    def _given(self) -> dict[str, Any]:
        """The options that can change a label, as given, in plain JSON. Those left at their defaults are absent."""
        settings, rules = plain(asdict(self.settings)), self.objects
        parameters = settings.pop("parameters")
        if rules and parameters.get("foreground") == rules.side:  # it was not given, but follows from --objects
            parameters.pop("foreground", None)
        files = {role: self.companions.get(role) for role in ("mask", "objects_from", *DRAWN)} | {
            "model": self.model_path
        }
        given = {
            **({name: settings[name] for name in WITH_A_MODEL} if self.model_path else parameters | settings),
            **{role: os.path.realpath(path) if path else None for role, path in files.items()},
            "crop": self.crop.text if self.crop else None,
            "axes": self.axes,
            "stack": self.stack,
            "as_channels": self.as_channels,
            "class_field": self.class_field if "marks" in self.companions else None,
            "shared": self.shared,
            "no_normalize": self.settings.normalize is False,
            "pixel_size": self.pixel_size
            if self._has_oblong_pixels() or (self.model_path and settings["marks"])
            else None,
        }
        if rules:
            given |= rules.settings
        return {name: value for name, value in given.items() if value is not None and value is not False}

    def _has_oblong_pixels(self) -> bool:
        """Whether --pixel-size has unequal sides. Its size alone changes no label, unless a taught model resamples."""
        return self.pixel_size is not None and len(set(parse_pixel_size(self.pixel_size).sizes.values())) > 1


@dataclass(frozen=True)
class Task:
    """One input of a call, with its companions and the name of its results."""

    path: Path  # a file, or a folder of slices
    base: Path  # its results are `base`_labels.png and so on
    companions: Mapping[str, Location] = field(default_factory=dict)
    inputs_there: frozenset[str] = frozenset()  # the names of the call's inputs that its results could overwrite
    problem: str | None = None
    slices: tuple[Path, ...] = ()  # in the folder `path`; with --as-channels, its channels
    scene: str | None = None
    is_trial: bool = False  # one of the results of `segclust try`, which a batch's summary leaves out

    def source(self, as_channels: bool) -> str:
        """What tells this input from any other, whatever the working directory."""
        return source_text(self.path, self.scene, self.slices, as_channels)

    @property
    def is_marked(self) -> bool:
        """Whether it has marks or outlines."""
        return any(role in self.companions for role in DRAWN)

    @property
    def identity(self) -> dict[str, str]:
        """The fields by which a report names this input."""
        return {"input": str(self.path)} | ({} if self.scene is None else {"scene": self.scene})

    def absolute(self) -> "Task":
        companions = {
            role: at.absolute() if isinstance(at, Path) else [path.absolute() for path in at]
            for role, at in self.companions.items()
        }
        slices = tuple(path.absolute() for path in self.slices)
        return replace(self, path=self.path.absolute(), base=self.base.absolute(), companions=companions, slices=slices)


def _option(role: str) -> str:
    """Spell an option as it is typed: measure_2 comes from --measure."""
    return role.rstrip("_0123456789").replace("_", "-")


def plan(inputs: Sequence[Input], request: Request) -> list[Task]:
    """Make a task of each input. One whose companions cannot be found carries that as its problem."""
    paths = dict(request.companions)
    drawn = {role: drawn_on(inputs, paths.pop(role), role, request.stack) for role in DRAWN if role in paths}
    finders = {role: Companions(path, _option(role), request.stack) for role, path in paths.items()}
    tasks = []
    for number, item in enumerate(inputs):
        roles, problem = {role: own for role, found in drawn.items() if (own := found[number])}, item.problem
        try:
            roles |= {} if problem else {role: finder.of_input(item) for role, finder in finders.items()}
        except SegclustError as error:
            problem = str(error)
        if not (problem or "marks" in roles) and request.settings.marks and not request.settings.taught:
            problem = f"{request.settings.algo} needs marks for each image. Draw some, or leave out --algo."
        tasks.append(
            Task(item.path, request.out / item.name, roles, problem=problem, slices=item.slices, scene=item.scene)
        )
    return tasks
