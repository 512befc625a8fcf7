"""What `segclust try` and the painting page offer: the default's result, and its likeliest alternatives."""

from collections.abc import Sequence

from segclust.parallel.workers import Workers, own_threads_only
from segclust.segmentation.engine import Scene, Suggestion
from segclust.segmentation.fit import prepare
from segclust.segmentation.methods import auto
from segclust.segmentation.settings import Settings

MOST = 8
BEST_GUESS = Suggestion("auto", "best guess")


def suggestions(scenes: Sequence[Scene], settings: Settings, workers: Workers) -> list[Suggestion]:
    """List the suggestions, best first. Each has the options that make a fit with these settings give it."""
    with own_threads_only():
        return [BEST_GUESS, *auto.suggest(prepare(scenes, settings, workers).job, MOST - 1)]
