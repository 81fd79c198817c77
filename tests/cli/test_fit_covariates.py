"""Regression from the command."""

import json
from pathlib import Path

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
    assert float(run("predict m n", n="lit\nno\n").out.split()[1]) == pytest.approx(12, 1e-12)


def test_predict_refuses_a_covariate_in_another_unit(run):
    rows = "y,load\n1,10%\n2.5,20%\n2.8,30%\n4,40%\n"
    run("fit d --column y --family normal --covariates load --output m", d=rows)
    assert "fitted in %" in run("predict m n", n="load\n20\n", status=1).err
    mean = float(run("predict m n", n="load\n25%\n").out.split()[1])
    assert mean == pytest.approx(2.575, 1e-12)  # the means lie on the line


def test_a_truncated_regression_answers_for_what_could_be_seen_too(run):
    rows = "y,g\n2,a\n4,a\n5,b\n9,b\n"  # the excesses over 1 have means of 2 and 6
    fit = "fit d --column y --family exponential --truncate-below 1 --covariates g"
    found = json.loads(run(fit, "--at g=b --mean --json", d=rows).out)["intervals"]
    assert [each["estimate"] for each in found.values()] == pytest.approx([6, 7])
    assert "truncation hides" in run(fit, "--at g=b --mean --output m").out
    found = pl.read_csv(run("predict m n", n="g,id\nb,1\n,2\n").out.encode())
    assert found["seen_mean"].to_list() == pytest.approx([7, None])


def test_answers_name_the_exposure_and_the_reference_level(run):
    printed = run(POISSON, "--covariates lit --at lit=yes --report r.html", d=ROADS).out
    assert "The rate is per unit of years_open." in printed
    assert "Reference levels: lit = no." in printed
    report = Path("r.html").read_text(encoding="utf-8")
    assert "The mean per unit of years_open at lit=yes is 4" in report
    assert "Level yes of lit, against no," in report
    assert "per unit of years_open" in run(POISSON, "--by lit").out
    (mean,) = json.loads(run(POISSON, "--mean --json").out)["intervals"].values()
    assert mean["estimate"] == pytest.approx(48 / 6)


def test_a_report_of_two_proportions_leads_with_them_and_claims_no_test(run):
    fit = "fit d --column k --family binomial --fixed n=n"
    run(fit, "--by v --prior p=beta(1,1) --report r.html", d="v,k,n\nA,200,5000\nB,240,5000\n")
    report = Path("r.html").read_text(encoding="utf-8")
    assert "lowest for A, at 4.0" in report
    assert "highest for B, at 4.8" in report
    assert "was not tested" in report
    assert "Add --at n=" in run(fit, "--covariates v --at v=A --median", status=1).err
    found = json.loads(run(fit, "--covariates v --at v=A --json").out)["intervals"]
    assert found["mean of the distribution at v=A, n=1"]["estimate"] == pytest.approx(0.04)


def test_a_bernoulli_response_may_be_words_if_the_event_is_clear(run):
    fit, rows = "fit d --column y --family bernoulli --json", "y,x\nYes,1\nno,2\n,3\nno,4\nno,5\n"
    assert json.loads(run(fit, d=rows).out)["params"] == pytest.approx({"p": 0.25})
    rows = "y,g\nbad,a\ngood,a\nbad,b\nbad,b\ngood,b\n"
    assert "--event-value" in run(fit, "--covariates g", status=1, d=rows).err
    params = json.loads(run(fit, "--covariates g --event-value bad").out)["params"]
    assert list(params.values()) == pytest.approx([0, np.log(2)], abs=1e-7)


def test_peaks_have_the_rate_and_the_size_of_their_covariates(run):
    # Half of a's values are peaks, with a mean excess of 2; a quarter of b's, with 6.
    rows = "y,g\n11,a\n13,a\n14,b\n18,b\n" + "1,a\n" * 2 + "1,b\n" * 6
    fit = "fit d --column y --family exponential --threshold 10 --output m"
    printed = run(fit, "--covariates g --at g=a --at g=b --exceeding 16 --json", d=rows)
    expected = [np.exp(-3) / 2, np.exp(-1) / 4]
    found = json.loads(printed.out)["intervals"].values()
    assert [each["estimate"] for each in found] == pytest.approx(expected)
    found = pl.read_csv(
        run("predict m n --exceeding 16 --quantile 0.6", n="g\na\nb\n").out.encode()
    )
    assert found["exceeding_16"].to_list() == pytest.approx(expected)
    assert found["quantile_0.6"].to_list() == pytest.approx([10 - 2 * np.log(0.8), None])
    assert run("predict m e --quantile 0.9 --keep id", e="g,id\n,1\n").out.endswith("1,,\n")

    run(fit)
    found = pl.read_csv(run("predict m n --exceeding 16").out.encode())
    np.testing.assert_allclose(found, [[14, np.exp(-1.5) / 3]] * 2)


def test_predict_gives_each_row_the_answer_of_its_own_group(run):
    rows = "site,x,y\na,0,1\na,0,3\na,1,8\nb,0,5\nb,1,10\nb,1,20\nc,0,\n"
    new = "x,site\n1,b\n0,A \n1,\n,a\n1,a\n"
    for options, means in (
        ([], [35 / 3, 4, np.nan, 4, 4]),
        ("--covariates x", [15, 2, np.nan, np.nan, 8]),
    ):
        run("fit d --column y --family poisson --by site --output m", options, d=rows)
        found = pl.read_csv(run("predict m n --exceeding 3", n=new).out.encode())
        np.testing.assert_allclose(found, np.c_[means, stats.poisson(means).sf(3)])
    assert "'zz'" in run("predict m n", n="x,site\n1,zz\n", status=1).err
    assert "'c' has no estimate" in run("predict m n", n="x,site\n1,c\n", status=1).err
    assert run("predict m n --by place", n="x,place\n0,b\n").out.split()[1][:3] in ("5.0", "4.9")


def test_a_bare_formula_beside_named_ones_is_the_main_parameters(run):
    rows = "x,y\n0,1\n0,3\n1,10\n1,16\n"
    printed = run(
        "fit d --column y --family normal --covariates x --covariates sd=x --json", d=rows
    )
    params = json.loads(printed.out)["params"]
    assert (params["mean:x"], params["sd:x"]) == pytest.approx((11, np.log(3)))
