"""Draws from a model, and the least risk that it allows."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from likeliest._data.columns import Labels
from likeliest._data.kinds import from_days
from likeliest._numerics.arrays import Floats
from likeliest._numerics.roots import bisect
from likeliest.classify.calibration import Calibration
from likeliest.classify.model import Model
from likeliest.decisions.loss import Loss
from likeliest.distributions.univariate import Univariate


class Risk(float):
    """A mean loss: a number that also says how well it is known.

    Attributes
    ----------
    se : float
        Its standard error.
    method : {"quadrature", "Monte Carlo", "out-of-fold"}
        How it was found.
    """

    se: float
    method: str

    @classmethod
    def _of(cls, value: float, se: float, method: str) -> Self:
        """The number with its two attributes."""
        risk = cls(value)
        risk.se, risk.method = float(se), method
        return risk


def sample(model: Model, n: int, seed: int | None) -> tuple[Any, Labels]:
    """Rows and their classes: a data frame if the columns have names, and otherwise a matrix."""
    rng = np.random.default_rng(seed)
    schema = model.schema
    codes = rng.choice(len(model.classes), n, p=model.priors)
    dtype = object if len(schema.categorical) or schema.times else float
    table: NDArray[Any] = np.full((n, len(schema.names)), np.nan, dtype)
    for columns, distributions in model.densities("Sampling"):
        for code, distribution in enumerate(distributions):
            rows = np.flatnonzero(codes == code)
            drawn = distribution.sample(len(rows), rng)
            table[np.ix_(rows, columns)] = np.reshape(drawn, (len(rows), len(columns)))
    for likelihood in model.likelihoods:
        likelihood.fill_dependent(table, schema)
    for place, kind in schema.times.items():
        table[:, place] = from_days(table[:, place], kind).tolist()
    if not schema.named:
        return table, model.classes[codes]
    import polars as pl

    by_name = dict(zip(schema.names, table.T.tolist(), strict=True))
    return pl.DataFrame(by_name, strict=False), model.classes[codes]


def bayes_risk(model: Model, loss: Loss | None, draws: int, seed: int | None) -> Risk:
    """The mean loss of the best decisions: exact in one dimension, and otherwise estimated."""
    loss = loss or Loss.zero_one(model.classes)
    matrix = loss.matrix(model.classes)
    if matrix.ndim > 2:
        raise ValueError("The Bayes risk needs losses that are the same for every row.")
    if model.calibration is not None:
        return _out_of_fold(model.calibration, model.priors, matrix)
    densities = model.densities("The Bayes risk")
    if len(densities) == 1 and len(densities[0][0]) == 1:
        distributions = [each._first_marginal() for each in densities[0][1]]
        if all(isinstance(each, Univariate) and not each._circular for each in distributions):
            return Risk._of(_by_regions(distributions, matrix * model.priors), 0, "quadrature")
    rows, _ = sample(model, draws, seed)
    risks = loss.decide(model.posterior(model.schema.read(rows)), model.classes).risk
    return Risk._of(risks.mean(), risks.std() / np.sqrt(draws), "Monte Carlo")


def _out_of_fold(held: Calibration, priors: Floats, matrix: Floats) -> Risk:
    """The mean loss on the held-out rows, with each class weighted by its prior."""
    with np.errstate(all="ignore"):
        joint = held.scores + np.log(priors)[:, None]
        counts = np.bincount(held.codes, held.row_weights, len(joint))
        weights = held.row_weights * (priors / counts)[held.codes]
    if not len(weights):
        raise ValueError("There were too few rows to estimate a risk from held-out predictions.")
    actions = (matrix @ np.exp(joint - joint.max(axis=0))).argmin(axis=0)
    losses = matrix[actions, held.codes]
    mean = np.average(losses, weights=weights)
    influence = (weights / weights.sum()) ** 2 / held.row_weights
    # Having seen no mistake leaves room for about one.
    one_mistake = np.ptp(matrix) * influence.sum()
    se = np.sqrt(influence @ (losses - mean) ** 2 + one_mistake**2)
    return Risk._of(mean, se, "out-of-fold")


def _by_regions(distributions: list[Any], costs: Floats) -> float:
    """Find where the best action changes; the cdfs then integrate each region exactly."""

    def action(x: Floats) -> Any:
        logs = np.array(
            [each.logpdf(np.floor(x) if each.discrete else x) for each in distributions]
        )
        relative = np.exp(np.nan_to_num(logs - logs.max(axis=0), nan=0, posinf=0))
        return (costs @ relative).argmin(axis=0)

    with np.errstate(all="ignore"):
        levels = 1 / (1 + np.exp(np.linspace(-28, 28, 2001)))  # to 1e-12 in each tail
        grid = np.unique([each.quantile(levels) for each in distributions])
        actions = action(grid)
        changes = np.flatnonzero(np.diff(actions))
        low, high = grid[changes], grid[changes + 1]
        cuts = bisect(lambda x: action(x) != actions[changes], low, high, False)
    below = np.array([[0, *each.cdf(np.nextafter(cuts, -np.inf)), 1] for each in distributions])
    return float((costs[actions[[0, *changes + 1]]].T * np.diff(below)).sum())
