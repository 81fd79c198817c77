"""Tests of fit, and the level and power of those and of the likelihood-ratio test."""

import accuracy_tests
import numpy as np
import pytest
from scipy import stats

import likeliest as lk
from likeliest.fitting.inference import goodness

X = lk.Weibull(1.8, 50).sample(60, seed=1)


def censor(x, how, rng):
    if how == "right":
        limits = rng.uniform(20, 150, len(x))
        return lk.right_censored(np.minimum(x, limits), x <= limits), None
    if how == "left":
        return lk.censored(np.where(x < 25, np.nan, x), np.maximum(x, 25)), None
    if how == "binned":
        return lk.censored(x // 15 * 15, x // 15 * 15 + 15), None
    return x[x > 20], (20, None)


@pytest.mark.parametrize(("rows", "method"), [(30, "bootstrap"), (60, "multiplier")])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("kolmogorov_smirnov", "ks"), ("anderson_darling", "ad"), ("cramer_von_mises", "cvm")],
)
def test_goodness_of_fit_matches_scipys_bootstrap(ours, theirs, rows, method):
    x = X[:rows]
    expected = stats.goodness_of_fit(stats.gumbel_r, x, statistic=theirs, n_mc_samples=400, rng=0)
    found = lk.fit(x, "gumbel").goodness_of_fit(replicates=1999)[ours]
    assert found.method == method
    assert found.statistic == pytest.approx(expected.statistic, rel=1e-6)
    assert found.p_value == pytest.approx(expected.pvalue, abs=0.08)


@pytest.mark.parametrize("how", ["right", "left", "binned", "truncated"])
def test_p_values_are_uniform_under_the_model_and_small_otherwise(how):
    rng = np.random.default_rng(4)

    def p_value(truth, n):
        data, window = censor(truth.sample(n, rng), how, rng)
        return (
            lk.fit(data, "weibull", truncation=window)
            .goodness_of_fit(39, rng.integers(1000))["cramer_von_mises"]
            .p_value
        )

    assert np.mean([p_value(lk.Weibull(1.8, 50), 60) for _ in range(40)]) == pytest.approx(
        0.5, abs=0.14
    )
    assert p_value(lk.Mixture([lk.Gamma(40, 1.2), lk.Gamma(90, 1)]), 300) < 0.03


def test_chi_square_tells_poisson_from_overdispersed_counts():
    rng = np.random.default_rng(5)
    p_values = [
        lk.fit(rng.poisson(4, 150), "poisson").goodness_of_fit(99)["chi_square"].p_value
        for _ in range(40)
    ]
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.14)
    assert (
        lk.fit(rng.negative_binomial(2, 0.3, 150), "poisson")
        .goodness_of_fit()["chi_square"]
        .p_value
        < 0.01
    )


@pytest.mark.parametrize(
    ("options", "critical"),
    [
        ({"fixed": {"mean": 0, "sd": 1}}, [1.358, 2.492, 0.461]),
        ({}, [0.905, 0.752, 0.126]),
        ({"prior": {"mean": lk.Normal(0, 1e-5)}}, [1.333, 2.308, 0.442]),  # as good as known
    ],
)
def test_a_large_sample_has_stephens_critical_values(options, critical, monkeypatch):
    nulls = []
    monkeypatch.setattr(goodness, "monte_carlo_p_value", lambda _, null: nulls.append(null))
    lk.fit(lk.Normal(0, 1).sample(20_000, seed=0), "normal", **options).goodness_of_fit(9999)
    assert np.quantile(nulls, 0.95, axis=1) == pytest.approx(critical, rel=0.06)


def test_the_label_of_an_open_ended_bin_is_not_its_middle():
    edges = np.arange(61.7, 74)
    counts = 20_000 * np.diff(stats.norm.cdf([-np.inf, *edges, np.inf], 68, 2.5))
    for outer in 0, 0.1, 1.2:
        labels = [edges[0] - outer, *(edges[:-1] + 0.5), edges[-1] + outer]
        tests = lk.fit(labels, "normal", weights=counts.round()).goodness_of_fit(99)
        assert min(test.p_value for test in tests.values()) > 0.9


def simulated_p_values(case, samples):
    rng = np.random.default_rng(0)
    return np.array([accuracy_tests.p_values(case, rng) for _ in range(samples)])


@pytest.mark.parametrize("name", ["fit", "ratio"])
def test_true_models_are_rejected_one_time_in_twenty(name):
    cases = accuracy_tests.FIT_CASES if name == "fit" else accuracy_tests.RATIO_CASES
    slow = ("wrong", "components", "censored heavily", "mixture", "rounded finely", "covariates,")
    found = {
        key: simulated_p_values(case, 6) for key, case in cases.items() if not key.startswith(slow)
    }
    for key, p_values in found.items():
        assert np.median(p_values) > 0.05, key
    pooled = np.concatenate([p_values[:, -1] for p_values in found.values()])
    assert np.mean(pooled <= 0.05) < 0.12
    assert 0.15 < np.mean(pooled <= 0.3) < 0.42


