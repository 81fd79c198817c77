"""A panel for each parameter: its profile likelihood, or its prior beside its posterior."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats
from likeliest.distributions.univariate import Univariate
from likeliest.fitting.plots.fitted import Fitted
from likeliest.plotting import lines
from likeliest.plotting.axis import span
from likeliest.plotting.canvas import Canvas
from likeliest.plotting.styles import BLUE, GRAY, TRUE, Style, label

_MOST_PANELS = 9
_DRAWS = 200_000


def profiles(fit: Fitted, truth: Any, level: float, canvas: Canvas) -> None:
    """The profile log-likelihood of each parameter, and the cut that gives its interval."""
    needs = "A profile needs estimated parameters of one variable, and the fit's data."
    if "profile" not in fit.interval_methods:
        raise ValueError(needs)
    names = [name for name in fit.se if not name.startswith("weight")][:_MOST_PANELS]
    if not names:
        raise ValueError(needs)
    panels = canvas.panels(len(names))
    for name, panel in zip(names, panels, strict=True):
        _profile(fit, name, truth, level, panel)


def _profile(fit: Fitted, name: str, truth: Any, level: float, panel: Any) -> None:
    low, high = fit.interval(name, level=1 - (1 - level) / 10)
    size = abs(low if np.isfinite(low) else high) or 1
    first = low if np.isfinite(low) else high - 10 * size
    last = high if np.isfinite(high) else low + 10 * size
    values = np.linspace(first, last, 41)
    top = fit.loglik if fit.log_posterior is None else fit.log_posterior
    panel.plot(values, fit.profile(name, values) - top, color=BLUE, label="profile")
    limit = special.ndtri((1 + level) / 2) ** 2 / 2
    words = "" if name in fit.irregular else f"{100 * level:g}% limit"
    panel.axhline(-limit, color=GRAY, linestyle=":", label=words)
    _mark_truth(panel, truth, name)
    panel.locator_params("x", nbins=5)
    panel.set(xlabel=label(name), ylabel="log-likelihood below the maximum")
    lines.legend(panel, "lower center")


def posteriors(
    fits: Sequence[tuple[Fitted, Style]], truth: Any, level: float, canvas: Canvas
) -> None:
    """Each parameter's marginal posterior in each fit, its credible interval, and their prior."""
    priors = [_marginal_priors(fit) for fit, _ in fits]
    known = [[*prior, *fit.se] for prior, (fit, _) in zip(priors, fits, strict=True)]
    names = list(dict.fromkeys(name for some in known for name in some))[:_MOST_PANELS]
    # Draws cost passes over the rows, so one set serves all the parameters.
    drawn = {fit: fit.posterior_sample(_DRAWS, seed=0) for fit, _ in fits}
    for name, panel in zip(names, canvas.panels(len(names)), strict=True):
        prior, *others = (each.get(name, ()) for each in priors)
        shared = name in priors[0] and all(np.array_equal(prior, other) for other in others)
        having = [each for each, some in zip(fits, known, strict=True) if name in some]
        draws = [
            drawn[fit][name] if name in fit.se else fit.posterior_sample(_DRAWS, name, seed=0)
            for fit, _ in having
        ]
        _posterior(having, draws, name, prior if shared else None, level, panel)
        _mark_truth(panel, truth, name)
        lines.legend(panel, "best")


def _marginal_priors(fit: Fitted) -> dict[str, Any]:
    """By parameter, a distribution or draws."""
    if (prior := fit.inference.prior) is None:
        raise ValueError(
            "A plot of the posterior needs a fit of one numeric variable with prior=, and its data."
        )
    marginals: dict[str, Any] = {}
    for key, density in prior.terms.items():
        if isinstance(key, str):
            marginals[key] = density
        else:
            marginals |= dict(zip(key, density.sample(_DRAWS, seed=0).T, strict=True))
    return marginals


def _posterior(
    fits: Sequence[tuple[Fitted, Style]],
    draws: Sequence[Floats],
    name: str,
    prior: Any,
    level: float,
    panel: Any,
) -> None:
    before = prior.sample(_DRAWS, seed=0) if isinstance(prior, Univariate) else prior
    # The posteriors fill the panel. The prior's middle is taken in if it is anywhere near.
    spans = [span(np.quantile(it, np.linspace(0.001, 0.999, 200)), log=False) for it in draws]
    low, high = np.min(spans), np.max(spans)
    if before is not None:
        near = np.quantile(before, [0.1, 0.9]).clip(low - (high - low), high + (high - low))
        low, high = min(low, near[0]), max(high, near[1])

    def density(known: Any, drawn: Floats, start: float, end: float) -> tuple[Floats, Floats]:
        edges = np.linspace(start, end, 91)
        x = (edges[1:] + edges[:-1]) / 2
        if isinstance(known, Univariate):
            return x, np.asarray(known.pdf(x))
        return x, np.histogram(drawn, edges)[0] / (len(drawn) * np.diff(edges))

    tallest = 0.0
    for number, (fit, style) in enumerate(fits):
        exact = fit.exact_posterior and isinstance(fit.posterior, Mapping)
        ends = spans[number] if len(fits) > 1 else (low, high)  # a narrow one needs its own grid
        x, after = density(fit.posterior.get(name) if exact else None, draws[number], *ends)
        lines.curve(panel, x, after, style)
        first, last = np.clip(fit.credible_interval(name, level=level), x[0], x[-1])
        inside = np.linspace(first, last, 200)
        words = style._replace(name="" if number else f"{100 * level:g}% credible")
        lines.band(panel, inside, [0 * inside, np.interp(inside, x, after)], words)
        tallest = max(tallest, after.max())
    if before is not None:
        lines.curve(panel, *density(prior, before, low, high), Style("prior", "black", ":"))
    panel.locator_params("x", nbins=5)
    panel.set(xlabel=label(name), ylabel="density", ylim=(0, 1.3 * tallest))


def _mark_truth(panel: Any, truth: Any, name: str) -> None:
    if hasattr(truth, name):
        panel.axvline(
            truth._parameter(name), color=TRUE.color, linestyle=TRUE.line, label=TRUE.name
        )
