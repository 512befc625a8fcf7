import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from segclust.estimator import FuzzyCMeans


@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learns_checks():
    check_estimator(FuzzyCMeans())


@pytest.mark.parametrize("m", [1.3, 2.0, 3.0])
@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_it_agrees_with_scikit_fuzzy(load, m):
    skfuzzy, rows = pytest.importorskip("skfuzzy"), load().data
    centres, memberships, _, _, objectives, *_ = skfuzzy.cmeans(rows.T, 3, m, 1e-9, 2000, seed=0)
    ours, order = FuzzyCMeans(3, m).fit(rows), centres[:, 0].argsort()
    np.testing.assert_allclose(ours.cluster_centers_, centres[order], rtol=1e-3)
    np.testing.assert_allclose(ours.predict_proba(rows), memberships[order].T, atol=1e-3)
    assert ours.inertia_ == pytest.approx(objectives[-1])


@pytest.mark.parametrize(("gain", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_units_do_not_matter(gain, offset):
    rows = load_iris().data
    np.testing.assert_array_equal(FuzzyCMeans().fit_predict(rows * gain + offset), FuzzyCMeans().fit_predict(rows))


@pytest.mark.parametrize("init", ["k-means++", "random", [[-1, 1, -1, -1], [0, -1, 0, 0], [1, 0, 1, 1]]])
def test_other_starts_in_a_pipeline(init):
    usual, other = (make_pipeline(StandardScaler(), FuzzyCMeans(init=i, random_state=0)) for i in ("auto", init))
    np.testing.assert_array_equal(usual.fit_predict(load_iris().data), other.fit_predict(load_iris().data))


@pytest.mark.parametrize("rows", [np.random.default_rng(0).normal(size=(200, 50)), [[1.0], [1.0], [2.0], [2.0]]])
def test_centres_that_run_together_are_reported(rows):
    with pytest.warns(ConvergenceWarning, match="run together"):
        assert len(FuzzyCMeans(3).fit(rows).cluster_centers_) == 3


@pytest.mark.parametrize("wrong", [{"m": 1}, {"n_clusters": 0}, {"init": "best"}, {"init": [[0.0]]}])
def test_a_wrong_parameter_is_named(wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))} "):
        FuzzyCMeans(**wrong).fit(load_iris().data)
