"""A model knows what its columns hold, and every row and group is answered for."""

import io
import json
from datetime import date, timedelta

import polars as pl
import pytest

import likeliest as lk

LOW_AND_HIGH = {
    "percent": [f"{i}%" for i in (*range(10, 20), *range(60, 70))],
    "plain": [f"{i}.5" for i in (*range(10, 20), *range(60, 70))],
    "dollars": [f"${i}" for i in (*range(10, 20), *range(60, 70))],
    "dates": [f"2024-{month}-{day}" for month in ("01", "09") for day in range(10, 20)],
}


def train(run, cells):
    rows = [f"{cell},{'low' if i < 10 else 'high'}\n" for i, cell in enumerate(cells)]
    run("train d --target y --output m", d="x,y\n" + "".join(rows))


def predictions(printed):
    return pl.read_csv(io.StringIO(printed.out))["prediction"].to_list()


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ("percent", "20"),
        ("plain", "20%"),
        ("dollars", "€15"),
        ("dates", "45394"),
        ("plain", "2024-01-15"),
    ],
)
def test_a_column_of_another_kind_or_unit_is_refused(run, trained, given):
    cells = LOW_AND_HIGH[trained]
    train(run, cells)
    assert predictions(run("predict m e", e=f"x\n{cells[3]}\n{cells[13]}\n")) == ["low", "high"]
    refusal = run("predict m e", status=1, e=f"x\n{given}\n")
    assert "'x'" in refusal.err
    assert not refusal.out


@pytest.mark.parametrize("trained", LOW_AND_HIGH)
def test_an_empty_column_is_of_any_kind(run, trained):
    train(run, LOW_AND_HIGH[trained])
    found = json.loads(run("predict m e --json", e="id,x\na,\n").out)
    assert found["p_low"] == pytest.approx(0.5, abs=0.01)


def test_the_library_and_the_command_read_dates_alike(run):
    train(run, LOW_AND_HIGH["dates"])
    new = pl.DataFrame({"x": [date(2024, 5, 14)]})
    for cell, options in (("2024-05-14", ""), ("14/05/2024", " --date-format %d/%m/%Y")):
        found = json.loads(run(f"predict m e --json{options}", e=f"x\n{cell}\n").out)
        assert found["p_high"] == pytest.approx(lk.load("m").predict_proba(new)[0, 0])


def test_dates_that_are_called_categorical_stay_labels(run):
    rows = "2024-01-01,a\n2024-01-02,b\n2024-01-03,a\n" * 10
    run("train d --target y --categorical x --output m", d="x,y\n" + rows)
    assert predictions(run("predict m d")) == ["a", "b", "a"] * 10


def test_durations_are_learnt_and_fitted_in_days_and_lists_are_left_out(run):
    waits = [timedelta(hours=hours) for hours in (6, 12, 18, 60, 72, 120)]
    pl.DataFrame({"x": waits, "tags": [[1]] * 6, "y": list("aaabbb")}).write_parquet("d")
    assert "Left out column 'tags'" in run("train d --target y --output m").err
    assert predictions(run("predict m d")) == list("aaabbb")
    assert "'x'" in run("predict m e", status=1, e="x\n12\n").err
    found = json.loads(run("fit d --column x --family exponential --json").out)
    assert found["params"]["rate"] == pytest.approx(0.5)


def test_dates_are_not_fitted_as_labels_unasked(run):
    assert "holds dates" in run("fit d", status=1, d="x\n2024-01-01\n2024-02-01\n").err


def test_the_index_that_pandas_writes_is_not_the_column_to_fit(run):
    found = run("fit d --family poisson --json", d=",k\n0,4\n1,9\n2,2\n").out
    assert json.loads(found)["params"] == {"rate": 5}


@pytest.mark.parametrize(
    "table",
    [
        "id,x\na,11\n,\nb,12\nTotal,23\n",
        "id,x\nAverage,11\nb,12\nMean,\nc,23\n",
        "x\n11\n\n12\n23\n",
    ],
)
def test_predict_writes_a_row_for_each_row(run, table):
    train(run, LOW_AND_HIGH["plain"])
    found = pl.read_csv(
        io.StringIO(run("predict m e --keep x", e=table).out), schema_overrides={"x": int}
    )
    assert found["x"].equals(pl.read_csv("e")["x"])


def test_an_action_may_be_called_average(run):
    train(run, LOW_AND_HIGH["plain"])
    losses = "action,low,high\nrepair,1,9\npatch,2,8\nAverage,3,0\n,,\n"
    found = json.loads(run("predict m e --loss l --json", e="x\n65\n", l=losses).out)
    assert found["action"] == "Average"


@pytest.mark.parametrize("families", ["--family poisson", "--family poisson --family geometric"])
def test_two_grouping_columns_give_every_combination(run, families):
    means = {("n", "f"): 2, ("n", "m"): 4, ("s", "f"): 6, ("s", "m"): 8}
    rows = [f"{a},{b},{mean + k}\n" for (a, b), mean in means.items() for k in (-1, 0, 1)]
    table = "site,sex,k\n,f,9\n" + "".join(rows)
    printed = run("fit d --by site --by sex --json", families, d=table)
    found = map(json.loads, printed.out.splitlines())
    assert {tuple(each["group"]): each["params"]["rate"] for each in found} == pytest.approx(means)
    assert "1 row with no group" in printed.err
    last = run("fit d --by site --by sex --quantile 0.5", families).out.splitlines()[-1]
    assert last.split()[:5] == ["s,", "m", "quantile", "0.5", "8"]


def test_the_sum_of_the_losses_is_no_action(run):
    train(run, LOW_AND_HIGH["plain"])
    losses = "action,low,high\nrepair,-1,-9\npatch,-2,-8\nwait,-4,0\nTotal,-7,-17\n"
    found = json.loads(run("predict m e --loss l --json", e="x\n65\n", l=losses).out)
    assert found["action"] == "repair"
