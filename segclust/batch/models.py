"""One model for many inputs: fitted over all of them, or kept in a file."""

import json
import warnings
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from segclust.batch.failures import explain
from segclust.batch.ledger import report_text
from segclust.batch.opened import Opened
from segclust.batch.request import Request, Task
from segclust.batch.single import Single
from segclust.core.errors import SegclustError, SegclustWarning
from segclust.core.image import Block, Image, View, Window
from segclust.core.tiles import extent
from segclust.io.files import write_text
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Lazily, Scene
from segclust.segmentation.fit import fit
from segclust.segmentation.model import Model

LARGEST_MODEL = 1 << 28  # bytes


@dataclass(frozen=True, eq=False)
class KeptModel:
    model: Model

    @cached_property
    def digest(self) -> str:
        """Equal in the reports whose class numbers mean the same."""
        stored = self.model.to_dict()
        del stored["settings"]["normalize"], stored["drift"]  # a fit is the same whether or not it is kept
        return f"{zlib.crc32(json.dumps(stored, sort_keys=True).encode()):08x}"


def load_model(path: Path) -> KeptModel:
    try:
        model = Model.from_dict(_stored(path))
        model.require_portable()
    except SegclustError as error:
        raise SegclustError(f"{path}: {error}") from error
    return KeptModel(model)


def check_model_path(path: Path, origin: dict[str, Any], tasks: Sequence[Task], force: bool) -> None:
    """A model replaces only that of the same arguments and settings, unless forced, and never an input."""
    if not path.exists():
        return
    read = (at for task in tasks for at in (task.path, *task.companions.values()) if isinstance(at, Path))
    if any(at.exists() and path.samefile(at) for at in read):
        raise SegclustError(f"{path}: the model would overwrite an input. Give --save-model another name.")
    stored = _stored(path)
    if not force and not (isinstance(stored, dict) and stored.get("origin") == origin):
        raise SegclustError(
            f"{path}: it is there already, and is not the model of these inputs and settings. "
            "Give --save-model another name, or add --force to replace it."
        )


def save_model(path: Path, kept: KeptModel, origin: dict[str, Any]) -> None:
    write_text(path, report_text(kept.model.to_dict() | {"origin": origin}))


def _stored(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.stat().st_size <= LARGEST_MODEL else None
    except (ValueError, RecursionError):
        return None


def fit_shared(
    tasks: Sequence[Task], request: Request, workers: Workers, reusable: bool
) -> tuple[KeptModel | None, list[Task]]:
    """One fit over the inputs that can be read, and the tasks with the problems that were met on the way."""
    problems: dict[int, str] = {}
    frames = _frames_to_fit(tasks, request, workers.memory or 0, problems)

    @lru_cache(maxsize=1)  # a time series is opened once, and only one file is held
    def opened(number: int) -> Opened:
        return Opened(tasks[number], request)

    def scene(place: tuple[int, int]) -> Scene:
        number, frame = place
        return Scene(_Forgiving(opened(number).scene(frame).image, number, problems))

    kept = None
    try:
        scenes = Lazily(scene, frames) if len(frames) != 1 else [scene(frames[0])]
        # A doubt about an image's drift comes up again, with its name, when it is labelled.
        with warnings.catch_warnings(action="ignore", category=SegclustWarning):
            kept = KeptModel(fit(scenes, request.settings, workers.local, reusable)) if frames else None
    except SegclustError as error:
        problems = dict.fromkeys(range(len(tasks)), explain(error)) | problems
    return kept, [replace(task, problem=problems.get(number)) for number, task in enumerate(tasks)]


def _frames_to_fit(
    tasks: Sequence[Task], request: Request, budget: int, problems: dict[int, str]
) -> list[tuple[int, int]]:
    """Task and time point, of the commonest kind of image. The model will refuse the others by name."""
    frames: dict[tuple[int, int], tuple[int, int]] = {}
    for number, task in enumerate(tasks):
        try:
            single = Single(task, request)
            single.needs.require(budget, request.settings)
        except Exception as error:
            problems[number] = explain(error)
        else:
            source = single.opened.source
            frames |= {(number, frame): (source.channels, len(source.shape)) for frame in range(len(source.frames))}
    commonest = Counter(frames.values()).most_common(1)
    return [place for place, kind in frames.items() if kind == commonest[0][0]]


class _Forgiving(View):
    """Damage shows only once a file is decoded. It is noted, and the fit goes on without those pixels."""

    def __init__(self, source: Image, number: int, problems: dict[int, str]) -> None:
        super().__init__(source)
        self.number, self.problems = number, problems

    def read(self, window: Window) -> Block:
        if self.number not in self.problems:
            try:
                return self.source.read(window)
            except SegclustError as error:
                self.problems[self.number] = explain(error)
        return Block(np.zeros((*extent(window), self.channels), self.dtype), np.zeros(extent(window), bool))
