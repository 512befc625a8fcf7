"""How often `segclust styles` puts the right school first, with the query's artist left out of the library."""

from functools import partial
from pathlib import Path

import numpy as np

from segclust.parallel.workers import Workers, own_threads_only, usable_cores
from segclust.styles.library import Library, read_library
from segclust.styles.paintings import describe
from segclust.styles.rankers import RANKERS
from segclust.styles.ranking import match

DRAWS = 30


def load(folder, algo):
    describe_all = partial(Workers(usable_cores()).map, partial(describe, RANKERS[algo].descriptors))
    library = read_library(folder, Path("segclust_out"), describe_all)
    return library, np.array([painting.path.name.split("_")[0] for painting in library.paintings])


def share_right(library, algo, splits, merge=None):
    right = []
    for known, asked in splits:
        part = Library(library.names, tuple(library.paintings[i] for i in known), library.schools[known])
        matches = match(RANKERS[algo](part), part, [library.paintings[i] for i in asked], merge)
        right += [m.ranking[0][0] == library.names[library.schools[i]] for m, i in zip(matches, asked, strict=True)]
    return np.mean(right)


def each_artist(artists):
    return [(np.flatnonzero(artists != artist), np.flatnonzero(artists == artist)) for artist in np.unique(artists)]


def small_libraries(library, artists, sizes):
    """Two artists of each school are the queries; the schools take `sizes` pictures of the others, in random order."""
    rng = np.random.default_rng(0)
    for _ in range(DRAWS):
        known, asked = [], []
        for school, size in enumerate(rng.permutation(np.resize(sizes, len(library.names)))):
            own = library.schools == school
            held = np.isin(artists, rng.choice(np.unique(artists[own]), 2, replace=False))
            known += rng.permutation(np.flatnonzero(own & ~held))[:size].tolist()
            asked += np.flatnonzero(own & held).tolist()
        yield known, asked


def table(data):
    yield "method", "single paintings", "an artist's as one set", "schools of 3 pictures", "of 2 to 32"
    for algo in RANKERS:
        with own_threads_only():
            library, artists = load(data / "paintings", algo)
            shares = [share_right(library, algo, each_artist(artists), merge) for merge in (None, 0)]
            for sizes in ([3], [2, 4, 8, 16, 32, 32]):
                shares.append(share_right(library, algo, small_libraries(library, artists, sizes)))
        yield algo, *(f"{share:.1%}" for share in shares)
