"""One call of `segclust styles`, from paths to a record for each query."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from segclust.batch.inputs import Input, find_inputs
from segclust.core.errors import SegclustError, UsageError
from segclust.parallel.workers import Workers
from segclust.styles.library import read_library
from segclust.styles.paintings import Painting, describe, is_result
from segclust.styles.rankers import RANKERS
from segclust.styles.ranking import StyleMatch, match
from segclust.styles.records import save

MOST_MERGED = 5000  # queries; merging compares every pair


@dataclass(frozen=True)
class StylesJob:
    library: Path
    algo: str
    parameters: Mapping[str, float]
    merge: float | None
    out: Path
    workers: Workers
    progress: Callable[[Iterable[Any], int], Iterator[Any]]

    def run(self, arguments: Sequence[str]) -> Iterator[dict[str, Any]]:
        """A record for each query, in order. One that fails says why, and the rest go on."""
        named = set(map(Path, arguments))
        inputs = [item for item in find_inputs(arguments, [self.out]) if item.path in named or not is_result(item.path)]
        if self.merge is not None and len(inputs) > MOST_MERGED:
            raise UsageError(f"--merge takes at most {MOST_MERGED} queries, not {len(inputs)}. Give fewer at a time.")
        described = iter(list(self._describe([item.path for item in inputs if not item.problem])))
        queries = [
            SegclustError(f"{item.path}: {item.problem}") if item.problem else next(described) for item in inputs
        ]
        matches = iter(self._match([query for query in queries if isinstance(query, Painting)]))
        outcomes = [next(matches) if isinstance(query, Painting) else query for query in queries]
        return self.workers.map(self._record, list(zip(inputs, outcomes, strict=True)))

    def _describe(self, paths: Sequence[Path]) -> Iterator[Painting | SegclustError]:
        return self.progress(self.workers.map(partial(describe, RANKERS[self.algo].descriptors), paths), len(paths))

    def _match(self, queries: Sequence[Painting]) -> list[StyleMatch]:
        if not queries:
            return []
        library = read_library(self.library, self.out, self._describe)
        return match(RANKERS[self.algo](library, **self.parameters), library, queries, self.merge)

    def _record(self, pair: tuple[Input, StyleMatch | SegclustError]) -> dict[str, Any]:
        item, outcome = pair
        if isinstance(outcome, StyleMatch):
            try:
                return save(outcome, self.algo, self.out, item.name)
            except SegclustError as error:
                outcome = error
        return {"input": item.path, "status": "failed", "error": str(outcome)}
