"""Regression from the command."""

import json

import numpy as np
import pytest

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
