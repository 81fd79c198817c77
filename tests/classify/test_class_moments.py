"""The kernels under the classifiers, beside NumPy and SciPy."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import likeliest as lk
from likeliest._numerics.mahalanobis import Mahalanobis
from likeliest._numerics.moments import Moments


@given(
    st.sampled_from([7, 900, 40_000]),
    st.sampled_from([1, 3, 40]),
    st.sampled_from("CF"),
    st.booleans(),
    st.sampled_from([0, 1e9]),
)
def test_class_moments_skip_missing_cells_and_rows_of_no_weight(rows, classes, order, weigh, level):
    rng = np.random.default_rng(rows + classes)
    x = np.asarray(np.round(rng.normal(size=(rows, 3)), 3) + level, order=order)
    x[rng.random(x.shape) < 0.3] = np.nan
    codes = rng.integers(classes, size=rows)
    weights = rng.integers(3, size=rows) * 1.0 if weigh else np.ones(rows)
    x[weights == 0] = 1e300
    found = Moments.of(x, codes, classes, weights if weigh else None, full=False)
    for code, column in np.ndindex(min(classes, 4), 3):
        own = (codes == code) & ~np.isnan(x[:, column])
        values = np.repeat(x[own, column], weights[own].astype(int)) - level
        assert found.weight[code, column] == len(values)
        if len(values):
            assert found.mean[code, column] == pytest.approx(values.mean() + level, rel=1e-13)
            assert found.scatter[code, column] == pytest.approx(values.var() * len(values))


@pytest.mark.parametrize(
    ("size", "ridge", "apart"), [(5, 1, 1), (40, 1, 1), (6, 1e-7, 1), (6, 1, 1e5)]
)
def test_missing_cells_leave_the_marginal_normal(size, ridge, apart):
    rng = np.random.default_rng(size)
    factors = rng.normal(size=(3, size, size - 1))
    covs, means = factors @ factors.mT + ridge * np.eye(size), rng.normal(0, apart, (3, size))
    x = rng.multivariate_normal(means[0], covs[0], 60)
    x[:, 1:][rng.random((60, size - 1)) < np.linspace(0, 1, 60)[:, None]] = np.nan
    shapes = Mahalanobis(means, covs)
    squared, half_logdets, dimensions = shapes.squared_distances(x.T, has_missing=True)
    found = -squared / 2 - half_logdets - dimensions * np.log(2 * np.pi) / 2
    for k, i in np.ndindex(3, 60):
        has = ~np.isnan(x[i])
        marginal = stats.multivariate_normal(means[k, has], covs[k][np.ix_(has, has)])
        assert found[k, i] == pytest.approx(marginal.logpdf(x[i, has]), rel=1e-6)


@pytest.mark.parametrize("covariance", ["full", "shared", None])
@pytest.mark.parametrize("row", [0, 29])
def test_an_infinite_cell_is_named_in_fitting_and_predicting(covariance, row):
    x, y = np.random.default_rng(0).normal(size=(30, 3)), np.arange(30) % 2
    model = lk.NaiveBayes("normal", calibrate=False)
    if covariance:
        model = lk.BayesClassifier("multivariate_normal", covariance, calibrate=False)
    model.fit(x, y)
    x[row, 1] = np.inf
    for call in (lambda: model.predict(x), lambda: model.fit(x, y)):
        with pytest.raises(ValueError, match=f"Row {row + 1} of column 1 is inf"):
            call()


def test_a_model_that_has_predicted_still_pickles():
    model = lk.NaiveBayes("bernoulli", smoothing=1, calibrate=False).fit([[1], [0]], ["a", "b"])
    model.predict([[1]])
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(model)).predict_proba([[1]]), [[2 / 3, 1 / 3]]
    )
