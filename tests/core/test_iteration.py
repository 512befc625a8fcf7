import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segclust.clustering.acceleration import nesterov
from segclust.clustering.cmeans import Sweep, iterate, objective
from segclust.clustering.distance import Rule
from segclust.clustering.samples import Samples, plain
from segclust.segmentation.methods.table import METHODS
from tests.core import formulas

seeds = st.integers(0, 2**16)
fuzzifiers = st.floats(1.1, 4)
FALLING = [name for name, method in METHODS.items() if method.engine == "cmeans" and "beta" not in method.defaults]


def cloud(seed, channels=2):
    generator = np.random.default_rng(seed)
    return generator.random((40, channels)), generator.random((3, channels))


def centres_after(chunks, rule, start):
    return iterate(Sweep(chunks, rule), start, 5, 0).centres


@pytest.mark.parametrize("name", FALLING)
@given(seed=seeds, m=fuzzifiers)
def test_the_objective_never_rises(name, seed, m):
    generator = np.random.default_rng(seed)
    values, weights = formulas.weighted_samples(name, generator.random((6, 7, 2)))
    taps = [(index * len(values), column) for index, column in enumerate(weights.T)]
    chunks = [Samples.of(list(values.transpose(1, 2, 0)), taps, len(values))]
    rule = Rule(m, 0.2 if METHODS[name].kernel else None, hard=METHODS[name].hard)
    sweep, centres, history = Sweep(chunks, rule), generator.random((3, 2)), []
    for _ in range(8):
        history.append(objective(chunks, rule, centres))
        centres = sweep(centres)[0]
    assert (np.diff(history) <= 1e-10 * history[0]).all()
    assert history[-1] < history[0]


@given(seed=seeds, m=fuzzifiers)
def test_a_very_wide_kernel_is_the_euclidean_distance(seed, m):
    points, start = cloud(seed)
    chunks = plain(points.astype(np.float32), 3)
    np.testing.assert_allclose(
        centres_after(chunks, Rule(m, 1e9), start), centres_after(chunks, Rule(m), start), atol=1e-3
    )


@given(seed=seeds)
def test_full_sharpening_is_hard(seed):
    points, start = cloud(seed)
    costs = Rule().costs(plain(points, 3)[0], start)
    np.testing.assert_array_equal(Rule(beta=1.0).memberships(costs), Rule(hard=True).memberships(costs))


@given(seed=seeds, m=fuzzifiers, width=st.none() | st.floats(0.05, 2))
def test_a_count_of_two_is_a_repeated_point(seed, m, width):
    points, start = cloud(seed)
    counts = np.arange(len(points)) % 2 + 1
    counted, repeated = plain(points, 3, counts), plain(points.repeat(counts, axis=0), 3)
    np.testing.assert_allclose(*(centres_after(chunks, Rule(m, width), start) for chunks in (counted, repeated)))


def test_momentum_reaches_the_same_centres_sooner():
    points = np.random.default_rng(0).normal(size=(2000, 1))
    chunks, start = plain(points, 4), np.array([[-3.0], [-2.0], [0.0], [1.0]])
    slow, fast = iterate(Sweep(chunks, Rule()), start, 999, 1e-6), nesterov(Sweep(chunks, Rule()), start, 999, 1e-6)
    np.testing.assert_allclose(fast.centres, slow.centres, atol=1e-4)
    assert fast.iterations < slow.iterations / 2


def test_an_empty_cluster_moves_to_the_worst_served_point_or_goes():
    points = np.array([[0.0], [0.0], [1.0], [5.0]])
    moved = iterate(Sweep(plain(points, 3), Rule(hard=True)), np.array([[0.0], [2.0], [99.0]]), 20, 1e-4)
    assert sorted(moved.centres.ravel()) == [0, 1, 5]
    dropped = iterate(Sweep(plain(points[:3], 3), Rule(hard=True)), np.array([[0.0], [1.0], [99.0]]), 20, 1e-4)
    assert sorted(dropped.centres.ravel()) == [0, 1]


def test_a_point_beyond_every_kernel_takes_the_nearest_centre():
    chunk = plain(np.array([[-50.0], [50.0]], np.float32), 2)[0]
    assert Rule(width=0.01).labels(chunk, np.array([[0.0], [1.0]])).tolist() == [0, 1]
    assert Rule(width=0.01).labels(chunk, np.array([[0.0], [0.001], [1.0]])).tolist() == [0, 2]


def test_a_kernel_distance_keeps_its_digits_beside_close_centres():
    points = np.geomspace(1e-6, 3, 200, dtype=np.float32)[:, None]
    costs = Rule(width=1.0).costs(plain(points, 2)[0], np.array([[0.0], [-1e-3]]))
    np.testing.assert_allclose(costs[0], -np.expm1(-(points[:, 0] ** 2)), rtol=1e-3)


@pytest.mark.parametrize("index", range(4))
def test_the_published_tables_of_twenty_points(shared_data, index):
    case = json.loads((shared_data / "points/points20_expected.json").read_text())["cases"][index]
    chunks = plain(np.loadtxt(shared_data / "points/points20.csv", delimiter=",", skiprows=1), case["c"])
    start, expected = np.array(case["initial_centres"]), case["computed"]
    fuzzy = Sweep(chunks, Rule())
    iterate(fuzzy, start, expected["fcm_matching_iteration"], 0)
    assert np.nanmax(np.abs(fuzzy.memberships[0] - np.array(case["reference"]["memberships"], float))) < 6e-5
    assert iterate(Sweep(chunks, Rule()), start, 99, 0.005).iterations == case["reference"]["fcm_iterations_stated"]
    hard = iterate(Sweep(chunks, Rule(hard=True)), start, 99, 1e-4)
    assert hard.iterations == expected["hcm_passes"]
    assert Rule(hard=True).labels(chunks[0], hard.centres).tolist() == expected["hcm_labels"]
    np.testing.assert_allclose(hard.centres, expected["hcm_centres"], atol=1e-6)
