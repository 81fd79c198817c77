"""Small cases on which careless classifiers go wrong. The answers are from exact arithmetic."""

import numpy as np
import pytest
from scipy import sparse

import likeliest as lk

T = np.array([[1, 2], [2, 1], [3, 5], [4, 3], [5, 4], [4, 6], [6, 9], [7, 5], [8, 8], [10, 7.0]])
Y, Q = np.array(list("AAAAABBBBB")), np.array([[5.0, 6]])
PLAIN = {"smoothing": 0, "calibrate": False}
TEXTBOOK = {
    "naive": (lambda: lk.NaiveBayes("normal", **PLAIN), 0.895988528107053),
    "qda": (lambda: lk.BayesClassifier("multivariate_normal", **PLAIN), 0.739379097497879),
    "lda": (
        lambda: lk.BayesClassifier("multivariate_normal", "shared", **PLAIN),
        0.837778497872152,
    ),
}
each_textbook = pytest.mark.parametrize(("build", "right"), TEXTBOOK.values(), ids=TEXTBOOK)
CHANGES = [([1, 1], 0), ([1e9, 1], 0), (1e-3, 0), (1, 1e9)]


def p_b(model, x, query, y=Y, **settings):
    proba = model.fit(x, y, **settings).predict_proba(query)
    np.testing.assert_allclose(proba.sum(axis=1), 1, rtol=1e-14)
    return proba[0, 1]


@each_textbook
@pytest.mark.parametrize(("unit", "offset"), CHANGES)
def test_changing_units_changes_no_posterior(build, right, unit, offset):
    assert p_b(build(), T * unit + offset, Q * unit + offset) == pytest.approx(right, abs=1e-9)


@pytest.mark.parametrize("build", [lk.NaiveBayes, lk.BayesClassifier])
@pytest.mark.parametrize(("unit", "offset"), CHANGES[1:])
def test_changing_units_changes_no_posterior_of_the_defaults(build, unit, offset):
    assert p_b(build(), T * unit + offset, Q * unit + offset) == pytest.approx(
        p_b(build(), T, Q), abs=1e-9 + offset * 1e-16
    )


@each_textbook
@pytest.mark.parametrize("value", [7, 1000, 1e5])
def test_a_constant_column_says_nothing(build, right, value):
    assert p_b(build(), np.c_[T, [7] * 10], np.c_[Q, value]) == pytest.approx(right, abs=1e-9)


@pytest.mark.parametrize("name", ["qda", "lda"])
def test_a_collinear_column_says_nothing_more(name):
    build, right = TEXTBOOK[name]
    assert p_b(build(), np.c_[T, T.sum(axis=1)], np.c_[Q, 11]) == pytest.approx(right, abs=1e-9)


@pytest.mark.parametrize(
    "build", [lk.NaiveBayes, lk.BayesClassifier, *(each for each, _ in TEXTBOOK.values())]
)
def test_with_no_information_the_posterior_is_the_prior(build):
    assert p_b(build(), [[7]] * 4, [[7]], list("ABBB")) == pytest.approx(0.75)
    assert p_b(build(), T[2:], [[np.nan, np.nan]], Y[2:]) == pytest.approx(5 / 8)


@pytest.mark.parametrize("name", ["naive", "qda"])
def test_no_spread_within_a_class_is_refused_by_name(name):
    with pytest.raises(lk.FitError, match=r"Column 2 .* class 'A'"):
        TEXTBOOK[name][0]().fit(np.c_[T, [0] * 5 + [0, 1, 0, 1, 0]], Y)
    with pytest.raises(lk.FitError, match="class 'B'"):
        TEXTBOOK[name][0]().fit(T[:6], Y[:6])


