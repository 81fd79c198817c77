"""The search for a regression's maximum, from starts that need no knowledge of the family."""

from dataclasses import replace
from functools import partial

import numpy as np

from likeliest._data.observations import Columns, design_at
from likeliest._numerics.arrays import Floats, rows_at
from likeliest._numerics.rows import Rows
from likeliest._optimize.newton import newton
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Params
from likeliest.fitting.likelihood import conjugate
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.regression.model import RegressionModel, least_squares
from likeliest.fitting.regression.objective import RegressionObjective
from likeliest.fitting.sample.blocks import Block, Blocks, Censoring, pack
from likeliest.fitting.sample.sample import Sample
from likeliest.fitting.search import multistart
from likeliest.fitting.search.local import (
    Estimates,
    Solver,
    local_maximize,
    maximize_smooth,
    pick,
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
    """Each group's best maximum. `pilot` is the sample, or some rows that stand for all."""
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
    doubtful = ~found.converged | bool(given or form._peaks_at_data(free))
    if form._other_starts:
        doubtful |= pilot.counts.rows <= _FEW_ROWS * len(free)
    if len(some := np.flatnonzero(doubtful & (objective.weight > 0))):
        for shape in form._other_starts:
            others += [] if shape.keys() & objective.fixed else _starts(small, dict(shape))[:1]
        if others:
            run = partial(local_maximize, small, free=free, solver=_NEWTON)
            found = best_of(run, some, [pick(each, some) for each in others], found)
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
    """Starts with these values, each group's best first."""
    model, sample = objective.family.model, objective.sample
    assert sample.columns is not None
    names, held = list(objective.family.parameters()), objective.fixed | given
    main = model.family._main_parameter()
    trends = main in model.lines and not (sample.support.whole or model.form._circular)
    count = 3 if trends else 1

    def terms(block: Block) -> Floats:
        found = _starts_of_block(model, block, held, sample.support, trends)
        lines = np.stack([found[name] for name in names], axis=-1)  # [start, group, parameter]
        return lines.swapaxes(0, 1).reshape(*np.shape(block.batch_indices), -1)

    blocks = Blocks(_imputed(sample.columns, sample.support), sample.size)
    starts = blocks.total(terms, count * len(names)).reshape(sample.size, count, -1)
    if count > 1:
        params = dict(zip(names, starts.reshape(-1, len(names)).T, strict=True))
        values = objective.value(params, np.arange(sample.size).repeat(count))
        order = np.argsort(-values.reshape(-1, count), kind="stable")
        starts = np.take_along_axis(starts, order[:, :, None], axis=1)
    return [dict(zip(names, each, strict=True)) for each in starts.transpose(1, 2, 0).copy()]


def _imputed(data: Columns, support: Domain) -> list[Block]:
    """A plausible exact value for each row that has one. Each group is whole in one block."""
    x = data.lower
    if data.upper is not None:
        middle = (x + data.upper) / 2
        x = np.where(np.isfinite(middle), middle, np.where(np.isfinite(x), x, data.upper))
        x = np.ceil(x) if support.whole else x
    used = support.contains(x) & (True if data.groups is None else data.groups >= 0)
    rows = slice(None) if used.all() else used
    weights, groups = rows_at(data.weights, rows), rows_at(data.groups, rows)
    return pack(Censoring.EXACT, x[rows], None, weights, groups, design_at(data.design, rows))


def _starts_of_block(
    model: RegressionModel, block: Block, held: Params, support: Domain, trends: bool
) -> Params:
    """Each parameter as [start, group].

    One start has no trend. With `trends`, two more take the least-squares trend of the values, or
    of their logs, on the main parameter: with either sign, as that may be a scale or a rate.
    """
    assert block.design is not None
    rows, main = block.rows, model.family._main_parameter()
    links = support.link(rows.x) if trends else np.zeros(rows.x.shape)
    known = np.where(np.isfinite(links), links, 0)
    goals = np.stack([np.ones(known.shape), known - rows.mean(known)], axis=-2)
    bases = {name: np.moveaxis(block.design[lines], 0, -2) for name, lines in model.lines.items()}
    fitted = {name: least_squares(basis, goals, rows.weights) for name, basis in bases.items()}
    roughs, signs = [_rough(model, rows, block.design, held, support)], [0]
    if trends:
        trend = np.vecmat(fitted[str(main)][..., 1, :], bases[str(main)])
        level = np.where(np.isfinite(links), support.move(rows.x, -trend), rows.x)
        roughs += 2 * [_rough(model, Rows(level, rows.weights), block.design, held, support)]
        signs += [1, -1]
    starts = {name: np.array([rough[name] for rough in roughs]) for name in roughs[0]}
    offsets = model.extras(block.design)[0]
    for name, each in fitted.items():
        link = model.form.parameters()[name].domain.link(starts[name])
        offset = np.ravel(rows.mean(offsets[name])) if name in offsets else 0
        level = np.where(np.isfinite(link), link, 0) - offset
        slopes = np.reshape(signs, (-1, 1, 1)) * (name == main) * each[..., 1, :]
        starts |= model.coefficients_for(name, level[..., None] * each[..., 0, :] + slopes, held)
    return starts


def _rough(
    model: RegressionModel, rows: Rows, design: Floats, held: Params, support: Domain
) -> Params:
    """The family's own start from each group's values."""
    form, main = model.form, model.family._main_parameter()
    _, exposure, per_row = model.extras(design)
    own = {name: at for name, at in held.items() if name in form.parameters()}
    for name, values in per_row.items():  # one value under which all the rows are possible
        possible = form._support_given(own | {name: values.max()}).contains(rows.x).all()
        own[name] = values.max() if possible else values.min()
    size = 1 if rows.x.ndim == 1 else len(rows.x)
    block = Block(Censoring.EXACT, 0 if rows.x.ndim == 1 else np.arange(size), rows)
    rough = rough_estimate(form, Blocks([block], size), own, support)
    if exposure is not None and main not in own:
        rough[str(main)] /= np.ravel(rows.mean(exposure))
    return rough
