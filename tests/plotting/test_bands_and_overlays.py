"""The plots of reliability, hydrology and insurance show what their axes say."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import optimize, stats

import likeliest as lk

X = lk.Exponential(0.5).sample(25, seed=0)
FIT = lk.fit(X, "exponential")


def drawn(result, kind, **options):
    panel = Figure().subplots()
    result.plot(kind=kind, ax=panel, **options)
    return panel


def line(panel, name):
    (found,) = (each for each in panel.lines if each.get_label() == name)
    return found.get_data()


def band(panel):
    """The x of a band, and its lower and upper limits."""
    x, y = panel.collections[-1].get_paths()[0].vertices.T
    at = np.unique(x)
    return at, *np.transpose([(y[x == each].min(), y[x == each].max()) for each in at])


def rate_limits(level):
    """The exponential's likelihood-ratio interval."""

    def gap(ratio):
        return 2 * len(X) * (ratio - 1 - np.log(ratio)) - stats.chi2.ppf(level, 1)

    return np.array([optimize.brentq(gap, 0.1, 1), optimize.brentq(gap, 1, 9)]) / X.mean()


@pytest.mark.parametrize(
    ("kind", "options", "curve"),
    [
        ("survival", {}, lambda x, rate: np.exp(-rate * x)),
        ("tail", {}, lambda x, rate: np.exp(-rate * x)),
        ("probability", {}, lambda x, rate: 1 - np.exp(-rate * x)),
        ("hazard", {}, lambda x, rate: rate + 0 * x),
        ("return_level", {"per_year": 4}, lambda years, rate: np.log(4 * years) / rate),
    ],
)
def test_a_curve_and_its_band_are_those_of_the_rate_and_its_limits(kind, options, curve):
    panel = drawn(FIT, kind, level=0.9, **options)
    x, y = line(panel, "fitted")
    np.testing.assert_allclose(y, curve(x, 1 / X.mean()), rtol=1e-9)
    x, *ends = band(panel)
    expected = np.sort([curve(x, rate) for rate in rate_limits(0.9)], axis=0)
    np.testing.assert_allclose(ends, expected, rtol=1e-4)
    assert not drawn(FIT, kind, level=None, **options).collections


@pytest.mark.parametrize(
    ("family", "paper"),
    [
        ("weibull", "Weibull"),
        ("lognormal", "Lognormal"),
        ("normal", "Normal"),
        ("gumbel", "Gumbel"),
    ],
)
def test_a_family_is_a_straight_line_on_its_own_paper(family, paper):
    panel = drawn(lk.fit(X + 1, family), "probability", level=None)
    assert f"{paper} paper" in panel.get_ylabel()
    x, y = panel.transScale.transform(np.transpose(line(panel, "fitted"))).T
    assert np.corrcoef(x, y)[0, 1] == pytest.approx(1, abs=1e-9)


def test_the_survival_steps_are_kaplan_and_meiers():
    fit = lk.fit(lk.right_censored([1, 2, 3, 4, 5], [1, 0, 1, 1, 0]), "weibull")
    panel = drawn(fit, "survival", level=None)
    steps = np.interp([1.5, 3.5, 4.5], *line(panel, "Kaplan-Meier"))
    np.testing.assert_allclose(steps, [4 / 5, 8 / 15, 4 / 15])
    np.testing.assert_allclose(line(panel, "censored"), [[2, 5], [4 / 5, 4 / 15]])


def test_a_conjugate_prior_and_posterior_are_drawn_and_the_band_is_credible():
    fit = lk.fit(X, "exponential", prior={"rate": lk.Gamma(3, 2)})
    before, after = stats.gamma(3, scale=1 / 2), stats.gamma(28, scale=1 / (2 + X.sum()))
    panel = drawn(fit, "posterior")
    for name, twin in (("prior", before), ("posterior", after)):
        x, y = line(panel, name)
        np.testing.assert_allclose(y, twin.pdf(x))
    np.testing.assert_allclose(band(panel)[0][[0, -1]], after.interval(0.95))
    _, low, high = band(drawn(fit, "hazard"))
    np.testing.assert_allclose([low[0], high[0]], after.interval(0.95), rtol=1e-3)


def test_groups_and_families_share_one_panel():
    panel = drawn(lk.fit(X, "exponential", by=["a"] * 10 + ["$b"] * 15), "survival")
    for name, own in (("a", X[:10]), (r"\$b", X[10:])):
        x, y = line(panel, name)
        np.testing.assert_allclose(y, np.exp(-x / own.mean()))
    counts = X.round()
    panel = drawn(lk.compare(counts, ["poisson", "normal"]), "cdf", level=None)
    x, y = line(panel, "poisson")
    np.testing.assert_allclose(y, stats.poisson.cdf(x, counts.mean()))
    x, y = line(panel, "normal")  # beside counts, it stands for values that were rounded
    np.testing.assert_allclose(y, stats.norm.cdf(x + 0.5, counts.mean(), counts.std()), atol=0.01)


def test_thresholds_show_the_mean_excess_and_scipys_estimates():
    x, panels = stats.genpareto(0.2).rvs(300, random_state=0), Figure().subplots(3)
    lk.plot_thresholds(x, [0.5, 1], ax=panels)
    shape, _, scale = stats.genpareto.fit(x[x > 1], floc=1)
    found = [line(panel, "estimate")[1][1] for panel in panels]
    np.testing.assert_allclose(found, [x[x > 1].mean() - 1, shape, scale - shape], atol=1e-3)


def test_a_regression_draws_least_squares_over_partial_residuals():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 40))
    y = 1 + 2 * a - 3 * b + noise
    fit = lk.fit("y", "normal", table={"y": y, "a": a, "b": b}, covariates="a + b")
    design = np.column_stack([np.ones(40), a, b])
    beta = np.linalg.lstsq(design, y)[0]
    panel = drawn(fit, "quantiles", at={"b": 1})
    x, median = line(panel, "50% quantile")
    np.testing.assert_allclose(median, beta[0] + beta[1] * x + beta[2], atol=1e-6)
    np.testing.assert_allclose(line(panel, "data")[1], y + beta[2] * (1 - b), atol=1e-6)
    residuals = y - design @ beta
    scores = np.sort(residuals / residuals.std())
    np.testing.assert_allclose(drawn(fit, "qq").lines[1].get_ydata(), scores, atol=1e-6)


def test_a_distribution_plots_itself():
    x, y = drawn(lk.Weibull(2, 3), "survival").lines[0].get_data()
    np.testing.assert_allclose(y, stats.weibull_min.sf(x, 2, scale=3))
    assert drawn(lk.Categorical({"a": 0.25, "b": 0.75}), "density").lines[0].get_xdata()[1] == 0.75


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda: drawn(FIT, "diagnostics"), "4 panels"),
        (lambda: drawn(FIT, "survivle"), "survival"),
        (lambda: drawn(FIT, "posterior"), "prior="),
        (lambda: drawn(FIT, "cdf", level=95), "between 0 and 1"),
        (lambda: drawn(lk.fit(X - 2, "normal"), "probability", paper="weibull"), "above 0"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(draw, words):
    with pytest.raises(ValueError, match=words):
        draw()
