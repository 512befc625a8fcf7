"""The one loop over time points and tiles. Python and the command line differ only in the `Sink` that they give it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from math import prod
from operator import add
from typing import Any, NamedTuple

import numpy as np

from segclust.core.image import Array, Image, Window
from segclust.parallel.workers import Workers, own_threads_only
from segclust.segmentation.corrections.disc import Disc
from segclust.segmentation.corrections.level_matching import Drift
from segclust.segmentation.engine import Scene
from segclust.segmentation.label import Labeller, Piece
from segclust.segmentation.model import Model
from segclust.segmentation.report import Report, Tally, describe

Progress = Callable[[Iterator[Any], int], Iterator[Any]]  # passes an image's tiles through, given their number


class Sink:
    """What becomes of the labelled tiles. Each tile goes through `extractor`, `write` and `collect`, in that order."""

    needs_memberships = False
    takes_frames_in_processes = False  # whether `write` alone keeps all that matters of the later time points

    def extractor(self, frame: int, labeller: Labeller) -> Callable[[Piece], Any]:
        """A function that takes what is wanted from a tile. It can be pickled, and runs in any worker, even remote."""
        raise NotImplementedError

    def write(self, frame: int, part: Any) -> Any:
        """Store a tile's part, in any worker of this machine, and return what is left for `collect`."""
        return part

    def collect(self, frame: int, part: Any) -> None:
        """Take a tile's part in the calling process, in the order of the tiles."""

    def finish_frame(self, frame: int, labeller: Labeller, workers: Workers) -> Any:
        """Finish a time point whose tiles are all collected. What this returns is its `FrameResult.extra`."""


class ArraySink(Sink):
    """Gathers the labels in `array`, as (time points, *spatial), or the memberships, with the classes in front."""

    array: Array

    def __init__(self, frames: int, memberships: bool = False) -> None:
        self.frames, self.needs_memberships = frames, memberships

    def extractor(self, frame: int, labeller: Labeller) -> Callable[[Piece], Any]:
        shape = (self.frames, *labeller.image.shape)
        if frame == 0 and self.needs_memberships:
            self.array = np.empty((labeller.model.clusters, *shape), np.float32)
        elif frame == 0:
            self.array = np.empty(shape, labeller.dtype)
        return _labels_or_memberships

    def collect(self, frame: int, part: tuple[Window, Array]) -> None:
        window, values = part
        if self.needs_memberships:
            self.array[:, frame][:, *window] = values
        else:
            self.array[frame][window] = values


def _labels_or_memberships(piece: Piece) -> tuple[Window, Array]:
    return piece.window, piece.labels if piece.memberships is None else piece.memberships


class ImageHeader(NamedTuple):
    """What a report says of the whole image, of which the scenes may be a crop."""

    axes: str
    shape: tuple[int, ...]
    unit: str | None
    channels: Sequence[int] | None  # those that were chosen, from 0


@dataclass(frozen=True, eq=False)
class FrameResult:
    """What one time point gives to the report."""

    tally: Tally | None  # None if it was put off
    entropies: list[tuple[float, float]]  # each tile's, for `Driver.tallied`
    drift: Drift | None
    disc: Disc | None
    warnings: list[str]
    extra: Any  # from the sink


