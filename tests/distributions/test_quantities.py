"""Hazards, truncation, limited and tail means, against closed forms and SciPy's quadrature."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from twins import TWINS, log_density

import likeliest as lk
from likeliest.distributions.catalogue import family_named


def close(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=0)


def partial_mean(twin, low, high, power=1):
    """E X^power over low < X <= high."""
    if hasattr(twin, "logpmf"):
        k = np.arange(max(low + 1, 0), min(high, 2000) + 1)
        return k**power @ np.exp(twin.logpmf(k))
    with np.errstate(all="ignore"):
        return integrate.quad(lambda x: x**power * twin.pdf(x), low, high, epsrel=1e-11)[0]


@pytest.mark.parametrize("name", sorted(TWINS.keys() - {"cauchy", "bernoulli"}))
def test_every_family_agrees_with_its_twin(name):
    params, make = TWINS[name]
    it, twin = family_named(name)(**params), make(**params)
    least, low, high, most = it.quantile([0, 0.55, 0.9, 1])
    below = low - it.discrete
    assert it.hazard(low) == close(np.exp(log_density(twin, low)) / twin.sf(below))
    assert it.tail_mean(0.9) == close(partial_mean(twin, high, most) / twin.sf(high), 1e-8)
    cut, mass = it.truncated(low, high), twin.sf(below) - twin.sf(high)
    inside = partial_mean(twin, below, high)
    assert cut.mean == close(inside / mass)
    assert cut.variance + cut.mean**2 == close(partial_mean(twin, below, high, 2) / mass)
    assert cut.median == close(it.quantile(twin.cdf(below) + mass / 2))
    before = it.mean - partial_mean(twin, high, most) if least == -np.inf else None
    before = before or partial_mean(twin, least - it.discrete, high)
    assert it.limited_mean(high) == close(before + high * twin.sf(high), 1e-8)


@pytest.mark.parametrize(
    "names",
    [
        ("gamma", "lognormal"),
        ("weibull", "normal"),
        ("weibull3", "uniform"),
        ("poisson", "negative_binomial"),
    ],
)
@pytest.mark.parametrize("p", [0, 0.3, 0.999])
def test_a_truncated_mixture_has_the_means_of_its_parts(names, p):
    parts = [family_named(name)(**TWINS[name][0]) for name in names]
    twins = [TWINS[name][1](**TWINS[name][0]) for name in names]
    it = lk.Mixture(parts).truncated(2.5)

    def mean_above(x):
        partial = [partial_mean(each, max(x, each.ppf(0)), each.ppf(1)) for each in twins]
        return sum(partial) / sum(each.sf(x) for each in twins)

    assert it.mean == close(mean_above(2 if it.discrete else 2.5), 1e-8)
    assert it.tail_mean(p) == close(mean_above(it.quantile(p)), 1e-8)


@pytest.mark.parametrize("shape", [1.0001, 1.05, 2, 30])
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_a_heavy_tail_has_its_whole_mean(shape, scale):
    it, p = lk.Pareto(shape, scale), np.array([0, 0.5, 1 - 1e-12])
    assert it.tail_mean(p) == close(it.quantile(p) * shape / (shape - 1), 1e-8)
    assert it.limited_mean(1e9 * scale) == close(scale * (shape - 1e9 ** (1 - shape)) / (shape - 1))


def test_a_mean_is_infinite_where_the_tail_is_too_heavy():
    for it in lk.Pareto(1, 2), lk.Cauchy(0, 1), lk.StudentT(0.8, 0, 1), lk.GEV(0, 1, 1.2):
        assert it.tail_mean(0.9) == it.truncated(5).mean == it.truncated(5).variance == np.inf
    assert lk.Cauchy(0, 1).limited_mean(3) == -np.inf
    assert lk.Pareto(2, 1).truncated(5).variance == np.inf
    assert lk.Cauchy(0, 1).truncated(0, 3).mean == close(np.log(10) / 2 / np.arctan(3))


def test_far_tails_keep_their_digits():
    def mills(z):
        return np.sqrt(2 / np.pi) / special.erfcx(z / np.sqrt(2))

    z = np.array([3, 40, 1e4, 1e9])
    assert lk.Normal(0, 1).hazard(z) == close(mills(z))
    assert lk.Weibull(9, 1).hazard(z) == close(9 * z**8)
    assert lk.Geometric(0.3).hazard([0, 1e3, 1e12]) == close(0.3)
    assert lk.Normal(0, 1).truncated(z[:3]).mean == close(mills(z[:3]))
    assert lk.Weibull(2, 1).truncated(z[:3]).mean == close(z[:3] + 0.5**0.5 / mills(z[:3] * 2**0.5))
    assert lk.Weibull(9, 1).truncated(40).mean == close(40)
    assert lk.Exponential(1).truncated(100).quantile(1 - np.exp(-2)) == close(102)
    far = stats.truncnorm(-31, -30)
    assert lk.Normal(0, 1).truncated(-31, -30).quantile(0.9) == close(far.ppf(0.9))
    assert lk.LogNormal(0, 6).tail_mean(0.5) == close(2 * np.exp(18) * special.ndtr(6))
    assert lk.Normal(1e6, 1).tail_mean(0.5) - 1e6 == close(mills(0), 1e-8)
    assert lk.Beta(1, 0.05).limited_mean(1) == close(1 / 1.05)


@pytest.mark.parametrize("p", [0.3, 1e-3, 1e-6, 1e-12])
def test_counts_of_any_size_are_summed(p):
    it = lk.Geometric(p)
    k = it.median
    left = np.exp(k * np.log1p(-p))
    assert it.tail_mean(0.5) == close(k + 1 / p)  # it has no memory
    assert it.limited_mean(k + 0.25) == close((1 - p) * ((1 - left) / p + left / 4))
    assert it.truncated(k).variance == close(it.variance)


def test_mixtures_kernel_densities_and_histograms_have_them_too():
    def limited(mean, sd, x):
        z = (x - mean) / sd
        return x - sd * (z * special.ndtr(z) + stats.norm.pdf(z))

    points = np.array([-3.0, 0, 40, 1000])
    mixture = lk.Mixture([lk.Normal(at, 0.5) for at in points])
    for it in mixture, lk.KernelDensity(points, 0.5):
        assert it.limited_mean(40.2) == close(limited(points, 0.5, 40.2).mean())
        assert it.tail_mean(0.875) == close(1000 + 0.5 * np.sqrt(2 / np.pi))
        assert it.truncated(20, 500).mean == close(40)
        assert it.hazard(40) == close(stats.norm.pdf(0, 0, 0.5) / 1.5)
    bins = lk.Histogram([0, 1, 2, 4], [0.5, 0, 0.5])
    assert (bins.median, bins.limited_mean(3), bins.tail_mean(0.5)) == close((1, 1.625, 3))
    assert bins.truncated(0.5, 3).median == close(1)


@pytest.mark.parametrize(
    "make",
    [
        lambda a: lk.Gamma(a, 2),
        lambda a: lk.NegativeBinomial(5, a),
        lambda a: lk.Mixture([lk.Normal(a, 1), lk.Normal(0, 2)]),
    ],
)
def test_arrays_of_parameters_equal_one_at_a_time(make):
    a, x = np.array([[0.7], [4.0]]), np.array([0.3, 0.6, 0.9])
    for ask in (
        lambda it: it.hazard(x * 10),
        lambda it: it.limited_mean(x * 10),
        lambda it: it.tail_mean(x),
        lambda it: it.truncated(x * 10, 12).mean,
        lambda it: it.truncated(x * 10).median,
    ):
        np.testing.assert_allclose(ask(make(a)), [ask(make(each)) for each in a.flat], rtol=1e-10)
    assert make(a).truncated(1).sample(4, seed=0).shape == (4, 2, 1)


@pytest.mark.parametrize(
    ("make", "values", "limits"),
    [
        (lambda a: lk.GEV(0, 1, a), [-0.5, 0.1], (5, None)),
        (lambda a: lk.Pareto(2, a), [9, 1], (None, 5)),
        (lambda a: lk.Binomial(a, 0.5), [3, 20], (5, 15)),
        (lk.Poisson, [0, 3], (5, None)),
    ],
)
def test_a_range_with_no_probability_gives_nan_and_spares_the_others(make, values, limits):
    both, second = make(values).truncated(*limits), make(values[1]).truncated(*limits)
    for ask in (
        lambda it: it.quantile(0.9),
        lambda it: it.cdf(5),
        lambda it: it.pdf(5),
        lambda it: it.mean,
        lambda it: it.variance,
        lambda it: it.tail_mean(0.5),
        lambda it: it.limited_mean(6),
    ):
        np.testing.assert_allclose(ask(both), [np.nan, ask(second)], rtol=1e-9)
    assert np.isnan(both.sample(3, seed=0)).tolist() == [[True, False]] * 3


def test_the_wild_members_of_a_large_batch_of_counts_have_their_quantiles_too():
    means, p = np.r_[np.linspace(1, 50, 995), 1e3, 1e5, 1e7, 1e9, 1e11], np.array([[0.2], [0.9]])
    it = lk.Mixture([lk.NegativeBinomial(means, 0.3), lk.Poisson(4)])

    def cdf(k):
        return (stats.nbinom.cdf(k, 0.3, 0.3 / (0.3 + means)) + stats.poisson.cdf(k, 4)) / 2

    found = it.quantile(p)
    assert (cdf(found - 1) < p).all()
    assert (cdf(found) >= p - 1e-12).all()


def test_quantities_are_smooth_enough_to_difference():
    h = 1e-4
    down, here, up = lk.Pareto(2 + h * np.arange(-1, 2), 1).tail_mean(0)  # a / (a - 1)
    assert ((up - down) / (2 * h), (up - 2 * here + down) / h**2) == close((-1, 2), 1e-5)


def test_a_truncated_distribution_is_a_full_one(tmp_path):
    it, twin = lk.Normal(10, 2).truncated(9, 14), stats.truncnorm(-0.5, 2, 10, 2)
    x = np.array([8, 9.5, 13, 15])
    for function in "pdf", "cdf", "sf":
        assert getattr(it, function)(x) == close(getattr(twin, function)(x))
    assert stats.kstest(it.sample(20_000, seed=0), twin.cdf).pvalue > 0.01
    assert it.truncated(0, 12).mean == close(stats.truncnorm(-0.5, 1, 10, 2).mean())
    lk.save(it, tmp_path / "it")
    assert lk.load(tmp_path / "it") == it
    fit = lk.fit([12.0], "normal", fixed={"sd": 2}, prior={"mean": it})
    assert fit.params["mean"] == close(11, 1e-6)
    assert lk.Poisson(2).truncated(0.5).pdf(1) == close(2 / np.expm1(2))


def test_angles_are_truncated_to_an_arc():
    arc = lk.VonMises(3, 0).truncated(-1, 1)  # across the place where the cdf starts again
    assert (arc.cdf(0.5), arc.quantile(0.9), arc.variance) == close((0.75, 0.8, 1 / 3))


def test_a_range_with_no_probability_is_refused():
    with pytest.raises(ValueError, match="no probability from"):
        lk.Uniform(0, 1).truncated(2, 3)
    with pytest.raises(ValueError, match="needs low <= high"):
        lk.Normal(0, 1).truncated(3, 2)
