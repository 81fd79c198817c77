"""One local search from a given start, for a batch of groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._numerics.caching import cached
from likeliest._numerics.differences import central_difference
from likeliest._optimize.bfgs import bfgs
from likeliest._optimize.checks import is_identifiable, is_strict_maximum
from likeliest._optimize.newton import inverse_curvature, newton
from likeliest._optimize.problem import Problem, Solution, Trace
from likeliest.distributions.family import Params
from likeliest.fitting.likelihood.objective import Objective
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.search.nonsmooth import end_of_level, level_side, maximize_nonsmooth

Solver = Callable[[Problem, Floats], Solution]

_MOST_WIDENINGS = 60
_MOST_CYCLES = 100  # between the parameters that have kinks and those that have none


class StandardErrors(NamedTuple):
    """By group, in the order of the family's parameters. NaN where there is none."""

    se: Floats
    correlation: Floats

    @classmethod
    def unknown(cls, groups: int, parameters: int) -> "StandardErrors":
        """All NaN."""
        shape = groups, parameters
        return cls(np.full(shape, np.nan), np.full((*shape, parameters), np.nan))


@dataclass(frozen=True, eq=False)
class Estimates:
    """Where the search of each group ended. Most searches are never asked for their errors."""

    params: Params
    value: Floats
    converged: Mask
    boundary: NDArray[Any]  # None, or words
    trace: Trace
    find_errors: Callable[[], StandardErrors]

    @cached
    def errors(self) -> StandardErrors:
        """Standard errors and correlations, which unlike a covariance cannot underflow."""
        with np.errstate(all="ignore"):
            return self.find_errors()

    @cached
    def draws(self) -> dict[int, Any]:
        """The importance samples of the groups that were last asked for theirs."""
        return {}

    def pick(self, index: Any) -> "Estimates":
        """The estimates of some of the groups."""
        return Estimates(
            pick(self.params, index),
            self.value[index],
            self.converged[index],
            self.boundary[index],
            self.trace,
            lambda: StandardErrors(*(each[index] for each in self.errors)),
        )

    def replaced(self, places: Integers, other: "Estimates", wanted: Mask) -> "Estimates":
        """These, with `other[j]` at `places[j]` wherever `wanted[j]`."""

        def merged(ours: NDArray[Any], theirs: NDArray[Any]) -> NDArray[Any]:
            both = ours.copy()
            both[places[wanted]] = theirs[wanted]
            return both

        if not wanted.any():
            return self
        return Estimates(
            {name: merged(values, other.params[name]) for name, values in self.params.items()},
            merged(self.value, other.value),
            merged(self.converged, other.converged),
            merged(self.boundary, other.boundary),
            other.trace if places[0] == 0 and wanted[0] else self.trace,
            lambda: StandardErrors(*map(merged, self.errors, other.errors)),
        )

    def improved(self, places: Integers, other: "Estimates") -> "Estimates":
        """The better of two searches: a checked maximum beats none, and then the higher wins."""
        ours, checked = self.value[places], self.converged[places]
        higher = other.value > np.where(checked, ours + 1e-11 * np.abs(ours), ours)
        better = np.where(checked == other.converged, higher, other.converged)
        return self.replaced(places, other, better)


def pick(params: Params, index: Any) -> Params:
    """The parameters of some of the groups."""
    return {name: values[index] for name, values in params.items()}


def local_maximize(
    objective: Objective,
    batch_indices: Integers,
    start: Params,
    free: Sequence[str],
    solver: Solver = newton,
) -> Estimates:
    """Maximize over the `free` parameters. A start that rules out some data is widened first."""
    found = _local_maximize(objective, batch_indices, start, free, solver)
    if found.converged.all():
        return found
    stuck = np.flatnonzero(found.value == -np.inf)
    if not len(stuck):
        return found
    wider = _widened(objective, batch_indices[stuck], pick(start, stuck), free)
    if wider is None:
        return found
    return found.improved(
        stuck, _local_maximize(objective, batch_indices[stuck], wider, free, solver)
    )


def maximize_smooth(
    objective: Objective,
    batch_indices: Integers,
    start: Params,
    free: Sequence[str],
    solver: Solver,
) -> Estimates:
    """Maximize over parameters in which the objective has two derivatives."""
    family = objective.family
    transform = _transform_at(objective, start, free)
    problem = objective.problem(transform, batch_indices)
    found = solver(problem, np.zeros(transform.low.shape))
    converged = found.converged if family.takes_jets else is_strict_maximum(problem, found)
    converged = is_identifiable(problem, found, converged, family.takes_jets)
    params = transform.to_params(found.point)
    boundary = np.empty(len(batch_indices), object)
    for name, spec in zip(free, transform.specs, strict=True):
        if spec.domain.high == 1:  # a probability that has been rounded to 1 has not converged
            converged = converged & (params[name] < 1 - 1e-13)
    for batch_index, i in zip(*found.active_bounds.nonzero(), strict=True):
        at = params[free[i]][batch_index]
        _name_boundary(
            boundary, batch_index, _boundary_words(free[i], at, transform.specs[i].limit)
        )

    def errors() -> StandardErrors:
        jacobian = np.where(found.active_bounds[:, :, None], 0, transform.slopes(found.point))
        return errors_of(objective, free, jacobian, found.covariance)

    return Estimates(params, found.value, converged, boundary, found.trace, errors)


