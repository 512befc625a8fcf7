import numpy as np
import pytest
from scipy import ndimage


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def regions():
    """Makes a map of smooth regions, numbered from 1."""

    def make(classes=3, shape=(128, 128), size=6, seed=1):
        fields = np.random.default_rng(seed).normal(size=(classes, *shape))
        return np.argmax([ndimage.gaussian_filter(field, size) for field in fields], axis=0) + 1

    return make
