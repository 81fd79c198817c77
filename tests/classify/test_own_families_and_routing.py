"""Users' own families stay theirs, and weights reach the classifier and the scorer."""

import numpy as np
import pytest
import sklearn
from scipy import stats
from sklearn.model_selection import GridSearchCV, cross_validate

import likeliest as lk

RNG = np.random.default_rng(0)
Y = np.arange(200) % 2
X = RNG.normal(Y)[:, None]
WEIGHTS = 1.0 + 8 * Y
EVERY_ROW = [(np.arange(200), np.arange(200))]
PLAIN = {"smoothing": 0, "calibrate": False}


def test_a_family_called_like_one_of_ours_is_its_own():
    class Geometric(lk.Laplace):
        name = "geometric"

    found = lk.NaiveBayes(Geometric, **PLAIN).fit(X, Y).distributions_[1][0]
    assert isinstance(found, Geometric)
    assert found.params["scale"] == pytest.approx(stats.laplace.fit(X[Y == 1, 0])[1])


@pytest.mark.parametrize("form", [lambda spec: spec, lambda spec: {0: spec}])
def test_a_histogram_with_edges_is_a_family(form):
    model = lk.NaiveBayes(form(lk.histogram([-5, 0, 5])), **PLAIN).fit(X, Y)
    assert model.predict_proba([[1.0]])[0, 1] == pytest.approx(Y[X[:, 0] >= 0].mean())


def test_routed_weights_reach_the_classifier_and_the_scorers():
    with sklearn.config_context(enable_metadata_routing=True):
        inner = lk.NaiveBayes("normal", **PLAIN).set_fit_request(sample_weight=True)
        model = lk.MinimumRisk(inner).set_score_request(sample_weight=True)
        for scoring in (None, lk.risk_scorer()):
            settings = {"params": {"sample_weight": WEIGHTS}, "return_estimator": True}
            found = cross_validate(model, X, Y, cv=EVERY_ROW, scoring=scoring, **settings)
            (fitted,) = found["estimator"]
            assert fitted.estimator_.priors_[1] == pytest.approx(0.9)
            wrong = np.average(fitted.predict(X) != Y, weights=WEIGHTS)
            assert found["test_score"] == pytest.approx([-wrong])


def test_a_search_with_several_scorers_passes_weights_without_routing():
    model, scoring = lk.NaiveBayes("normal", **PLAIN), {"risk": lk.risk_scorer()}
    search = GridSearchCV(model, {}, scoring=scoring, refit="risk", cv=EVERY_ROW)
    search.fit(X, Y, sample_weight=WEIGHTS)
    assert search.best_score_ == pytest.approx(-np.average(search.predict(X) != Y, weights=WEIGHTS))