def warm_start_bfgs(
    objective: Objective,
    batch_indices: Integers,
    start: Params,
    evaluations: int,
    free: Sequence[str],
    gain: float = 1e-11,
) -> Params:
    """A better start, by gradient steps that need no Hessian."""
    transform = _transform_at(objective, start, free)
    problem = objective.problem(transform, batch_indices)
    origin = np.zeros(transform.low.shape)
    point, _ = bfgs(problem, origin, evaluations, gain)
    return transform.to_params(point)


def _widened(
    objective: Objective, batch_indices: Integers, params: Params, free: Sequence[str]
) -> Params | None:
    """Widen each start until its data are possible. None if no free parameter makes room."""
    infeasible = np.ones(len(batch_indices), bool)
    for _ in range(_MOST_WIDENINGS):
        wider = objective.family._unchecked(params)._feasible_start()
        names = [name for name in free if name in wider]
        if not names:
            return None
        params = params | {name: np.where(infeasible, wider[name], params[name]) for name in names}
        infeasible = ~np.isfinite(objective.value(params, batch_indices))
        if not infeasible.any():
            break
    return params


def _name_boundary(boundary: NDArray[Any], batch_index: int, words: str) -> None:
    boundary[batch_index] = f"{boundary[batch_index]}; {words}" if boundary[batch_index] else words


def _boundary_words(name: str, at: float, limit: str | None) -> str:
    place = "-> infinity" if at == np.inf else f"= {at:.10g}"
    edge = limit if limit and at in (0, np.inf) else "the edge of its allowed range"
    return f"{name} {place} ({edge})"


def _transform_at(objective: Objective, start: Params, free: Sequence[str]) -> ParameterTransform:
    for name in objective.bounds.keys() & set(free):
        start = start | {name: np.clip(start[name], *objective.bounds[name])}
    return ParameterTransform(objective.family, start, free, objective.bounds)


def _local_maximize(
    objective: Objective,
    batch_indices: Integers,
    start: Params,
    free: Sequence[str],
    solver: Solver,
) -> Estimates:
    nonsmooth = [name for name in objective.nonsmooth if name in free]
    smooth = [name for name in free if name not in nonsmooth]
    specs = objective.family.parameters()
    if nonsmooth and all(specs[name].kind != "end" for name in nonsmooth) and not objective.plain:
        # Many small kinks make the likelihood nearly smooth, so warm-start with BFGS.
        start = warm_start_bfgs(objective, batch_indices, start, evaluations=14, free=free)
    found = maximize_smooth(objective, batch_indices, start, smooth, solver)
    return (
        _maximize_with_kinks(objective, batch_indices, found, free, solver) if nonsmooth else found
    )


def _maximize_with_kinks(
    objective: Objective,
    batch_indices: Integers,
    found: Estimates,
    free: Sequence[str],
    solver: Solver,
) -> Estimates:
    """Move the nonsmooth parameters one by one, then the smooth ones together, until none moves.

    The kinks lie along the axes, so a point that no single parameter can improve is a maximum.
    """
    nonsmooth = [name for name in objective.nonsmooth if name in free]
    smooth = [name for name in free if name not in nonsmooth]
    active = np.flatnonzero(found.value > -np.inf)
    for cycle in range(_MOST_CYCLES):
        if not len(active):
            break
        params = pick(found.params, active)
        jointly = cycle > 1  # between kinks, a joint step saves many cycles
        if jointly:
            params = maximize_smooth(
                objective, batch_indices[active], params, free, _few_steps
            ).params
        moved = np.zeros(len(active), bool)
        for name in nonsmooth:
            params[name], shifted = maximize_nonsmooth(
                objective, batch_indices[active], params, name
            )
            moved |= shifted
        changed = moved | jointly
        if changed.any():
            places = active[changed]
            again = maximize_smooth(
                objective, batch_indices[places], pick(params, changed), smooth, solver
            )
            found = found.replaced(places, again, np.ones(len(places), bool))
        active = active[moved & (found.value[active] > -np.inf)]
    found.converged[active] = False
    return found


def known_maximum(objective: Objective, params: Params) -> Estimates:
    """Parameters that meet the exact condition for a maximum, as a search would give them."""
    batch_indices = np.arange(len(objective.weight))
    smooth = [name for name in objective.free if name not in objective.nonsmooth]

    def measured() -> Estimates:
        return maximize_smooth(objective, batch_indices, params, smooth, _no_steps)

    if not objective.family._has_sufficient_statistics() and not objective.nonsmooth:
        return measured()
    # The errors will need no pass over the data, so they can wait until they are asked for.
    value = objective.value(params, batch_indices)
    inside = np.empty(len(batch_indices), object)
    trace = Trace("closed_form", value[:1])
    found = Estimates(params, value, np.isfinite(value), inside, trace, lambda: measured().errors)
    return with_nonsmooth_errors(objective, found)


