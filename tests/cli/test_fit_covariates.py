"""Regression from the command."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

ROADS = "crashes,Years open,lit\n3,1,yes\n9,2,yes\n11,1,no\n25,2,no\n"  # 4 and 12 a year
POISSON = "fit d --column crashes --family poisson --exposure years_open"


def test_coefficients_and_answers_at_each_point(run):
    printed = run(POISSON, "--covariates lit --at lit=yes --at lit=no --mean --json", d=ROADS)
    record = json.loads(printed.out)
    assert list(record["params"].values()) == pytest.approx([np.log(12), -np.log(3)])
    found = record["intervals"]
    assert [each["estimate"] for each in found.values()] == pytest.approx([4, 12])
    alone = json.loads(run("fit e --family poisson --mean --json", e="x\n4\n4\n4\n").out)
    ends = [next(iter(it.values()))["low"] for it in (found, alone["intervals"])]
    assert ends[0] == pytest.approx(ends[1], rel=1e-6)  # 12 events in 3 years, either way
    assert "--at" in run(POISSON, "--covariates lit --mean", status=1).err
    assert "dim" in run(POISSON, "--covariates lit --at lit=dim", status=1).err


def test_a_formula_for_each_parameter_and_a_column_of_trials(run):
    rows = "y,g\n1,a\n3,a\n10,b\n20,b\n"
    printed = run("fit d --family normal --covariates mean=g --covariates sd=g --json", d=rows)
    expected = [2, 13, 0, np.log(5)]
    assert list(json.loads(printed.out)["params"].values()) == pytest.approx(expected, abs=1e-7)
    plates = "grew,sown\n1,4\n5,6\n"
    printed = run("fit p --column grew --family binomial --fixed n=sown --json", p=plates)
    assert json.loads(printed.out)["params"] == pytest.approx({"p": 0.6})


def test_predict_gives_each_rows_mean_quantile_and_chance(run):
    run(POISSON, "--covariates lit --output m", d=ROADS)
    new = "id,lit,years open\na,yes,2\nb,,1\nc,no,0.5\n"
    printed = run("predict m n --quantile 0.9 --exceeding 5 --keep id", n=new)
    found, laws = pl.read_csv(printed.out.encode()), stats.poisson([8, 6])
    assert found.row(1) == ("b", None, None, None)
    expected = np.c_[laws.mean(), laws.ppf(0.9), laws.sf(5)]
    np.testing.assert_allclose(found.drop_nulls().drop("id"), expected)
    assert "12" in run("predict m n", n="lit\nno\n").out


def test_predict_refuses_a_covariate_in_another_unit(run):
    rows = "y,load\n1,10%\n2.5,20%\n2.8,30%\n4,40%\n"
    run("fit d --column y --family normal --covariates load --output m", d=rows)
    assert "fitted in %" in run("predict m n", n="load\n20\n", status=1).err
    assert "2.575" in run("predict m n", n="load\n25%\n").out  # the means lie on the line
