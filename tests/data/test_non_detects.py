"""Values below a limit of detection, as a flag column or as text."""

import pandas as pd
import polars as pl
import pytest
from scipy import stats

import likeliest as lk

CELLS = ["<0.5", "0.8", " < 1", "1.9", None, "4.2", "≥6"]


def test_non_detects_are_left_censored():
    values, detected = [0.5, 0.8, 1, 1.9, 4.2], [False, True, False, True, True]
    fit = lk.fit(lk.left_censored(values, detected), "normal")
    peer = stats.norm.fit(stats.CensoredData([0.8, 1.9, 4.2], left=[0.5, 1]))
    assert list(fit.params.values()) == pytest.approx(peer, rel=1e-3)
    with pytest.raises(ValueError, match=r"detection flag is 1 .* row 2 has 2"):
        lk.fit(lk.left_censored([1, 2], [1, 2]), "normal")


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_cells_with_signs_are_censored(table):
    fit = lk.fit("lead", "normal", table=table({"lead": CELLS}))
    peer = stats.norm.fit(stats.CensoredData([0.8, 1.9, 4.2], left=[0.5, 1], right=[6]))
    assert list(fit.params.values()) == pytest.approx(peer, rel=1e-3)
    assert fit.missing == 1


def test_a_sign_on_a_count_says_whether_the_limit_is_included():
    fit = lk.fit(["<2", "<=2", "3", ">=5", ">5"], "poisson", fixed={"rate": 3})
    law = stats.poisson(3)
    assert fit.loglik == pytest.approx(
        law.logcdf([1, 2]).sum() + law.logpmf(3) + law.logsf([4, 5]).sum()
    )


def test_families_are_ranked_on_cells_with_signs():
    best = lk.compare(CELLS, ["normal", "lognormal"]).best
    assert (best.data.left_censored, best.data.right_censored) == (2, 1)
    with pytest.raises(ValueError, match="row 2 holds"):
        lk.fit(["<1", "<LOD"], "normal")
