"""A user's family is fitted by its own density, whatever it inherits and calls."""

import math

import numpy as np
import pytest
from scipy import special, stats
from twins import TWINS, given

import likeliest as lk
from likeliest._numerics.jets import Jet
from likeliest.distributions.catalogue import family_named


class SizeBiased(lk.Gamma):
    """This is a gamma whose shape is one more."""

    def log_density(self, x):
        return stats.gamma.logpdf(x, self.shape + 1, scale=1 / self.rate)


def test_a_subclass_is_fitted_by_its_own_density():
    x = stats.gamma.rvs(4, size=100, random_state=0)
    shape, _, scale = stats.gamma.fit(x, floc=0)
    assert lk.fit(x, SizeBiased).params == pytest.approx({"shape": shape - 1, "rate": 1 / scale})
    with_prior = lk.fit(x, SizeBiased, fixed={"shape": 3}, prior={"rate": lk.Gamma(2, 1)})
    assert with_prior.params["rate"] == pytest.approx((1 + 4 * 100) / (1 + x.sum()))


def test_a_subclass_has_its_own_tails_moments_and_draws():
    it, twin = SizeBiased(2, 0.5), stats.gamma(3, scale=2)
    assert (it.sf(4), it.quantile(0.3)) == pytest.approx((twin.sf(4), twin.ppf(0.3)))
    assert (it.mean, it.variance) == pytest.approx(twin.stats())
    assert it.tail_mean(0.9) == pytest.approx(twin.expect(lb=twin.ppf(0.9), conditional=True))
    assert stats.kstest(it.sample(100, seed=0), twin.cdf).pvalue > 0.01


@pytest.mark.parametrize("name", TWINS)
def test_no_family_lends_its_likelihood_to_a_subclass(name):
    parent = family_named(name)

    class Doubled(parent):
        def log_density(self, x):
            return 2 * super().log_density(x)

    x = parent(**TWINS[name][0]).sample(200, seed=0)
    once, twice = (lk.fit(x, family, fixed=given(name)) for family in (parent, Doubled))
    assert twice.loglik == pytest.approx(2 * once.loglik)


def test_a_subclass_may_add_a_parameter():
    class Powered(lk.Exponential):
        power: float = lk.parameter(lk.POSITIVE)

        def log_density(self, x):
            return super().log_density(x**self.power) + np.log(self.power * x ** (self.power - 1))

    x = stats.weibull_min.rvs(1.7, scale=3, size=100, random_state=0)
    shape = stats.weibull_min.fit(x, floc=0)[0]
    assert lk.fit(x, Powered).params["power"] == pytest.approx(shape, rel=1e-4)


FUNCTIONS = [
    *(np.cos, np.tan, np.arctan, np.sinh, np.cosh, np.tanh, np.square, np.reciprocal, np.negative),
    *(np.log2, np.log10, np.cbrt, np.arcsin, special.i0, special.ndtri, special.psi, special.gamma),
    *(special.expit, special.logit, special.log_expit, special.erf, special.erfc, special.ndtr),
    lambda x: x**2.5 + 3**x + x**x + np.float64(2) ** x + np.array([0.0]) ** x,
    lambda x: np.maximum(x, 0.1) * np.minimum(x, 0.1) * np.hypot(x, 2),
    lambda x: special.betaln(x, 2) + special.xlogy(3, x) + special.gammainc(x, 2),
    lambda x: np.where(x > 0.1, abs(x) ** 3, x),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_jets_pass_through_elementwise_functions(function):
    jet, h = function(Jet.variable(np.float64(0.4), 0)), 1e-4
    down, here, up = function(0.4 + h * np.arange(-1, 2))
    expected = here, (up - down) / (2 * h), (up - 2 * here + down) / h**2
    found = np.hstack([jet.value, jet.first[0], jet.second.get((0, 0), 0)])
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("function", [math.exp, np.sum, np.frexp])
def test_a_function_that_would_drop_derivatives_says_so(function):
    with pytest.raises(TypeError, match="takes_jets = False"):
        function(Jet.variable(np.float64(0.4), 0))


@pytest.mark.parametrize(
    "huge", [lk.Poisson(1e20), lk.NegativeBinomial(1e20, 5), lk.Binomial(1e20, 0.3)]
)
def test_counts_beyond_the_largest_integer_can_be_drawn(huge):
    z = (huge.sample(500, seed=0) - huge.mean) / np.sqrt(huge.variance)
    assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.2)


@pytest.mark.parametrize("gap", [6, 20, 60])
def test_a_density_may_have_two_peaks(gap):
    class TwoPeaks(lk.Family):
        loc: float

        def log_density(self, x):
            first, second = -(x**2) / 2 + np.log(0.7), -((x - self.loc) ** 2) / 2 + np.log(0.3)
            return np.logaddexp(first, second) - np.log(2 * np.pi) / 2

    it, x = TwoPeaks(gap), np.array([-1, 0.5, gap / 2, gap + 1])
    assert it.cdf(x) == pytest.approx(0.7 * stats.norm.cdf(x) + 0.3 * stats.norm.cdf(x - gap))
    assert (it.mean, it.variance) == pytest.approx((0.3 * gap, 1 + 0.21 * gap**2))


