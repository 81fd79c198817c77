"""The plots of a fit with covariates keep every row, and show the fit at the values asked for."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import special, stats

import likeliest as lk

LOAD = np.repeat([1.0, 2.0, 3.0], 20)
LIFE = lk.Weibull(2, 100).sample(60, seed=0) / LOAD
WEAR = lk.fit("life", "weibull", table={"life": LIFE, "load": LOAD}, covariates="load")


def drawn(result, **options):
    panel = Figure().subplots()
    result.plot(ax=panel, **options)
    return panel, {line.get_label(): line.get_data() for line in panel.lines}


def test_a_cure_model_draws_every_row_where_it_was_seen():
    rng = np.random.default_rng(0)
    a, b = rng.integers(2, size=(2, 200))
    life = np.where(rng.random(200) < 0.7 - 0.5 * b, np.inf, rng.weibull(2, 200))
    table = {"t": life.clip(max=2), "failed": life < 2, "a": a, "b": b}
    times, cure = lk.right_censored("t", "failed"), lk.cured("weibull")
    fit = lk.fit(times, cure, table=table, covariates={"cured_prob": "a + b"})
    _, lines = drawn(fit, at={"b": 0}, level=None)
    np.testing.assert_allclose(lines["data"][1], life[life < 2], rtol=1e-5)
    np.testing.assert_allclose(lines["censored: at least"][1], [2] * sum(life >= 2), rtol=1e-5)
    assert "censored: at most" not in lines


def test_the_band_of_a_quantile_is_its_profile_interval():
    x, y = drawn(WEAR)[0].collections[-1].get_paths()[0].vertices.T
    ends = WEAR.interval(quantile=0.5, at={"load": 1}, method="profile")
    np.testing.assert_allclose([y[x == 1].min(), y[x == 1].max()], [*ends], rtol=1e-4)


@pytest.mark.parametrize("dates", [False, True])
def test_successes_in_trials_are_drawn_as_a_probability(dates):
    dose = np.arange(3) + (np.datetime64("2020-01-01") if dates else 0)
    table = {"k": [2, 10, 32], "n": [10, 20, 40], "dose": dose}
    fit = lk.fit("k", "binomial", table=table, fixed={"n": "n"}, covariates="dose")
    _, lines = drawn(fit)
    np.testing.assert_allclose(lines["share in the data"][1], [0.2, 0.5, 0.8])
    np.testing.assert_allclose(lines["fitted"][1][[0, -1]], [0.2, 0.8], rtol=1e-5)


def test_a_logistic_regression_draws_its_curve():
    x = np.linspace(-2, 2, 200)
    y = np.random.default_rng(0).random(200) < special.expit(x)
    fit = lk.fit("y", "bernoulli", table={"y": y, "x": x}, covariates="x")
    at, p = drawn(fit, level=None)[1]["fitted"]
    np.testing.assert_allclose(
        special.logit(p), fit.params["p:Intercept"] + fit.params["p:x"] * at, atol=1e-9
    )


def test_each_of_a_few_values_has_a_line_on_paper_over_its_own_rows():
    panel, lines = drawn(WEAR, kind="probability", level=None)
    for load, points in zip((1, 2, 3), panel.lines, strict=False):
        np.testing.assert_allclose(points.get_xdata(), np.sort(LIFE[load == LOAD]))
        x, p = lines[f"load {load}"]
        scale = np.exp(WEAR.params["scale:Intercept"] + load * WEAR.params["scale:load"])
        np.testing.assert_allclose(p, stats.weibull_min.cdf(x, WEAR.params["shape"], 0, scale))


@pytest.mark.parametrize("kind", ["survival", "hazard", "return_level", "tail"])
def test_a_curve_at_given_values_has_a_band(kind):
    panel, lines = drawn(WEAR, kind=kind, at={"load": 0.5})
    assert "fitted" in lines
    assert panel.collections[-1].get_label() == "95% band"
    assert panel.get_title() == "data adjusted to load 0.5"


def test_groups_with_a_column_of_trials_overlay_their_posteriors():
    table = {"v": ["A", "B"], "k": [20, 30], "n": [500, 400]}
    prior = {"p": lk.Beta(1, 1)}
    fits = lk.fit("k", "binomial", table=table, fixed={"n": "n"}, by="v", prior=prior)
    _, lines = drawn(fits, kind="posterior")
    for name, k, n in zip(*table.values(), strict=True):
        x, density = lines[name]
        np.testing.assert_allclose(density, stats.beta.pdf(x, k + 1, n - k + 1), atol=2)
    assert "prior" in lines


def test_groups_with_covariates_have_a_panel_each():
    table = {"g": [*"aaabbb"], "x": [0, 1, 2] * 2, "y": [1, 3, 2, 10, 0, 2]}
    fits = lk.fit("y", "normal", table=table, covariates=["x"], by="g")
    panels = fits.plot(level=None).axes
    assert [panel.get_title() for panel in panels] == ["a", "b"]
    for panel, slope in zip(panels, [0.5, -4], strict=True):
        (median,) = (line for line in panel.lines if line.get_label() == "50% quantile")
        assert np.polyfit(*median.get_data(), 1)[0] == pytest.approx(slope)
