"""The search for a regression's maximum, from starts that need no knowledge of the family."""

from dataclasses import replace
from functools import partial

import numpy as np

from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats, ones_unless
from likeliest._numerics.rows import Rows
from likeliest._optimize.newton import newton
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Params
from likeliest.fitting.likelihood import conjugate
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.regression.model import RegressionModel, least_squares
from likeliest.fitting.regression.objective import RegressionObjective
from likeliest.fitting.sample.blocks import Block, Blocks, Censoring
from likeliest.fitting.sample.sample import Sample
from likeliest.fitting.search import multistart
from likeliest.fitting.search.local import (
    Estimates,
    Solver,
    local_maximize,
    maximize_smooth,
    with_level_stretches,
    with_nonsmooth_errors,
)
from likeliest.fitting.search.multistart import (
    best_of,
    check_method,
    retry,
    solver_for,
    with_limits,
)
from likeliest.fitting.search.starts import rough_estimate

_FEW_ROWS = 30  # for each parameter: below this, a second peak is common enough to look for
_MOST_FLIPS = 100
_NEWTON = partial(newton, evaluations=100)


def search(
    objective: RegressionObjective, pilot: Sample, method: str, given: Params, seed: int
) -> Estimates:
    """The best maximum. `pilot` is the sample, or some of its rows weighted to stand for all."""
    if method in ("auto", "closed_form") and conjugate.posterior(objective) is not None:
        return multistart.search(objective, method)
    applicable = [] if objective.nonsmooth else ["newton", "gradient", "annealing"]
    check_method(method, applicable, f"this {objective.family.name} fit with covariates")
    small = objective if pilot is objective.sample else replace(objective, sample=pilot)
    start, *others = _starts(small, {})
    if given:
        start, others = _starts(small, given)[0], [start, *others]
    if method in ("gradient", "annealing"):
        return _finished(objective, _maximize(objective, start, solver_for(method, 3.0, seed)))
    if objective.nonsmooth and set(objective.nonsmooth) <= set(objective.family.model.coefficients):
        return with_nonsmooth_errors(objective, _lasso(objective, start))
    found = _maximize(small, start, _NEWTON)
    form, free = objective.family.model.form, objective.free
    few = pilot.counts.rows[0] <= _FEW_ROWS * len(free)
    if given or not found.converged[0] or form._peaks_at_data(free) or (few and form._other_starts):
        for shape in form._other_starts:
            others += [] if shape.keys() & objective.fixed else _starts(small, dict(shape))[:1]
        if others:
            run = partial(local_maximize, small, free=free, solver=_NEWTON)
            found = best_of(run, np.arange(1), others, found)
    if small is not objective:
        solver = partial(_NEWTON, tolerance=1e-10)  # which often spares a pass over many rows
        found = _maximize(objective, found.params if found.converged[0] else start, solver)
    return _finished(objective, found)


def refit(estimate: Params, objective: SampleObjective) -> Estimates:
    """The maximum for each of many samples that are like the one that gave this estimate."""
    start = {name: np.full(objective.sample.size, at) for name, at in estimate.items()}
    return with_limits(objective, _maximize(objective, start, partial(_NEWTON, evaluations=40)))


def _maximize(objective: SampleObjective, start: Params, solver: Solver) -> Estimates:
    everyone = np.arange(objective.sample.size)
    found = local_maximize(objective, everyone, start, objective.free, solver)
    return retry(objective, everyone, found, solver)


