"""ssgc and ssgck, against the published formulas written out densely in float64."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import segclust
from segclust.clustering import graphs
from segclust.segmentation.methods.seeded import spreading


def spectra(shape=(12, 15), bands=20, noise=0.12, marks_each=4):
    generator = np.random.default_rng(0)
    truth = generator.integers(1, 4, shape)
    cube = generator.uniform(0.8, 1.2, (4, bands))[truth] + generator.normal(0, noise, (*shape, bands))
    marks = np.zeros(shape, int)
    for k in (1, 2, 3):
        marks.flat[np.flatnonzero(truth == k)[:marks_each]] = k
    return cube, marks, truth


def dense_spread(affinity, marks, gamma=0.99):
    roots = np.sqrt(affinity.sum(axis=1))
    seeds = marks[:, None] == np.arange(1, marks.max() + 1)
    scores = np.linalg.solve(np.eye(len(marks)) - gamma * affinity / np.outer(roots, roots), (1 - gamma) * seeds)
    return scores / scores.sum(axis=1, keepdims=True)


def dense_neighbour_kernel(gaps):
    gaps = gaps + np.diag(np.full(len(gaps), np.inf))
    fifth = np.sort(gaps, axis=1)[:, 4]
    kernel = np.exp(-(gaps**2) / (2 * np.median(fifth) ** 2)) * (gaps <= fifth[:, None])
    return np.maximum(kernel, kernel.T)


def assert_matches(result, expected, marks):
    unmarked = marks.ravel() == 0
    np.testing.assert_allclose(result.memberships.reshape(3, -1).T[unmarked], expected[unmarked], atol=1e-4)
    np.testing.assert_array_equal(result.labels.ravel()[unmarked], expected.argmax(axis=1)[unmarked] + 1)


def test_ssgc_with_every_neighbour_is_the_published_method():
    cube, marks, _ = spectra()
    points = cube.reshape(marks.size, -1)
    kernel = np.exp(-cdist(points, points, "sqeuclidean") / 0.3**2) - np.eye(marks.size)
    result = segclust.segment(cube, algo="ssgc", marks=marks, channel_axis=-1, sigma=0.3, neighbours=200)
    assert_matches(result, dense_spread(kernel, marks.ravel()), marks)


@pytest.mark.parametrize(("bands", "mix", "gamma"), [(20, 0.85, 0.99), (20, 0.3, 0.9), (5, 0.85, 0.99)])
def test_ssgck_is_the_published_method(bands, mix, gamma):
    cube, marks, _ = spectra(bands=bands)
    points, flat = cube.reshape(marks.size, -1), marks.ravel()
    distances = dense_neighbour_kernel(cdist(points, points))
    angles = dense_neighbour_kernel(np.arccos(np.clip(1 - cdist(points, points, "cosine"), -1, 1)))
    both_marked = np.outer(flat, flat) > 0
    distances[both_marked] = (flat[:, None] == flat)[both_marked]
    np.fill_diagonal(distances, 0)
    result = segclust.segment(cube, algo="ssgck", marks=marks, channel_axis=-1, mix=mix, gamma=gamma)
    assert_matches(result, dense_spread(mix * distances + (1 - mix) * angles, flat, gamma), marks)


def test_with_very_many_marks_only_existing_edges_change(monkeypatch):
    monkeypatch.setattr(graphs, "MOST_MARKED_PAIRS", 0)
    chain = graphs.Neighbours.by_distance(np.array([[0], [1], [2.1], [3.3], [4.6]]), 1).affinities(1)
    changed = graphs.constrained(chain, np.array([0, 0, 1, -1, 0])).toarray()
    np.testing.assert_allclose(np.diag(changed, 1), [1, 0, np.exp(-(1.2**2)), np.exp(-(1.3**2))])
    assert not np.triu(changed, 2).any()


def test_a_zero_spectrum_has_no_angle_edges():
    points = np.array([[1.0, 0], [0, 0], [2, 2], [0, 3]])
    affinities = graphs.Neighbours.by_angle(points, 5).affinities(1).toarray()
    assert not affinities[1].any()
    assert affinities[0, 2] == pytest.approx(np.exp(-((np.pi / 4) ** 2)))


def test_a_group_that_no_mark_reaches_takes_the_nearest_marks_class():
    points = np.array([[0.0], [1], [10], [11], [30], [31]])
    affinities = graphs.Neighbours.by_distance(points, 1).affinities(1)
    shares = graphs.spread_marks(affinities, points, np.array([0, -1, 1, -1, -1, -1]), 0.99)
    assert shares.argmax(axis=1).tolist() == [0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize("algo", ["ssgc", "ssgck"])
def test_pixels_outside_the_graph_follow_their_neighbours_in_it(algo, monkeypatch):
    monkeypatch.setattr(spreading, "UNMARKED", 400)
    cube, marks, truth = spectra(shape=(20, 300), noise=0.04)
    assert np.mean(segclust.segment(cube, algo=algo, marks=marks, channel_axis=-1).labels == truth) > 0.995


def test_a_single_band_has_no_angles_to_mislead_ssgck():
    _, marks, truth = spectra()
    cube = truth + np.random.default_rng(1).normal(0, 0.05, truth.shape)
    np.testing.assert_array_equal(segclust.segment(cube, algo="ssgck", marks=marks).labels, truth)
