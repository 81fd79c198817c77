"""One local search from a given start, for a batch of targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likeliest.distributions.family import Params
from likeliest.estimation.chart import Chart
from likeliest.estimation.corners import best_corner
from likeliest.estimation.objective import Objective
from likeliest.numerics.arrays import Floats, Integers, Mask
from likeliest.numerics.caching import cached
from likeliest.solvers.checks import falls_away, stands_alone
from likeliest.solvers.gradient import approach
from likeliest.solvers.newton import inverse_curvature, newton
from likeliest.solvers.numerical import with_quick_gradients
from likeliest.solvers.problem import Landscape, Solution, Trace

Solver = Callable[[Landscape, Floats], Solution]


class Errors(NamedTuple):
    """By target, in the order of the family's parameters. NaN where there is none."""

    se: Floats
    correlation: Floats

    @classmethod
    def unknown(cls, targets: int, parameters: int) -> "Errors":
        """All NaN."""
        shape = targets, parameters
        return cls(np.full(shape, np.nan), np.full((*shape, parameters), np.nan))


@dataclass(frozen=True, eq=False)
class Estimates:
    """Where the search of each target ended. Most searches are never asked for their errors."""

    params: Params
    value: Floats
    converged: Mask
    boundary: NDArray[Any]  # None, or words
    trace: Trace
    find_errors: Callable[[], Errors]

    @cached
    def errors(self) -> Errors:
        """Standard errors and correlations, which unlike a covariance cannot underflow."""
        with np.errstate(all="ignore"):
            return self.find_errors()

    def pick(self, index: Any) -> "Estimates":
        """The estimates of some of the targets."""
        return Estimates(
            pick(self.params, index),
            self.value[index],
            self.converged[index],
            self.boundary[index],
            self.trace,
            lambda: Errors(*(each[index] for each in self.errors)),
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
            lambda: Errors(*map(merged, self.errors, other.errors)),
        )

    def improved(self, places: Integers, other: "Estimates") -> "Estimates":
        """The better of two searches: a checked maximum beats none, and then the higher wins."""
        ours, checked = self.value[places], self.converged[places]
        higher = other.value > np.where(checked, ours + 1e-11 * np.abs(ours), ours)
        return self.replaced(
            places, other, np.where(checked == other.converged, higher, other.converged)
        )


def pick(params: Params, index: Any) -> Params:
    """The parameters of some of the targets."""
    return {name: values[index] for name, values in params.items()}


def climb(
    objective: Objective,
    targets: Integers,
    start: Params,
    free: Sequence[str],
    solver: Solver = newton,
) -> Estimates:
    """Maximise over the `free` parameters. A start that rules out some data is widened first."""
    found = _climb(objective, targets, start, free, solver)
    if found.converged.all() or not len(stuck := np.flatnonzero(found.value == -np.inf)):
        return found
    params = pick(start, stuck)
    for attempt in range(60):
        if attempt:
            cramped = ~np.isfinite(objective.value(params, targets[stuck]))
            if not cramped.any():
                break
        changes = objective.family.unchecked(params).widened()
        changes = {name: changes[name] for name in free if name in changes}
        if not changes:
            return found
        params |= {
            name: np.where(cramped, new, params[name]) if attempt else new
            for name, new in changes.items()
        }
    return found.improved(stuck, _climb(objective, targets[stuck], params, free, solver))


def smooth_climb(
    objective: Objective, targets: Integers, start: Params, free: Sequence[str], solver: Solver
) -> Estimates:
    """Maximise over parameters in which the objective has two derivatives."""
    family = objective.family
    chart = _chart_at(objective, start, free)
    landscape = objective.landscape(chart, targets)
    found = solver(landscape, np.zeros(chart.low.shape))
    converged = found.converged if family.takes_jets else falls_away(landscape, found)
    converged = stands_alone(landscape, found, converged, family.takes_jets)
    params = chart.arrive(found.point)
    boundary = np.empty(len(targets), object)
    for name, spec in zip(free, chart.specs, strict=True):
        if spec.domain.high == 1:  # a probability that has been rounded to 1 has not converged
            converged = converged & (params[name] < 1 - 1e-13)
    for target, i in zip(*found.held.nonzero(), strict=True):
        at = params[free[i]][target]
        limit = chart.specs[i].limit
        edge = limit if limit and at in (0, np.inf) else "the edge of its allowed range"
        words = f"{free[i]} {'-> infinity' if at == np.inf else f'= {at:.10g}'} ({edge})"
        boundary[target] = f"{boundary[target]}; {words}" if boundary[target] else words

    def errors() -> Errors:
        slopes = np.where(found.held[:, :, None], 0, chart.slopes(found.point))
        return _errors(objective, free, slopes, found.covariance)

    return Estimates(params, found.value, converged, boundary, found.trace, errors)


def approached(
    objective: Objective, targets: Integers, start: Params, evaluations: int, free: Sequence[str]
) -> Params:
    """A better start, by gradient steps that need no Hessian."""
    chart = _chart_at(objective, start, free)
    landscape = objective.landscape(chart, targets)
    if not objective.family.takes_jets:
        landscape = with_quick_gradients(landscape, np.zeros(chart.low.shape))
    return chart.arrive(approach(landscape, np.zeros(chart.low.shape), evaluations, gain=1e-11)[0])


