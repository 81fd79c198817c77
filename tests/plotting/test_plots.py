"""Plots draw the right curves, on labelled axes."""

import numpy as np
import pytest
from scipy import stats

import likeliest as lk

X = lk.Weibull(2, 3).sample(80, seed=0)
PLANE = lk.MultivariateNormal([3, -2], [[2, 1], [1, 3]])
Y = np.arange(80) % 2
ROWS = PLANE.sample(80, seed=0) + 2 * Y[:, None]


def test_the_fitted_and_true_densities_are_drawn(tmp_path):
    fit = lk.fit(X, "rayleigh")
    fitted, true = fit.plot(truth=lk.Rayleigh(2), path=tmp_path / "p.png").axes[0].lines
    np.testing.assert_allclose(true.get_ydata(), stats.rayleigh.pdf(true.get_xdata(), scale=2))
    np.testing.assert_allclose(
        fitted.get_ydata(), stats.rayleigh.pdf(fitted.get_xdata(), scale=np.sqrt(np.mean(X**2) / 2))
    )
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "draw",
    [
        lambda path: lk.fit(X.round(), "poisson").plot(lk.Poisson(3), "diagnostics", path),
        lambda path: lk.fit(lk.censored(X // 1, X // 1 + 1), "gamma").plot(
            None, "diagnostics", path
        ),
        lambda path: lk.fit(X[X > 1], "weibull", truncation=(1, 9)).plot(
            {"shape": 2}, "diagnostics", path
        ),
        lambda path: lk.fit(X, "von_mises").plot(None, "diagnostics", path),
        lambda path: lk.fit(X / 3 + 3 * Y, lk.mixture("von_mises", 2)).plot(path=path),
        lambda path: lk.fit(X, "kde").plot(lk.Weibull(2, 3), "diagnostics", path),
        lambda path: lk.fit(X, "gev").plot(None, "profile", path),
        lambda path: lk.fit(X, "uniform").plot(None, "profile", path),
        lambda path: lk.fit(X, "gamma", method="gradient").trace.plot(path),
        lambda path: lk.fit(list("aab"), "categorical").plot(path=path),
        lambda path: lk.fit(X, lk.mixture("multivariate_normal", 1)).plot(path=path),
        lambda path: lk.fit(ROWS, "multivariate_normal").plot(PLANE, "wireframe", path),
        lambda path: lk.fit(ROWS, "kde").plot(PLANE, path=path),
        lambda path: lk.NaiveBayes().fit(ROWS, Y).plot(ROWS, Y, path=path),
        lambda path: lk.NaiveBayes().fit(ROWS, Y).plot(ROWS, columns=[1], path=path),
        lambda path: lk.NaiveBayes().fit(ROWS, Y).explain(ROWS).plot(3, path),
    ],
)
def test_every_panel_has_content_and_a_label(draw, tmp_path):
    for panel in draw(tmp_path / "p.svg").axes:
        assert panel.has_data()
        assert panel.get_xlabel()


def test_results_show_as_escaped_tables_in_a_notebook():
    explanation = lk.NaiveBayes().fit(ROWS, np.array(["<i>", "b"])[Y]).explain(ROWS)
    for result in (
        lk.fit(["<i>", "b"], "categorical"),
        lk.fit(X, "gamma", by=["<i>"] * 80),
        explanation,
    ):
        assert "<table>" in result._repr_html_()
        assert "&lt;i&gt;" in result._repr_html_()
    assert ">weibull</td>" in lk.compare(X)._repr_html_()


def between(x, low, high):
    """Values that are known only as below `low` or above `high`, outside those limits."""
    lower = np.where(x <= low, np.nan, np.minimum(x, high))
    return lk.censored(lower, np.where(x > high, np.nan, np.maximum(x, low)))


@pytest.mark.parametrize(
    ("data", "family"),
    [
        (between(X, 1.8, np.inf), "lognormal"),
        (between(X**6, np.where(Y, 1, 9), np.inf), "lognormal"),
        (between(X, 0, 3), "weibull"),
        (between(X - 9, -7, -5), "normal"),
        (between(X.round(), 1, 4), "poisson"),
        (lk.censored(X // 1, X // 1 + 1), "gamma"),
        (np.append(X, -500), "cauchy"),
    ],
)
def test_a_histogram_holds_all_the_mass_and_no_point_stands_at_an_end(data, family):
    density, _, qq, pp = lk.fit(data, family).plot(None, "diagnostics").axes
    if family == "poisson":
        area = sum(bar.get_height() for bar in density.patches)
    else:
        heights, edges, _ = density.patches[0].get_data()
        area = heights @ np.diff(np.log10(edges) if density.get_xscale() == "log" else edges)
    assert area == pytest.approx(1)
    assert np.isfinite(qq.lines[1].get_xydata()).all()
    assert 0 < pp.lines[1].get_ydata().min() <= pp.lines[1].get_ydata().max() < 1 - 1e-3


def test_values_above_a_detection_limit_keep_their_plotting_positions():
    fit = lk.fit(between(X, 1.8, np.inf), "lognormal")
    quantiles, values = fit.plot(None, "qq").axes[0].lines[1].get_data()
    twin = stats.lognorm(fit.params["sdlog"], scale=np.exp(fit.params["meanlog"]))
    hazen = twin.ppf((np.arange(80) + 0.5) / 80)
    np.testing.assert_allclose(quantiles[1:], hazen[np.sort(X) > 1.8], rtol=1e-5)
    assert (values[0], quantiles[0]) == pytest.approx((1.8, twin.ppf(np.mean(X <= 1.8))))
