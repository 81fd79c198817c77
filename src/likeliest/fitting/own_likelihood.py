"""`maximize`: the solvers, checks and intervals of `fit`, for a user's own log-likelihood."""

import inspect
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.differences import numerical_derivatives
from likeliest._optimize.by_values import ascend
from likeliest._optimize.problem import Derivatives, Problem
from likeliest._optimize.whitening import is_smooth, whitened_peak
from likeliest._progress import progress
from likeliest.distributions.base import Distribution
from likeliest.distributions.family import Family, Parameter, Params
from likeliest.errors import FitError, unknown
from likeliest.fitting.family_fit import family_fit
from likeliest.fitting.likelihood.objective import Distributions, Objective
from likeliest.fitting.likelihood.priors import Prior
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.options import checked_values
from likeliest.fitting.result import Fit
from likeliest.fitting.search.diagnosis import where_it_went
from likeliest.fitting.search.local import Estimates, StandardErrors, errors_of, local_maximize
from likeliest.fitting.search.multistart import check_method, retry, solver_for

_REMEMBERED = 1000  # values of the user's function


def maximize(
    loglik: Callable[..., ArrayLike],
    start: Mapping[str, float],
    *,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    prior: Mapping[str, Distribution] | Mapping[str | tuple[str, ...], Distribution] | None = None,
    method: str = "auto",
    seed: int = 0,
    n: float = np.nan,
) -> Fit:
    """Maximize a log-likelihood of your own, with the checks, errors and intervals of `fit`.

    Parameters
    ----------
    loglik : callable
        Takes the parameters as keywords, or as one dict. It returns the log-likelihood, or an
        array of terms to add.
    start : mapping of str to float
        Every parameter, at a value where the log-likelihood is finite.
    bounds : mapping of str to (low, high), optional
        Limits by parameter, ends included. None leaves an end open.
    prior : mapping of str to distribution, optional
        Priors by parameter. The estimate is then the posterior's mode.
    method : {"auto", "newton", "gradient", "annealing"}, default "auto"
        "annealing" searches globally. The others ascend from `start`.
    seed : int, default 0
        The seed of annealing.
    n : float, optional
        The number of observations, which only BIC needs.

    Returns
    -------
    Fit
        The estimates, with standard errors from a numerical Hessian. It has no `distribution`.

    Raises
    ------
    FitError
        If no maximum is found. The message says where the search ended.

    Examples
    --------
    >>> import numpy as np
    >>> fit = maximize(lambda rate: 6 * np.log(rate) - 3 * rate, {"rate": 1.0})
    >>> round(fit.params["rate"], 6), round(fit.se["rate"], 4)
    (2.0, 0.8165)
    """
    check_method(method, ["newton", "gradient", "annealing"], "a likelihood of your own")
    if not isinstance(start, Mapping) or not start:
        raise ValueError(
            "Give start as {parameter: value}, with every parameter of the likelihood."
        )
    family = _parameters_only(tuple(start))
    given = checked_values(family, start, "start")
    limits = _checked_bounds(bounds or {}, given)
    function = _taking_a_dict(loglik, start)
    checked = Prior.checked(prior, family, list(start))
    objective = _Own(family=family, fixed={}, prior=checked, limits=limits, function=function)
    with np.errstate(all="ignore"):
        first = objective.total(given)  # the user's own errors surface here
        if not np.isfinite(first):
            raise FitError(f"The log-likelihood is {first} at the start. Start where it is finite.")
        fit = family_fit(objective, _search(objective, given, method, seed), 0, "its data")
    fit.n = n
    return fit


def _checked_bounds(
    bounds: Mapping[str, tuple[float | None, float | None]], start: Params
) -> dict[str, tuple[float, float]]:
    limits = {}
    for name, (low, high) in bounds.items():
        if name not in start:
            raise unknown("parameter", name, start)
        least = -np.inf if low is None else low
        most = np.inf if high is None else high
        if not least <= start[name] <= most or (low is not None and low == high):
            raise ValueError(
                f"The start of {name}, {start[name]:g}, must lie within bounds ({low}, {high}) "
                "that differ."
            )
        limits[name] = least, most
    return limits


def _taking_a_dict(loglik: Callable[..., Any], names: Container[str]) -> Callable[[Params], Any]:
    """A function of one argument that is no parameter's name takes a dict already."""
    arguments = list(inspect.signature(loglik).parameters.values())
    if len(arguments) == 1:
        only = arguments[0]
        if only.name not in names and only.kind is not only.VAR_KEYWORD:
            return loglik
    return lambda params: loglik(**params)


