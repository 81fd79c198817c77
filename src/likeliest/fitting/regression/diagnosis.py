"""Why a regression has no estimate: a level with no failures, or terms that separate the rows."""

from functools import partial

import numpy as np

from likeliest._data.columns import positions
from likeliest._data.formulas.expressions import Coded, Factor
from likeliest._data.formulas.formula import INTERCEPT, level_name
from likeliest._data.formulas.rows import CovariateRows
from likeliest._data.sources import Source
from likeliest._numerics.arrays import Floats
from likeliest.distributions.family import Params
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.regression.model import RegressionModel
from likeliest.fitting.regression.objective import RegressionObjective
from likeliest.fitting.sample.blocks import Censoring
from likeliest.fitting.search.diagnosis import no_maximum
from likeliest.fitting.search.local import Estimates

_LEVEL = 1e-7  # a curvature for each row, in the search's units, that counts as none
_REMEDY = "or give the coefficients a prior, such as prior={{'{name}:*': lk.Normal(0, 2.5)}}."

# What all the rows of a level may be, in the order of `_extremes`.
_EXTREMES = (
    "has no failures: all its rows are right-censored",
    "has no detected values: all its rows are left-censored",
    "has only the least possible value (separation)",
    "has only the greatest possible value (separation)",
)


def no_estimate(source: Source, objective: RegressionObjective, found: Estimates) -> str:
    """The likeliest reason why the search failed."""
    model = objective.family.model
    loose = _runaways(objective, found.params)
    if not loose or loose[0] not in model.coefficients:
        return no_maximum(objective, found, 0)
    name = model.coefficients[loose[0]][0]
    remedy = _REMEDY.format(name=name)
    for factor in model.predictors[name].formula.factors:
        if factor.levels is not None:
            rows, *kinds = source.total(partial(_extremes, model, objective.fixed, factor))
            for words, extreme in zip(_EXTREMES, kinds, strict=True):
                if 0 < len(levels := factor.levels[extreme == rows]) < len(rows):
                    listed = " and ".join(map(repr, map(level_name, levels[:5].tolist())))
                    return (
                        f"{'each of the levels' if levels[1:].size else 'the level'} {listed} of "
                        f"{factor.text} {words}, so its effect has no finite estimate. Merge it "
                        f"with another level, leave out its rows, {remedy}"
                    )
    return (
        f"the likelihood keeps rising as {', '.join(loose[:10])} run{'s' * (len(loose) == 1)} off "
        f"to infinity (separation): in some rows the {name} goes to the edge of its range, as "
        f"where none has failed or all have one outcome. Leave out a term, {remedy}"
    )


def _runaways(objective: RegressionObjective, end: Params) -> list[str]:
    """The coefficients that move in the directions along which the likelihood has leveled off."""
    model = objective.family.model
    free = [name for name in objective.free if name in model.coefficients]
    one_sided = map(objective.sample.counts.weight_of, (Censoring.LEFT, Censoring.RIGHT))
    if not free or objective.weight in list(one_sided):  # for which there are plainer words
        return []
    transform = ParameterTransform(objective.family, end, free, {})
    origin = np.zeros((1, len(free)))
    problem = objective.problem(transform, np.arange(1))
    _, gradient, (hessian,) = problem.value_grad_hess(origin, np.arange(1))
    if not (np.abs(gradient).max() < 1e-4 * objective.weight[0] and np.isfinite(hessian).all()):
        return []
    roots, vectors = np.linalg.eigh(hessian)
    level = vectors[:, np.abs(roots) < _LEVEL * objective.weight[0]]
    moves = np.abs(transform.slopes(origin)[0] @ level).max(axis=1, initial=0) / transform.units[0]
    loose = [name for name, move in zip(free, moves, strict=True) if move > 0.01]
    return [name for name in loose if not name.endswith(f":{INTERCEPT}")] or loose


def _extremes(
    model: RegressionModel, fixed: Params, factor: Factor, rows: CovariateRows, first_row: int
) -> Floats:
    """By level: the number of rows, and then of those of each kind in `_EXTREMES`."""
    x, data = factor.argument(rows.variables), rows.data
    assert isinstance(x, Coded)
    assert factor.levels is not None
    given = {name: rows.variables[column] for name, column in model.per_row.items()}
    support = model.form._support_given(fixed | given)
    upper = data.lower if data.upper is None else data.upper
    exact = data.lower == upper
    kinds = (
        np.ones(len(rows)),
        ~(upper < np.inf),
        ~(data.lower > -np.inf),
        exact & (upper == support.low),
        exact & (upper == support.high),
    )
    codes = positions(x.labels, factor.levels)[x.codes]
    return np.array([np.bincount(codes, kind, len(factor.levels)) for kind in kinds])
