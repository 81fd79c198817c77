"""What every fit returns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from likeliest.distributions.mixture import Mixture
from likeliest.errors import unknown
from likeliest.estimation.priors import Posterior
from likeliest.inference.quantity import Quantity
from likeliest.numerics.arrays import Floats, Real
from likeliest.solvers.problem import Trace
from likeliest.wording import Page, Summarised, Table, counted, shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from likeliest.inference.goodness import GoodnessOfFit
    from likeliest.samples.observations import Columns

INTERVAL_METHODS = ("profile", "wald", "bootstrap")


class Fit(Summarised):
    """A checked maximum of a likelihood, or of a posterior, or a named boundary."""

    family: str
    distribution: Any
    params: dict[str, Any]
    se: dict[str, Any]  # from the observed information; fixed parameters have none
    loglik: float  # with all constants, and without the prior
    n: float
    free: float  # how many parameters were estimated
    missing: int = 0
    boundary: str | None = None
    method: str = "closed_form"
    log_prior: float | None = None
    trace: Trace | None = None
    notes: tuple[str, ...] = ()
    bayes: Posterior | None = None
    subject: str = "the data"
    # Of the single numbers in `se`, in order, or None where that is not kept.
    correlation: Floats | None = None
    # Parameters that follow from the others, such as Rayleigh's theta: (estimate, se).
    derived: Mapping[str, tuple[float, float]] = {}
    irregular: tuple[str, ...] = ()  # ends of the support, for which the usual theory fails

    @property
    def aic(self) -> float:
        """Akaike's criterion: 2 k - 2 loglik."""
        return 2 * self.free - 2 * self.loglik

    @property
    def aicc(self) -> float:
        """AIC corrected for small samples. It is infinite unless n > k + 1."""
        room = self.n - self.free - 1
        return self.aic + (2 * self.free * (self.free + 1) / room if room > 0 else np.inf)

    @property
    def bic(self) -> float:
        """The Bayesian criterion: k log n - 2 loglik."""
        return float(self.free * np.log(self.n) - 2 * self.loglik)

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
    def posterior(self) -> Any:
        """The posterior, in the form that `prior=` takes. See `exact_posterior`."""
        return self._bayes().densities

    @property
    def exact_posterior(self) -> bool:
        """True for a conjugate pair; False if `posterior` is the Laplace approximation."""
        return self._bayes().exact

    @property
    def log_evidence(self) -> float:
        """The log probability of the data under the prior: exact, or by Laplace's method."""
        if (evidence := self._bayes().log_evidence) is None:
            raise ValueError("The evidence needs a prior on every parameter that is estimated.")
        return evidence

    @property
    def predictive(self) -> Any:
        """The distribution of the next observation, with the parameters integrated out."""
        if (predictive := self._bayes().predictive) is None:
            raise ValueError("Only a conjugate pair has an exact predictive; use `distribution`.")
        return predictive

    def interval(
        self,
        param: str | Callable[[Any], float] | None = None,
        *,
        quantile: float | None = None,
        function: Callable[[Any], float] | None = None,
        level: float = 0.95,
        method: str | None = None,
        replicates: int = 1999,
        seed: int = 0,
    ) -> tuple[Real, Real]:
        """A confidence interval for a parameter, a quantile or a function of the distribution.

        `method` is "profile" (the default wherever there is one), "wald" or "bootstrap".
        """
        if callable(param):
            param, function = None, param
        if sum(each is not None for each in (param, quantile, function)) != 1:
            raise ValueError("Ask for one of: a parameter's name, quantile=, or function=.")
        for what, value in (("level", level), ("quantile", quantile)):
            if value is not None and (np.ndim(value) or not 0 < value < 1):
                raise ValueError(f"The {what} must be one number between 0 and 1, not {value}.")
        if method not in (None, *INTERVAL_METHODS):
            raise unknown("interval method", method, INTERVAL_METHODS)
        if param in self.params and param not in self.se:
            raise ValueError(f"{param} was not estimated, so it has no interval.")
        of = Quantity(param, quantile, function)
        with np.errstate(all="ignore"):
            return self._interval(of, level, method, replicates, seed)

    def goodness_of_fit(self, replicates: int = 499, seed: int = 0) -> "GoodnessOfFit":
        """Tests of the fit, with p-values that allow for the estimated parameters."""
        raise self._needs_data("Goodness of fit")

    def observations(self) -> "Columns":
        """The fitted rows, or a subsample of a stream, for plots."""
        raise self._needs_data("A plot over the data")

    def table(self, truth: Any = None) -> Table:
        """The estimates and their errors, beside the true values if those are given."""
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

    def summary(self, truth: Any = None) -> Page:
        """The fit in words and a table. `truth` is a distribution, or parameters by name."""
        kind = "maximum likelihood" if self.log_prior is None else "MAP"
        kind = kind if self.se or self.free == 0 else "non-parametric"
        left_out = f"; {counted(self.missing, 'missing value')} left out" if self.missing else ""
        title = f"{self.family} fitted to {self.subject} ({kind}): n = {shown(self.n)}{left_out}"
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
        if self.bayes is not None:
            how = "exact" if self.bayes.exact else "a Laplace approximation"
            remarks.append(f"The posterior is {how}.")
        return Page.of(title, self.table(truth), line, *remarks, *self.notes)

    def plot(self, truth: Any = None, kind: str = "density", path: Any = None) -> "Figure":
        """The fit over its data, and beside a true distribution. It is saved to `path` if given.

        `kind` is "density", "cdf", "qq", "pp", "diagnostics" (those four) or "profile"; and for
        two dimensions, "density" (contours) or "wireframe".
        """
        from likeliest.report.fits import fit_figure

        return fit_figure(self, truth, kind, path)

    def record(self) -> "Record":
        """The results alone, as a file or a pickle keeps them."""
        return Record({name: getattr(self, name) for name in Fit.__annotations__})

    def __reduce__(self) -> tuple[Any, ...]:
        return Record, (self.record().results,)

    def _interval(
        self, of: Quantity, level: float, method: str | None, replicates: int, seed: int
    ) -> tuple[Real, Real]:
        if method not in (None, "wald") or of.name is None:
            raise self._needs_data("This interval")
        known: dict[str, Any] = {name: (self.params[name], se) for name, se in self.se.items()}
        known.update(self.derived)
        if of.name not in known:
            raise unknown("parameter", of.name, known)
        if of.name in self.irregular:
            raise ValueError(
                f"{of.name} is an end of the support, and has a profile interval only."
            )
        estimate, se = known[of.name]
        if isinstance(estimate, dict):
            ends = {key: wald(estimate[key], se[key], level) for key in estimate}
            lows = {key: low for key, (low, _) in ends.items()}
            highs = {key: high for key, (_, high) in ends.items()}
            return lows, highs
        return wald(estimate, se, level)

    def _true_values(self, truth: Any, estimates: dict[str, Any]) -> dict[str, Any]:
        if isinstance(truth, Mapping):
            for name in truth:
                if name not in estimates:
                    raise unknown("parameter", name, estimates)
            return dict(truth)
        if type(truth) is not type(self.distribution):
            raise ValueError(f"The truth must be a {self.family} too, or parameters by name.")
        if isinstance(truth, Mixture):
            return numbered_params(truth)
        return {name: getattr(truth, name) for name in estimates}

    def _bayes(self) -> Posterior:
        if self.bayes is None:
            raise ValueError(
                "There is no posterior: it needs a prior, and no boundary or free end."
            )
        return self.bayes

    def _needs_data(self, what: str) -> ValueError:
        return ValueError(
            f"{what} needs a fit of one numeric variable that still has its data, and this "
            f"{self.family} fit is not one. Wald intervals for parameters are available."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Record(Fit):
    """A fit's results without its data, as a file keeps them."""

    results: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        known = {name: self.results[name] for name in Fit.__annotations__ if name in self.results}
        vars(self).update(known)


def wald(estimate: Real, se: Real, level: float) -> tuple[Real, Real]:
    """The estimate, less and plus a normal quantile times its standard error."""
    if np.all(np.isnan(se)):
        raise ValueError("There is no standard error on a boundary. Use a profile interval.")
    half = special.ndtri(0.5 + level / 2) * se
    return estimate - half, estimate + half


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
