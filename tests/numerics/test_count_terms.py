"""The terms of the count families: tables, small and large counts, and derivatives by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from likeliest._numerics.jets import Jet
from likeliest._numerics.special import log_poisson, tabulated
from likeliest.distributions.families.negative_binomial import log_negative_binomial

RNG = np.random.default_rng(0)
LINKS = RNG.normal(1.5, 1, 2000)
MEANS = np.exp(LINKS)
COUNTS = RNG.poisson(MEANS).astype(float)


@pytest.mark.parametrize("odd", [0, -3, 2.5, 1e300, np.inf, np.nan])
def test_a_table_gives_what_the_function_gives(odd):
    x = np.append(COUNTS, odd)
    assert_array_equal(tabulated(special.gammaln, x), special.gammaln(x))


def test_poisson_terms_have_the_textbook_derivatives():
    terms = log_poisson(COUNTS, np.exp(Jet.variable(LINKS, 0)))
    assert_allclose(terms.value, stats.poisson.logpmf(COUNTS, MEANS), rtol=1e-12)
    assert_allclose(terms.first[0], COUNTS - MEANS, atol=1e-12)
    assert_allclose(terms.second[0, 0], -MEANS, atol=1e-12)


@pytest.mark.parametrize("size", [0.05, 2.0, 14.0, 300.0])
def test_negative_binomial_terms_have_the_textbook_derivatives(size):
    mean, dispersion = np.exp(Jet.variable(LINKS, 0)), 1 / Jet.variable(size, 1)
    terms = log_negative_binomial(COUNTS, mean, dispersion)
    both, miss = size + MEANS, COUNTS - MEANS
    slope = special.psi(COUNTS + size) - special.psi(size) + np.log(size / both) - miss / both
    bend = special.zeta(2, COUNTS + size) - special.zeta(2, size) + MEANS / size / both
    assert_allclose(terms.value, stats.nbinom.logpmf(COUNTS, size, size / both), rtol=1e-11)
    assert_allclose(terms.first[0], size * miss / both, atol=1e-11)
    assert_allclose(terms.first[1], slope, atol=1e-11)
    assert_allclose(terms.second[0, 0], -size * MEANS * (size + COUNTS) / both**2, atol=1e-11)
    assert_allclose(terms.second[0, 1], MEANS * miss / both**2, atol=1e-11)
    assert_allclose(terms.second[1, 1], bend + miss / both**2, atol=1e-11)
