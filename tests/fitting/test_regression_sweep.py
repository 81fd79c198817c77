"""A small version of benchmarks/accuracy_regression.py."""

import pytest
from accuracy_regression import SWEPT, coverage, sweep_once


@pytest.mark.parametrize("name", SWEPT[::5])
def test_a_regression_on_wild_columns_reaches_scipys_maximum(name):
    assert sweep_once(name, 0, censor=True) in ("maximum", "boundary")


@pytest.mark.parametrize("seed", [0, 15, 24])
def test_a_johnson_su_of_values_that_span_a_hundred_decades_reaches_its_highest_peak(seed):
    assert sweep_once("johnson_su", seed) == "maximum"


def test_profile_intervals_of_a_slope_cover_it():
    share, count = coverage("poisson", 100)
    assert count == 100
    assert share >= 0.9  # a true 95% falls below this once in 87 times