def with_nonsmooth_errors(objective: Objective, found: Estimates) -> Estimates:
    """The same estimates, with errors also for parameters that have kinks and so no Hessian."""
    if not objective.nonsmooth:
        return found
    return replace(found, find_errors=partial(_nonsmooth_errors, objective, found))


def with_level_stretches(objective: Objective, found: Estimates) -> Estimates:
    """No Hessian shows that a parameter with kinks has no effect, as behind a truncation limit.

    An end of the support is then put on that limit, as a boundary. A kink has no estimate.
    """
    for name in () if objective.plain else objective.nonsmooth:
        some = np.flatnonzero(found.converged)
        if not len(some):
            break
        side = level_side(objective, some, pick(found.params, some), name)
        some, side = some[side != 0], side[side != 0]
        if objective.family.parameters()[name].kind != "end":
            found.converged[some] = False
        elif len(some):
            ends = end_of_level(objective, some, pick(found.params, some), name, side)
            found.params[name][some] = ends
            for batch_index, end, lower in zip(some, ends, side < 0, strict=True):
                beyond = "lower" if lower else "higher"
                _name_boundary(
                    found.boundary, batch_index, f"{name} = {end:.10g} (any {beyond} fits as well)"
                )
    return found


def _nonsmooth_errors(objective: Objective, found: Estimates) -> StandardErrors:
    if objective.plain and objective.prior is None:
        return _irregular_errors(objective, found)
    specs = objective.family.parameters()
    if any(specs[name].kind == "end" for name in objective.free):
        return found.errors
    return _smoothed_errors(objective, found.params)


def _irregular_errors(objective: Objective, found: Estimates) -> StandardErrors:
    """The family's own formulas where it has them, and the Hessian's for other smooth ones."""
    names, free = list(objective.family.parameters()), set(objective.free)
    known = objective.family._unchecked(found.params)._irregular_se(objective.weight)
    if known.keys() >= free:
        se, correlation = StandardErrors.unknown(len(found.value), len(names))
    else:
        se, correlation = found.errors.se.copy(), found.errors.correlation
    for name in {*objective.nonsmooth, *(known.keys() & free)}:
        se[:, names.index(name)] = known.get(name, np.nan)
    return StandardErrors(se, correlation)


def _smoothed_errors(objective: Objective, params: Params) -> StandardErrors:
    """Many small kinks add up to a curvature, which a wide difference of the score measures."""
    free, weight = objective.free, objective.weight
    batch_indices = np.arange(len(weight))
    transform = ParameterTransform(objective.family, params, free, {})
    derivatives = objective.problem(transform, batch_indices).value_grad_hess
    origin = np.zeros(transform.low.shape)
    hessian = derivatives(origin, batch_indices).hessian

    def score(i: int, step: Floats) -> Floats:
        return derivatives(np.outer(step, np.eye(len(free))[i]), batch_indices).gradient[:, i]

    for i in map(free.index, objective.nonsmooth):
        hessian[:, i, i] = central_difference(partial(score, i), weight**-0.25)
    covariance, concave = inverse_curvature(np.nan_to_num(hessian), np.zeros(origin.shape, bool))
    covariance[~concave] = np.nan
    return errors_of(objective, free, transform.slopes(origin), covariance)


def _no_steps(problem: Problem, start: Floats) -> Solution:
    checked = newton(problem, start, evaluations=0)
    return replace(checked, point=start, trace=Trace("closed_form", checked.value[:1]))


def _few_steps(problem: Problem, start: Floats) -> Solution:
    return newton(problem, start, evaluations=12)


def errors_of(
    objective: Objective, free: Sequence[str], jacobian: Floats, covariance: Floats
) -> StandardErrors:
    """The parameters' errors, by the delta method from a covariance of coordinates."""
    sizes = np.abs(jacobian).max(axis=2, initial=0)
    directions = jacobian / np.maximum(sizes, 5e-324)[:, :, None]
    scaled = directions @ covariance @ directions.mT
    roots = np.sqrt(scaled.diagonal(0, 1, 2))
    roots = np.where(roots > 0, roots, np.nan)
    se = sizes * roots
    correlation = scaled / (roots[:, :, None] * roots[:, None, :])
    names = list(objective.family.parameters())
    if len(free) == len(names):
        return StandardErrors(se, correlation)
    places = np.array([names.index(name) for name in free], dtype=np.intp)
    all_se, all_correlation = StandardErrors.unknown(len(se), len(names))
    all_se[:, places] = se
    all_correlation[:, places[:, None], places] = correlation
    return StandardErrors(all_se, all_correlation)
