"""Kernel densities and histograms, against direct sums."""

import numpy as np
import polars as pl
import pytest
from scipy import integrate, special, stats

import likeliest as lk

FIVE = np.array([1, 2, 4, 7, 11.0])


def direct(points, h, at, weights=None):
    terms = stats.norm.logpdf(np.asarray(at)[:, None], points, h)
    return special.logsumexp(
        terms, b=1 / len(points) if weights is None else weights / weights.sum(), axis=1
    )


def test_scotts_rule_follows_units_and_frequencies():
    density = lk.fit(FIVE, "kde").distribution
    assert (density.bandwidth, density.pdf(5.5)) == pytest.approx(
        (2.944068911308367, 0.0741338928384818), rel=1e-12
    )
    assert lk.fit(FIVE * 1e3, "kde").params["bandwidth"] == pytest.approx(2944.068911308367)
    assert lk.fit(FIVE, "kde", weights=[10, 1, 1, 1, 1]).params["bandwidth"] == pytest.approx(
        1.772921903294
    )
    with pytest.raises(lk.FitError, match="no spread"):
        lk.fit([3.0] * 7, "kde")


def test_log_density_is_exact_in_gaps_and_tails():
    i = np.arange(101)
    plane = lk.fit(np.c_[i, i * i % 101], lk.kde(bandwidth=1)).distribution
    assert plane.logpdf([55.5, 55.5]) == pytest.approx(-42.700521892523932, rel=1e-12)
    assert plane.logpdf([55.5, np.nan]) == pytest.approx(direct(i, 1, [55.5])[0])
    assert lk.fit(FIVE, lk.kde(bandwidth=1)).distribution.logpdf(100) == pytest.approx(
        -3963.028376445639, rel=1e-13
    )


@pytest.mark.parametrize(
    "truth",
    [
        lk.Normal(1e6, 1),
        lk.Cauchy(0, 1),
        lk.Exponential(1),
        lk.Mixture([lk.Uniform(0, 1), lk.Normal(9, 1e-9)]),
    ],
    ids=repr,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_binned_density_is_within_its_tolerance_everywhere(truth, weighted):
    x = truth.sample(20_000, seed=0)
    weights = np.random.default_rng(0).lognormal(0, 2, len(x)) if weighted else None
    at = np.r_[
        x[:100],
        x.min() - np.geomspace(0.01, 30, 60),
        x.max() + np.geomspace(0.01, 30, 60),
        np.median(x) + np.linspace(-10, 10, 150),
    ]
    density = lk.fit(x, lk.kde(0.05), weights=weights).distribution
    for repeats in (1, 40):  # many queries outside the grid take another path
        np.testing.assert_allclose(
            density.logpdf(np.tile(at, repeats))[: len(at)],
            direct(x, 0.05, at, weights),
            atol=1e-4,
            rtol=1e-9,
        )


@pytest.mark.parametrize("bounds", [None, (0, None), (0.5, 12)])
def test_density_tails_moments_and_draws_agree(bounds):
    density = lk.fit(FIVE, lk.kde(6, bounds=bounds)).distribution
    low, high = density._support_bounds
    assert integrate.quad(density.pdf, low, high)[0] == pytest.approx(1)
    assert integrate.quad(density.pdf, low, 5)[0] == pytest.approx(density.cdf(5))
    assert density.sf(density.quantile(0.3)) == pytest.approx(0.7)
    assert integrate.quad(lambda x: (x - density.mean) ** 2 * density.pdf(x), low, high)[
        0
    ] == pytest.approx(density.variance)
    assert stats.kstest(density.sample(3000, seed=0), density.cdf).pvalue > 0.01
    assert not density.pdf([low - 1, high + 1]).any()


@pytest.mark.parametrize("rule", ["plugin", "cv"])
def test_data_driven_bandwidths_are_near_the_optimum(rule):
    x = lk.Mixture([lk.Normal(0, 1), lk.Normal(30, 1)]).sample(1200, seed=0)
    assert lk.fit(x, lk.kde(rule)).params["bandwidth"] < 0.5 * lk.fit(x, "kde").params["bandwidth"]
    assert lk.fit(lk.Normal(0, 5).sample(1200, seed=0), lk.kde(rule)).params[
        "bandwidth"
    ] == pytest.approx(5 * (4 / 3600) ** 0.2, rel=0.3)
    counts = np.arange(200) % 3 + 1
    assert lk.fit(x[:200], lk.kde(rule), weights=counts).params == pytest.approx(
        lk.fit(x[:200].repeat(counts), lk.kde(rule)).params, rel=1e-3
    )


def test_streamed_kernel_density_is_within_its_tolerance():
    x, at = lk.Gamma(2, 1).sample(30_000, seed=0), np.linspace(-1, 15, 50)
    density = lk.fit("x", "kde", table=pl.LazyFrame({"x": x})).distribution
    np.testing.assert_allclose(
        density.logpdf(at), direct(x, x.std(ddof=1) * 30_000**-0.2, at), atol=1e-4
    )


def test_histogram_matches_numpy_and_scipy():
    x = lk.Gamma(2, 1).sample(500, seed=0)
    ours, twin = lk.fit(x, lk.histogram(12)), stats.rv_histogram(np.histogram(x, 12), density=False)
    at = np.linspace(-1, 12, 40)
    np.testing.assert_allclose(ours.distribution.pdf(at), twin.pdf(at))
    np.testing.assert_allclose(ours.distribution.cdf(at), twin.cdf(at), atol=1e-14)
    np.testing.assert_allclose(
        [ours.distribution.mean, ours.distribution.variance, ours.distribution.quantile(0.4)],
        [*twin.stats(), twin.ppf(0.4)],
    )
    assert ours.loglik == pytest.approx(ours.distribution.logpdf(x).sum())
    assert len(lk.fit(x, "histogram").params["edges"]) == len(np.histogram_bin_edges(x, "fd"))


def test_a_bounded_density_integrates_out_a_missing_cell():
    rows = np.random.default_rng(0).random((300, 2))
    density = lk.fit(rows, lk.kde(bounds=([0, 0], [1, 1]))).distribution
    line = np.linspace(0, 1, 2001)
    area = np.trapezoid(density.pdf(np.c_[np.full(2001, 0.05), line]), line)
    np.testing.assert_allclose(density.pdf([[0.05, np.nan], [np.nan] * 2]), [area, 1], rtol=1e-5)
