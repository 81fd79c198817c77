"""The likelihood-ratio test: what is nested, and which law its statistic has."""

import pickle
from typing import ClassVar

import numpy as np
import pytest
from scipy import stats

import likeliest as lk
from likeliest.distributions.catalogue import FAMILIES, family_named

X = lk.Weibull(1.8, 50).sample(60, seed=1)


class Stretched(lk.Family):
    """The Weibull family, as a user might write it."""

    power: float = lk.parameter(lk.POSITIVE)
    rate: float = lk.parameter(lk.POSITIVE)
    support = lk.POSITIVE

    def log_density(self, x):
        z = self.rate * x
        return np.log(self.power * self.rate) + (self.power - 1) * np.log(z) - z**self.power


class Declared(Stretched):
    special_cases: ClassVar = {lk.Exponential: lambda rate: {"power": 1, "rate": rate}}


class Mistaken(Stretched):
    special_cases: ClassVar = {lk.Exponential: lambda rate: {"power": 2, "rate": rate}}


def test_likelihood_ratio_test_halves_the_p_value_on_an_edge():
    simple, full = lk.fit(X, "exponential"), lk.fit(X, "weibull")
    statistic = 2 * (full.loglik - simple.loglik)
    assert lk.likelihood_ratio_test(simple, full).p_value == pytest.approx(
        stats.chi2.sf(statistic, 1)
    )
    counts = lk.NegativeBinomial(5, 12).sample(100, seed=0)
    edge = lk.likelihood_ratio_test(lk.fit(counts, "poisson"), lk.fit(counts, "negative_binomial"))
    assert edge.p_value == pytest.approx(stats.chi2.sf(edge.statistic, 1) / 2)
    with pytest.raises(ValueError, match="not a regular special case"):
        lk.likelihood_ratio_test(simple, lk.fit(X, "lognormal"))
    with pytest.raises(ValueError, match="different data"):
        lk.likelihood_ratio_test(simple, lk.fit(X + 1, "weibull"))


def test_every_declared_special_case_has_the_same_density():
    pairs = [
        (simple, full, convert)
        for full in map(family_named, FAMILIES)
        for simple, convert in full.special_cases.items()
    ]
    assert len(pairs) >= 12
    for simple, full, convert in pairs:
        if issubclass(simple, lk.Family):
            member = simple(**dict(zip(simple.parameters(), [0.4, 1.7], strict=False)))
        else:
            member = simple([1, 2], [[2, 1], [1, 3]])
        x = member.sample(20, seed=0)
        assert full(**convert(**member.params)).logpdf(x) == pytest.approx(member.logpdf(x))


@pytest.mark.parametrize(
    "options",
    [
        {"truncation": (1, None)},
        {"truncation": (None, 500)},
        {"weights": np.tile([0.5, 1.5], 30)},
    ],
)
def test_fits_with_other_weights_or_truncation_are_refused(options):
    with pytest.raises(ValueError, match="different data"):
        lk.likelihood_ratio_test(lk.fit(X, "exponential", **options), lk.fit(X, "weibull"))


def test_other_counts_with_the_same_mean_and_range_are_refused():
    simple, full = (
        lk.fit([0, 4, 4, 8] * 30, "poisson"),
        lk.fit([0, 1, 7, 8] * 30, "negative_binomial"),
    )
    with pytest.raises(ValueError, match="different data"):
        lk.likelihood_ratio_test(simple, full)


@pytest.mark.parametrize(
    ("simple", "full", "cause"),
    [
        (("exponential", {"rate": 0.02}), ("gamma", {"shape": 2}), "holds shape at 2"),
        (("gamma", {"shape": 1, "rate": 1}), ("gamma", {"shape": 2}), "holds shape at 2"),
        (("exponential", None), ("generalized_pareto", {"loc": -5}), "holds loc at -5"),
        (("normal", None), (lk.histogram(), None), "only parametric"),
        (("normal", None), (lk.kde(), None), "only parametric"),
        (("gamma", None), (lk.mixture("normal", 2), None), "components that the other lacks"),
        (("normal", None), (lk.mixture("normal", 2), {"sd": 15}), "different fixed values"),
        (("rayleigh", None), (Declared, None), "does not contain rayleigh"),
        (("exponential", None), (Mistaken, None), "`special_cases` is mistaken"),
    ],
)
def test_fits_that_are_not_nested_are_refused(simple, full, cause):
    fits = [lk.fit(X, family, fixed=fixed) for family, fixed in (simple, full)]
    with pytest.raises(ValueError, match=cause):
        lk.likelihood_ratio_test(*fits)