def _lasso(objective: RegressionObjective, start: Params) -> Estimates:
    """The maximum under Laplace priors, which are smooth while each coefficient keeps to a side.

    Those that come to rest on their kink try its other side, until that gains nothing.
    """
    assert objective.prior is not None
    priors = {name: objective.prior.terms[name] for name in objective.nonsmooth}
    sides = {name: 1 if start[name] > prior.loc else -1 for name, prior in priors.items()}
    before, one = -np.inf, np.arange(1)
    for _ in range(_MOST_FLIPS):
        edges = {
            name: it.loc + sides[name] * 1e-12 * (it.scale + abs(it.loc))
            for name, it in priors.items()
        }
        limits = {
            it: (min(at, sides[it] * np.inf), max(at, sides[it] * np.inf))
            for it, at in edges.items()
        }
        found = maximize_smooth(
            replace(objective, limits=limits), one, start, objective.free, newton
        )
        resting = [name for name, edge in edges.items() if found.params[name] == edge]
        start = found.params | {name: np.array([priors[name].loc]) for name in resting}
        if found.value[0] < before + 1e-9 or not resting:
            words = [
                it
                for it in (found.boundary[0] or "").split("; ")
                if it.rpartition(" = ")[0] not in resting
            ]
            return replace(
                found, params=start, boundary=np.array(["; ".join(words) or None], object)
            )
        before, sides = found.value[0], sides | {name: -sides[name] for name in resting}
    return replace(found, converged=np.zeros(1, bool))


def _finished(objective: SampleObjective, found: Estimates) -> Estimates:
    found = with_nonsmooth_errors(objective, with_limits(objective, found))
    return with_level_stretches(objective, found)


def _starts(objective: RegressionObjective, given: Params) -> list[Params]:
    """Starts with these values, best first.

    One has no trend. Two more take the least-squares trend of the values, or of their logs, on
    the main parameter: with either sign, as that may be a scale or a rate.
    """
    model, support = objective.family.model, objective.sample.support
    assert objective.sample.columns is not None
    x, weights, design = _imputed(objective.sample.columns, support)
    held = objective.fixed | given
    starts = _with_trends(model, Rows(x, weights), design, held, support, [0.0])
    main = model.family._main_parameter()
    if main in model.lines and not (support.whole or model.form._circular) and len(x):
        links = np.nan_to_num(support.link(x), neginf=0, posinf=0)
        basis = design[model.lines[main]]
        trend = least_squares(basis, links - links.mean()) @ basis
        level = Rows(np.where(np.isfinite(support.link(x)), support.move(x, -trend), x), weights)
        starts += _with_trends(model, level, design, held, support, [trend, -trend])
    names = objective.family.parameters()
    joined = {name: np.array([start[name] for start in starts]) for name in names}
    values = objective.value(joined, np.zeros(len(starts), np.intp)) if starts[1:] else np.zeros(1)
    return [{name: joined[name][[i]] for name in names} for i in np.argsort(-values, kind="stable")]


def _imputed(data: Columns, support: Domain) -> tuple[Floats, Floats, Floats]:
    """A plausible exact value for each row that has one, with the weights and the design."""
    assert data.design is not None
    x, weights = data.lower, ones_unless(data.weights, len(data))
    if data.upper is not None:
        middle = (x + data.upper) / 2
        x = np.where(np.isfinite(middle), middle, np.where(np.isfinite(x), x, data.upper))
        x = np.ceil(x) if support.whole else x
    inside = support.contains(x)
    return x[inside], weights[inside], data.design[:, inside]


def _with_trends(
    model: RegressionModel,
    rows: Rows,
    design: Floats,
    held: Params,
    support: Domain,
    trends: list[Floats | float],
) -> list[Params]:
    """The family's own start from these values, as coefficients with each trend in the main one."""
    form, main = model.form, model.family._main_parameter()
    offsets, exposure, per_row = model.extras(design)
    own = {name: at for name, at in held.items() if name in form.parameters()}
    for name, values in per_row.items():  # one value under which all the rows are possible
        possible = form._support_given(own | {name: values.max()}).contains(rows.x).all()
        own[name] = values.max() if possible else values.min()
    values = Blocks([Block(Censoring.EXACT, 0, rows)], 1)
    rough = {name: at[0] for name, at in rough_estimate(form, values, own, support).items()}
    if exposure is not None and main not in own:
        rough[str(main)] /= rows.mean(exposure)
    starts = [dict(rough) for _ in trends]
    for name in model.predictors:
        link, offset = form.parameters()[name].domain.link(rough[name]), offsets.get(name, 0)
        level = np.full(len(rows.x), link if np.isfinite(link) else 0.0) + offset - np.mean(offset)
        for start, trend in zip(starts, trends, strict=True):
            start |= model.coefficients_for(name, level + trend * (name == main), design, held)
    return starts
