"""Trees on what the blend leaves unexplained."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special

import likeliest as lk
from likeliest._numerics.oblivious_trees import Grower
from likeliest.classify import boosting, training
from likeliest.classify.likelihoods.trees import BoostedTrees


def steps(rows, seed):
    """A table whose log-odds are 3 or -3 on the cells of three columns, and those log-odds."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((rows, 4)), columns=list("abcd"))
    table["kind"] = rng.choice(["x", "y", "z"], rows)
    odds = np.where(
        (table.a > 0.3) & (table.b < 0.6) | (table.kind == "z") & (table.c > 0.8), 3, -3
    )
    return table, rng.random(rows) < special.expit(odds), odds


def excess_loss(model, table, odds):
    """The mean Kullback-Leibler divergence from the true probabilities."""
    truth = special.expit(np.c_[-odds, odds])
    return special.rel_entr(truth, model.predict_proba(table)).sum(axis=1).mean()


TABLE, Y, _ = steps(1200, 0)
NEW, _, NEW_ODDS = steps(2000, 1)
BLEND = ["naive", "lda", "t_qda", "mda"]


@pytest.fixture(scope="module")
def model():
    return lk.BayesClassifier().fit(TABLE, Y)


def test_trees_learn_the_steps_that_smooth_densities_blur(model):
    blend = lk.BayesClassifier(BLEND).fit(TABLE, Y)
    assert excess_loss(model, NEW, NEW_ODDS) < 0.6 * excess_loss(blend, NEW, NEW_ODDS)
    risk = model.bayes_risk()
    right = special.expit(np.where(model.predict(NEW), NEW_ODDS, -NEW_ODDS))
    assert abs(risk - (1 - right.mean())) < 3 * risk.se


def test_a_plain_table_gets_no_trees_and_naive_bayes_never_does():
    y = np.arange(1000) % 2
    x = np.random.default_rng(0).normal(size=(1000, 3)) + y[:, None]
    assert "joint: trees" not in lk.BayesClassifier().fit(x, y).weights_
    assert set(lk.NaiveBayes().fit(TABLE, Y).weights_) == set(TABLE)


def test_trees_ignore_units_and_order_and_take_weights_as_repeats():
    counts = np.arange(len(Y)) % 3
    rows = np.random.default_rng(0).permutation(np.arange(len(Y)).repeat(counts))

    def changed(table):
        return table.assign(a=table.a * 1e6 - 7, c=table.c / 3).iloc[:, ::-1]

    weighted = lk.BayesClassifier().fit(TABLE, Y, counts)
    repeated = lk.BayesClassifier().fit(changed(TABLE).iloc[rows], Y[rows])
    assert "joint: trees" in weighted.weights_
    np.testing.assert_allclose(
        repeated.predict_proba(changed(NEW)), weighted.predict_proba(NEW), atol=1e-8
    )


def test_trees_are_saved_and_a_row_of_unknowns_has_the_prior(model, tmp_path):
    lk.save(model, tmp_path / "model")
    loaded = lk.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    nothing = dict.fromkeys(TABLE) | {"kind": "unseen"}
    assert loaded.predict_proba(nothing)[0, 1] == pytest.approx(Y.mean())


def test_an_unknown_input_averages_its_branches_by_their_training_weight():
    trees = replace(
        BoostedTrees(None, np.zeros(2, bool), np.zeros(2, bool)),
        columns=np.array([[0, 1]]),
        low=np.full((1, 2), -np.inf),
        high=np.zeros((1, 2)),
        values=np.array([[[1.0], [2], [4], [8]]]),
        covers=np.array([[1.0, 3, 1, 1]]),
    )
    answers = trees.answers(np.array([[1, -1, np.nan, -1], [1, -1, 1, np.nan]]))[0]
    np.testing.assert_allclose(
        trees.expectations[0, [1, 3] @ answers, 0], [1, 8, (1 + 6) / 4, (6 + 8) / 4]
    )


def test_a_tree_finds_the_columns_and_bins_of_a_step():
    rng = np.random.default_rng(0)
    bins = rng.integers(8, size=(60, 3000), dtype=np.uint8)
    target = (bins[55] <= 2) * 4.0 + (bins[3] == 5) - 1.5
    grower = Grower(bins, np.arange(60) == 3, 24)
    derivatives = np.c_[target, np.ones(3000)]
    trees = [grower.grow(np.arange(3000), derivatives, rng) for _ in range(4)]
    splits = {split for it in trees for split in zip(it.columns, it.low, it.high, strict=True)}
    assert {(55, 0, 2), (3, 5, 5)} <= splits


def test_a_large_table_gives_the_same_trees_in_memory_and_streamed(model, monkeypatch):
    monkeypatch.setattr(training, "SAMPLE_ROWS", 1000)
    monkeypatch.setattr(boosting, "_MANY_ROWS", 3000)
    monkeypatch.setattr(boosting, "_ROWS_PER_TREE", 2000)
    table, y, _ = steps(6000, 2)
    frame = pl.from_pandas(table).with_columns(y=y)
    whole = lk.BayesClassifier().fit(frame, "y")
    assert excess_loss(whole, NEW, NEW_ODDS) < 0.7 * excess_loss(model, NEW, NEW_ODDS)
    streamed = lk.BayesClassifier().fit(frame.lazy(), "y")
    np.testing.assert_allclose(streamed.predict_proba(NEW), whole.predict_proba(NEW), atol=1e-8)
