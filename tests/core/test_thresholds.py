import numpy as np
import pytest
from skimage.filters import threshold_multiotsu

from segclust.clustering import thresholds
from segclust.clustering.thresholds import Distribution


def mixture(means, sizes, spreads):
    rng = np.random.default_rng(0)
    return np.hstack([rng.normal(*each) for each in zip(means, spreads, sizes, strict=True)]).astype(np.float32)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_without_valleys_it_is_otsus(count, monkeypatch):
    monkeypatch.setattr(thresholds, "VALLEY", 0)
    values = mixture([0, 3, 7, 10], [9000, 4000, 6000, 3000], [1.5] * 4)
    found = Distribution.of(values).split(count)
    np.testing.assert_allclose(found.thresholds, threshold_multiotsu(values, count, nbins=128), atol=0.3)
    classes = np.digitize(values, found.thresholds)
    np.testing.assert_allclose(found.shares, np.bincount(classes) / len(values), atol=0.002)
    np.testing.assert_allclose(found.means, np.bincount(classes, values) / np.bincount(classes), atol=0.02)


def test_a_narrow_class_beside_a_broad_one_is_cut_in_their_valley():
    values, truth = mixture([0, 6], [40000, 10000], [0.5, 2]), np.arange(50000) >= 40000
    ours, otsus = Distribution.of(values).split(2).thresholds[0], threshold_multiotsu(values, 2)[0]
    assert np.mean((values > ours) != truth) < 0.7 * np.mean((values > otsus) != truth)


def test_too_few_values_give_no_split():
    assert Distribution.of(np.float32([1, 2] * 50)).split(3) is None
