"""Typicality: uniform on rows like the training rows, and low on strange ones."""

import pickle
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse, stats

import likeliest as lk

ROOT = Path(__file__).parents[2]


def people(rows, seed=0):
    rng = np.random.default_rng(seed)
    sex = rng.choice(["f", "m"], rows)
    height = rng.normal(np.where(sex == "m", 178, 165), 7)
    income = rng.lognormal(10, 1, rows)
    income[rng.random(rows) < 0.15] = np.nan
    columns = {
        "sex": sex,
        "pregnant": np.where((sex == "f") & (rng.random(rows) < 0.2), "yes", "no"),
        "height": height,
        "span": height + rng.normal(0, 1.5, rows),
        "income": income,
        "children": rng.poisson(1.2, rows) * 1.0,
    }
    return pl.DataFrame(columns), rng.random(rows) < 0.3


def quick(x, y, **settings):
    return lk.NaiveBayes("normal", calibrate=False).fit(x, y, **settings)


@pytest.fixture(scope="module")
def model():
    return lk.NaiveBayes().fit(*people(2000))


def assert_uniform(found, tolerance):
    assert stats.kstest(found, "uniform").statistic < tolerance
    assert np.mean(found <= 0.05) == pytest.approx(0.05, abs=0.025)


def test_it_is_uniform_with_labels_counts_and_blanks(model):
    assert_uniform(model.typicality(people(4000, 1)[0]), 0.04)


def test_it_is_uniform_on_a_real_table():
    table = pl.read_csv(ROOT / "examples/breast_cancer.csv").sample(
        fraction=1, shuffle=True, seed=0
    )
    folds = np.arange(len(table)) % 3
    found = [
        quick(table.filter(folds != k), "diagnosis").typicality(table.filter(folds == k))
        for k in range(3)
    ]
    assert_uniform(np.concatenate(found), 0.06)


def test_it_is_uniform_on_a_wide_table():
    x = np.random.default_rng(0).lognormal(size=(3000, 210))
    assert_uniform(quick(x[:2000], np.arange(2000) % 2).typicality(x[2000:]), 0.07)


def test_small_samples_raise_no_false_alarms():
    found = np.concatenate(
        [quick(*people(40, seed)).typicality(people(200, 99 + seed)[0]) for seed in range(40)]
    )
    assert found.min() >= 1 / 41 - 1e-12
    assert_uniform(found, 0.1)


def test_weights_say_what_the_population_is_like():
    x, y = people(9000)
    kept = (x["sex"] == "f").to_numpy() | (np.arange(9000) % 4 == 0)
    weights = np.where(x["sex"] == "f", 1, 4)[kept]
    model = quick(x.filter(kept), y[kept], sample_weight=weights)
    assert_uniform(model.typicality(people(4000, 1)[0]), 0.05)


def test_weights_equal_repeated_rows():
    (x, y), weights = people(300), np.arange(300) % 3
    rows = np.repeat(np.arange(300), weights)
    weighted, repeated = quick(x, y, sample_weight=weights), quick(x[rows], y[rows])
    np.testing.assert_allclose(weighted.typicality(x), repeated.typicality(x))


def test_tied_rows_get_the_share_of_rows_that_are_as_rare():
    x = pl.DataFrame({"size": ["s"] * 600 + ["m"] * 300 + ["l"] * 100})
    found = quick(x, np.arange(1000) % 2).typicality(pl.DataFrame({"size": ["s", "m", "l", "xl"]}))
    np.testing.assert_allclose(found, np.array([1001, 401, 101, 1]) / 1001)


@pytest.mark.parametrize(
    "changes",
    [
        {"height": 400.0, "span": 400.0},
        {"income": 1e300},
        {"income": -50_000.0},
        {"children": -1.0},
        {"children": None},
        {"sex": "x"},
        {"sex": "m", "pregnant": "yes"},
        {"height": 160.0, "span": 182.0},
    ],
    ids=str,
)
def test_strange_rows_are_low(model, changes):
    usual = {"sex": "f", "pregnant": "no", "height": 170, "span": 170, "income": 2e4, "children": 1}
    assert model.typicality(usual)[0] > 0.3
    assert model.typicality(usual | changes)[0] < 0.01


def test_changing_units_changes_nothing(model):
    def converted(x):
        return x.with_columns(pl.col("height") / 2.54 + 1e4, pl.col("income") * 1e-9)

    (x, y), new = people(2000), people(300, 1)[0]
    found = lk.NaiveBayes().fit(converted(x), y).typicality(converted(new))
    np.testing.assert_allclose(found, model.typicality(new))


def test_files_and_pickles_keep_it_and_no_rows(tmp_path):
    x, y = people(2000)
    pickled = pickle.dumps(quick(x, y))
    lk.save(model := quick(x, y), tmp_path / "m")
    for content in (pickled, zipfile.ZipFile(tmp_path / "m").read("arrays.bin")):
        assert not any(value.tobytes() in content for value in x["height"].to_numpy())
    for copy in (pickle.loads(pickled), lk.load(tmp_path / "m")):
        np.testing.assert_array_equal(copy.typicality(x), model.typicality(x))


@pytest.mark.parametrize(
    "x",
    [
        np.ones((1, 1)),
        np.zeros((6, 2)),
        np.c_[np.full(6, np.nan), np.arange(6), np.arange(6)],
        sparse.eye_array(6, format="csr"),
        pl.DataFrame({"a": [None] * 5 + ["u"], "b": [True] * 6}),
    ],
)
def test_degenerate_tables_have_one_too(x):
    found = quick(x, np.arange(x.shape[0]) % 2).typicality(x)
    assert ((found > 0) & (found <= 1)).all()


def test_a_model_without_it_says_why():
    x, y = people(50)
    with pytest.raises(ValueError, match="merge"):
        quick(x, y).partial_fit(x, y).typicality(x)
    with pytest.raises(ValueError, match=r"0\.1\.0"):
        lk.load(ROOT / "tests/io/format_1/gaussian.model").typicality(x)
