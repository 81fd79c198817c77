"""The grid on which values were recorded."""

import numpy as np
import pytest

from likeliest.fitting.sample.rounding import Rounding, rounding_step


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n", [12, 300, 10_000])
@pytest.mark.parametrize("offset", [0, 0.5])
@pytest.mark.parametrize("step", [1, 10, 0.01, 0.25, 2.54, 1 / 60, 5 / 9, 1e-9, 5000])
def test_the_step_of_rounded_values_is_found(step, offset, n, dtype):
    x = (np.random.default_rng(n).normal(60, 9, n).round() + offset) * step
    assert rounding_step(x.astype(dtype)) == pytest.approx(step, rel=1e-5)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n", [3, 12, 300, 10_000])
def test_unrounded_values_have_no_step(n, dtype):
    rng = np.random.default_rng(n)
    for sigma in [0.1, 1, 2]:
        assert rounding_step(rng.lognormal(0, sigma, n).astype(dtype)) is None


@pytest.mark.parametrize("decimals", [0, 1])
def test_inches_rounded_again_as_centimetres_keep_their_step(decimals):
    inches = np.random.default_rng(0).normal(68, 4, 500).round()
    assert rounding_step((inches * 2.54).round(decimals)) == pytest.approx(2.54, rel=0.02)


def test_a_grid_that_could_be_chance_is_passed_over():
    assert rounding_step([1.2, 1.9, 3.3, np.nan, np.inf]) == 0.1
    assert rounding_step([0.1 + 0.2, 0.3, 0.4, 0.7]) == 0.1
    assert rounding_step([0, 0]) is rounding_step([]) is None


def test_a_sparse_tail_of_converted_readings_keeps_its_step():
    hundredths = 120 + np.random.default_rng(0).exponential(35, 150).round()
    assert rounding_step((hundredths * 0.254).round(1)) == pytest.approx(0.254, rel=1e-3)


def test_cells_of_significant_figures_widen_at_each_power_of_ten():
    rounding = Rounding.of(np.array([0.87, 9.9, 10, 46, 120, 3400]))
    assert rounding.below(np.array([10, 3400])) == pytest.approx([9.95, 3350])
    assert rounding.above(np.array([9.9, 10])) == pytest.approx([9.95, 10.5])
