"""What `fit` makes of an event column, and of quantiles under truncation."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import likeliest as lk
from likeliest.io import spool

FIT = "fit d --column hours --family exponential --json"


def life_test(failed, censored, name="state"):
    """Three failures in 150 hours on test, so the rate is 0.02."""
    marks = [failed, censored, failed, failed, censored]
    return f"hours,{name}\n" + "".join(f"{10 * (i + 1)},{m}\n" for i, m in enumerate(marks))


@pytest.mark.parametrize(
    ("failed", "censored", "options"),
    [
        ("1", "0", ""),
        ("1.0", "0.0", ""),
        ("TRUE", "false", ""),
        ("F", "S", ""),
        ("T", "F", ""),
        ("Failed", " censored", ""),
        ("dead", "alive", ""),
        ("2", "1", " --event-value 2"),
        ("0", "1", " --event-value 0"),
        ("Worn", "removed", " --event-value worn"),
        ("1", "", " --blank-event censored"),
        ("x", "NA", " --blank-event censored --event-value x"),
    ],
)
def test_every_way_to_mark_a_failure_gives_the_same_fit(run, failed, censored, options):
    found = json.loads(run(f"{FIT} --event state{options}", d=life_test(failed, censored)).out)
    assert (found["n"], found["params"]["rate"]) == (5, pytest.approx(0.02))


@pytest.mark.parametrize(
    ("failed", "censored", "options", "cause"),
    [
        ("2", "1", "", "--event-value (2, in R's"),
        ("F", "F", "", "--event-value"),
        ("failed", "faild", "", "'faild'"),
        ("1", "", "", "blank in 2 rows (first on line 3)"),
        ("1", "NA", " --event-value 1", "--blank-event"),
        ("F", "S", " --event-value failed", "which holds 'f', 's'"),
    ],
)
def test_marks_that_do_not_show_who_failed_stop_the_fit(run, failed, censored, options, cause):
    table = life_test(failed, censored)
    assert cause in run(f"{FIT} --event state{options}", status=1, d=table).err


def test_a_column_called_censored_must_say_which_way_round_it_is(run):
    table = life_test("no", "yes", "is_censored")
    assert "--event-value" in run(f"{FIT} --event is_censored", status=1, d=table).err
    found = json.loads(run(f"{FIT} --event is_censored --event-value no").out)
    assert found["params"]["rate"] == pytest.approx(0.02)


def test_several_marks_may_be_failures_and_blanks_may_be_missing(run):
    table = "hours,state\n10,wear\n20,crack\n30,sold\n40,\n,\n"
    options = "--event state --event-value wear --event-value crack --blank-event missing"
    found = json.loads(run(FIT, options, d=table).out)
    assert (found["missing"], found["params"]["rate"]) == (1, pytest.approx(2 / 60))


def test_a_mark_at_the_end_of_a_spooled_file_settles_what_f_means(run, monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 1)
    monkeypatch.setattr(spool, "_PIECE_BYTES", 1)
    for last, failures in (("S", 120_000), ("T", 1)):
        pl.DataFrame({"hours": 1.0, "state": ["F"] * 120_000 + [last]}).write_parquet("d")
        found = json.loads(run(FIT, "--event state").out)
        assert found["params"]["rate"] == pytest.approx(failures / 120_001)


@pytest.mark.parametrize("threshold", [1, 1000])
def test_both_quantiles_of_truncated_data_are_given_by_group(run, threshold):
    # An exponential has no memory: what is seen is the threshold plus the same exponential.
    excess = {"a": [1, 2, 6], "b": [2, 4, 9]}
    limits = {"a": threshold, "b": 2 * threshold}
    rows = [f"{limits[g] + x},{g},{limits[g]}\n" for g in excess for x in excess[g]]
    options = "--by g --truncate-below limit --quantile 0.99"
    for line in run(FIT, options, d="hours,g,limit\n" + "".join(rows)).out.splitlines():
        found = json.loads(line)
        law, seen = (found["intervals"][key] for key in ("quantile 0.99", "seen quantile 0.99"))
        assert law["estimate"] == pytest.approx(np.mean(excess[found["group"]]) * np.log(100))
        assert (law["of"], seen["of"]) == ("the fitted law", "the values that could be seen")
        for key in ("estimate", "low", "high"):
            assert seen[key] - limits[found["group"]] == pytest.approx(law[key], rel=1e-5)


def test_a_quantile_between_two_limits_is_that_of_the_truncated_law():
    seen = stats.truncnorm.ppf(0.9, -0.5, 2, 10, 2)
    assert lk.Normal(10, 2).truncated(9, 14).quantile(0.9) == pytest.approx(seen)
    far = stats.truncnorm.ppf(0.9, -31, -30)
    assert lk.Normal(0, 1).truncated(-31, -30).quantile(0.9) == pytest.approx(far)


def test_the_text_and_the_report_name_both_quantiles(run):
    fit = "fit d --family exponential --truncate-below 9 --quantile 0.9"
    printed = run(fit, "--report r.html", d="x\n10\n11\n15\n").out
    seen = 9 + 3 * np.log(10)
    for shown in (printed, Path("r.html").read_text(encoding="utf-8")):
        assert "quantile 0.9 of the fitted law" in shown
        assert "quantile 0.9 of the values that could be seen" in shown
        assert f"{seen:.6g}" in shown


def test_a_count_at_the_truncation_could_be_seen(run):
    counts = "k\n" + "1\n" * 12 + "2\n" * 4 + "3\n"
    found = run("fit d --family poisson --truncate-below 1 --quantile 0.3 --json", d=counts).out
    assert [each["estimate"] for each in json.loads(found)["intervals"].values()] == [0, 1]


def test_rows_with_their_own_truncation_get_the_quantile_of_the_law(run):
    table = "hours,entry\n3,1\n5,2\n11,4\n"
    found = json.loads(run(FIT, "--truncate-below entry --quantile 0.5", d=table).out)["intervals"]
    assert {key: each["of"] for key, each in found.items()} == {"quantile 0.5": "the fitted law"}
    assert found["quantile 0.5"]["estimate"] == pytest.approx(4 * np.log(2))


def test_a_limit_on_counts_means_the_same_in_any_order_of_families(run):
    found = run("fit d --family gamma --family poisson --json", d="k\n<5\n6\n7\n5\n9\n>=8\n6\n").out
    found = json.loads(found)
    twin = stats.poisson(found["params"]["rate"])
    exact = twin.logpmf([6, 7, 5, 9, 6]).sum()
    assert found["loglik"] == pytest.approx(exact + twin.logcdf(4) + twin.logsf(7))


@pytest.mark.parametrize("name", ["CNSR", "cens", "is_active", "isCensored", "event_free"])
def test_an_event_column_that_is_named_for_censoring_must_be_explained(run, name):
    command, table = f"fit d --column x --event {name}", f"x,{name}\n1,1\n2,0\n4,0\n5,0\n"
    assert "--event-value" in run(command, status=1, d=table).err
    printed = run(command, "--event-value 0 --family exponential --json")
    assert json.loads(printed.out)["params"]["rate"] == pytest.approx(3 / 12)


def test_a_test_of_fit_that_is_refused_leaves_the_fit(run):
    found = json.loads(run("fit d --family poisson --test --json", d="x\n1\n2\n6\n").out)
    assert found["params"]["rate"] == pytest.approx(3)
    assert "too few rows" in found["goodness_of_fit_error"]


def test_ranges_in_one_column_are_pointed_to_upper(run):
    bins = "income,n\n0-10,4\n10-20,9\n20-50,5\n50,3\n60,1\n70,1\n"
    assert "--upper" in run("fit d --column income --weights n", d=bins, status=1).err
