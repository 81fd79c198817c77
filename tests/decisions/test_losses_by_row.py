import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import likeliest as lk


def loans(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"debt": random.normal(size=200), "amount": random.uniform(1, 9, 200)})
    return X, np.where(X["debt"] + random.normal(size=200) > 0, "bad", "good")


def lending(bad):
    return lk.Loss({"approve": {"good": 0, "bad": bad}, "decline": 1})


@pytest.mark.parametrize("by_name", [True, False])
def test_new_rows_are_decided_by_their_own_amounts(by_name, tmp_path):
    (X, y), (new, truth) = loans(0), loans(1)
    loss = lending("0.6 * amount" if by_name else 0.6 * X["amount"])
    lk.save(lk.MinimumRisk(lk.NaiveBayes("normal"), loss).fit(X, y), tmp_path / "m")
    model = lk.load(tmp_path / "m")
    approved = model.predict_proba(new)[:, 0] * 0.6 * new["amount"] <= 1
    np.testing.assert_array_equal(model.predict(new) == "approve", approved)
    paid = np.where(approved, 0.6 * new["amount"] * (truth == "bad"), 1).mean()
    assert model.score(new, truth) == pytest.approx(-paid)
    scorer = lk.risk_scorer(lending("amount * 0.6"))
    assert scorer(model.estimator_, new, truth) == pytest.approx(-paid)


def test_amounts_of_the_training_rows_that_are_no_column_are_refused():
    with pytest.raises(ValueError, match="each training row"):
        lk.MinimumRisk(LogisticRegression(), lending(np.arange(200))).fit(*loans(0))


@pytest.mark.parametrize(
    ("table", "cause"),
    [(None, "table="), ({"amout": [1]}, "Unknown column"), ({"amount": [None]}, "row 1 has no")],
)
def test_a_named_column_must_be_there(table, cause):
    with pytest.raises(ValueError, match=cause):
        lending("amount").decide([[0.5, 0.5]], ["bad", "good"], table)


@pytest.mark.parametrize("inner", [LogisticRegression(), lk.NaiveBayes()])
def test_one_row_may_be_a_dict(inner):
    X, y = loans(0)
    model = lk.MinimumRisk(inner, lending("amount")).fit(X, y)
    assert model.decide(X.iloc[3].to_dict()).risks[0] == pytest.approx(model.decide(X).risks[3])


def test_a_dict_may_hold_labels_and_missing_cells():
    X, y = loans(0)
    X["home"], X.loc[0, "debt"] = np.where(X["debt"] > 1, "rent", "own"), np.nan
    model = lk.NaiveBayes().fit(X, y)
    for debt in (None, np.nan, pd.NA):
        row = X.iloc[0].to_dict() | {"debt": debt}
        assert model.predict_proba(row) == pytest.approx(model.predict_proba(X[:1]))


def test_known_densities_survive_cloning_and_fitting():
    known = lk.BayesClassifier.from_distributions({"a": lk.Normal(0, 1), "b": lk.Normal(2, 1)})
    model = clone(lk.MinimumRisk(known)).fit([[50.0], [60], [-50], [-60]], list("aabb"))
    assert model.predict_proba([[2.0]])[0, 1] == pytest.approx(1 / (1 + np.exp(-2)))


def test_a_loss_that_is_the_same_for_every_class_is_its_own_risk():
    proba = np.random.default_rng(0).dirichlet([1, 1, 1], 200)
    loss = lk.Loss({"refer": 25, "wait": {"a": 0, "b": 0, "c": 90}})
    assert (loss.risks(proba, ["a", "b", "c"])[:, 0] == 25).all()
