"""A laboratory's flags beside its values."""

import pandas as pd
import polars as pl
import pytest

import likeliest as lk

VALUES = [0.5, 0.5, 0.8, 1.9, 4.2]


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_flags_give_the_same_fit_as_zeros_and_ones(frame):
    table = frame({"v": VALUES, "flag": ["<", " ND", "", None, "J"]})
    fit = lk.fit(lk.left_censored("v", "flag"), "lognormal", table=table)
    expected = lk.fit(lk.left_censored(VALUES, [0, 0, 1, 1, 1]), "lognormal")
    assert fit.params == pytest.approx(expected.params)


def test_an_unknown_flag_is_refused():
    with pytest.raises(ValueError, match="Expected numbers"):
        lk.fit(lk.left_censored(VALUES, ["<", "", "", "", ">"]), "lognormal")
