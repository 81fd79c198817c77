"""The classifiers against scikit-learn, SciPy and the identities of probability."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from accuracy_tables import relative
from scipy import sparse, special, stats
from sklearn import discriminant_analysis, naive_bayes
from sklearn.datasets import load_digits, load_wine, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import likeliest as lk

PLAIN = {"smoothing": 0, "calibrate": False}
ADD_ONE = {"smoothing": 1, "calibrate": False}
RNG = np.random.default_rng(0)
Y = RNG.choice(3, 400, p=[0.5, 0.3, 0.2])
X = RNG.normal(size=(400, 4)) @ RNG.normal(size=(4, 4)) * (1 + Y[:, None] / 2) + Y[:, None]
COUNTS = RNG.poisson(0.3 + RNG.random((3, 7))[Y] * 2)
MIXED = {
    "size": np.where(RNG.random(400) < 0.1, np.nan, np.exp(X[:, 0] / 2)),
    "visits": COUNTS[:, 0],
    "colour": [
        None if u < 0.1 else "rgb"[(y + (u > 0.7)) % 3]
        for y, u in zip(Y, RNG.random(400), strict=True)
    ],
    "member": X[:, 1] > 1,
    "level": X[:, 2],
}
DEFAULTS = pytest.mark.parametrize("build", [lk.NaiveBayes, lk.BayesClassifier])


@parametrize_with_checks(
    [
        lk.NaiveBayes(),
        lk.BayesClassifier(),
        lk.MinimumRisk(lk.NaiveBayes()),
        lk.NaiveBayes("normal", calibrate=False),
        lk.BayesClassifier("multivariate_normal", calibrate=False),
    ]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("ours", "peer", "x"),
    [
        (lk.NaiveBayes("normal", **PLAIN), naive_bayes.GaussianNB(var_smoothing=0), X),
        (lk.NaiveBayes("categorical", **ADD_ONE), naive_bayes.CategoricalNB(), COUNTS % 3),
        (lk.NaiveBayes("multinomial", **ADD_ONE), naive_bayes.MultinomialNB(), COUNTS),
        (
            lk.NaiveBayes("multinomial", **ADD_ONE),
            naive_bayes.MultinomialNB(),
            sparse.csr_array(COUNTS),
        ),
        (
            lk.NaiveBayes("complement", "uniform", **ADD_ONE),
            naive_bayes.ComplementNB(),
            sparse.csr_matrix(COUNTS),
        ),
        (lk.NaiveBayes("bernoulli", **ADD_ONE), naive_bayes.BernoulliNB(), COUNTS > 0),
        (
            lk.NaiveBayes("bernoulli", **ADD_ONE),
            naive_bayes.BernoulliNB(),
            sparse.coo_array(COUNTS),
        ),
    ],
)
@pytest.mark.parametrize("weights", [None, RNG.random(400)], ids=["plain", "weighted"])
def test_textbook_naive_bayes_matches_scikit_learn(ours, peer, x, weights):
    expected = peer.fit(x, Y, weights).predict_log_proba(x)
    np.testing.assert_allclose(ours.fit(x, Y, weights).predict_log_proba(x), expected, atol=1e-9)
    np.testing.assert_allclose(ours.predict_proba(x), np.exp(expected), atol=1e-9)
    first, second = (
        sparse.csr_array(x)[rows] if sparse.issparse(x) else x[rows] for rows in (Y == 2, Y < 2)
    )
    halves = [None, None] if weights is None else [weights[Y == 2], weights[Y < 2]]
    ours.fit(first, Y[Y == 2], halves[0]).partial_fit(second, Y[Y < 2], sample_weight=halves[1])
    np.testing.assert_allclose(ours.predict_log_proba(x), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("covariance", "peer"),
    [
        ("full", discriminant_analysis.QuadraticDiscriminantAnalysis()),
        ("shared", discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr")),
    ],
)
@pytest.mark.parametrize(
    "layout",
    [np.asfortranarray, lambda x: x.astype("f4"), lambda x: x.repeat(2, 1)[:, ::2], pl.DataFrame],
)
def test_discriminant_analysis_matches_scikit_learn(covariance, peer, layout):
    if covariance == "full":
        pytest.importorskip("sklearn", "1.9", reason="before 1.9, its QDA divided by n - 1")
    x = layout(X)
    ours = lk.BayesClassifier("multivariate_normal", covariance, **PLAIN).fit(x, Y)
    exact = np.asarray(x, dtype=float)
    np.testing.assert_allclose(
        ours.predict_proba(x), peer.fit(exact, Y).predict_proba(exact), atol=1e-9
    )


@pytest.mark.parametrize(
    "model",
    [
        lk.NaiveBayes("normal", **PLAIN),
        lk.BayesClassifier("multivariate_normal", **PLAIN),
        lk.BayesClassifier("multivariate_normal", "shared", **PLAIN),
    ],
)
def test_a_missing_cell_is_as_if_its_column_were_not_there(model):
    query = X[:9].copy()
    query[:, 1] = np.nan
    without = model.fit(np.delete(X, 1, 1), Y)
    expected = (
        without.predict_proba(np.delete(query, 1, 1)),
        without.log_evidence(np.delete(query, 1, 1)),
    )
    np.testing.assert_allclose(model.fit(X, Y).predict_proba(query), expected[0], atol=1e-10)
    np.testing.assert_allclose(model.log_evidence(query), expected[1])


def test_a_joint_normal_is_fitted_to_missing_cells_by_em():
    x = np.where(np.random.default_rng(1).random(X.shape) < 0.15, np.nan, X)
    found = (
        lk.BayesClassifier("multivariate_normal", **PLAIN).fit(x, Y).distributions_[1][0, 1, 2, 3]
    )
    np.testing.assert_allclose(
        found.cov, lk.fit(x[Y == 1], "multivariate_normal").params["cov"], atol=1e-4
    )


def test_evidence_error_and_ratio_follow_from_the_densities():
    known = {"ok": lk.Rayleigh(scale=1), "worn": lk.Rayleigh(scale=3)}
    model, x = (
        lk.BayesClassifier.from_distributions(known, priors={"ok": 0.8, "worn": 0.2}),
        np.linspace(0.1, 9, 40)[:, None],
    )
    joint = stats.rayleigh.pdf(x, scale=[1, 3]) * [0.8, 0.2]
    np.testing.assert_allclose(np.exp(model.log_evidence(x)), joint.sum(axis=1))
    np.testing.assert_allclose(model.error_probability(x), joint.min(axis=1) / joint.sum(axis=1))
    loss = lk.Loss({"keep": {"ok": 0.1, "worn": 9}, "replace": {"ok": 2, "worn": 1}})
    assert loss.ratio_threshold(model.priors_) == pytest.approx((9 - 1) * 0.2 / ((2 - 0.1) * 0.8))
    kept = loss.decide(model.predict_proba(x), model.classes_).actions == "keep"
    np.testing.assert_array_equal(
        kept, model.log_likelihood_ratio(x) > np.log(loss.ratio_threshold(model.priors_))
    )
    grid = np.linspace(0, 30, 300_001)[:, None]
    risks = stats.rayleigh.pdf(grid, scale=[1, 3]) * [0.8, 0.2] @ [[0.1, 2], [9, 1]]
    assert model.bayes_risk(loss) == pytest.approx(
        np.trapezoid(risks.min(axis=1), grid[:, 0]), abs=1e-8
    )


def test_bayes_error_by_quadrature_monte_carlo_and_held_out_rows():
    right = stats.norm.sf(1)
    assert lk.BayesClassifier.from_distributions(
        {0: lk.Normal(0, 1), 1: lk.Normal(2, 1)}
    ).bayes_risk() == pytest.approx(right, abs=1e-12)
    plane = lk.BayesClassifier.from_distributions(
        {k: lk.MultivariateNormal([1.2 * k, 1.6 * k], np.eye(2)) for k in (0, 1)}
    )
    for risk in (
        plane.bayes_risk(),
        lk.BayesClassifier().fit(*plane.sample(4000, seed=0)).bayes_risk(),
    ):
        assert abs(risk - right) < 3.5 * risk.se < 0.025
    counts = lk.BayesClassifier.from_distributions({0: lk.Poisson(2), 1: lk.Poisson(6)})
    assert counts.bayes_risk() == pytest.approx(
        stats.poisson.pmf(np.arange(99)[:, None], [2, 6]).min(axis=1).sum() / 2
    )


@DEFAULTS
def test_every_kind_of_frame_gives_the_same_model(build):
    frame = pl.DataFrame(MIXED, nan_to_null=True)
    expected = build().fit(frame, Y).predict_proba(frame)
    typed = pd.DataFrame(MIXED).astype(
        {"colour": "category", "visits": "Int64", "member": "boolean", "size": "Float64"}
    )
    for other in (
        pd.DataFrame(MIXED),
        typed,
        pa.table(MIXED),
        pd.DataFrame(MIXED).to_numpy(object),
    ):
        np.testing.assert_allclose(build().fit(other, Y).predict_proba(other), expected, atol=1e-9)
    shuffled = frame.select(reversed(frame.columns)).with_columns(note=pl.lit("x"))
    model = build().fit(frame.with_columns(target=Y), "target")
    np.testing.assert_allclose(model.predict_proba(shuffled), expected, atol=1e-9)
    unseen, absent = (
        model.predict_proba(frame.with_columns(colour=pl.lit(v, pl.String))) for v in ("pink", None)
    )
    np.testing.assert_allclose(unseen, absent)


@DEFAULTS
def test_weights_equal_repeated_rows_in_any_order_and_units(build):
    frame, counts = pd.DataFrame(MIXED), np.arange(400) % 4
    rows = np.random.default_rng(2).permutation(np.arange(400).repeat(counts))
    scaled = frame.assign(
        size=frame["size"] * 1e-7, level=frame["level"] * 1.8 + 32, visits=frame["visits"] / 3
    )
    repeated = build().fit(scaled.iloc[rows], Y[rows]).predict_proba(scaled)
    np.testing.assert_allclose(
        build().fit(frame, Y, counts).predict_proba(frame), repeated, atol=1e-8
    )


@pytest.mark.parametrize(
    ("model", "x"),
    [
        (lk.NaiveBayes(), pl.DataFrame(MIXED)),
        (lk.BayesClassifier(), pl.DataFrame(MIXED)),
        (
            lk.NaiveBayes({"size": "gamma", "visits": "poisson", "level": "kde"}),
            pl.DataFrame(MIXED),
        ),
        (lk.NaiveBayes("bernoulli"), sparse.csr_array(COUNTS)),
        (lk.NaiveBayes("multinomial"), COUNTS),
        (lk.NaiveBayes(lk.histogram(5)), X),
        (lk.BayesClassifier("multivariate_t"), X),
        (lk.BayesClassifier("kde"), X),
        (lk.BayesClassifier(lk.mixture("multivariate_normal", 2, starts=1)), X),
        (lk.BayesClassifier(calibrate=False), pl.DataFrame(MIXED)),
    ],
)
def test_shares_add_up_to_the_log_odds(model, x):
    explanation, logs = model.fit(x, Y).explain(x), np.sort(model.predict_log_proba(x))
    np.testing.assert_allclose(explanation.log_odds, logs[:, -1] - logs[:, -2], atol=1e-9)
    np.testing.assert_array_equal(explanation.of, model.predict(x))
    assert explanation.table().columns[:4] == ["of", "against", "log_odds", "prior"]
    assert model.score(x, Y) > 0.55


def test_an_uncalibrated_model_is_the_product_of_its_distributions():
    frame = pl.DataFrame(MIXED).drop_nulls().drop_nans()
    model = lk.NaiveBayes({"visits": "poisson"}, calibrate=False).fit(pl.DataFrame(MIXED), Y)
    joint = [
        sum(each.logpdf(frame[name]) for name, each in own.items())
        for own in model.distributions_.values()
    ]
    expected = special.logsumexp(np.transpose(joint), b=list(model.priors_.values()), axis=1)
    np.testing.assert_allclose(model.log_evidence(frame), expected)
    rows, labels = model.sample(5000, seed=0)
    assert rows.filter(labels == 0)["visits"].mean() == pytest.approx(
        COUNTS[Y == 0, 0].mean(), rel=0.1
    )
    with pytest.raises(ValueError, match="calibrate=False"):
        lk.NaiveBayes().fit(X, Y).log_evidence(X)


def test_auto_picks_each_columns_family():
    rng, y = np.random.default_rng(3), np.arange(3000) % 2
    x = {
        "bell": rng.normal(y),
        "skewed": rng.lognormal(y),
        "mostly_zero": (rng.random(3000) < 0.3) * rng.gamma(2 + y),
    }
    found = lk.NaiveBayes().fit(pl.DataFrame(x), y).distributions_[0]
    assert {name: type(each) for name, each in found.items()} == {
        "bell": lk.Normal,
        "skewed": lk.JohnsonSU,
        "mostly_zero": lk.Histogram,
    }


def test_priors_can_be_changed_and_estimated():
    model = lk.NaiveBayes().fit(X, Y)
    shifted = model.predict_proba(X) / (np.bincount(Y) / 400) * [0.1, 0.1, 0.8]
    np.testing.assert_allclose(
        model.with_priors({0: 0.1, 1: 0.1, 2: 0.8}).predict_proba(X),
        shifted / shifted.sum(1, keepdims=True),
    )
    known = lk.BayesClassifier.from_distributions({"a": lk.Normal(0, 1), "b": lk.Normal(2, 1)})
    batch, _ = known.with_priors({"a": 0.9, "b": 0.1}).sample(20_000, seed=0)
    assert known.estimate_priors(batch) == pytest.approx({"a": 0.9, "b": 0.1}, abs=0.01)


@pytest.mark.parametrize(
    "model", [lk.NaiveBayes("normal", calibrate=False), lk.NaiveBayes(), lk.BayesClassifier()]
)
def test_unlabelled_rows_help_when_labels_are_few(model):
    truth = lk.BayesClassifier.from_distributions(
        {k: lk.MultivariateNormal(np.full(20, 0.8 * k), np.eye(20)) for k in (0, 1)}
    )
    (x, y), (more, answers) = truth.sample(14, 1), truth.sample(1500, 2)
    assert (
        model.fit(x, y, unlabeled=more).score(more, answers)
        > model.fit(x, y).score(more, answers) + 0.01
    )


def test_the_default_follows_curved_boundaries_and_is_calibrated():
    x, y = make_moons(24_000, noise=0.25, random_state=0)
    found = lk.evaluate(
        lk.BayesClassifier().fit(x[:12_000], y[:12_000]).predict_proba(x[12_000:]),
        y[12_000:],
        [0, 1],
    ).figures()
    assert found["error"] < 0.065  # a straight line errs on 0.13
    assert found["predicted_risk"] == pytest.approx(found["realised_risk"], rel=0.15)


def test_minimum_risk_wraps_any_classifier_and_searches_by_loss():
    loss = lk.Loss({0: {0: 0, 1: 1, 2: 9}, 2: {0: 1, 1: 1, 2: 0}, "refer": 0.5})
    model = lk.MinimumRisk(LogisticRegression(), loss).fit(X, Y)
    matrix = np.array([[0, 1, 9], [1, 1, 0], [0.5] * 3])
    taken = (model.predict_proba(X) @ matrix.T).argmin(axis=1)
    assert model.predict(X).tolist() == [[0, 2, "refer"][i] for i in taken]
    assert model.score(X, Y) == pytest.approx(-matrix[taken, Y].mean())
    search = GridSearchCV(LogisticRegression(), {"C": [1e-9, 1]}, scoring=lk.risk_scorer(loss)).fit(
        X, Y
    )
    assert search.cv_results_["mean_test_score"][0] == -0.5  # knowing nothing, it refers all
    assert lk.risk_scorer(loss)(model.estimator_, X, Y) == model.score(X, Y)


def test_losses_may_vary_by_row():
    loss = lk.Loss({"block": {"fraud": 0, "fine": 5}, "pay": {"fraud": [10, 1000], "fine": 0}})
    decisions = loss.decide([[0.9, 0.1]] * 2, ["fine", "fraud"])
    assert (decisions.actions.tolist(), decisions.risk.tolist()) == (["pay", "block"], [1, 4.5])
    assert loss.incurred(["pay", "pay"], ["fraud", "fraud"]).tolist() == [10, 1000]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: lk.NaiveBayes().fit(X[:0], Y[:0]), "no rows"),
        (lambda: lk.NaiveBayes().fit(X, Y[1:]), "lengths differ"),
        (lambda: lk.NaiveBayes().fit(X[:2], ["a", None]), "row 2 is missing"),
        (
            lambda: lk.NaiveBayes("normal", **PLAIN).fit(np.r_[X, [[0, np.inf, 0, 0]]], [*Y, 0]),
            "Row 401 of column 1 is inf",
        ),
        (lambda: lk.BayesClassifier().fit(X, Y).predict([[0, 0, -np.inf, 0]]), "column 2 is -inf"),
        (lambda: lk.NaiveBayes("poisson").fit(X, Y), "whole"),
        (lambda: lk.NaiveBayes("rayleigh").fit(X, Y), "outside the support"),
        (lambda: lk.NaiveBayes("multinomial").fit(sparse.csr_array(X), Y), "counts of 0 or more"),
        (lambda: lk.NaiveBayes("gausian").fit(X, Y), "Unknown family"),
        (
            lambda: lk.NaiveBayes({"sise": "gamma"}).fit(pl.DataFrame(MIXED), Y),
            "Did you mean 'size'",
        ),
        (
            lambda: (
                lk.NaiveBayes()
                .fit(pl.DataFrame(MIXED), Y)
                .predict(pl.DataFrame(MIXED).drop("level"))
            ),
            "lacks columns.*'level'",
        ),
        (lambda: lk.NaiveBayes(priors={0: 0.5, 1: 0.5}).fit(X, Y), "one prior for each"),
        (lambda: lk.NaiveBayes().partial_fit(X, Y), "calibrate=False"),
        (lambda: lk.Loss([[0, 1], [1, 0]]), "by name"),
        (
            lambda: lk.Loss({"a": {"x": 0}}).decide([[0.5, 0.5]], ["x", "y"]),
            "not given for class 'y'",
        ),
        (lambda: lk.Loss({"a": 1}).decide([[0.5, 0.6]], ["x", "y"]), "sum to 1"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_accuracy_on_real_tables(shared):
    tables, means = relative(lk.BayesClassifier(), shared / "tables")
    for peer, limits in {
        "careful_nb": (0.5, 0.16),
        "logistic": (0.8, 0.78),
        "boosting": (0.94, 0.7),
    }.items():
        assert (means[peer] <= limits).all()
    credit = tables["german_credit"]
    assert credit["realised_risk"] <= 0.55
    assert credit["predicted_risk"] == pytest.approx(credit["realised_risk"], rel=0.15)
    assert (relative(lk.NaiveBayes(), shared / "tables")[1]["careful_nb"] <= (0.65, 0.2)).all()


@DEFAULTS
def test_rows_that_recur_by_chance_give_their_frequencies(build):
    x, y, counts = (
        [["f", 1], ["f", 2], ["m", 1], ["m", 2]] * 2,
        [1] * 4 + [0] * 4,
        np.array([900, 500, 500, 100, 100, 500, 500, 900]),
    )
    for model in (
        build().fit(x, y, counts),
        build().fit(np.repeat(np.array(x, object), counts, 0), np.repeat(y, counts)),
    ):
        np.testing.assert_allclose(
            model.predict_proba(x[:4])[:, 1], [0.9, 0.5, 0.5, 0.1], atol=0.02
        )
    pure = np.arange(400)[:, None] % 20
    assert (
        build().fit(pure.astype(str), pure[:, 0] % 2).score(pure.astype(str), pure[:, 0] % 2) == 1
    )


def test_the_default_learns_exclusive_or():
    bits = np.random.default_rng(4).integers(2, size=(500, 2))
    assert (
        lk.BayesClassifier().fit(bits, bits.sum(axis=1) % 2).score(bits, bits.sum(axis=1) % 2) == 1
    )


@DEFAULTS
def test_noise_gives_no_confidence_even_if_it_is_wide_or_copied(build):
    rng = np.random.default_rng(5)
    risks = [
        build().fit(rng.normal(size=(80, 120)), np.arange(80) % 2).bayes_risk() for _ in range(3)
    ]
    assert np.mean(risks) > 0.38
    copied = build().fit(rng.normal(size=(200, 6)).repeat(5, 0), np.arange(1000) // 5 % 2)
    assert copied.predict_proba(rng.normal(size=(200, 6))).max(axis=1).mean() < 0.65


@DEFAULTS
def test_a_value_past_the_range_never_swings_back_towards_the_middle(build):
    x, y = load_wine(return_X_y=True)
    model, query = build().fit(x, y), x.copy()
    for end, beyond in ((x[:, 4].min(), [-9, -999]), (x[:, 4].max(), [9, 1e9])):
        query[:, 4] = end
        expected = model.predict_proba(query)
        for step in beyond:
            query[:, 4] = end + step
            np.testing.assert_allclose(model.predict_proba(query), expected)
    alone = build().fit(x[y < 2, :1], y[y < 2])  # class 0 has more alcohol
    assert alone.predict([[1e9], [-1e9]]).tolist() == [0, 1]


@DEFAULTS
def test_one_row_a_class_gives_no_false_certainty(build):
    digits, labels = load_digits(return_X_y=True)
    guessing = np.log(10)
    assert (
        log_loss(labels[10:], build().fit(digits[:10], labels[:10]).predict_proba(digits[10:]))
        < guessing
    )


def test_a_wide_table_with_a_common_factor():
    rng = np.random.default_rng(6)
    x = rng.normal(size=(2000, 200)) + 3 * rng.normal(size=(2000, 1))
    y = x[:, 150:175].sum(axis=1) > x[:, 175:].sum(axis=1)
    peer = LogisticRegression(max_iter=500).fit(x[:1000], y[:1000]).score(x[1000:], y[1000:])
    assert lk.BayesClassifier().fit(x[:1000], y[:1000]).score(x[1000:], y[1000:]) > peer - 0.05


def test_dates_count_in_days_and_a_stray_word_is_named():
    days = pd.Series(pd.to_datetime("2020-01-01") + pd.to_timedelta(np.arange(400), "D"))
    model = lk.NaiveBayes().fit(pd.DataFrame({"when": days}), np.arange(400) > 250)
    for form in (days.dt.date, days.dt.tz_localize("UTC")):
        np.testing.assert_allclose(
            model.predict_proba(pd.DataFrame({"when": form})),
            model.predict_proba(pd.DataFrame({"when": days})),
        )
    with pytest.raises(ValueError, match=r"holds numbers, but also '\?'"):
        lk.NaiveBayes().fit(pd.DataFrame({"x": ["?", *X[1:, 0]]}), Y)
