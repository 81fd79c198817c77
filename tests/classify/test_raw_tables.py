"""What real tables hold: blanks, names, free text, other spellings and repeated subjects."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special

import likeliest as lk

DEFAULTS = pytest.mark.parametrize("build", [lk.NaiveBayes, lk.BayesClassifier])
RNG = np.random.default_rng(0)
Y = np.arange(1500) % 2
X = RNG.normal(Y)


@DEFAULTS
@pytest.mark.parametrize("filled", [RNG.normal(size=1500), RNG.choice(["u", "v"], 1500)])
def test_a_blank_is_evidence_as_far_as_training_shows(build, filled):
    blank = np.arange(1500) // 2 % 10 < np.where(Y, 7, 1)
    table = pd.DataFrame({"x": X, "form": pd.Series(filled).mask(blank)})
    found = build().fit(table, Y).predict_proba(table)[:, 1]
    truth = special.expit(X - 0.5 + np.log(np.where(blank, 7, 3 / 9)))
    assert np.abs(found - truth).mean() < 0.04


def test_a_blank_that_is_as_common_in_every_class_is_no_evidence():
    table = pd.DataFrame({"x": np.where(np.arange(1500) // 2 % 4, X, np.nan)})
    assert lk.NaiveBayes().fit(table, Y).predict_proba({"x": None})[0, 1] == pytest.approx(0.5)


@DEFAULTS
def test_identifiers_are_left_out_and_not_saved(build):
    plain = pd.DataFrame({"x": X[:200]})
    table = plain.assign(
        name=[f"Ada Lovelace{i}" for i in range(200)], patient_id=Y[:200].argsort()
    )
    with pytest.warns(UserWarning, match="'name', 'patient_id'"):
        model = build().fit(table, Y[:200])
    assert b"Lovelace" not in pickle.dumps(model)
    expected = build().fit(plain, Y[:200]).predict_proba(plain)
    for rows in (table, plain, table.to_numpy()):
        np.testing.assert_allclose(model.predict_proba(rows), expected)
    kept = table.astype({"name": "category", "patient_id": float})
    assert set(lk.NaiveBayes().fit(kept, Y[:200]).weights_) == set(table)


@DEFAULTS
def test_a_table_of_names_alone_gives_the_priors(build):
    names = pd.DataFrame({"name": [f"Lovelace{i}" for i in range(100)]})
    with pytest.warns(UserWarning, match="'name'"):
        model = build().fit(names, np.arange(100) < 30)
    np.testing.assert_allclose(model.predict_proba(names)[:, 1], 0.3)


def test_a_label_matches_in_any_letter_case_unless_that_is_ambiguous():
    model = lk.NaiveBayes(calibrate=False).fit([["New York"], ["mW"], ["MW"]] * 3, [0, 1, 2] * 3)
    assert model.predict([[" NEW  york"], ["mW"], ["MW"]]).tolist() == [0, 1, 2]
    np.testing.assert_allclose(model.predict_proba([["mw"]]), 1 / 3)


@DEFAULTS
def test_near_copies_of_a_patient_are_held_out_together(build):
    patient = np.arange(1000) // 10
    x = RNG.normal(size=(100, 5))[patient] + RNG.normal(0, 0.01, (1000, 5))
    model = build().fit(x, patient % 2, groups=patient)
    risk = model.bayes_risk()
    assert risk.se == pytest.approx(np.sqrt(0.25 / 100), rel=0.25)  # of patients, not of rows
    assert abs(risk - 0.5) < 3 * risk.se
    assert model.error_probability(RNG.normal(size=(500, 5))).mean() > 0.4


def test_groups_may_be_a_column_and_must_be_complete():
    frame = pl.DataFrame({"x": X, "y": Y, "site": [f"s{i // 30}" for i in range(1500)]})
    named = lk.NaiveBayes().fit(frame.lazy(), "y", groups="site")
    given = lk.NaiveBayes().fit(frame.select("x"), Y, groups=frame["site"])
    assert named.weights_ == pytest.approx(given.weights_)
    with pytest.raises(ValueError, match="group of row 2 is missing"):
        lk.NaiveBayes().fit(X[:3, None], Y[:3], groups=["a", None, "b"])
    with pytest.raises(ValueError, match="No group can be held out"):
        lk.NaiveBayes().fit(X[:, None], Y, groups=Y)


def test_free_text_is_evidence_beside_the_numbers(tmp_path):
    """The number alone errs on 31% of rows, the telling word on 20%, and both on 18%."""
    says = np.where(RNG.random(1500) < 0.8, Y, 1 - Y)
    filler = RNG.choice(["the", "van", "came", "on", "a", "day", "with", "box", "red"], (1500, 5))
    notes = [" ".join([*it, ["thanks", "broken"][k]]) for it, k in zip(filler, says, strict=True)]
    table = pl.DataFrame({"x": X, "note": notes})
    lk.save(lk.BayesClassifier().fit(table[:900], Y[:900]), tmp_path / "model")
    model = lk.load(tmp_path / "model")
    truth = special.expit(X - 0.5 + np.log(4) * (2 * says - 1))
    assert np.abs(model.predict_proba(table)[:, 1] - truth)[900:].mean() < 0.07
    alone = model.predict_proba({"x": 2.0, "note": None})[0, 1]
    assert alone == pytest.approx(special.expit(1.5), abs=0.1)


def test_one_row_is_read_as_it_is_in_a_table():
    table = pd.DataFrame({"x": X, "n": RNG.poisson(1 + Y), "flag": X > 1})[:300]
    table["kind"] = np.where(table.n > 1, "many", None)
    table.loc[::3, "x"] = np.nan
    model = lk.BayesClassifier().fit(table, Y[:300])
    expected, frame = model.predict_proba(table), pl.from_pandas(table)
    for i in range(12):
        for row in (table.iloc[[i], ::-1], frame[i], frame.row(i, named=True)):
            np.testing.assert_allclose(model.predict_proba(row), expected[[i]], rtol=1e-10)
    with pytest.raises(ValueError, match=r"lacks columns.*'n'"):
        model.predict(table.drop(columns="n")[:1])
    with pytest.raises(ValueError, match="'x' is inf"):
        model.predict(table[:1].assign(x=np.inf))
