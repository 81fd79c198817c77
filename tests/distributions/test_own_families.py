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
