"""What a plot of one variable shows: data and distributions, as layers on one axis."""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest.distributions.univariate import Univariate
from likeliest.fitting.inference.interval import Confidence
from likeliest.fitting.inference.parametric_bootstrap import widest_truncation
from likeliest.fitting.plots.empirical_mass import EmpiricalMass
from likeliest.fitting.plots.fitted import Fitted
from likeliest.plotting import lines
from likeliest.plotting.axis import grid_around, span, spans_decades, value_axis
from likeliest.plotting.styles import DATA, FITTED, TRUE, Style, label, styles

Curve = Callable[[Univariate, Floats], Floats]  # such as a distribution's cdf at some values

_MOST_POINTS = 1500
_BAND_POINTS = 50
MOST_BANDS = 4  # more would hide each other
_MOST_ROWS_TO_PROFILE = 20_000  # beyond this, a Wald band looks the same and is far quicker


class Rounded(Univariate):
    """A continuous distribution rounded to whole numbers, to stand beside those of counts."""

    exact: Univariate

    discrete = True

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.exact.batch_shape

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        low, high = self.exact._support_bounds
        return np.floor(low + 0.5), np.ceil(high - 0.5)

    def log_density(self, x: Real) -> Real:
        return self.exact._log_between(x - 0.5, x + 0.5)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return self.exact._log_tail_anywhere(x + 0.5, upper)

    def inverse_cdf(self, p: Real) -> Real:
        return np.ceil(self.exact.quantile(p) - 0.5)


