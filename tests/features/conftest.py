import numpy as np
import pytest
from skimage import data


@pytest.fixture(scope="session")
def mosaic():
    """Builds a picture in which label k shows the k-th named texture, all with one mean and variance."""
    photographs = {"brick": data.brick(), "grass": data.grass(), "gravel": data.gravel()}

    def build(truth, *names):
        crops = [photographs[name][: truth.shape[0], : truth.shape[1]].astype(float) for name in names]
        picture = np.zeros(truth.shape)
        for label, crop in enumerate(crops):
            values = crop[truth == label]
            picture[truth == label] = (values - values.mean()) / values.std()
        return np.clip(128 + 30 * picture, 0, 255).astype(np.uint8)

    return build
