"""What `segclust try` and the painting page offer: the default's result, and its likeliest alternatives."""

from collections.abc import Callable, Iterator, Sequence

from segclust.parallel.workers import Workers, own_threads_only
from segclust.segmentation.engine import Scene, Suggestion
from segclust.segmentation.fit import fit_prepared, prepare
from segclust.segmentation.methods import auto
from segclust.segmentation.model import Model
from segclust.segmentation.settings import Settings

MOST = 8
BEST_GUESS = Suggestion("auto", "best guess")


def suggestions(
    scenes: Sequence[Scene], settings_for: Callable[[Sequence[str]], Settings], workers: Workers
) -> Iterator[tuple[Suggestion, Model]]:
    """Yield each suggestion, best first, with the model that a fit with its options gives.

    `settings_for` adds a suggestion's options to the user's. The image is sampled and its candidates are scored once
    for each number of classes.
    """
    with own_threads_only():
        first = settings_for(())
        prepared = {first.clusters: prepare(scenes, first, workers)}
        found = [BEST_GUESS, *auto.suggest(prepared[first.clusters].job, MOST - 1)]
    for suggestion in found:
        settings = settings_for(suggestion.options)
        with own_threads_only():
            if settings.clusters not in prepared:
                prepared[settings.clusters] = prepare(scenes, settings, workers)
            model = fit_prepared(prepared[settings.clusters], settings, workers)
        yield suggestion, model