def _chart_at(objective: Objective, start: Params, free: Sequence[str]) -> Chart:
    for name in objective.bounds.keys() & set(free):
        start = start | {name: np.clip(start[name], *objective.bounds[name])}
    return Chart(objective.family, start, free, objective.bounds)


def _climb(
    objective: Objective, targets: Integers, start: Params, free: Sequence[str], solver: Solver
) -> Estimates:
    rough = [name for name in objective.rough if name in free]
    smooth = [name for name in free if name not in rough]
    specs = objective.family.parameters()
    if rough and all(specs[name].kind != "end" for name in rough) and not objective.plain:
        # Seen from afar, many small corners are a curve, which the gradients alone reveal.
        start = approached(objective, targets, start, evaluations=14, free=free)
    found = smooth_climb(objective, targets, start, smooth, solver)
    if not rough:
        return found
    # The corners lie along the axes, so a point that no single parameter can improve is a maximum.
    active = np.flatnonzero(found.value > -np.inf)
    for cycle in range(100):
        if not len(active):
            break
        params = pick(found.params, active)
        moved = np.zeros(len(active), bool)
        if cycle > 1:  # between corners, a joint step saves many cycles
            joint = smooth_climb(objective, targets[active], params, free, _few_steps)
            params = joint.params
        for name in rough:
            params[name], shifted = best_corner(objective, targets[active], params, name)
            moved |= shifted
        changed = moved | (cycle > 1)
        if changed.any():
            again = smooth_climb(
                objective, targets[active[changed]], pick(params, changed), smooth, solver
            )
            found = found.replaced(active[changed], again, np.ones(changed.sum(), bool))
        active = active[moved & (found.value[active] > -np.inf)]
    found.converged[active] = False
    return found


def known_maximum(objective: Objective, params: Params) -> Estimates:
    """Parameters that meet the exact condition for a maximum, as a search would give them."""
    targets = np.arange(len(objective.weight))
    smooth = [name for name in objective.free if name not in objective.rough]

    def measured() -> Estimates:
        return smooth_climb(objective, targets, params, smooth, _no_steps)

    if objective.family.has_summary() or objective.rough:
        # The errors will need no pass over the data, so they can wait until they are asked for.
        value = objective.value(params, targets)
        inside = np.empty(len(targets), object)
        trace = Trace("closed_form", value[:1])
        found = Estimates(
            params, value, np.isfinite(value), inside, trace, lambda: measured().errors
        )
        return with_rough_errors(objective, found)
    return measured()


def with_rough_errors(objective: Objective, found: Estimates) -> Estimates:
    """The same estimates, with errors also for parameters that have corners and so no Hessian."""
    if not objective.rough:
        return found
    return replace(found, find_errors=partial(_rough_errors, objective, found))


def _rough_errors(objective: Objective, found: Estimates) -> Errors:
    specs = objective.family.parameters()
    free = objective.free
    weight = objective.weight
    targets = np.arange(len(found.value))
    if objective.plain and objective.prior is None:
        known = objective.family.unchecked(found.params).irregular_se(weight)
        if known.keys() >= set(free):
            se, correlation = Errors.unknown(len(targets), len(specs))
        else:
            se = found.errors.se.copy()
            correlation = found.errors.correlation
        for name in {*objective.rough, *(known.keys() & set(free))}:
            se[:, list(specs).index(name)] = known.get(name, np.nan)
        return Errors(se, correlation)
    se, correlation = found.errors
    if any(specs[name].kind == "end" for name in free):
        return Errors(se, correlation)
    # Many small corners add up to a curvature, which a wide difference of the score measures.
    chart = Chart(objective.family, found.params, free, {})
    slopes = objective.landscape(chart, targets).slopes
    origin = np.zeros(chart.low.shape)
    hessian = slopes(origin, targets).hessian
    for i in map(free.index, objective.rough):
        step = origin + (np.arange(len(free)) == i) * weight[:, None] ** -0.25
        change = slopes(step, targets).gradient - slopes(-step, targets).gradient
        hessian[:, i, i] = change[:, i] / (2 * step[:, i])
    covariance, concave = inverse_curvature(np.nan_to_num(hessian), np.zeros(origin.shape, bool))
    covariance[~concave] = np.nan
    return _errors(objective, free, chart.slopes(origin), covariance)


def _no_steps(landscape: Landscape, start: Floats) -> Solution:
    checked = newton(landscape, start, evaluations=0)
    return replace(checked, point=start, trace=Trace("closed_form", checked.value[:1]))


def _few_steps(landscape: Landscape, start: Floats) -> Solution:
    return newton(landscape, start, evaluations=12)


def _errors(
    objective: Objective, free: Sequence[str], slopes: Floats, covariance: Floats
) -> Errors:
    sizes = np.abs(slopes).max(axis=2, initial=0)
    directions = slopes / np.maximum(sizes, 5e-324)[:, :, None]
    scaled = directions @ covariance @ directions.mT
    roots = np.sqrt(scaled.diagonal(0, 1, 2))
    roots = np.where(roots > 0, roots, np.nan)
    se = sizes * roots
    correlation = scaled / (roots[:, :, None] * roots[:, None, :])
    names = list(objective.family.parameters())
    if len(free) == len(names):
        return Errors(se, correlation)
    places = np.array([names.index(name) for name in free], dtype=np.intp)
    all_se, all_correlation = Errors.unknown(len(se), len(names))
    all_se[:, places] = se
    all_correlation[:, places[:, None], places] = correlation
    return Errors(all_se, all_correlation)
