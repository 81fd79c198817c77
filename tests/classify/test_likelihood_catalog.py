"""Lists of densities, new kinds of likelihood, and what a saved model depends on."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.datasets import make_moons

import likeliest as lk
from likeliest._stored import Stored
from likeliest.classify.likelihoods import base, catalog

X, Y = make_moons(600, noise=0.2, random_state=0)


def test_auto_is_a_list_of_densities_and_a_list_has_only_what_it_names():
    named = lk.BayesClassifier(["trees", "mda", "naive", "lda", "t_qda"]).fit(X, Y)
    np.testing.assert_allclose(
        named.predict_proba(X), lk.BayesClassifier().fit(X, Y).predict_proba(X)
    )
    line = lk.BayesClassifier("lda").fit(X, Y)
    assert list(line.weights_) == ["joint: LDA"]
    blend = lk.BayesClassifier(["multivariate_normal", "kde"], covariance="shared").fit(X, Y)
    of_normal, of_kernels = blend.weights_.values()
    assert of_kernels > of_normal
    assert blend.score(X, Y) > 0.95 > 0.9 > line.score(X, Y)


@pytest.mark.parametrize("density", [["kde", "multivariate_t"], "mda"])
def test_a_blend_needs_calibration(density):
    with pytest.raises(ValueError, match="calibrate=True"):
        lk.BayesClassifier(density, calibrate=False).fit(X, Y)


@dataclass(frozen=True, eq=False)
class Radius(base.ClassLikelihood):
    """A Rayleigh distance from the origin."""

    scale: Any = base.UNFITTED
    additive = False

    @classmethod
    def named(cls, names, sample, transform):
        return cls()

    def fit(self, rows):
        squares = (rows.features.columns**2).sum(axis=0) * rows.each
        return replace(self, scale=np.sqrt(np.bincount(rows.codes, squares) / rows.counts / 2))

    def term_names(self, schema):
        return ["radius"]

    def log_likelihoods(self, block):
        return stats.rayleigh.logpdf(np.hypot(*block.columns), scale=self.scale[:, None])[None]


def test_a_new_likelihood_needs_one_class_and_one_line(monkeypatch):
    monkeypatch.setattr(base, "Radius", Radius, raising=False)
    monkeypatch.setitem(catalog.CATALOG, "radius", ("base:Radius", ("radius",)))
    y = np.arange(4000) % 2
    x = np.random.default_rng(0).normal(size=(4000, 2)) * (1 + y[:, None])
    truth = special.expit((x**2).sum(axis=1) * 3 / 8 - np.log(4))
    found = lk.BayesClassifier(["radius"]).fit(x, y).predict_proba(x)[:, 1]
    np.testing.assert_allclose(found, truth, atol=0.03)


def _changed(value):
    if isinstance(value, tuple) and value and all(isinstance(each, float) for each in value):
        return tuple(map(_changed, value))
    return value * 0.7 if type(value) is float else value + 1 if type(value) is int else value


def test_no_tuning_constant_changes_the_predictions_of_a_saved_model(monkeypatch, tmp_path):
    table = pd.DataFrame({"a": X[:, 0], "b": np.exp(3 * X[:, 1]), "c": (X[:, 0] > 0.3).astype(str)})
    table["d"] = np.where(X[:, 1] > 0.6, np.nan, np.maximum(X[:, 0], 0))
    models = [lk.BayesClassifier(), lk.NaiveBayes(), lk.BayesClassifier("multivariate_normal")]
    lk.save([model.fit(table, Y) for model in models], tmp_path / "models")
    before = [model.predict_proba(table) for model in models]

    for name, module in list(sys.modules.items()):
        if name.startswith("likeliest.classify."):
            for key, value in list(vars(module).items()):
                if key.isupper() and key != "LOG_ROOT_2PI":
                    monkeypatch.setattr(module, key, _changed(value))
                is_stored = isinstance(value, type) and issubclass(value, Stored)
                function = value.__init__ if is_stored else value
                if defaults := getattr(function, "__defaults__", None):
                    monkeypatch.setattr(function, "__defaults__", tuple(map(_changed, defaults)))

    for model, expected in zip(lk.load(tmp_path / "models"), before, strict=True):
        np.testing.assert_allclose(model.predict_proba(table), expected, rtol=1e-10)
        assert not np.allclose(model.fit(table, Y).predict_proba(table), expected, rtol=1e-4)