def test_users_families_likelihoods_and_saved_fits_get_the_chi_square():
    shape, _, scale = stats.weibull_min.fit(X, floc=0)
    gain = stats.weibull_min.logpdf(X, shape, 0, scale) - stats.expon.logpdf(X, 0, X.mean())
    simple = lk.fit(X, "exponential")
    own = lk.maximize(
        lambda power, rate: Stretched(power, rate).logpdf(X), {"power": 1.0, "rate": 0.02}, n=60
    )
    saved = pickle.loads(pickle.dumps(lk.fit(X, "weibull")))
    for full in [lk.fit(X, Stretched), lk.fit(X, Declared), own, saved]:
        found = lk.likelihood_ratio_test(simple, full)
        assert found.p_value == pytest.approx(stats.chi2.sf(2 * gain.sum(), 1), rel=1e-3)


def test_a_small_normal_sample_gets_the_p_value_of_students_t():
    x = [0.9, -0.3, 1.4, 0.2, 1.1]
    fits = lk.fit(x, "normal", fixed={"mean": 0}), lk.fit(x, "normal")
    found = lk.likelihood_ratio_test(*fits, replicates=9999)
    assert found.method == "bootstrap"
    assert found.p_value == pytest.approx(stats.ttest_1samp(x, 0).pvalue, abs=0.01)
    nonsmooth = lk.likelihood_ratio_test(*fits, method="chi_square")
    assert nonsmooth.p_value == pytest.approx(stats.chi2.sf(found.statistic, 1))


def test_an_end_of_the_support_gets_its_exact_p_value():
    x = np.linspace(0.5, 9.6, 40)
    held, free = ({"low": 0, "high": 10}, {"low": 0})
    fits = lk.fit(x, "uniform", fixed=held), lk.fit(x, "uniform", fixed=free)
    assert lk.likelihood_ratio_test(*fits).p_value == pytest.approx(0.96**40, abs=0.04)
    with pytest.raises(ValueError, match="an end of the support"):
        lk.likelihood_ratio_test(*fits, method="chi_square")


def test_a_number_of_components_is_tested_by_simulation():
    x = lk.Mixture([lk.Normal(0, 1), lk.Normal(6, 1)]).sample(80, seed=0)
    fits = lk.fit(x, "normal"), lk.fit(x, lk.mixture("normal", 2))
    found = lk.likelihood_ratio_test(*fits, replicates=29)
    assert found.method == "bootstrap"
    assert found.p_value <= 0.05


@pytest.mark.parametrize(("step", "method"), [(1, "chi_square"), (150, "chi_square_on_cells")])
def test_the_statistic_of_rounded_values_is_twice_the_gain_in_log_likelihood(step, method):
    x = step * np.ceil(lk.Weibull(1.3, 330).sample(230, seed=0) / step)
    simple, full = lk.fit(x, "exponential"), lk.fit(x, "weibull")
    found = lk.likelihood_ratio_test(simple, full)
    assert found.statistic == pytest.approx(2 * (full.loglik - simple.loglik))
    assert found.method == method


@pytest.mark.parametrize("threshold", [{"truncation": (10, None)}, {"fixed": {"loc": 10}}])
def test_peaks_over_a_threshold_are_tested_as_their_excesses_are(threshold):
    excess = stats.genpareto.rvs(0.4, size=100, random_state=0)
    shape, _, scale = stats.genpareto.fit(excess, floc=0)
    gain = stats.genpareto.logpdf(excess, shape, 0, scale).sum() + 100 * (np.log(excess.mean()) + 1)
    full = lk.fit(10 + excess, "generalized_pareto", **threshold)
    simple = lk.fit(10 + excess, "exponential", truncation=(10, None))
    assert lk.likelihood_ratio_test(simple, full).statistic == pytest.approx(2 * gain, rel=1e-4)
    with pytest.raises(ValueError, match="different data"):
        lk.likelihood_ratio_test(lk.fit(10 + excess, "exponential", truncation=(9, None)), full)


@pytest.mark.parametrize(("size", "method"), [(4, "bootstrap"), (60, "chi_square")])
def test_a_pooled_fit_against_groups_is_the_test_that_they_differ(size, method):
    x = lk.Exponential(1).sample(2 * size, seed=3) * np.repeat([1, 1.3], size)
    groups = np.repeat(["a", "b"], size)
    a, b = x[:size].mean(), x[size:].mean()
    found = lk.likelihood_ratio_test(lk.fit(x, "exponential", by=groups), lk.fit(x, "exponential"))
    assert found.method == method
    assert found.statistic == pytest.approx(2 * size * np.log(x.mean() ** 2 / (a * b)))
    exact = 2 * stats.f.sf(max(a / b, b / a), 2 * size, 2 * size)
    assert found.p_value == pytest.approx(exact, abs=0.04)
    with pytest.raises(ValueError, match="different data"):
        lk.likelihood_ratio_test(lk.fit(x + 1, "exponential"), lk.fit(x, "exponential", by=groups))
