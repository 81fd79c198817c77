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
    assert "<td>weibull</td>" in lk.compare(X)._repr_html_()
