"""One battery for every family of one variable. SciPy and mathematics give the answers."""

import itertools

import numpy as np
import pytest
from hypothesis import given as for_any
from hypothesis import settings
from hypothesis import strategies as st
from scipy import integrate, stats
from twins import TWINS, given, log_density, loglik

import likeliest as lk
from likeliest._numerics.jets import Jet
from likeliest.distributions.catalogue import FAMILIES, family_named

LEVELS = np.array([1e-9, 1e-3, 0.1, 0.37, 0.5, 0.8, 0.999, 1 - 1e-9])


@pytest.fixture(params=TWINS, scope="module")
def member(request):
    return family_named(request.param)(**TWINS[request.param][0])


def twin_of(member):
    return TWINS[member.name][1](**member.params)


def fit(x, member, **settings):
    return lk.fit(x, member.name, fixed=given(member.name) | settings.pop("fixed", {}), **settings)


def test_the_battery_leaves_no_family_out():
    assert {name for name in FAMILIES if issubclass(family_named(name), lk.Family)} == set(TWINS)


def test_density_and_tails_match_scipy(member):
    x, twin = member.quantile(LEVELS[1:-1]), twin_of(member)
    np.testing.assert_allclose(member.logpdf(x), log_density(twin, x), rtol=1e-11, atol=1e-13)
    np.testing.assert_allclose(member.cdf(x), twin.cdf(x), rtol=1e-9)
    np.testing.assert_allclose(member.sf(x), twin.sf(x), rtol=1e-9)


def test_moments_match_scipy(member):
    circular = member.name == "von_mises"
    expected = (
        (0.5, 1 - twin_of(member).expect(lambda x: np.cos(x - 0.5)))
        if circular
        else twin_of(member).stats()
    )
    np.testing.assert_allclose([member.mean, member.variance], expected, rtol=1e-9)


def test_mass_sums_to_one(member):
    if member.discrete:
        total = member.pdf(np.arange(-2, 2000)).sum()
    else:
        edges = member.quantile([0, 0.01, 0.5, 0.99, 1])
        total = sum(integrate.quad(member.pdf, *piece)[0] for piece in itertools.pairwise(edges))
    assert total == pytest.approx(1, abs=1e-8)


def test_cdf_and_quantile_invert(member):
    x = member.quantile(LEVELS)
    if member.discrete:
        assert (member.cdf(x) >= LEVELS).all()
        assert (member.cdf(x - 1) < LEVELS).all()
        np.testing.assert_array_equal(
            member.quantile(member.cdf(x[:-1]).repeat(9)), x[:-1].repeat(9)
        )
    else:
        np.testing.assert_allclose(member.cdf(x), LEVELS, rtol=1e-6)
        np.testing.assert_allclose(member.sf(x), 1 - LEVELS, rtol=1e-6)


def test_outside_the_support_there_is_no_mass(member):
    low, high = member._support_bounds
    outside = [-np.inf, np.inf, low - 1, high + 1, *[0.5] * member.discrete]
    assert not member.pdf(outside).any()
    if member.name != "von_mises":
        assert member.cdf([-np.inf, low - 1, high + 1, np.inf]).tolist() == [0, 0, 1, 1]
    assert np.isnan([member.pdf(np.nan), member.cdf(np.nan), member.quantile(np.nan)]).all()


def test_parameters_may_be_arrays(member):
    twice = type(member)(**{name: [value, value] for name, value in member.params.items()})
    x = member.quantile([[0.3], [0.6], [0.9]])
    for function in ("logpdf", "cdf", "logsf"):
        np.testing.assert_allclose(
            getattr(twice, function)(x), np.tile(getattr(member, function)(x), 2)
        )
    np.testing.assert_allclose(twice.quantile(0.3), [x[0, 0]] * 2)
    assert twice.sample(5, seed=0).shape == (5, 2)


@pytest.mark.parametrize("term", ["density", "lower", "upper", "between"])
def test_derivatives_match_differences(member, term):
    x = member.quantile([0.02, 0.3, 0.45, 0.62]) + 0.01 * (member.name == "laplace")
    x = x[:1] if member.name == "bernoulli" else x
    free = [name for name, spec in member.parameters().items() if spec.kind != "given"]

    def terms(params):
        moved = member._unchecked(member.params | params)
        with np.errstate(all="ignore"):
            if term == "between":
                return moved._log_between(x, x + (1 if member.discrete else 0.2))
            return (
                moved.log_density(x)
                if term == "density"
                else moved._log_tail_anywhere(x, term == "upper")
            )

    def jet_at(name, step):
        return terms(
            {n: Jet.variable(member.params[n] + step * (n == name), i) for i, n in enumerate(free)}
        )

    jet, h = jet_at(None, 0), 1e-5
    for i, name in enumerate(free):
        up, down = jet_at(name, h), jet_at(name, -h)
        np.testing.assert_allclose(
            jet.first.get(i, 0), (up.value - down.value) / (2 * h), rtol=1e-6, atol=1e-8
        )
        for j in range(i, len(free)):
            bend = (up.first.get(j, 0) - down.first.get(j, 0)) / (2 * h)
            np.testing.assert_allclose(jet.second.get((i, j), 0), bend, rtol=1e-4, atol=1e-6)