@pytest.mark.parametrize(
    "build", [lk.NaiveBayes, lk.BayesClassifier, lambda: lk.BayesClassifier("multivariate_normal")]
)
def test_smoothing_copes_with_a_class_of_one_row(build):
    near = p_b(build(), T[:6], [[4.01, 6]], Y[:6])
    assert near == pytest.approx(p_b(build(), T[:6], [[4, 6]], Y[:6]), abs=0.02)
    assert near == pytest.approx(p_b(build(), T[:6] * [1e3, 1], [[4010, 6]], Y[:6]), abs=1e-9)
    assert near > 1 / 6


@each_textbook
def test_batches_and_weights(build, right):
    x, query = T * [1e5, 1], Q * [1e5, 1]
    for cuts in ([9], [1], range(1, 10)):
        model = build()
        for rows in np.split(np.arange(10), cuts):
            model.partial_fit(x[rows], Y[rows])
        assert model.predict_proba(query)[0, 1] == pytest.approx(right, abs=1e-12)
    merged = build().partial_fit(x[::2], Y[::2])
    assert merged.merge(build().partial_fit(x[1::2], Y[1::2])).predict_proba(query)[
        0, 1
    ] == pytest.approx(right, abs=1e-12)
    assert p_b(
        build(), np.r_[[[999999, 0]], T], Q, ["A", *Y], sample_weight=[0] + [1] * 10
    ) == pytest.approx(right, abs=1e-12)
    assert p_b(build(), T, Q, sample_weight=[1e-12] * 10) == pytest.approx(right, abs=1e-12)


@pytest.mark.parametrize(
    ("u", "v", "w"), [("u", "v", "w"), (0, 1, 2), (0, 100, 50), (0.5, -2.5, 9.0), (0, 10**9, 3)]
)
def test_categories_may_be_renamed_or_unseen(u, v, w):
    model = lk.NaiveBayes("categorical", smoothing=1, calibrate=False)
    model.fit([[u, 0], [u, 0], [u, 1], [v, 0], [v, 1], [v, 1]], list("AAAABB"))
    np.testing.assert_allclose(model.predict_proba([[v, 1], [w, 1]])[:, 1], [81 / 113, 9 / 17])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.csc_matrix])
def test_zero_counts_without_smoothing(form):
    model = lk.NaiveBayes("multinomial", **PLAIN).fit(form([[0, 2, 2], [3, 1, 0]]), ["A", "B"])
    assert model.predict_proba(form([[2, 1, 0]])).tolist() == [[0, 1]]
    with pytest.raises(ValueError, match="Row 2 is impossible in every class"):
        model.predict(form([[2, 1, 0], [1, 0, 1]]))


@pytest.mark.parametrize("t", [0, 1e4, 1e8, 1e9, 1e100])
def test_a_tiny_likelihood_leaves_the_posterior_and_the_decision_intact(t):
    model = TEXTBOOK["naive"][0]().fit([[-1, -1], [1, 1], [0, -1], [2, 1]], list("AABB"))
    proba = model.predict_proba([[1.5, t]])
    assert proba[0, 1] == pytest.approx(0.731058578630005, abs=1e-12)
    for cost, action, risks in ((2, "B", [0.731059, 0.537883]), (3, "A", [0.731059, 0.806824])):
        decisions = lk.Loss({"A": {"A": 0, "B": 1}, "B": {"A": cost, "B": 0}}).decide(
            proba, model.classes_
        )
        assert decisions.actions[0] == action
        np.testing.assert_allclose(decisions.risks[0], risks, atol=1e-6)


def test_two_thousand_columns():
    x, query = np.tile([[-1.0], [1], [0], [2]], 2000), np.full((1, 2000), 0.5)
    query[0, 0] = 1.5
    assert p_b(TEXTBOOK["naive"][0](), x, query, list("AABB")) == pytest.approx(
        0.731058578630005, abs=1e-10
    )


@each_textbook
def test_a_class_very_far_away_does_not_blur_the_others(build, right):
    x, y = np.r_[T, T + 1e7 * np.array([1, -3])], [*Y, *"CCCCCDDDDD"]
    assert p_b(build(), x, Q, y) == pytest.approx(right, abs=1e-7)