@progress("Fitting")
def _search(objective: "_Own", start: Params, method: str, seed: int) -> Estimates:
    batch_indices = np.arange(1)
    origin = {name: np.array([value]) for name, value in start.items()}
    transform = ParameterTransform(objective.family, origin, objective.free, objective.bounds)
    span = transform.high - transform.low
    solver = solver_for(method, np.where(np.isfinite(span), span, 30.0), seed)
    if method == "auto":  # a Hessian by differences costs many calls, so it waits for the end
        first, units = np.array([start[name] for name in objective.free]), transform.units[0]
        point = ascend(
            lambda steps: objective.at(first + steps * units), transform.low[0], transform.high[0]
        )
        origin = transform.to_params(point[None])
    found = local_maximize(objective, batch_indices, origin, objective.free, solver)
    local_solver = solver_for("newton" if method == "annealing" else method, 0, seed)
    for _ in range(2):
        found = retry(objective, batch_indices, found, local_solver)
    far = any(abs(found.params[name]) > 4 * np.maximum(abs(origin[name]), 1) for name in start)
    if far and found.converged[0]:
        # The differences were sized for the start, and are too short for exact errors here.
        again = local_maximize(objective, batch_indices, found.params, objective.free)
        found = found.replaced(batch_indices, replace(again, trace=found.trace), again.converged)
    found = _finish_without_derivatives(objective, found)
    if not found.converged[0]:
        reason = where_it_went(objective, found.params, 0)
        raise FitError(f"Cannot maximize the likelihood: {reason}")
    return found


def _finish_without_derivatives(objective: "_Own", found: Estimates) -> Estimates:
    """Finish from values alone, where the search failed or its Hessian is that of one kink."""
    names = objective.free
    low, high = np.array([objective.bounds.get(name, (-np.inf, np.inf)) for name in names]).T
    end = np.array([found.params[name][0] for name in names])
    inside = np.flatnonzero((end > low) & (end < high))
    if not len(inside) or (not found.converged[0] and len(inside) < len(names)):
        return found

    def full(point: Floats) -> Floats:
        values = end.copy()
        values[inside] = point
        return values

    def function(point: Floats) -> float:
        if ((values := full(point)) < low).any() or (values > high).any():
            return -np.inf
        return float(np.fmax(objective.at(values), -np.inf))

    if found.converged[0]:
        se, correlation = found.errors.se[0, inside], found.errors.correlation[0]
        roots, vectors = np.linalg.eigh(np.nan_to_num(correlation[np.ix_(inside, inside)]))
        if is_smooth(function, end[inside], found.value[0], se[:, None] * vectors * np.sqrt(roots)):
            return found
    if (peak := whitened_peak(function, end[inside])) is None:
        return replace(found, find_errors=partial(StandardErrors.unknown, 1, len(names)))
    free = [names[i] for i in inside]
    errors = partial(errors_of, objective, free, peak.axes[None], np.eye(len(free))[None])
    value, converged = np.array([peak.value]), np.ones(1, bool)
    params = dict(zip(names, full(peak.point)[:, None], strict=True))
    return Estimates(params, value, converged, found.boundary, found.trace, errors)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Own(Objective):
    function: Callable[[dict[str, Any]], Any]
    _seen: dict[tuple[float, ...], float] = field(default_factory=dict)

    @property
    def weight(self) -> Floats:
        return np.ones(1)

    def total(self, params: Params) -> float:
        """The user's function, which may be slow, and so is not asked what it has just said."""
        if (key := tuple(params.values())) not in self._seen:
            if len(self._seen) > _REMEMBERED:
                self._seen.clear()
            self._seen[key] = float(np.add.reduce(self.function(params), axis=None))
        return self._seen[key]

    def likelihood(
        self, distributions: Distributions, batch_indices: Integers, size: int
    ) -> Floats:
        return np.array([[self._at(distributions(i).params)] for i in range(len(batch_indices))])

    def problem(self, transform: ParameterTransform, batch_indices: Integers) -> Problem:
        """The same with less work per call, as the coordinates are linear in the parameters."""
        general = super().problem(transform, batch_indices)
        origin = np.column_stack([transform.origin[name] for name in self.free])
        moves = transform.units[:, :, None] * (np.reshape(transform.free, (-1, 1)) == self.free)

        def values(points: Floats, which: Integers) -> Floats:
            rows = origin[which] + np.vecmat(points, moves[which])
            return np.array([self.at(row) for row in rows])

        def derivatives(points: Floats, which: Integers) -> Derivatives:
            bounds = general.low[which], general.high[which]
            return Derivatives(
                *numerical_derivatives(partial(values, which=which), points, *bounds)
            )

        return replace(general, values=values, value_grad_hess=derivatives)

    def at(self, params: Floats) -> float:
        """The objective at one value of each parameter, in order."""
        named = dict(zip(self.free, params, strict=True))
        if self.prior is None:
            return self._at(named)
        return self._at(named) + float(self.prior.log_density(self.family._unchecked(named)))

    def _at(self, params: Params) -> float:
        try:
            return self.total(params)
        except (ValueError, ArithmeticError):  # such as math.log of a negative trial value
            return -np.inf


class _Parameters(Family):
    """Named numbers with no distribution behind them."""

    def log_density(self, x: Real) -> Real:
        raise NotImplementedError

    @property
    def params(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self.parameters()}

    def _public_distribution(self) -> None:
        return None


@lru_cache(maxsize=64)
def _parameters_only(names: tuple[str, ...]) -> type[Family]:
    # Not dataclass fields, since a user's names may be any text, or shadow those of a family.
    specs = dict.fromkeys(names, Parameter())
    settings = {"name": "your likelihood", "parameters": staticmethod(lambda: specs)}
    return type("Parameters", (_Parameters,), settings)