def test_wrong_models_are_rejected():
    for name, case in [*accuracy_tests.FIT_CASES.items(), *accuracy_tests.RATIO_CASES.items()]:
        if name.startswith("wrong"):
            assert np.median(simulated_p_values(case, 3)[:, -1]) <= 0.05, name


def test_rounded_readings_keep_the_textbook_statistic_and_pass():
    x = np.random.default_rng(2).normal(12.5, 0.03, 300).round(2)
    fit = lk.fit(x, "normal")
    found = fit.goodness_of_fit(99)["kolmogorov_smirnov"]
    assert found.statistic == pytest.approx(stats.kstest(x, fit.distribution.cdf).statistic)
    assert found.p_value > 0.1


def test_a_frequency_table_is_tested_as_its_rows_are():
    x = np.random.default_rng(3).gamma(9, 2, 400).round()
    values, counts = np.unique(x, return_counts=True)
    rows, table = lk.fit(x, "gamma"), lk.fit(values, "gamma", weights=counts)
    for name, test in rows.goodness_of_fit(39).items():
        assert table.goodness_of_fit(39)[name].p_value == test.p_value


@pytest.mark.parametrize("turn", [-180, 0])
def test_directions_in_whole_tens_of_degrees_pass(turn):
    degrees = np.degrees(np.random.default_rng(0).vonmises(1, 2, 400)).round(-1)
    fit = lk.fit(np.radians((degrees - turn) % 360 + turn), "von_mises")
    assert fit.goodness_of_fit(39)["cramer_von_mises"].p_value > 0.05


def test_a_value_at_the_threshold_is_not_evidence():
    x = 5 * (1 + np.random.default_rng(1).pareto(1.5, 100))
    excess = np.log(x[x > x.min()] / x.min())
    expected = stats.goodness_of_fit(
        stats.expon, excess, known_params={"loc": 0}, statistic="ad", n_mc_samples=999, rng=0
    )
    for fixed in [{"scale": x.min()}, None]:
        found = lk.fit(x, "pareto", fixed=fixed).goodness_of_fit(9999)["anderson_darling"]
        assert found.p_value == pytest.approx(expected.pvalue, abs=0.1)


@pytest.mark.parametrize("decimals", [0, 15])
def test_a_point_mass_at_zero_is_rejected(decimals):
    rng = np.random.default_rng(0)
    x = (rng.exponential(20, 300) * (rng.random(300) > 0.25)).round(decimals)
    assert max(t.p_value for t in lk.fit(x, "exponential").goodness_of_fit(39).values()) < 0.05


def test_readings_heaped_on_round_numbers_tell_the_right_family_from_a_wrong_one():
    rng = np.random.default_rng(0)
    x = rng.gamma(12, 6, 1000)
    heaped = np.where(rng.random(1000) < 0.5, x.round(-1), x.round())
    right, wrong = (lk.fit(heaped, each).goodness_of_fit(39) for each in ("gamma", "normal"))
    assert wrong["anderson_darling"].p_value < 0.05 < right["anderson_darling"].p_value


def test_two_spikes_are_a_misfit():
    x = np.append(lk.Normal(70, 12).sample(100, seed=0), [61.5] * 40 + [83.25] * 30)
    assert max(t.p_value for t in lk.fit(x, "normal").goodness_of_fit(39).values()) < 0.05


def test_logs_of_rounded_values_are_tested_as_the_values_are():
    x = np.random.default_rng(0).gamma(3, 10, 1000).round() + 1
    for fit in lk.fit(np.log(x), "normal"), lk.fit(x, "lognormal"):
        assert max(t.p_value for t in fit.goodness_of_fit(39).values()) < 0.05


def test_weights_on_unrounded_values_equal_repeated_rows():
    counts = np.random.default_rng(0).integers(1, 4, len(X))
    rows = lk.fit(np.repeat(X, counts), "weibull").goodness_of_fit(39)
    for name, test in lk.fit(X, "weibull", weights=counts).goodness_of_fit(39).items():
        assert test.statistic == pytest.approx(rows[name].statistic)
        assert test.p_value == rows[name].p_value


def test_a_large_offset_does_not_change_a_test():
    x = lk.Normal(0, 1).sample(200, seed=0)
    near, far = (lk.fit(x + offset, "normal").goodness_of_fit() for offset in (0, 1e9))
    for name, test in near.items():
        assert far[name].p_value == pytest.approx(test.p_value, abs=0.1)


def test_a_model_with_a_parameter_for_every_cell_is_never_rejected():
    fit = lk.fit([0, 1, 2], "beta_binomial", weights=[50, 30, 40], fixed={"n": 2})
    assert fit.goodness_of_fit()["chi_square"].p_value == 1
