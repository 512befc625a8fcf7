from itertools import islice

import numpy as np
import pytest

from segclust.clustering.acceleration import Anderson, nesterov
from segclust.clustering.cmeans import Sweep
from segclust.clustering.density import density_peaks
from segclust.clustering.distance import Rule
from segclust.clustering.modes import valley_heights
from segclust.clustering.samples import plain
from segclust.clustering.validity import xie_beni

MEANS = np.array([[0, 0], [6, 0], [0, 7], [8, 8]], float)


def blobs(seed=0, sizes=(240, 100, 40, 20), sd=0.5):
    return MEANS.repeat(sizes, axis=0) + np.random.default_rng(seed).normal(0, sd, (sum(sizes), 2))


def transcribed_peaks(points, kind):
    squares = ((points[:, None] - points) ** 2).sum(-1)
    if kind == "kernel":
        squares = 2 * (1 - np.exp(-squares / points.var(0).sum()))
    radius = np.sqrt(squares.mean()) / 2

    def bump(d2, r):
        f, floor = 1 / (1 + 4 * d2 / r**2), 1 / (1 + 8 / r**2)
        return {"subtractive": np.exp(-4 * d2 / r**2), "pei": f, "kernel": (f - floor) / (1 - floor)}[kind]

    heights = bump(squares, radius).sum(1)
    first = heights.max()
    while True:
        peak = heights.argmax()
        yield peak, heights[peak] / first
        heights = heights - heights[peak] * bump(squares[peak], radius * (2 if kind == "kernel" else 1.5))


@pytest.mark.parametrize("kind", ["subtractive", "pei", "kernel"])
def test_density_peaks_equal_their_formula_and_visit_every_group(kind):
    points = blobs()
    ours, expected = (np.array(list(islice(peaks(points, kind), 4))) for peaks in (density_peaks, transcribed_peaks))
    np.testing.assert_allclose(ours, expected, atol=1e-4)
    chosen = points[ours[:, 0].astype(int)]
    assert sorted(np.linalg.norm(chosen[:, None] - MEANS, axis=-1).argmin(1)) == [0, 1, 2, 3]


@pytest.mark.parametrize("width", [None, 20.0])
def test_the_xie_beni_index_equals_its_formula(width):
    def rho(a, b):
        squares = ((a[:, None] - b) ** 2).sum(-1)
        return squares if width is None else 1 - np.exp(-squares / width)

    points = blobs()
    gaps = rho(MEANS, points)
    memberships = 1 / gaps / (1 / gaps).sum(0)
    expected = (memberships**2 * gaps).sum(0).mean() / rho(MEANS, MEANS)[np.triu_indices(4, 1)].min()
    assert xie_beni(plain(points, 4), Rule(width=width), MEANS) == pytest.approx(expected)


def test_each_group_is_one_clear_mode():
    points = blobs(sizes=(1200, 500, 200, 100))
    assert (valley_heights(points, np.ones(len(points)), 0.4) < 0.7).sum() == 3


def test_what_one_sample_taught_shortens_the_next_fit():
    small, large = (Sweep(plain(blobs(seed, (n,) * 4, 3), 4), Rule()) for seed, n in enumerate((500, 5000)))
    anderson = Anderson()
    rough = anderson.solve(small, MEANS, 999, 1e-3).centres
    refined, alone = anderson.solve(large, rough, 999, 1e-5), nesterov(large, rough, 999, 1e-5)
    np.testing.assert_allclose(refined.centres, alone.centres, atol=1e-3)
    assert refined.iterations < alone.iterations
