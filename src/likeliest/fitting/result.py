"""What every fit returns."""

import copy
import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from likeliest._data.observations import Columns, Frame
from likeliest._numerics.arrays import Floats
from likeliest._optimize.problem import Trace
from likeliest._stored import Stored
from likeliest.distributions.base import Distribution
from likeliest.distributions.mixture import Mixture
from likeliest.errors import unknown
from likeliest.fitting.inference.base import Inference
from likeliest.fitting.inference.credible import credible_interval, posterior_sample
from likeliest.fitting.inference.interval import Confidence, Interval, Side
from likeliest.fitting.inference.posterior import NO_MODE
from likeliest.fitting.inference.quantity import Function, Quantity
from likeliest.fitting.inference.wald_interval import quantity_domain, wald_interval
from likeliest.fitting.likelihood.priors import Posterior
from likeliest.fitting.sample.description import DataDescription
from likeliest.wording import HasSummary, Page, Table, counted, shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from likeliest.fitting.inference.goodness import GoodnessOfFit
    from likeliest.plotting.canvas import PlotAxes, PlotPath

Truth = Distribution | Mapping[str, float]

INTERVAL_METHODS = ("profile", "wald", "bootstrap")

# What a saved fit holds: its own fields, and the results of its inference, each under a key.
_STORED_FIELDS = (
    "family", "distribution", "params", "n", "n_params", "fixed", "missing", "boundary", "method",
    "log_prior", "trace", "notes", "subject", "irregular", "bounds", "columns", "units",
    "share_above",
)  # fmt: skip
_STORED_RESULTS = {
    "loglik": "loglik", "se": "se", "correlation": "correlation", "derived": "derived",
    "bayes": "posterior", "data": "data",
}  # fmt: skip


