import numpy as np
import pytest
from scipy.spatial.distance import cdist
from skimage import data
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from segclust.clustering.kmeans import class_means, kmeans, nearest
from segclust.clustering.pca import principal_axes


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("clusters", [2, 5, 40])
def test_kmeans_is_as_tight_as_scikit_learns(channels, clusters):
    points = data.astronaut()[::8, ::8, :channels].reshape(-1, channels).astype(np.float32)
    inertia = cdist(points, kmeans(points.T, clusters), "sqeuclidean").min(1).sum()
    assert inertia < 1.03 * KMeans(clusters, n_init=3, random_state=0).fit(points).inertia_


def test_kmeans_gives_no_more_centres_than_there_are_values():
    assert sorted(kmeans(np.float32([[0.1, 0.7] * 50]), 5)[:, 0]) == pytest.approx([0.1, 0.7])


def test_the_nearest_centre_of_planes_too_large_for_one_step():
    generator = np.random.default_rng(0)
    planes, centres = generator.random((4, 40, 50)), generator.random((300, 4))
    np.testing.assert_array_equal(nearest(planes, centres).ravel(), cdist(planes.reshape(4, -1).T, centres).argmin(1))


@pytest.mark.parametrize("clusters", [3, 9])
def test_an_empty_class_keeps_its_centre(clusters):
    means = class_means(np.array([[1.0, 3.0, 8.0]]), np.uint8([0, 0, 2]), np.full((clusters, 1), -1))
    assert means[:3, 0].tolist() == [2, -1, 8]


@pytest.mark.parametrize("channels", [6, 600])
def test_principal_axes_are_scikit_learns(channels):
    generator = np.random.default_rng(0)
    points = generator.normal(0, [9, 5, 3], (400, 3)) @ generator.normal(size=(3, channels))
    points += generator.normal(7, 1, points.shape)
    (variances, axes), theirs = principal_axes(points.T, 3), PCA(3, svd_solver="full").fit(points)
    np.testing.assert_allclose(variances, theirs.explained_variance_ * 399 / 400)
    np.testing.assert_allclose(np.abs(axes @ theirs.components_.T), np.eye(3), atol=1e-6)
