import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.svm import OneClassSVM

from segclust.clustering import svc
from segclust.tables.scaling import Scaling
from segclust.tables.support_vectors import support_vector_clusters

CORNERS = [(0, 0), (7, 0), (0, 7)]


def self_tuned(points, count=None):
    return support_vector_clusters(Scaling.standard(points).apply(points), count).labels


@pytest.mark.parametrize(("degree", "offset"), [(1, 0.0), (3, 0.8)])
def test_the_sphere_is_that_of_a_one_class_svm(degree, offset):
    points = np.random.default_rng(0).normal(size=(80, 2))
    gram = (np.exp(-cdist(points, points, "sqeuclidean") / 1.5**2) + offset) ** degree
    reference = OneClassSVM(kernel="precomputed", nu=1 / (80 * 0.05), tol=1e-9).fit(gram)
    expected = np.zeros(80)
    expected[reference.support_] = reference.dual_coef_[0] / reference.dual_coef_.sum()
    sphere = svc.smallest_sphere(svc.Cloud(points, np.ones(80)), svc.Kernel(1.5, degree, offset), 0.05)
    np.testing.assert_allclose(sphere.weights, expected, atol=1e-4)
    assert sphere.bounded.tolist() == (expected > 0.05 - 1e-9).tolist()
    assert sphere.bounded.any()


@pytest.mark.parametrize(
    "labelled",
    [
        make_moons(240, noise=0.06, random_state=1),
        make_circles(300, noise=0.04, factor=0.4, random_state=1),
        make_blobs(150, n_features=8, centers=4, random_state=1),
        make_blobs(150, centers=[[0], [9], [18]], random_state=1),
        (np.repeat(CORNERS, 20, axis=0), np.repeat([0, 1, 2], 20)),
        make_blobs(10, centers=[(0, 0), (20, 20)], random_state=1),
    ],
    ids=["moons", "rings", "8 columns", "1 column", "repeated rows", "10 rows"],
)
def test_it_finds_its_own_parameters(labelled):
    points, truth = labelled
    assert adjusted_rand_score(truth, self_tuned(points)) > 0.97


@pytest.mark.parametrize("columns", [1, 2, 4])
def test_one_cloud_is_one_cluster(columns):
    assert not self_tuned(np.random.default_rng(3).normal(size=(200, columns))).any()


def test_units_and_row_order_do_not_matter():
    points = make_blobs(150, centers=CORNERS, cluster_std=1.6, random_state=0)[0].round(1)  # overlapping, with ties
    order = np.random.default_rng(0).permutation(150)
    labels = self_tuned(points)
    assert labels.max() == 2
    assert self_tuned(points[order] * [1e-6, 3e4] + [5, -1e7]).tolist() == labels[order].tolist()


def test_a_count_is_kept_to():
    points, truth = make_blobs(150, centers=[(0, 0), (5, 0), (40, 40)], random_state=0)
    assert adjusted_rand_score(truth == 2, self_tuned(points, 2)) == 1


def test_many_rows_are_labelled_from_a_sample(monkeypatch):
    monkeypatch.setattr("segclust.tables.support_vectors.TUNED_ROWS", 200)
    points, truth = make_blobs(20_000, centers=CORNERS, random_state=0)
    found = support_vector_clusters(points)
    assert found.details["fitted_rows"] == 200
    assert adjusted_rand_score(truth, found.labels) > 0.98


@pytest.mark.parametrize(("kernel", "vectors"), [({}, 34), ({"g": 2, "R": 6.4}, 35)])
def test_pentagon_with_the_published_parameters(kernel, vectors, shared_data):
    table = np.loadtxt(shared_data / "points" / "pentagon.csv", delimiter=",", skiprows=1)
    found = support_vector_clusters(table[:, :2], sigma=0.25 * 2**0.5, C=0.35, **kernel)
    assert adjusted_rand_score(table[:, 2], found.labels) == 1
    assert (found.support.sum(), found.bounded.sum()) == (vectors, 0)