class Observed:
    """A fit's data, and the estimate of their cdf that assumes no family."""

    def __init__(self, data: Columns, fitted: Univariate, log: bool, discrete: bool) -> None:
        self.data, self.discrete = data, discrete
        self.truncation = widest_truncation(data)
        self.mass = EmpiricalMass(data, fitted, log)
        self.values = _finite_values(data)
        self.span = span(self.values, log)

    def seen(self, distribution: Univariate) -> Univariate:
        """The distribution of what is recorded: within the truncation, and whole for counts."""
        if self.discrete and not distribution.discrete:
            distribution = Rounded(distribution)
        return distribution if self.truncation is None else distribution.truncated(*self.truncation)

    def some(self) -> Integers:
        """Enough of the steps to draw, and more of them in the tails."""
        count = len(self.mass.steps)
        spread = np.linspace(0, count - 1, min(count, _MOST_POINTS)).astype(int)
        tail = np.geomspace(1, count + 1, _MOST_POINTS // 3, endpoint=False).astype(int)[:count] - 1
        return np.unique(np.concatenate([spread, tail, count - 1 - tail]))

    def positions(self) -> tuple[Floats, Floats]:
        """Values, and their plotting positions."""
        values, levels = self.mass.plotting_positions()
        return values[self.some()], levels[self.some()]


@dataclass(frozen=True)
class Layer:
    """A distribution. Its data are drawn if they have a style, and its band if it has a fit."""

    observed: Observed
    distribution: Univariate
    style: Style
    data_style: Style | None = None
    fit: Fitted | None = None
    at: Mapping[Any, Any] | None = None  # the values of the fit's covariates

    @property
    def seen(self) -> Univariate:
        """The distribution within the data's truncation."""
        return self.observed.seen(self.distribution)


@dataclass(frozen=True)
class Scene:
    """The layers, the axis that they share, and the caller's options."""

    layers: Sequence[Layer]
    name: str  # of the variable
    log: bool
    level: float | None = None  # of the bands
    paper: str | None = None
    per_year: float | None = None

    def __post_init__(self) -> None:
        if self.level is not None:
            Confidence(self.level, "both")  # which checks it

    @classmethod
    def of_fit(cls, fit: Fitted, truth: Any, **options: Any) -> Self:
        """One fit over its data, and perhaps the true distribution."""
        (observed,), log = _observed([fit])
        layers = [Layer(observed, fit.distribution._first_marginal(), FITTED, DATA, fit)]
        if truth is not None:
            layers.append(Layer(observed, truth._first_marginal(), TRUE))
        return cls(layers, label(variable_name(fit)), log, **options)

    @classmethod
    def of_families(cls, fits: Sequence[Fitted], **options: Any) -> Self:
        """Fits to the same data. The first has the band."""
        (observed,), log = _observed([max(fits, key=lambda fit: fit.distribution.discrete)])
        layers = [
            Layer(observed, fit.distribution._first_marginal(), style)
            for fit, style in zip(fits, styles(fit.family for fit in fits), strict=True)
        ]
        layers[0] = dataclasses.replace(layers[0], data_style=DATA, fit=fits[0])
        return cls(layers, label(variable_name(fits[0])), log, **options)

    @classmethod
    def of_groups(cls, fits: Mapping[str, Fitted], **options: Any) -> Self:
        """Fits to data of their own, which have their colors."""
        observed, log = _observed(list(fits.values()))
        layers = [
            Layer(
                data,
                fit.distribution._first_marginal(),
                style,
                style._replace(name=""),
                fit if len(fits) <= MOST_BANDS else None,
            )
            for fit, data, style in zip(fits.values(), observed, styles(fits), strict=True)
        ]
        return cls(layers, label(variable_name(next(iter(fits.values())))), log, **options)

    @classmethod
    def of_covariates(
        cls, fit: Fitted, cases: Mapping[str, tuple[Columns, Univariate, Any]], **options: Any
    ) -> Self:
        """One fit at some values of its covariates: by name, their data, distribution and `at`."""
        observed, log = _on_one_axis([case[:2] for case in cases.values()])
        banded = fit if len(cases) <= MOST_BANDS else None
        layers = [
            Layer(
                data, fitted, style, style._replace(name="") if len(cases) > 1 else DATA, banded, at
            )
            for (_, fitted, at), data, style in zip(
                cases.values(), observed, styles(cases), strict=True
            )
        ]
        return cls(layers, label(variable_name(fit)), log, **options)

    @property
    def discrete(self) -> bool:
        """Whether the values are counts."""
        return self.layers[0].observed.discrete

    @property
    def samples(self) -> list[tuple[Observed, Style]]:
        """The data to draw."""
        return [(each.observed, each.data_style) for each in self.layers if each.data_style]

    def grid(self, open_ranges: bool = False) -> Floats:
        """Values along the axis. It can take in the room that is given to censored mass."""
        ends = [end for observed, _ in self.samples for end in observed.span]
        for observed, _ in self.samples if open_ranges else ():
            ends += np.ravel(observed.mass.open_ranges).tolist()
        least = min(it.seen._support_bounds[0] for it in self.layers) if self.discrete else None
        return grid_around(min(ends), max(ends), self.log, least)

    def draw(self, panel: Any, curve: Curve, grid: Floats, x: Floats | None = None) -> None:
        """Each layer's curve over the grid, with its band. `x` is where to draw, if elsewhere."""
        x = grid if x is None else x
        for layer in self.layers:
            lines.curve(panel, x, curve(layer.seen, grid), layer.style, self.discrete)
        few = np.unique(np.linspace(0, len(grid) - 1, _BAND_POINTS).round().astype(int))
        few = np.arange(len(grid)) if self.discrete else few
        for number, layer in enumerate(self.layers):
            if self.level and layer.fit:
                heights = partial(_heights, curve, layer.observed, grid[few])
                band = Band(layer.fit, self.level, layer.style, named=not number)
                band.draw(panel, x[few], heights, layer.at, self.discrete)

    def finish(self, panel: Any, grid: Floats, ylabel: str, legend: str) -> None:
        """Set the axis of the values, and label the panel."""
        value_axis(panel, grid, self.log, self.discrete)
        panel.set(xlabel=self.name, ylabel=ylabel)
        lines.legend(panel, legend)


@dataclass(frozen=True)
class Band:
    """The pointwise limits of a curve. Only a fit by likelihood has them."""

    fit: Fitted
    level: float
    style: Style
    named: bool = True
    of: str = ""  # words to follow its name

    def draw(
        self, panel: Any, x: Floats, heights: Callable[[Any], Floats], at: Any, steps: bool = False
    ) -> Floats:
        """Draw the band of `heights`, a function of the distribution, and return its limits."""
        fit, asked = self.fit, {"level": self.level, "at": at}
        if "profile" not in fit.interval_methods or not fit.se:
            return np.empty(0)
        kind = "band" if fit.inference.prior is None else "credible band"
        try:
            if fit.inference.prior is None:
                large = len(fit.observations()) > _MOST_ROWS_TO_PROFILE and not fit.irregular
                ends = fit.interval(heights, method="wald" if large else "profile", **asked)
            else:
                ends = fit.credible_interval(heights, **asked)
        except ValueError:  # the rest of the picture still stands
            panel.plot([], [], " ", label=f"no {kind} could be found")
            return np.empty(0)
        name = f"{100 * self.level:g}% {kind}{self.of}" if self.named else ""
        style, limits = self.style._replace(name=name), np.array([*ends])
        if x.ndim == 1:
            lines.band(panel, x, list(limits), style, steps)
        else:  # each height spans a line of x
            lines.band(panel, x.ravel(), list(limits.repeat(x.shape[1], axis=1)), style)
        return limits.ravel()


def _heights(curve: Curve, observed: Observed, grid: Floats, distribution: Univariate) -> Floats:
    return curve(observed.seen(distribution), grid)


def variable_name(fit: Fitted) -> str:
    """The name of the fitted column."""
    named = re.match(r'column "(.*?)"(, group |$)', fit.subject, re.DOTALL)
    return named[1] if named else "value"


def _observed(fits: Sequence[Fitted]) -> tuple[list[Observed], bool]:
    """The data of each, and whether their axis is logarithmic."""
    return _on_one_axis([(it.observations(), it.distribution._first_marginal()) for it in fits])


def _on_one_axis(pairs: Sequence[tuple[Columns, Any]]) -> tuple[list[Observed], bool]:
    samples = []
    for data, fitted in pairs:
        lower = np.ravel(data.lower)
        if fitted._circular and data.upper is None:
            lower = (lower - fitted.loc + np.pi) % (2 * np.pi) + fitted.loc - np.pi
        samples.append((dataclasses.replace(data, lower=lower), fitted))
    values = np.concatenate([_finite_values(data) for data, _ in samples])
    discrete = any(fitted.discrete for _, fitted in pairs)
    log = spans_decades(values) and not discrete
    return [Observed(data, fitted, log, discrete) for data, fitted in samples], log


def _finite_values(data: Columns) -> Floats:
    ends = np.concatenate([data.lower, [] if data.upper is None else data.upper])
    return np.asarray(ends[np.isfinite(ends)])
