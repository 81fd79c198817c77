import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import likeliest as lk
from likeliest.decisions.folds import stratified_fold_weights


def scored(rows, shift, seed=0):
    random = np.random.default_rng(seed)
    p = 1 / (1 + np.exp(shift - random.normal(size=rows).round(1)))
    return np.column_stack([1 - p, p]), (random.random(rows) < p) * 1


def test_the_measures_equal_scikit_learns():
    proba, y = scored(2000, 1)
    weights = {"sample_weight": np.arange(2000) % 3}
    found = lk.evaluate(proba, y, [0, 1], **weights).figures()
    assert found["rare_class"] == 1
    for name, peer, said in [
        ("auc", metrics.roc_auc_score, proba[:, 1]),
        ("average_precision", metrics.average_precision_score, proba[:, 1]),
        ("precision", metrics.precision_score, proba.argmax(axis=1)),
        ("recall", metrics.recall_score, proba.argmax(axis=1)),
    ]:
        assert found[name] == pytest.approx(peer(y, said, **weights))
    three, y = np.random.default_rng(0).dirichlet([1, 1, 1], 90), np.arange(90) % 3
    expected = metrics.roc_auc_score(y, three, multi_class="ovr")
    assert lk.evaluate(three, y, range(3)).figures()["auc"] == pytest.approx(expected)


def test_reliability_shows_a_rare_event_predicted_twice_too_often():
    proba, y = scored(100_000, 5.8)
    assert y.mean() == pytest.approx(0.005, abs=0.001)
    bins = lk.evaluate(proba, y, [0, 1]).reliability()
    assert len(bins.n) == 10
    assert np.sum((bins.low < bins.predicted) & (bins.predicted < bins.high)) >= 8
    events = round(bins.observed[-1] * bins.n[-1])
    wilson = stats.binomtest(events, int(bins.n[-1])).proportion_ci(method="wilson")
    assert (bins.low[-1], bins.high[-1]) == pytest.approx(wilson, rel=1e-5)
    bins = lk.evaluate(np.column_stack([1 - 2 * proba[:, 1], 2 * proba[:, 1]]), y, [0, 1])
    assert np.sum(bins.reliability().high < bins.reliability().predicted) >= 8


def test_priors_weight_the_classes_as_strata():
    proba, y = [[1, 0]] * 8 + [[0, 1]] * 2 + [[1, 0]] * 5 + [[0, 1]] * 5, [0] * 10 + [1] * 10
    found = lk.evaluate(proba, y, [0, 1], priors={0: 0.9, 1: 0.1}).figures()
    assert found["realised_risk"] == pytest.approx(0.9 * 0.2 + 0.1 * 0.5)
    assert found["realised_risk_se"] ** 2 == pytest.approx((0.81 * 0.16 + 0.01 * 0.25) / 10)


def test_copies_within_groups_leave_the_standard_error_as_it_was():
    proba, y = scored(100, 0)
    copies = np.arange(100).repeat(9)
    once = lk.evaluate(proba, y, [0, 1]).figures()
    grouped = lk.evaluate(proba[copies], y[copies], [0, 1], groups=copies).figures()
    assert grouped["realised_risk_se"] == pytest.approx(once["realised_risk_se"])


def test_a_capacity_counts_weighted_rows_as_their_cases():
    loss = lk.Loss({"go": {0: 0, 1: 10}, "refer": 1})
    given = [[0.5, 0.5], [0.8, 0.2]], [1, 0], [0, 1], loss, [3, 4]
    found = lk.evaluate(*given, capacity={"refer": 2}).figures()
    assert found["actions"] == {"go": {0: 4, 1: 1}, "refer": {0: 0, 1: 2}}
    assert found["best_constant_action"] == "go"
    assert found["saving"] == pytest.approx((30 - 12) / 7)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_grouped_folds_show_that_noise_is_noise(frame):
    random = np.random.default_rng(0)
    patient = np.arange(150).repeat(6)
    x, y = random.normal(size=150)[patient], random.integers(2, size=150)[patient]
    table, nearest = frame({"x": x, "y": y, "patient": patient}), KNeighborsClassifier(1)
    assert lk.cross_validate(nearest, table[["x", "y"]], "y").figures()["error"] < 0.02
    found = lk.cross_validate(nearest, table, "y", groups="patient")
    assert found.figures()["error"] == pytest.approx(0.5, abs=0.13)
    assert found.rows.tolist() == list(range(900))


def test_folds_of_groups_share_out_a_rare_class():
    groups = np.arange(3000).repeat(2)
    codes = (groups % 300 == 0) * 1
    shares = stratified_fold_weights(codes, np.ones(6000), codes < 0, 5, 0, groups)
    assert (shares[:, ::2] == shares[:, 1::2]).all()
    assert (shares @ codes).tolist() == [4] * 5
    assert shares.sum(axis=1) == pytest.approx(1200, abs=4)


def test_in_order_of_time_nothing_is_learned_from_the_same_day_or_later():
    class Spy(LogisticRegression):
        def fit(self, X, y):
            self.last_ = X.max()
            return super().fit(X, y)

        def predict_proba(self, X):
            assert X.min() > self.last_
            return super().predict_proba(X)

    day = np.random.default_rng(0).permutation(120) // 10
    found = lk.cross_validate(Spy(), day[:, None], np.arange(120) % 2, time=day)
    assert found.rows.tolist() == np.flatnonzero(day >= 2).tolist()
    with pytest.raises(ValueError, match="order is unclear"):
        lk.cross_validate(Spy(), day[:, None], day % 2, time=[f"{it}/01/2024" for it in day])


def test_sparse_counts_with_weights_are_cross_validated():
    y = np.arange(20) % 2
    X = sparse.coo_array(np.eye(2)[y])
    found = lk.cross_validate(lk.NaiveBayes("multinomial"), X, y, sample_weight=[3] * 20).figures()
    assert (found["n"], found["error"]) == (60, 0)
    with pytest.raises(ValueError, match="two or more classes"):
        lk.cross_validate(lk.NaiveBayes("multinomial"), X, y, sample_weight=y)


def test_texts_and_losses_by_column_are_cross_validated():
    texts = [f"{word} {n}" for n in range(20) for word in ("win cash", "at lunch")]
    assert lk.cross_validate(lk.TextClassifier(), texts, [1, 0] * 20).figures()["error"] == 0
    X, y = pd.DataFrame({"amount": np.arange(40.0)}), np.arange(40) % 2
    decider = lk.MinimumRisk(LogisticRegression(), lk.Loss({"pay": {0: 0, 1: "amount"}}))
    assert lk.cross_validate(decider, X, y).figures()["realised_risk"] == 10
