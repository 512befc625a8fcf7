import numpy as np
import pytest
from skimage import data

import segclust
from segclust.segmentation.methods.cmeans import colour_tables
from tests.core.pictures import noisy_bytes


@pytest.mark.parametrize("algo", ["fcm", "kfcm", "fcm_s2", "kfcm_s2"])
@pytest.mark.parametrize("clusters", [2, 5, 16])
def test_the_colour_tables_change_no_label(algo, clusters, monkeypatch):
    image = noisy_bytes(data.astronaut()[::2, ::2] / 255, 0.08)
    image[:40] = np.random.default_rng(0).integers(0, 256, image[:40].shape)
    exact = segclust.segment(image, clusters, algo, channel_axis=-1, tol=0.01)
    monkeypatch.setattr(colour_tables, "LEAST_PIXELS", 0)
    np.testing.assert_array_equal(exact.model.label(image), exact.labels)
