import numpy as np
import pytest
from scipy import stats

from segclust.bench.noise import KINDS, Noise, parse_noise
from segclust.core.errors import UsageError

FLAT = np.full((300, 300, 1), 0.4)


def noisy(text, clean=FLAT):
    return parse_noise(text)[0].add(clean, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("gaussian:0.01", stats.norm(0.4, 0.1)),
        ("speckle:0.03", stats.uniform(0.28, 0.24)),
        ("rician:0.02", stats.rice(0.4 / 0.02**0.5, scale=0.02**0.5)),
    ],
)
def test_continuous_noise_has_its_distribution(text, reference):
    assert stats.kstest(noisy(text).ravel(), reference.cdf).statistic < 0.01


def test_poisson_noise_counts_one_photon_a_grey_level_by_default():
    counts = noisy("poisson") * 255
    np.testing.assert_allclose(counts, counts.round(), atol=1e-9)
    assert (counts.mean(), counts.var()) == pytest.approx((102, 102), rel=0.02)


def test_impulses_hit_the_stated_share():
    salted, scattered = noisy("saltpepper:0.2"), noisy("uniform:0.2")
    assert [np.mean(salted == value) for value in (0, 0.4, 1)] == pytest.approx([0.1, 0.8, 0.1], abs=0.005)
    assert np.mean(scattered != 0.4) == pytest.approx(0.2, abs=0.005)
    assert stats.kstest(scattered[scattered != 0.4], "uniform").statistic < 0.02


@pytest.mark.parametrize("kind", KINDS)
def test_level_0_changes_nothing_and_level_1_stays_in_range(kind):
    np.testing.assert_allclose(noisy(f"{kind}:0"), FLAT)
    strongest = noisy(f"{kind}:1")
    assert 0 <= strongest.min() < strongest.max() <= 1


def test_a_mix_has_every_combination_and_adds_in_order():
    kinds = ("gaussian", "saltpepper")
    assert parse_noise("Gaussian:0.03,0.01+salt-pepper:0.1") == [Noise(kinds, (0.01, 0.1)), Noise(kinds, (0.03, 0.1))]
    assert np.mean(noisy("gaussian:0.001+saltpepper:0.2") == 1) == pytest.approx(0.1, abs=0.005)


@pytest.mark.parametrize(
    "text", ["", "gauss:0.1", "gaussian:", "gaussian=0.1", "gaussian:5%", "gaussian:5", "gaussian:-1", "uniform:nan"]
)
def test_malformed_noise_shows_a_right_example(text):
    with pytest.raises(UsageError, match=r"--noise gaussian:0\.01,0\.05"):
        parse_noise(text)
