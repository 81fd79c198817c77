"""Saved things come back whole, and nothing else loads."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from twins import TWINS

import likeliest as lk
from likeliest.distributions.catalogue import family_named
from likeliest.io import models

X = lk.Gamma(3, 1).sample(120, seed=0)
Y = np.array(["low", "high"])[(X + lk.Normal(0, 1).sample(120, 1) > 3) * 1]
TABLE = pl.DataFrame(
    {"x": X, "n": (X * 2).astype(int), "kind": [["a", "b", None][i % 3] for i in range(120)]}
)
TEXTS = [
    f"{'big red' if label == 'high' else 'small blue'} item {i % 7}" for i, label in enumerate(Y)
]
LOSS = lk.Loss({"go": {"low": 0, "high": 3}, "wait": 1})
PLANE = lk.MultivariateNormal([1, 2], [[2, 1], [1, 3]])

FAMILIES = [family_named(name)(**params) for name, (params, _) in TWINS.items()]
DISTRIBUTIONS = [
    *(it for it in FAMILIES[:27] if it.name != "johnson_su"),
    PLANE,
    lk.StudentT(np.inf, [0, 1], 2),
    lk.MultivariateT(3, [0, 1], np.eye(2)),
    lk.Dirichlet([1, 2]),
    lk.Multinomial([0.2, 0.8], 5),
    lk.Categorical({"a": 0.5, "b": 0.5}),
    lk.Mixture([lk.Normal(0, 1), lk.Gamma(2, 1)], [0.3, 0.7]),
    lk.KernelDensity([1, 2, 4], 0.5, [1, 2, 1], (0, None)),
    lk.Histogram([0, 1, 3], [0.5, 0.5]),
    lk.JohnsonSU(0, 1, 2, 3),
    lk.NormalInverseGamma(0, 1, 2, 3),
    lk.NormalInverseWishart([0, 0], 1, 3, np.eye(2)),
]
LATER = [*FAMILIES[27:], lk.cured("weibull")(0.3, 2, 5)]  # than the stored file
CLASSIFIERS = {
    "blend": (lk.BayesClassifier(), TABLE),
    "naive": (
        lk.NaiveBayes({"x": lk.Gamma, "n": "poisson"}, priors={"low": 0.9, "high": 0.1}),
        TABLE,
    ),
    "bins": (lk.NaiveBayes(), np.c_[X * (X > 3), X]),
    "qda": (lk.BayesClassifier("multivariate_normal", smoothing=0, calibrate=False), TABLE),
    "kde": (lk.BayesClassifier(lk.kde(0.5)), TABLE),
    "counts": (lk.NaiveBayes("multinomial"), TABLE),
    "risk": (lk.MinimumRisk(lk.NaiveBayes("normal"), LOSS), TABLE),
    **{
        method: (lk.TextClassifier(method), TEXTS)
        for method in ("evidence", "multinomial", "bernoulli")
    },
}


def results_of(fit):
    if not isinstance(fit, lk.Fit):
        return [fit.failures, *map(results_of, fit.values() if isinstance(fit, lk.Fits) else fit)]
    names = [
        "distribution",
        "params",
        "se",
        "correlation",
        "loglik",
        "n",
        "fixed",
        "data",
        "derived",
    ]
    names += [] if fit.log_prior is None else ["log_posterior", "posterior", "exact_posterior"]
    return {name: getattr(fit, name) for name in names}


@pytest.fixture
def again(tmp_path):
    def again(thing):
        lk.save(thing, tmp_path / "m")
        return lk.load(tmp_path / "m")

    return again


@pytest.mark.parametrize("member", DISTRIBUTIONS + LATER, ids=lambda each: each.name)
def test_a_distribution_comes_back_equal(again, member):
    assert again(member) == member


@pytest.mark.parametrize(
    "make",
    [
        lambda: lk.fit(X, "rayleigh", prior={"theta": lk.Gamma(2, 2)}),
        lambda: lk.fit(X, "weibull", prior={"shape": lk.Gamma(2, 2)}),
        lambda: lk.fit(X[:5], "weibull", prior={"shape": lk.Gamma(2, 2), "scale": lk.Gamma(2, 1)}),
        lambda: lk.fit(X[:5], "gamma", fixed={"rate": 1}, prior={"shape": lk.Uniform(1, 2)}),
        lambda: lk.fit(lk.right_censored(X, X < 5), "gamma", truncation=(0.1, None)),
        lambda: lk.fit(X, "uniform"),
        lambda: lk.fit(X, lk.mixture("normal", 2)),
        lambda: lk.fit(X, "kde"),
        lambda: lk.fit(Y, "categorical"),
        lambda: lk.fit(PLANE.sample(50, seed=0), "multivariate_t"),
        lambda: lk.fit([*X, -1], "gamma", by=[*Y, "bad"]),
        lambda: lk.compare(X, ["gamma", "beta", "normal"]),
        lambda: lk.maximize(lambda a: -((a - 1) ** 2), {"a": 0}),
    ],
)
def test_a_fit_comes_back_with_all_its_results(again, make):
    fit = make()
    for kept in (again(fit), pickle.loads(pickle.dumps(fit))):
        assert repr(kept) == repr(fit)
        np.testing.assert_equal(results_of(kept), results_of(fit))


@pytest.mark.parametrize(("model", "x"), CLASSIFIERS.values(), ids=CLASSIFIERS)
def test_a_classifier_predicts_the_same_after_loading(again, model, x):
    loaded = again(model.fit(x, Y))
    np.testing.assert_allclose(loaded.predict_proba(x), model.predict_proba(x), rtol=1e-13)
    np.testing.assert_array_equal(loaded.predict(x), model.predict(x))
    assert repr(loaded) == repr(model)


def test_a_saved_model_holds_no_raw_rows(tmp_path):
    for thing in (
        lk.fit(X, "gamma"),
        lk.BayesClassifier().fit(TABLE, Y),
        lk.NaiveBayes("normal", calibrate=False).fit(TABLE, Y),
    ):
        lk.save(thing, tmp_path / "m")
        with zipfile.ZipFile(tmp_path / "m") as archive:
            content = b"".join(map(archive.read, archive.namelist()))
        # A column's extremes and median may anchor its transformation, and nothing else may show.
        anchors = np.sort(X)[[0, 59, 60, -1]]
        assert not [
            x
            for x in X
            if (x.tobytes() in content or repr(float(x)).encode() in content) and x not in anchors
        ]


def test_format_1_still_opens():
    """The file holds DISTRIBUTIONS, a fit and the CLASSIFIERS, with what each predicted."""
    stored = lk.load(Path(__file__).with_name("format_1") / "first.model")
    assert stored["distributions"] == DISTRIBUTIONS
    assert stored["fit"].params["rate"] == pytest.approx(1 / 2)
    for name, (classifier, x, proba) in stored["classifiers"].items():
        rows = pl.DataFrame(x) if isinstance(x, dict) else x
        np.testing.assert_allclose(classifier.predict_proba(rows), proba, rtol=1e-9, err_msg=name)


def test_users_own_code_is_refused_by_name_and_the_old_file_stays(tmp_path):
    class Gamma(lk.Gamma):
        pass

    (path := tmp_path / "m").write_text("old")
    for thing, name in (
        (lk.fit(X, Gamma), "Gamma"),
        (lk.MinimumRisk(LogisticRegression()), "LogisticRegression"),
    ):
        with pytest.raises(ValueError, match=f"Cannot save .*{name}"):
            lk.save(thing, path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("m", "old")]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"likeliest": 3}, "newer format 3"),
        ({"likeliest": 1, "content": [{"array": ["<f8", [1], 0]}] * 2}, "arrays overlap"),
        ({"likeliest": 1, "content": {"object": ["os:getcwd", {}]}}, "damaged"),
        ({"likeliest": 1, "content": {"array": ["O", [1], 0]}}, "damaged"),
        (
            {"likeliest": 1, "content": {"object": ["gamma", {"shape": -1, "rate": 1}]}},
            "must be above 0",
        ),
    ],
)
def test_a_foreign_or_newer_file_is_refused(tmp_path, document, cause):
    with zipfile.ZipFile(tmp_path / "m", "w") as archive:
        archive.writestr("model.json", json.dumps(document))
        archive.writestr("arrays.bin", bytes(8))
    with pytest.raises(ValueError, match=cause):
        lk.load(tmp_path / "m")


@given(st.floats(0, 0.999), st.integers(1, 255))
@example(0.984375, 1)  # an offset in the zip directory
def test_a_changed_byte_is_noticed_or_harmless(tmp_path_factory, place, change):
    lk.save(PLANE, path := tmp_path_factory.mktemp("damaged") / "m")
    content = bytearray(path.read_bytes())
    content[int(place * len(content))] ^= change
    path.write_bytes(content)
    try:
        assert lk.load(path) == PLANE
    except ValueError as problem:
        assert "damaged" in str(problem)


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    lk.save(PLANE, tmp_path / "m")
    monkeypatch.setattr(models, "MOST_BYTES", 10)
    with pytest.raises(ValueError, match="the limit is 10"):
        lk.load(tmp_path / "m")


def test_a_small_file_that_unpacks_to_a_vast_document_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "m", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", b"[" + b"[]," * 5_000_000)
    with pytest.raises(ValueError, match="unpack to 15,000,001, and the limit is 200 times"):
        lk.load(tmp_path / "m")


def test_a_model_that_would_pack_too_well_still_comes_back(again):
    alike = lk.Categorical({"a" * 11_000_000: 1.0})
    assert again(alike) == alike