def test_samples_refit_to_their_parameters(member):
    found = fit(member.sample(40_000, seed=1), member)
    for name, se in found.se.items():
        assert (
            abs(found.params[name] - member.params[name])
            < 4.5 * se
            < 0.25 * abs(member.params[name])
        )


@settings(max_examples=4)
@for_any(st.lists(st.integers(0, 4), min_size=80, max_size=80))
def test_weights_equal_repeated_rows(member, counts):
    x, counts = member.sample(80, seed=2), np.array(counts) + np.arange(80) % 2
    weighted, repeated = fit(x, member, weights=counts), fit(x.repeat(counts), member)
    assert weighted.params == pytest.approx(repeated.params, rel=1e-8)
    assert weighted.se == pytest.approx(repeated.se, rel=1e-5, nan_ok=True)
    assert (weighted.loglik, weighted.n) == pytest.approx((repeated.loglik, repeated.n), rel=1e-11)


def test_merged_summaries_equal_the_whole(member, monkeypatch):
    import polars as pl

    from likeliest._data import sources

    monkeypatch.setattr(sources, "BATCH_CELLS", 4000)
    x = np.sort(member.sample(3000, seed=3))
    whole, merged = fit(x, member), fit("x", member, table=pl.LazyFrame({"x": x}))
    assert merged.params == pytest.approx(whole.params, rel=1e-9)
    assert merged.loglik == pytest.approx(whole.loglik, rel=1e-11)


def test_groups_equal_separate_fits(member):
    sizes = [70, 200, 75, 9000, 190]
    x, labels = (
        member.sample(sum(sizes), seed=4),
        np.random.default_rng(0).permutation(np.repeat(range(5), sizes)),
    )
    fits = fit(x, member, by=labels)
    for label in range(5):
        alone = fit(x[labels == label], member)
        assert fits[label].params == pytest.approx(alone.params, rel=1e-7)
        assert fits[label].se == pytest.approx(alone.se, rel=1e-4, nan_ok=True)


@pytest.mark.parametrize("unit", [1e-150, 1e9])
def test_changing_units_only_rescales_the_fit(member, unit):
    if member.discrete or member.name in ("beta", "von_mises"):
        pytest.skip("not closed under scaling")
    x = member.sample(100, seed=5)
    plain, scaled = fit(x, member), fit(x * unit, member)
    assert scaled.loglik + 100 * np.log(unit) == pytest.approx(plain.loglik, abs=1e-7)
    np.testing.assert_allclose(
        scaled.distribution.quantile(LEVELS[1:-1]) / unit,
        plain.distribution.quantile(LEVELS[1:-1]),
        rtol=1e-7,
    )


@pytest.mark.parametrize("hold", [False, True], ids=["free", "one fixed"])
def test_censored_truncated_and_weighted_fit_is_a_maximum_of_scipys_likelihood(member, hold):
    rng = np.random.default_rng(6)
    marks = member.quantile([0.1, 0.25, 0.5, 0.65, 0.85])
    x = member.sample(400, rng).astype(float)
    entry = np.where(rng.random(400) < 0.5, marks[0], -np.inf)
    x, entry = x[x >= entry], entry[x >= entry]
    lower, upper = x.copy(), x.copy()
    for low, high in [(-np.inf, marks[1]), marks[2:4], (marks[4], np.inf)]:
        hidden = (
            (rng.random(len(x)) < 0.5)
            & (x > low)
            & (x <= high)
            & ((low > -np.inf) | (entry == -np.inf))
        )
        lower[hidden], upper[hidden] = low, high
    weights = rng.uniform(0.5, 2, len(x))
    last = list(member.params)[-1]
    fixed = {last: member.params[last]} if hold else {}
    found = fit(
        lk.censored(lower, upper), member, weights=weights, truncation=(entry, None), fixed=fixed
    )

    def at(**changes):
        return loglik(member.name, found.params | changes, lower, upper, weights, (entry, np.inf))

    assert found.loglik == pytest.approx(at(), rel=1e-9)
    for name, se in found.se.items():
        for step in np.array([-1e-3, 1e-3]) * np.nan_to_num(se, nan=0.01):
            assert at(**{name: found.params[name] + step}) < at()


def test_unseeded_draws_from_two_distributions_are_independent():
    n = 200_000
    failed = lk.Normal(70, 15).sample(n) > lk.Normal(100, 10).sample(n)
    assert failed.mean() == pytest.approx(stats.norm.sf(30 / np.hypot(15, 10)), abs=0.004)  # 8 se
    model = lk.BayesClassifier.from_distributions({"a": lk.Normal(0, 1), "b": lk.Normal(1, 1)})
    assert not np.array_equal(model.sample(5)[0], model.sample(5)[0])
