"""`by=` gives each group the fit of its own rows, and reads each row once."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import likeliest as lk
from likeliest._data import matrix, partition

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RNG.normal(size=600),
        "z": RNG.normal(size=600),
        "k": RNG.choice(list("uvw"), 600),
        "a": RNG.choice(["p", "q", None], 600),
        "n": RNG.integers(0, 3, 600),
    }
)
OWN = TABLE[(TABLE.a == "q") & (TABLE.n == 2)]


@pytest.mark.parametrize("runner", ["memory", "stream", "long stream"])
@pytest.mark.parametrize(
    ("x", "family", "name", "expected"),
    [
        ("x", "normal", "mean", OWN.x.mean()),
        ("k", "categorical", "probs", OWN.k.value_counts(normalize=True).to_dict()),
        ("x", "kde", "bandwidth", OWN.x.std() * len(OWN) ** -0.2),
        (["x", "z"], "multivariate_normal", "mean", OWN[["x", "z"]].mean().tolist()),
    ],
)
def test_several_columns_give_every_combination(runner, x, family, name, expected, monkeypatch):
    if runner == "long stream":
        monkeypatch.setattr(partition, "GATHERED_CELLS", 10)
    table = TABLE if runner == "memory" else pl.from_pandas(TABLE).lazy()
    fits = lk.fit(x, family, by=["a", "n"], table=table)
    assert list(fits) == [(a, n) for a in "pq" for n in range(3)]
    assert fits.missing == TABLE.a.isna().sum()
    found = fits["q", 2].distribution.mean if name == "mean" else fits["q", 2].params[name]
    assert found == pytest.approx(expected)


def test_the_table_has_a_column_for_each_and_is_saved(tmp_path):
    fits = lk.fit(TABLE.x, "normal", by=TABLE[["a", "n"]])
    lk.save(fits, tmp_path / "f")
    for each in (fits, lk.load(tmp_path / "f"), pickle.loads(pickle.dumps(fits))):
        assert each.table().select("a", "n_2", "n").row(-1) == ("q", 2, len(OWN))
    with pytest.raises(ValueError, match="Unknown column 'm'"):
        lk.fit("x", "normal", by=["a", "m"], table=TABLE)


@pytest.mark.parametrize("family", ["kde", "histogram", "multivariate_normal"])
def test_each_row_is_screened_once_and_failures_are_known_at_once(family, monkeypatch):
    validated, validate = [], matrix.Reader.validate
    monkeypatch.setattr(
        matrix.Reader,
        "validate",
        lambda it, rows: validated.append(len(rows.x)) or validate(it, rows),
    )
    x, by = TABLE.x.to_numpy().copy(), np.arange(600) % 60
    x[by == 3], x[by == 5], x[67] = 1e9 + 0.1, np.nan, np.inf
    fits = lk.fit(x, family, by=by)
    assert list(fits.failures) == [3, 5, 7]
    assert "row 68" in fits.failures[7]
    assert [fit.n for fit in fits.values()] == [10] * 57
    assert sum(validated) == 600


def test_dates_label_their_groups_in_any_resolution():
    days = np.array(["2020-01-01", "2020-01-02"] * 300, "datetime64[ns]")
    for by in (days, pl.Series(days), pd.Series(days)):
        assert [label.day for label in lk.fit(TABLE.x, "normal", by=by)] == [1, 2]