def density_only(name):
    """The built-in family with nothing but its log density."""

    class Bare(family_named(name)):
        def log_density(self, x):
            return super().log_density(x)

    return Bare


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("normal", (1e6, 1)),
        ("normal", (0, 1e-30)),
        ("gamma", (0.05, 1e9)),
        ("student_t", (2.5, -3, 0.1)),
        ("laplace", (7, 2)),
        ("beta", (0.3, 2)),
        ("von_mises", (3, 2)),
        ("poisson", (3,)),
        ("negative_binomial", (40, 0.7)),
    ],
)
def test_everything_follows_from_the_density_alone(name, params):
    it, exact = density_only(name)(*params), family_named(name)(*params)
    far = 1e-6 if name == "von_mises" else 1e-12  # its turn ends where the density is not small
    p = np.array([far, 1e-4, 0.3, 0.9, 1 - far])
    x = exact.quantile(p)
    np.testing.assert_allclose(it.quantile(p), x, rtol=1e-9)
    np.testing.assert_allclose([it.cdf(x), it.sf(x)], [exact.cdf(x), exact.sf(x)], rtol=1e-8)
    np.testing.assert_allclose(
        it.limited_mean(x), exact.limited_mean(x), 1e-8, 1e-12 * exact.variance**0.5
    )
    np.testing.assert_allclose(it.tail_mean(p[2:]), exact.tail_mean(p[2:]), rtol=1e-8)
    assert it.mean == pytest.approx(exact.mean, rel=1e-8, abs=1e-8 * exact.variance**0.5)
    assert it.variance == pytest.approx(exact.variance, rel=1e-8, abs=0)
    many = np.random.default_rng(0).random(5000)
    np.testing.assert_allclose(exact.cdf(it.quantile(many)), exact.cdf(exact.quantile(many)), 1e-8)


@pytest.mark.parametrize("name", ["gamma", "negative_binomial"])
def test_each_row_may_have_its_own_parameters(name):
    a, p = np.geomspace(0.3, 300, 600), np.array([[0.01], [0.7]])
    it, exact = density_only(name)(a, 2), family_named(name)(a, 2)
    x = exact.quantile(p)
    np.testing.assert_allclose(it.quantile(p), x, rtol=1e-9)
    np.testing.assert_allclose(it.sf(x), exact.sf(x), rtol=1e-9)
    np.testing.assert_allclose(it.mean, exact.mean, rtol=1e-9)


def test_many_draws_take_fewer_evaluations_of_the_density_than_there_are_draws():
    sizes = []

    class Counted(lk.Gamma):
        def log_density(self, x):
            sizes.append(np.size(x))
            return super().log_density(x)

    assert stats.kstest(Counted(2, 1).sample(200_000, seed=0), "gamma", (2,)).pvalue > 0.01
    assert sum(sizes) < 200_000


def test_a_family_that_takes_jets_needs_no_tail_to_fit_censored_values():
    class Bare(density_only("gamma")):
        takes_jets = True

    x = lk.Gamma(3, 0.01).sample(60, seed=0)
    data = lk.right_censored(np.minimum(x, 400), x < 400)
    ours, exact = lk.fit(data, Bare), lk.fit(data, "gamma")
    assert ours.params == pytest.approx(exact.params, rel=1e-7)
    assert ours.se == pytest.approx(exact.se, rel=1e-4)


def test_a_formula_may_cancel_far_beyond_its_bulk():
    class YuleSimon(lk.Family):
        rho: float = lk.parameter(lk.POSITIVE)
        support, discrete = lk.COUNTS, True

        def log_density(self, k):
            ratio = special.gammaln(k + 1) - special.gammaln(k + self.rho + 2)
            return np.log(self.rho) + special.gammaln(self.rho + 1) + ratio

    it, twin, k = YuleSimon(4.5), stats.yulesimon(4.5, loc=-1), np.array([0, 20, 1000])
    assert it.sf(k) == pytest.approx(twin.sf(k), rel=1e-8, abs=0)
    assert (it.mean, it.variance) == pytest.approx(twin.stats())


def test_a_subclass_of_several_variables_is_not_fitted_or_drawn_as_its_parent():
    class Shifted(lk.MultivariateNormal):
        def logpdf(self, x):
            return super().logpdf(np.subtract(x, 1))

    it, x = Shifted([0, 0], np.eye(2)), np.random.default_rng(0).normal(size=(40, 2))
    assert it.pdf([1, 1]) == pytest.approx(1 / (2 * np.pi))
    for use in lk.fit, lambda x, f: lk.fit(x, lk.mixture(f, 2)), lambda *_: it.sample(3):
        with pytest.raises(TypeError, match="has its own logpdf"):
            use(x, Shifted)


@pytest.mark.parametrize(("shape", "censored"), [(2.5, 4), (3000, 0)])
def test_a_regression_from_a_density_alone_has_the_errors_of_exact_derivatives(shape, censored):
    class Bare(lk.Family):
        shape: float = lk.parameter(lk.POSITIVE)
        rate: float = lk.parameter(lk.POSITIVE)
        support = lk.POSITIVE

        def log_density(self, x):
            y = self.rate * x
            return self.shape * np.log(y) - y - special.gammaln(self.shape) - np.log(x)

    table = dict(zip("abc", np.random.default_rng(0).normal(size=(3, 60)), strict=True))
    x = lk.right_censored(lk.Gamma(shape, 2).sample(60, seed=0), np.arange(60) >= censored)
    own, ours = (
        lk.fit(x, it, covariates={"rate": [*table]}, table=table) for it in (Bare, "gamma")
    )
    assert own.params == pytest.approx(ours.params, rel=1e-5, abs=1e-8)
    assert own.se == pytest.approx(ours.se, rel=1e-4)
