"""Pictures of a fit: its density over the data, diagnostics, profiles and a solver's trace."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import special

from likeliest.distributions.families.categorical import Categorical
from likeliest.errors import unknown
from likeliest.fitting.result import Fit
from likeliest.inference.goodness import conditional_cdf
from likeliest.numerics.arrays import Floats
from likeliest.report.canvas import COLOURS, DATA, FITTED, TRUE, canvas, finished, label
from likeliest.report.planes import plane_figure
from likeliest.samples.nonparametric_cdf import empirical_cdf
from likeliest.solvers.problem import Trace

KINDS = ("density", "cdf", "qq", "pp", "diagnostics", "profile", "wireframe")
_MOST_POINTS = 1500


def fit_figure(fit: Fit, truth: Any, kind: str, path: Any) -> Figure:
    """See `Fit.plot`."""
    if kind not in KINDS:
        raise unknown("kind of plot", kind, KINDS)
    if isinstance(truth, Mapping):
        truth = dataclasses.replace(fit.distribution, **fit.distribution.resolved(truth))
    with np.errstate(all="ignore"):
        if kind == "profile":
            figure = _profiles(fit, truth, path)
        elif fit.family in ("categorical", "multinomial", "dirichlet"):
            figure = _shares(fit, truth, path)
        elif getattr(fit.distribution, "dimension", 0) > 1 or kind == "wireframe":
            figure = plane_figure(fit, truth, kind, path)
        else:
            kinds = KINDS[:4] if kind == "diagnostics" else (kind,)
            picture = _Picture(fit, truth)
            figure, panels = canvas(path, *[2, 2] * (kind == "diagnostics"))
            for each, panel in zip(kinds, panels, strict=True):
                getattr(picture, each)(panel)
    figure.suptitle(label(f"{fit.family} fitted to {fit.subject}", 70))
    return finished(figure, path)


def groups_figure(fits: Mapping[Any, Fit], most: int, path: Any) -> Figure:
    """The densities of the first few groups, side by side."""
    shown = list(fits.items())[:most]
    if any(
        getattr(fit.distribution, "dimension", 1) > 1 or fit.family == "categorical"
        for _, fit in shown
    ):
        raise ValueError("Groups are plotted only for one numeric column.")
    rows = -(-len(shown) // 3)
    figure, panels = canvas(path, rows, -(-len(shown) // rows))
    for (group, fit), panel in zip(shown, panels, strict=False):
        with np.errstate(all="ignore"):
            _Picture(fit, None).density(panel)
        panel.set_title(f"{label(group, 24)}: {fit.family}")
    for panel in panels[len(shown) :]:
        panel.set_visible(False)
    if len(fits) > most:
        figure.suptitle(f"The first {most} of {len(fits):,} groups")
    return finished(figure, path)


def trace_figure(trace: Trace, path: Any) -> Figure:
    """See `Trace.plot`."""
    figure, (panel,) = canvas(path)
    panel.plot(trace.values, marker=".", color=FITTED)
    panel.set(xlabel="step", ylabel="objective", title=f"Search by {trace.method}")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return finished(figure, path)


class _Picture:
    """One variable: the fit and the truth, both within the truncation window, beside the data."""

    def __init__(self, fit: Fit, truth: Any) -> None:
        data = fit.observations()
        fitted = fit.distribution.single()
        data = dataclasses.replace(data, lower=np.ravel(data.lower))
        if fit.family == "von_mises" and data.upper is None:
            data = dataclasses.replace(
                data, lower=(data.lower - fitted.loc + np.pi) % (2 * np.pi) + fitted.loc - np.pi
            )
        self.data = data
        self.fitted = fitted
        self.name = _variable(fit)
        self.curves = [
            (fitted, "fitted", FITTED, "-"),
            *[(truth and truth.single(), "true", TRUE, "--")] * (truth is not None),
        ]
        self.window = data.window and (np.min(data.window[0]), np.max(data.window[1]))
        self.estimate, self.steps, self.reached = empirical_cdf(data)
        ends = np.concatenate([data.lower, [] if data.upper is None else data.upper])
        low, inner_low, inner_high, high = np.quantile(ends[np.isfinite(ends)], [0, 0.05, 0.95, 1])
        # Positive values that span decades are legible only on a log axis; wild outliers on none.
        self.log = (
            low > 0
            and high > 300 * low
            and high > 20 * np.median(ends[np.isfinite(ends)])
            and not fitted.discrete
        )
        reach = 2 * (inner_high - inner_low) or np.inf
        self.span = (
            (low, high)
            if self.log
            else (max(low, inner_low - reach), min(high, inner_high + reach))
        )

    def density(self, panel: Any) -> None:
        discrete = self.fitted.discrete
        exact = self.data.upper is None and self.estimate == "empirical"
        grid = self._grid(400)
        if discrete:
            heights = np.diff(self._empirical(np.append(grid[0] - 1, grid))) / np.diff(
                np.append(grid[0] - 1, grid)
            )
            panel.bar(
                grid,
                heights,
                0.8 * np.diff(grid).min(initial=np.inf).clip(max=np.ptp(grid) + 1),
                color=DATA,
                alpha=0.6,
                label="data",
            )
        else:
            edges = self._spaced(
                *self.span, int(np.clip(2 * len(self.steps) ** (1 / 3), 6, 60)) + 1
            )
            if self.estimate == "Turnbull" and len(self.steps) > 1:  # known only at its own steps
                edges = np.unique(
                    self.steps[np.minimum(self.steps.searchsorted(edges), len(self.steps) - 1)]
                )
                mass = np.diff(self._empirical(edges))
            else:
                mass = np.diff(
                    self._empirical(np.append(np.nextafter(edges[0], -np.inf), edges[1:]))
                )
            heights = mass / np.diff(np.log10(edges) if self.log else edges)
            panel.stairs(
                heights,
                edges,
                fill=True,
                color=DATA,
                alpha=0.6,
                label="data" if exact else f"data ({self.estimate})",
            )
        for shift, (member, name, colour, style) in enumerate(self.curves):
            height = self._height(member, grid) * (grid * np.log(10) if self.log else 1)
            if discrete:
                at = grid + 0.25 * (shift - (len(self.curves) - 1) / 2)
                panel.vlines(at, 0, height, colour, style)
                panel.plot(at, height, "os"[shift], color=colour, markersize=4, label=name)
            else:
                panel.plot(grid, height, style, color=colour, label=name)
        panel.set_ylim(0, min(1.2 * panel.get_ylim()[1], 2.5 * heights.max(initial=0) or np.inf))
        self._finish(
            panel, "probability" if discrete else "density per decade" if self.log else "density"
        )

    def cdf(self, panel: Any) -> None:
        some, grid = self._some(), self._grid(400)
        panel.step(
            np.append(self.steps[:1], self.steps[some]),
            np.append(0, self.reached[some]),
            where="post",
            color="black",
            linewidth=1,
            label=self.estimate,
        )
        for member, name, colour, style in self.curves:
            drawstyle = "steps-post" if member.discrete else "default"
            panel.plot(
                grid,
                conditional_cdf(member, grid, self.window),
                style,
                color=colour,
                label=name,
                drawstyle=drawstyle,
            )
        panel.set_xlim(grid[0], grid[-1])
        self._finish(panel, "cumulative probability")

    def qq(self, panel: Any) -> None:
        some = self._some()
        (low, high) = self.window or (-np.inf, np.inf)
        first, last = (
            self.fitted.cdf([self.fitted.just_below(low), high]) if self.window else (0, 1)
        )
        expected = self.fitted.quantile(first + (last - first) * self._positions(True)[some])
        self._against(
            panel, expected, self.steps[some], "Q-Q", "fitted quantile", f"observed {self.name}"
        )
        if self.log:
            panel.set(xscale="log", yscale="log")

    def pp(self, panel: Any) -> None:
        some = self._some()
        expected = conditional_cdf(self.fitted, self.steps[some], self.window)
        self._against(
            panel,
            expected,
            self._positions(not self.fitted.discrete)[some],
            "P-P",
            "fitted probability",
            f"{self.estimate} probability",
        )

    def _positions(self, midway: bool) -> Floats:
        halfway = midway and self.estimate != "Turnbull"
        return np.clip(self.reached - halfway * np.diff(self.reached, prepend=0) / 2, 0, 1)

    def _against(
        self, panel: Any, x: Floats, y: Floats, title: str, xlabel: str, ylabel: str
    ) -> None:
        both = np.append(x, y)
        ends = both[np.isfinite(both)].min(), both[np.isfinite(both)].max()
        panel.plot(ends, ends, color=DATA, linewidth=1)
        panel.plot(x, y, ".", color=FITTED, markersize=4)
        panel.set(title=title, xlabel=xlabel, ylabel=ylabel)

    def _height(self, member: Any, grid: Floats) -> Any:
        if self.window is None:
            return member.pdf(grid)
        low, high = self.window
        mass = (
            member.log_between(member.just_below(low), high)
            if high < np.inf
            else member.logsf(member.just_below(low))
        )
        return np.where((grid >= low) & (grid <= high), np.exp(member.logpdf(grid) - mass), 0)

    def _empirical(self, x: Floats) -> Any:
        return np.append(0, self.reached)[self.steps.searchsorted(x, "right")]

    def _some(self) -> Any:
        """Enough of the steps to draw, with both tails whole."""
        count = len(self.steps)
        spread = np.linspace(0, count - 1, min(count, _MOST_POINTS)).astype(int)
        return np.unique(np.concatenate([spread, np.arange(count)[:100], np.arange(count)[-100:]]))

    def _grid(self, count: int) -> Floats:
        low, high = self.span
        if self.fitted.discrete:
            return np.arange(
                max(low - 2, self.fitted.ends[0]), high + 3, np.ceil((high - low + 5) / 90)
            )
        margin = 0 if self.log else 0.08 * (high - low) or 1
        return self._spaced(low - margin, high + margin, count)

    def _spaced(self, low: float, high: float, count: int) -> Floats:
        return (np.geomspace if self.log else np.linspace)(
            low, high if high > low else low + 1, count
        )

    def _finish(self, panel: Any, ylabel: str) -> None:
        panel.set(xlabel=self.name, ylabel=ylabel, xscale="log" if self.log else "linear")
        if self.fitted.discrete:
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.legend(frameon=False, loc="lower right" if "cumulative" in ylabel else "upper right")


def _profiles(fit: Any, truth: Any, path: Any) -> Figure:
    if not hasattr(fit, "profile") or not (
        names := [n for n in fit.objective.free if n in fit.params][:9]
    ):
        raise ValueError(
            "A profile needs estimated parameters of one variable, and the fit's data."
        )
    rows = -(-len(names) // 3)
    figure, panels = canvas(path, rows, -(-len(names) // rows))
    top = fit.loglik if fit.log_posterior is None else fit.log_posterior
    for name, panel in zip(names, panels, strict=False):
        low, high = fit.interval(name, level=0.995)
        size = abs(low if np.isfinite(low) else high) or 1
        values = np.linspace(
            low if np.isfinite(low) else high - 10 * size,
            high if np.isfinite(high) else low + 10 * size,
            41,
        )
        panel.plot(values, fit.profile(name, values) - top, color=FITTED, label="profile")
        panel.axhline(
            -(special.ndtri(0.975) ** 2) / 2,
            color=DATA,
            linestyle=":",
            label="95% limit" * (name not in fit.irregular),
        )
        if hasattr(truth, name):
            panel.axvline(getattr(truth, name), color=TRUE, linestyle="--", label="true")
        panel.set(xlabel=label(name), ylabel="log-likelihood below the maximum")
        panel.legend(frameon=False, loc="lower center")
    for panel in panels[len(names) :]:
        panel.set_visible(False)
    return figure


def _shares(fit: Fit, truth: Any, path: Any) -> Figure:
    """Categories, or the columns of counts or shares: the 30 largest."""
    data, fitted = fit.observations(), fit.distribution
    if isinstance(fitted, Categorical):
        names, seen = data.lower, data.weights
        heights = [each.pdf(names) for each in (fitted, truth) if each is not None]
    else:
        names = np.arange(fitted.dimension) + 1
        seen = np.average(data.lower, axis=0, weights=data.weights)
        heights = [each.mean / each.mean.sum() for each in (fitted, truth) if each is not None]
    assert seen is not None
    figure, (panel,) = canvas(path)
    shown = np.sort(np.argsort(-seen, kind="stable")[:30])
    places = np.arange(len(shown))
    panel.barh(places, seen[shown] / seen.sum(), color=DATA, alpha=0.6, label="data")
    for height, name, colour, marker in zip(
        heights, ("fitted", "true"), COLOURS, "os", strict=False
    ):
        panel.plot(height[shown], places, marker, color=colour, label=name)
    panel.set_yticks(places, [label(name, 24) for name in names[shown]])
    panel.invert_yaxis()
    panel.set(
        xlabel="share", ylabel=_variable(fit) if isinstance(fitted, Categorical) else "column"
    )
    panel.legend(frameon=False)
    return figure


def _variable(fit: Fit) -> str:
    named = re.match(r'column "(.*)"', fit.subject)
    return label(named[1]) if named else "value"