@dataclass(eq=False, repr=False, kw_only=True)
class Fit(Stored, HasSummary):
    """A checked maximum of a likelihood or of a posterior, or a named boundary.

    `fit`, `compare`, `maximize` and `load` return it. Printed, it shows its `summary`.

    Attributes
    ----------
    family : str
        The name of what was fitted.
    distribution : Distribution or None
        The fitted distribution. A fit by `maximize` has none.
    params : dict
        The parameters by name, estimated and fixed.
    fixed : dict
        Those that were held, with their values.
    n : float
        The number of rows, or the sum of their weights.
    n_params : float
        How many parameters were estimated.
    missing : int
        How many rows were left out as missing.
    boundary : str or None
        The limit that the estimate has reached, such as ``size -> infinity (Poisson)``.
    method : str
        The solver that found the estimate.
    trace : Trace or None
        Its objective at each step.
    log_prior : float or None
        The log density of the prior at the estimate, if there is one.
    notes : tuple of str
        What else the summary says.

    Examples
    --------
    >>> import likeliest as lk
    >>> fit = lk.fit([1, 2, 3, 6], "exponential")
    >>> round(fit.params["rate"], 4), round(fit.se["rate"], 4)
    (0.3333, 0.1667)
    """

    family: str
    distribution: Any
    params: dict[str, Any]
    n: float
    n_params: float  # how many parameters were estimated
    inference: Inference
    fixed: dict[str, Any] = field(default_factory=dict)
    missing: int = 0
    boundary: str | None = None
    method: str = "closed_form"
    log_prior: float | None = None
    trace: Trace | None = None
    notes: tuple[str, ...] = ()
    subject: str = "the data"
    irregular: tuple[str, ...] = ()  # ends of the support, for which the usual theory fails
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # beyond the domains
    columns: list[Any] | None = None  # the names of several variables
    units: Mapping[str, str | None] = field(default_factory=dict)  # of covariates in a file, as "%"
    # If only the peaks of a file were fitted: their share of its rows, or a regression for that.
    share_above: "float | Fit | None" = None

    @property
    def loglik(self) -> float:
        """The log-likelihood, with all constants and without the prior."""
        return self.inference.loglik

    @property
    def se(self) -> dict[str, Any]:
        """Standard errors, from the observed information. Fixed parameters have none."""
        return self.inference.se

    @property
    def correlation(self) -> Floats | None:
        """The correlations of the single numbers in `se`, or None where they are not kept."""
        return self.inference.correlation

    @property
    def derived(self) -> Mapping[str, tuple[float, float]]:
        """Parameters that follow from the others, such as Rayleigh's theta: (estimate, se)."""
        return self.inference.derived

    @property
    def data(self) -> DataDescription:
        """How many rows were censored, and how they were truncated."""
        return self.inference.data

    @property
    def interval_methods(self) -> tuple[str, ...]:
        """The methods that `interval` has for this fit. The first is the default."""
        return self.inference.interval_methods

    @property
    def aic(self) -> float:
        """Akaike's criterion: 2 k - 2 loglik."""
        return 2 * self.n_params - 2 * self.loglik

    @property
    def aicc(self) -> float:
        """AIC corrected for small samples. It is infinite unless n > k + 1."""
        room = self.n - self.n_params - 1
        return self.aic + (2 * self.n_params * (self.n_params + 1) / room if room > 0 else np.inf)

    @property
    def bic(self) -> float:
        """The Bayesian criterion: k log n - 2 loglik."""
        return float(self.n_params * np.log(self.n) - 2 * self.loglik)

    @property
    def log_posterior(self) -> float | None:
        """loglik + log_prior, for a fit with a prior."""
        return None if self.log_prior is None else self.loglik + self.log_prior

    @property
    def covariance(self) -> Floats:
        """The covariance of the estimates, in the order of `se`."""
        if self.correlation is None:
            raise ValueError(f"A {self.family} fit gives standard errors only; see `se`.")
        errors = np.array([value for _, value in flattened(self.se)])
        return np.asarray(self.correlation * np.outer(errors, errors))

    @property
    def posterior(self) -> dict[Any, Any]:
        """The posterior, in the form that `prior=` takes. See `exact_posterior`."""
        return dict(self._bayes().densities)

    @property
    def exact_posterior(self) -> bool:
        """True for a conjugate pair; False if `posterior` is an approximation."""
        return self._bayes().exact

    @property
    def log_evidence(self) -> float:
        """The log probability of the data under the prior: likelihood times prior, integrated."""
        if (evidence := self._bayes().log_evidence) is None:
            raise ValueError(
                "The evidence needs a prior on every parameter that is estimated, and a posterior "
                "that can be integrated: one of a mixture may have up to 6 like components."
            )
        return evidence

    @property
    def predictive(self) -> Any:
        """The distribution of the next observation, with the parameters integrated out."""
        if (predictive := self._bayes().predictive) is None:
            raise ValueError("Only a conjugate pair has an exact predictive; use `distribution`.")
        return predictive

    def at(self, rows: Frame) -> Any:
        """The fitted distribution at some values of the covariates.

        Parameters
        ----------
        rows : data frame or dict
            A column or a single value for each covariate, and for each parameter that was fixed
            per row. Without the exposure's column, counts are for one unit of it.

        Returns
        -------
        Distribution
            With a parameter per row, or with single ones if every value is single. They are NaN
            where a covariate is missing.

        Examples
        --------
        >>> import likeliest as lk
        >>> table = {"y": [1, 3, 5, 7], "x": [0, 0, 1, 1]}
        >>> lk.fit("y", "normal", table=table, covariates=["x"]).at({"x": [0.5, 2]})
        Normal(mean=[ 4., 10.], sd=[1., 1.])
        """
        raise ValueError("This fit has no covariates, so `distribution` holds for every row.")

    def interval(
        self,
        param: str | Function | None = None,
        *,
        quantile: ArrayLike | None = None,
        function: Function | None = None,
        at: Frame | None = None,
        level: float = 0.95,
        side: Side = "both",
        method: Literal["profile", "wald", "bootstrap"] | None = None,
        replicates: int = 1999,
        seed: int = 0,
    ) -> Interval:
        """A confidence interval for a parameter, a quantile or a function of the distribution.

        Parameters
        ----------
        param : str or callable, optional
            A parameter's name, or in its place the `function`.
        quantile : float or array_like, optional
            The probability below the quantile. An array gives a band.
        function : callable, optional
            From the distribution to a number or an array, such as ``lambda it: it.sf(hours)``.
            For a fit by `maximize`, it is given a dict of the parameters.
        at : data frame or dict, optional
            For a fit with covariates, the rows whose distribution is meant, as in `at`.
        level : float, default 0.95
            The confidence level, of each element alone.
        side : {"both", "lower", "upper"}, default "both"
            Which bound is wanted. The other end is then that of the quantity's domain.
        method : {"profile", "wald", "bootstrap"}, optional
            By default, the first of `interval_methods`.
        replicates : int, default 1999
            The number of the bootstrap's resamples.
        seed : int, default 0
            The seed of the bootstrap.

        Returns
        -------
        Interval
            The pair ``(low, high)``, whose `method` says how it was made.

        Examples
        --------
        >>> import likeliest as lk
        >>> lk.fit([0] * 59, "bernoulli").interval("p", side="upper")
        95% exact interval (0, 0.0495076)
        """
        (fit, of), asked = self._quantity(param, quantile, function, at), Confidence(level, side)
        if method not in (None, *INTERVAL_METHODS):
            raise unknown("interval method", method, INTERVAL_METHODS)
        if self.boundary == NO_MODE:  # and so no peak from which to measure
            return self.credible_interval(
                param, quantile=quantile, function=function, at=at, level=level, side=side
            )
        chosen = method or self.interval_methods[0]
        only_ends = len(self.irregular) == self.n_params > 0
        if chosen != "profile" and (only_ends if of.name is None else of.name in self.irregular):
            raise ValueError(
                f"A {chosen} interval is not valid at an end of the support. Use profile, on a fit "
                "that has its data."
            )
        with np.errstate(all="ignore"):
            if chosen == "wald":
                return fit._sided(fit._wald(of, asked), of, side)
            found = fit.inference.interval(of, asked, chosen, replicates, seed)
            return fit._sided(found, of, side)

    def credible_interval(
        self,
        param: str | Function | None = None,
        *,
        quantile: ArrayLike | None = None,
        function: Function | None = None,
        at: Frame | None = None,
        level: float = 0.95,
        side: Side = "both",
    ) -> Interval:
        """The range that holds a quantity with a given posterior probability, with equal tails.

        It is exact for a conjugate pair, and otherwise found by importance sampling.

        Parameters
        ----------
        param, quantile, function, at, side : optional
            As in `interval`.
        level : float, default 0.95
            The posterior probability.

        Returns
        -------
        Interval
            The pair ``(low, high)``. After importance sampling it has `effective_draws`.

        Examples
        --------
        >>> import likeliest as lk
        >>> lk.fit([1, 1, 1], "bernoulli", prior={"p": lk.Beta(1, 1)}).credible_interval("p")
        95% exact interval (0.397635, 0.993691)
        """
        (fit, of), asked = self._quantity(param, quantile, function, at), Confidence(level, side)
        with np.errstate(all="ignore"):
            return fit._sided(credible_interval(fit, of, asked), of, side)

    def posterior_sample(
        self,
        n: int,
        param: str | Function | None = None,
        *,
        quantile: ArrayLike | None = None,
        function: Function | None = None,
        at: Frame | None = None,
        seed: int | np.random.Generator | None = None,
    ) -> Any:
        """Independent draws from the posterior.

        Parameters
        ----------
        n : int
            The number of draws.
        param, quantile, function, at : optional
            The quantity to draw, as in `interval`. By default, every estimated parameter.
        seed : int or numpy.random.Generator, optional
            Without one the draws are fresh, so that those of two fits are independent.

        Returns
        -------
        numpy.ndarray or dict
            The quantity's draws along the first axis, or by default a dict of them by parameter.

        Examples
        --------
        >>> import likeliest as lk
        >>> prior = {"p": lk.Beta(1, 1)}
        >>> a = lk.fit([1, 0], "bernoulli", weights=[30, 970], prior=prior)
        >>> b = lk.fit([1, 0], "bernoulli", weights=[45, 955], prior=prior)
        >>> b_wins = b.posterior_sample(100_000, "p") > a.posterior_sample(100_000, "p")
        >>> print(f"{b_wins.mean():.2f}")
        0.96
        """
        if not isinstance(n, int | np.integer) or n < 1:
            raise ValueError(f"The number of draws must be a whole number, 1 or more, not {n!r}.")
        asked = any(each is not None for each in (param, quantile, function, at))
        fit, of = self._quantity(param, quantile, function, at) if asked else (self, None)
        with np.errstate(all="ignore"):
            return posterior_sample(fit, of, int(n), np.random.default_rng(seed))

    def profile(self, param: str, values: ArrayLike) -> Floats:
        """The profile log-likelihood of one parameter, plus any log prior.

        Parameters
        ----------
        param : str
            An estimated parameter.
        values : array_like
            Where to hold it, while the others are fitted again.

        Returns
        -------
        numpy.ndarray
            The greatest log-likelihood at each value.
        """
        with np.errstate(all="ignore"):
            return self.inference.profile(param, values)

    def goodness_of_fit(self, replicates: int = 499, seed: int = 0) -> "GoodnessOfFit":
        """Tests of the fit, with p-values that allow for the estimated parameters.

        Parameters
        ----------
        replicates : int, default 499
            The number of simulated samples that the p-values come from.
        seed : int, default 0
            The seed of those draws.

        Returns
        -------
        GoodnessOfFit
            Each test's statistic and p-value, by name.
        """
        with np.errstate(all="ignore"):
            return self.inference.goodness_of_fit(replicates, seed)

    def observations(self) -> "Columns":
        """The fitted rows, or a subsample of a stream, for plots."""
        return self.inference.observations()

    def table(self, truth: Truth | None = None) -> Table:
        """The estimates and their standard errors.

        Parameters
        ----------
        truth : Distribution or dict, optional
            True parameters, to be shown beside the estimates.

        Returns
        -------
        Table
            A `header`, and `rows` with one for each single number.
        """
        estimates = self.params | {name: value for name, (value, _) in self.derived.items()}
        errors = dict(flattened(self.se | {name: se for name, (_, se) in self.derived.items()}))
        rows: list[list[Any]] = [
            [name, value, errors.get(name, "fixed" if self.se else None)]
            for name, value in flattened(estimates)
        ]
        if truth is None:
            return Table(["parameter", "estimate", "se"], rows)
        known = dict(flattened(self._true_values(truth, estimates)))
        compared = []
        for name, estimate, se in rows:
            true = known.get(name)
            compared.append([name, true, estimate, se, None if true is None else estimate - true])
        return Table(["parameter", "true", "estimate", "se", "error"], compared)

    def summary(self, truth: Truth | None = None) -> Page:
        """The fit in words and a table.

        Parameters
        ----------
        truth : Distribution or dict, optional
            True parameters, to be shown beside the estimates.

        Returns
        -------
        str
            Plain text, which a notebook shows as HTML.
        """
        kind = "maximum likelihood" if self.log_prior is None else "MAP"
        kind = kind if self.se or self.n_params == 0 else "non-parametric"
        about = [f"n = {shown(self.n)}", *self.data.phrases()]
        if self.missing:
            about.append(f"{counted(self.missing, 'missing value')} left out")
        title = f"{self.family} fitted to {self.subject} ({kind}): {'; '.join(about)}"
        figures = {
            "log-likelihood": self.loglik,
            "log-posterior": self.log_posterior,
            "AIC": self.aic,
            "BIC": self.bic,
        }
        line = ", ".join(
            f"{name} {value:.3f}"
            for name, value in figures.items()
            if value is not None and not np.isnan(value)
        )
        remarks = [f"On the boundary: {self.boundary}."] if self.boundary else []
        if self.inference.exact_posterior:
            laws = (f"{key} ~ {law!r}" for key, law in self.posterior.items())
            remarks.append(f"The posterior is exact: {', '.join(laws)}.")
        elif self.inference.exact_posterior is not None:
            remarks.append("The posterior has no closed form.")
        return Page.of(title, self.table(truth), line, *remarks, *self.notes)

    def plot(
        self,
        truth: Any = None,
        kind: str = "density",
        path: "PlotPath" = None,
        ax: "PlotAxes" = None,
        *,
        level: float | None = 0.95,
        paper: str | None = None,
        per_year: float | None = None,
    ) -> "Figure":
        """Draw the fit over its data.

        Parameters
        ----------
        truth : Distribution or dict, optional
            A true distribution, or true parameters by name, to draw beside the fit.
        kind : str, default "density"
            For one variable "density", "cdf", "qq", "pp", "diagnostics" (those four), "survival",
            "hazard", "probability" (paper), "return_level" or "tail" (log-log). For each parameter
            "profile", or "posterior" beside the prior. For several variables "density" (contours)
            or "wireframe".
        path : str or path, optional
            A .png, .svg or .pdf file to save the figure in. Without one it belongs to pyplot.
        ax : matplotlib.axes.Axes, optional
            Where to draw: a sequence of them, for a kind with several panels.
        level : float or None, default 0.95
            Of the pointwise confidence band. None draws no band.
        paper : {"weibull", "lognormal", "normal", "gumbel"}, optional
            For "probability". By default, the one on which the fit is straightest.
        per_year : float, optional
            For "return_level": how many of the fitted values occur in a year, which gives the
            periods in years. It is 1 for annual maxima.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import likeliest as lk
        >>> fit = lk.fit(lk.Weibull(2, 100).sample(30, seed=0), "weibull")
        >>> fit.plot(kind="probability").axes[0].get_ylabel()
        'cumulative probability (Weibull paper)'
        """
        from likeliest.fitting.plots.figures import fit_figure

        return fit_figure(self, truth, kind, path, ax, level=level, paper=paper, per_year=per_year)

    def _to_state(self) -> dict[str, Any]:
        """The results without the data, as a file or a pickle keeps them."""
        fields = {name: getattr(self, name) for name in _STORED_FIELDS}
        results = {key: getattr(self.inference, name) for key, name in _STORED_RESULTS.items()}
        return {"results": fields | results}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        """The fit that `_to_state` describes."""
        stored = state["results"]
        fields = {name: stored[name] for name in _STORED_FIELDS if name in stored}
        results = {name: stored[key] for key, name in _STORED_RESULTS.items() if key in stored}
        return cls(**fields, inference=Inference(**results))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_state, (self._to_state(),)

    def __copy__(self) -> Self:
        return dataclasses.replace(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Unlike a pickle, a copy stays in this process, so it can share the data.
        return dataclasses.replace(self, params=copy.deepcopy(self.params, memo))

    def _quantity(
        self,
        param: str | Function | None,
        quantile: ArrayLike | None,
        function: Function | None,
        at: Frame | None,
    ) -> tuple["Fit", Quantity]:
        """The quantity that is asked for, and the fit as it is at the rows that are meant."""
        of = Quantity.checked(param, quantile, function)
        if of.name in self.params and of.name not in self.se:
            raise ValueError(f"{of.name} was not estimated, so it has no interval.")
        if quantile is not None and not hasattr(self.distribution, "quantile"):
            raise ValueError(f"A fit of {self.family} has no quantiles. Give function= instead.")
        return (self, of) if at is None else self._at_rows(at, of)

    @property
    def _typical(self) -> Any:
        """The distribution, at the mean of any covariates."""
        return self.distribution

    def _at_rows(self, at: Frame, of: Quantity) -> tuple["Fit", Quantity]:
        raise ValueError("This fit has no covariates, so leave out at=.")

    def _wald(self, of: Quantity, asked: Confidence) -> Interval:
        return wald_interval(self, of, asked)

    def _sided(self, interval: Interval, of: Quantity, side: Side) -> Interval:
        """The interval, with an end that is unwanted or unbounded at that of the domain."""
        if side != "both" or not (isinstance(interval.low, dict) or np.isfinite(interval).all()):
            interval = interval._within(quantity_domain(self, of), side)
        return interval._with_ends(*map(of.masked, interval))

    def _true_values(self, truth: Truth, estimates: dict[str, Any]) -> dict[str, Any]:
        if isinstance(truth, Mapping):
            for name in truth:
                if name not in estimates:
                    raise unknown("parameter", name, estimates)
            return dict(truth)
        if type(truth) is not type(self.distribution):
            raise ValueError(f"The truth must be a {self.family} too, or parameters by name.")
        if isinstance(truth, Mixture):
            return numbered_params(truth)
        return {name: truth._parameter(name) for name in estimates}

    def _bayes(self) -> Posterior:
        if self.inference.posterior is None:
            raise ValueError(
                "There is no posterior. It needs a prior, and may need one on every parameter. Of "
                "several variables, it needs a conjugate pair."
            )
        return self.inference.posterior


def numbered_params(mixture: Mixture) -> dict[str, Any]:
    """A mixture's parameters as a fit reports them: weight1, mean1, sd1, weight2 and so on."""
    return {
        f"{name}{k + 1}": value
        for k, part in enumerate(mixture.components)
        for name, value in ({"weight": mixture.weights[k]} | part.params).items()
    }


def flattened(params: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    """Every single number in some parameters, with a name such as `cov[0,1]`."""
    for name, value in params.items():
        if isinstance(value, Mapping):
            yield from ((f"{name}[{key}]", float(each)) for key, each in value.items())
        elif np.ndim(value):
            for index, each in np.ndenumerate(value):
                yield f"{name}[{','.join(map(str, index))}]", float(each)
        else:
            yield name, float(value)