@dataclass(eq=False)
class Driver:
    """Applies a model to the time points of one image, and reports on the result."""

    model: Model
    scenes: Sequence[Scene]
    workers: Workers
    normalize: bool | None = None
    references: Sequence[Image] = ()  # the clean image of each scene, for PSNR
    keeps_labellers: bool = False  # for a caller that runs twice; otherwise memory does not grow with the time points
    frame_bytes: int = 0  # the memory that preparing a time point takes
    _prepared: dict[int, Labeller] = field(default_factory=dict, repr=False)

    def labeller(self, frame: int = 0) -> Labeller:
        """The model, prepared for one time point. Its own `model` is as adapted to that."""
        return self._prepare(frame, self.workers)

    def run(self, sink: Sink, progress: Progress | None = None, tally: bool = True) -> list[FrameResult]:
        """Label every tile into `sink`. Without `tally`, the report's sums are left for `tallied`."""
        workers, later = self.workers, range(1, len(self.scenes))
        with own_threads_only():
            results = [self._run_frame(0, sink, workers, tally, progress)]
            first = self.labeller()
            over_series = workers.over(self.scenes[0].image, len(self.scenes))
            are_small = not (workers.cluster or workers.over(self.scenes[0].image).forks)
            if sink.takes_frames_in_processes and are_small and over_series.forks:
                whole_frame = partial(self._run_frame, sink=sink, workers=Workers(), tally=tally)
                return [*results, *over_series.map(whole_frame, later, first.tile_bytes + self.frame_bytes)]
            return [*results, *(self._run_frame(frame, sink, workers, tally, progress) for frame in later)]

    def tallied(self, results: Sequence[FrameResult], labels: Array) -> list[FrameResult]:
        """The results with the sums that `run` put off, from its (time points, *spatial) labels."""
        completed = []
        for frame, result in enumerate(results):
            labeller = self.labeller(frame)
            pieces = (
                labeller.piece(window, labels[frame][window], entropy)
                for window, entropy in zip(labeller.windows, result.entropies, strict=True)
            )
            tallies = (_tally(piece, labeller.model, self._reference(frame)) for piece in pieces)
            completed.append(replace(result, tally=reduce(add, tallies)))
        return completed

    def describe(self, results: Sequence[FrameResult]) -> Report:
        """The figures of these time points together."""
        tally = reduce(add, (result.tally for result in results if result.tally))
        return describe(self.labeller().model, tally, self.scenes[0].image, self._reference(0))

    def report(self, results: Sequence[FrameResult], header: ImageHeader, notes: Sequence[str] = ()) -> Report:
        """All of the report that does not depend on files. `notes` are the warnings of reading and fitting."""
        report = self.describe(results)
        if header.channels:
            report["channels"] = [index + 1 for index in header.channels]
        if self.normalize or any(result.drift for result in results):
            unchanged = Drift.unchanged(self.model.channels)
            report["drift"] = _one_or_all([(result.drift or unchanged).described() for result in results])
        if discs := [result.disc.described() for result in results if result.disc]:
            report["roi"] = _one_or_all(discs)
        labelled = sum(entry["pixels"] for entry in report["classes"])
        report["left_out"] = 1 - labelled / (len(results) * prod(header.shape))
        report["axes"] = header.axes
        report["shape"] = list(header.shape)
        report["time_points"] = len(results)
        report["pixel_size"] = self.scenes[0].image.spacing
        report["unit"] = header.unit
        report["warnings"] = list(dict.fromkeys([*notes, *(text for result in results for text in result.warnings)]))
        return report

    def _run_frame(
        self, frame: int, sink: Sink, workers: Workers, tally: bool, progress: Progress | None = None
    ) -> FrameResult:
        labeller = self._prepare(frame, workers)
        work = _TileWork(
            labeller, sink.extractor(frame, labeller), sink.needs_memberships, tally, self._reference(frame)
        )

        def written(tile: _TileResult) -> _TileResult:
            return tile._replace(part=sink.write(frame, tile.part))

        windows, local = labeller.windows, workers.over(labeller.image)
        if workers.cluster:  # its workers send their tiles here
            tiles = (written(tile) for tile in workers.map(work, windows, labeller.tile_bytes))
        else:
            tiles = local.map(lambda window: written(work(window)), windows, labeller.tile_bytes)
        total, entropies = None, []
        with closing(tiles):
            for tile in progress(tiles, len(windows)) if progress else tiles:
                sink.collect(frame, tile.part)
                total = tile.tally if total is None else total + tile.tally
                entropies.append(tile.entropy)
        found = labeller.corrections
        return FrameResult(
            tally=total,
            entropies=entropies,
            drift=found.drift,
            disc=found.disc,
            warnings=[text for text in (found.warning, labeller.model.fit.state.get("warning")) if text],
            extra=sink.finish_frame(frame, labeller, local),
        )

    def _prepare(self, frame: int, workers: Workers) -> Labeller:
        if frame in self._prepared:
            return self._prepared[frame]
        labeller = Labeller(self.model, self.scenes[frame], workers.local, self.normalize)
        if frame == 0 or self.keeps_labellers:
            self._prepared[frame] = labeller
        return labeller

    def _reference(self, frame: int) -> Image | None:
        return self.references[frame] if self.references else None


def _one_or_all(entries: list[dict[str, Any]]) -> dict[str, Any] | list[dict[str, Any]]:
    """A series has one for each time point."""
    return entries[0] if len(entries) == 1 else entries


class _TileResult(NamedTuple):
    part: Any
    tally: Any  # a Tally, unless that is put off
    entropy: tuple[float, float]


@dataclass(frozen=True, eq=False)
class _TileWork:
    """The work on one tile. It can be pickled."""

    labeller: Labeller
    extract: Callable[[Piece], Any]
    memberships: bool
    tally: bool
    reference: Image | None

    def __call__(self, window: Window) -> _TileResult:
        piece = self.labeller.label(window, self.memberships)
        tally = _tally(piece, self.labeller.model, self.reference) if self.tally else None
        return _TileResult(self.extract(piece), tally, piece.entropy)


def _tally(piece: Piece, model: Model, reference: Image | None) -> Tally:
    return Tally.of(piece, model, reference.read(piece.window) if reference else None)
