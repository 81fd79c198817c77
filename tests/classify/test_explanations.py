"""Explanations by column: Shapley values, importance and the picture."""

from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import likeliest as lk
from likeliest.classify.likelihoods.trees import BoostedTrees
from likeliest.classify.shapley import shapley_values


def applicants(rows, seed=0):
    """The class follows from an interaction, a label and a blank. `shoe` says nothing."""
    rng = np.random.default_rng(seed)
    a, b, shoe = rng.normal(size=(3, rows))
    job = rng.choice(["clerk", "pilot", "cook"], rows)
    odds = 3 * np.sign(a * b) + 2 * (job == "pilot") + a
    y = np.digitize(odds + rng.logistic(size=rows), [-1, 3])
    b[rng.random(rows) < 0.03 + 0.15 * (y == 0)] = np.nan
    return pl.DataFrame({"a": a, "job": job, "b": b, "shoe": shoe}), y


@pytest.fixture(scope="module")
def blend():
    return lk.BayesClassifier().fit(*applicants(1500))


def by_definition(worth, players):
    """Shapley's formula, over all coalitions."""
    worths = {
        frozenset(known): worth(known)
        for size in range(players + 1)
        for known in combinations(range(players), size)
    }
    return np.transpose(
        [
            sum(
                (worths[known | {j}] - before) / (players * comb(players - 1, len(known)))
                for known, before in worths.items()
                if j not in known
            )
            for j in range(players)
        ]
    )


def shapley_of(model, x, of, against):
    features, width = model.schema.read(x).cut(np.s_[:]), x.shape[1]

    def worth(known):
        scores = model.scores(features.hiding(~np.isin(np.arange(width), known)[:, None]))
        return scores[of] - scores[against]

    return by_definition(worth, width)


def test_shares_of_the_blend_are_shapley_values(blend):
    x, model = applicants(40, 1)[0], blend.model_
    (trees,) = [each for each in model.likelihoods if isinstance(each, BoostedTrees)]
    # Every term counts. The bias and the trees' mean fade with any column, and belong to none.
    weights = [np.full(len(each), 0.5) for each in model.weights]
    model = replace(
        model, calibration=replace(model.calibration, weights=weights, bias=np.zeros(3))
    )
    centered = replace(trees, values=trees.values - trees.expectations[:, -1:])
    likelihoods = tuple(centered if each is trees else each for each in model.likelihoods)
    expected = shapley_of(replace(model, likelihoods=likelihoods), x, 2, 0)
    found = blend._with(model).explain(x, of=2, against=0)
    assert x["b"].is_nan().any()
    np.testing.assert_allclose(found.shares[:, 1:-1], expected, atol=1e-7)
    logs = model.log_posterior(model.schema.read(x))
    np.testing.assert_allclose(found.log_odds, logs[:, 2] - logs[:, 0], atol=1e-9)


@pytest.mark.parametrize(
    ("density", "columns", "tolerance"),
    [
        ("multivariate_normal", 7, 1e-9),
        ("multivariate_t", 4, 1e-9),
        ("multivariate_normal", 10, 0.1),
    ],
)
def test_shares_of_a_joint_density_are_shapley_values(density, columns, tolerance):
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    x = rng.normal(size=(400, columns)) + rng.normal(size=(400, 1)) * (0.5 + y[:, None] / 2)
    x += np.outer(y, rng.normal(size=columns))
    model = lk.BayesClassifier(density, calibrate=False).fit(x, y)
    x[0, 1] = np.nan
    found, expected = model.explain(x[:20], 1, 0).shares, shapley_of(model.model_, x[:20], 1, 0)
    assert np.abs(found[:, 1:-1] - expected).mean() < tolerance * np.abs(expected).mean()
    np.testing.assert_allclose(found[:, 1:-1].sum(axis=1), expected.sum(axis=1), atol=1e-9)
    assert found[0, 2] == pytest.approx(0, abs=1e-12)
    np.testing.assert_allclose(model.explain(x[7:8], 1, 0).shares[0], found[7], atol=1e-9)


def test_the_estimate_is_exact_where_players_interact_in_pairs():
    sizes = np.arange(1.0, 31)
    found = shapley_values(lambda orders: sizes[orders].cumsum(axis=1)[..., None] ** 2, 30, 2, 1)
    np.testing.assert_allclose(found[:, 0], sizes * sizes.sum())


def test_changing_a_category_moves_the_share_of_its_column(blend):
    x = applicants(50, 2)[0]
    clerks, pilots = (
        blend.explain(x.with_columns(job=pl.lit(job)), of=2, against=0).table()
        for job in ("clerk", "pilot")
    )
    assert clerks.columns == ["of", "against", "log_odds", "prior", *x.columns, "bias"]
    moved, total = (pilots[name] - clerks[name] for name in ("job", "log_odds"))
    assert moved.min() > 0
    assert moved.mean() > 0.7 * total.mean()


def test_importance_is_the_mean_size_of_a_share(blend):
    x = applicants(200, 3)[0]
    found, table = blend.importance(x), blend.explain(x).table()
    assert found == pytest.approx({name: table[name].abs().mean() for name in x.columns})
    assert list(found)[-1] == "shoe"


def test_the_picture_shows_the_values_and_the_probability(blend):
    row = pl.DataFrame({"a": [0.25], "job": ["cook"], "b": [np.nan], "shoe": [1.5]})
    (panel,) = blend.explain(row).plot().axes
    shown = {each.get_text() for each in panel.get_yticklabels()}
    assert shown == {"a = 0.25", "job = cook", "b = blank", "shoe = 1.5", "prior", "bias"}
    assert f"{blend.predict_proba(row).max():.1%}" in panel.get_title() + panel.get_title("left")


def test_columns_named_like_other_parts_keep_their_shares():
    x, y = applicants(100)
    x.columns = ["prior", "of", "bias", "bias (column)"]
    table = lk.NaiveBayes().fit(x, y).explain(x).table()
    assert table.width == 9
    np.testing.assert_allclose(table[:, 3:].sum_horizontal(), table["log_odds"], atol=1e-9)


def test_a_huge_sparse_matrix_is_one_part_but_has_importance_by_column():
    x, y = sparse.eye_array(300, 70_000, format="lil"), np.arange(300) % 2
    x[y == 1, 500] = 3
    model = lk.NaiveBayes("multinomial", calibrate=False).fit(x.tocsr(), y)
    found = model.explain(x.tocsr(), of=1)
    assert found.parts == ["prior", "all columns", "bias"]
    np.testing.assert_allclose(found.log_odds, np.diff(model.predict_log_proba(x.tocsr()))[:, 0])
    assert next(iter(model.importance(x.tocsr()[:20]))) == "x500"
