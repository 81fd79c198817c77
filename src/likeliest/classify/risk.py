"""Draws from a model, and the least risk that it allows."""

from typing import Any, Self

import numpy as np

from likeliest.classify.joint_normal import JointNormal
from likeliest.classify.model import Model
from likeliest.decisions.loss import Loss
from likeliest.distributions.univariate import Univariate
from likeliest.numerics.arrays import Floats
from likeliest.numerics.inversion import first_reaching
from likeliest.tables.columns import Labels


class Risk(float):
    """A mean loss, with its standard error `se` and the `method` that gave it."""

    se: float
    method: str

    @classmethod
    def of(cls, value: float, se: float, method: str) -> Self:
        """The number with its two attributes."""
        risk = cls(value)
        risk.se, risk.method = float(se), method
        return risk


def sample(model: Model, n: int, seed: Any) -> tuple[Any, Labels]:
    """Rows and their classes: a data frame if the columns have names, and otherwise a matrix."""
    rng = np.random.default_rng(seed)
    schema = model.schema
    codes = rng.choice(len(model.classes), n, p=model.priors)
    table = np.full(
        (n, len(schema.names)), np.nan, dtype=object if len(schema.categorical) else float
    )
    for columns, members in model.densities("Sampling"):
        for code, member in enumerate(members):
            rows = np.flatnonzero(codes == code)
            table[np.ix_(rows, columns)] = np.reshape(
                member.sample(len(rows), rng), (len(rows), len(columns))
            )
    for expert in (each for each in model.experts if isinstance(each, JointNormal)):
        # Columns that follow from the others were left out of the density.
        pooled, kept = expert.moments.pooled(), expert.kept
        rest = np.setdiff1d(np.arange(len(schema.numeric)), kept)
        slopes = np.linalg.solve(
            pooled.scatter[np.ix_(kept, kept)], pooled.scatter[np.ix_(kept, rest)]
        )
        table[:, schema.numeric[rest]] = (
            pooled.mean[rest] + (table[:, schema.numeric[kept]] - pooled.mean[kept]) @ slopes
        )
    if not schema.named:
        return table, model.classes[codes]
    import polars as pl

    return pl.DataFrame(
        dict(zip(schema.names, table.T.tolist(), strict=True)), strict=False
    ), model.classes[codes]


def bayes_risk(model: Model, loss: Loss | None, draws: int, seed: Any) -> Risk:
    """The mean loss of the best decisions: exact in one dimension, and otherwise estimated."""
    loss = loss or Loss.zero_one(model.classes)
    if (matrix := loss.matrix(model.classes)).ndim > 2:
        raise ValueError("The Bayes risk needs losses that are the same for every row.")
    if (held := model.calibration) is not None:
        with np.errstate(all="ignore"):
            joint = held.scores + np.log(model.priors)[:, None]
            weights = (
                held.row_weights
                * (model.priors / np.bincount(held.codes, held.row_weights, len(joint)))[held.codes]
            )
        if not len(weights):
            raise ValueError(
                "There were too few rows to estimate a risk from held-out predictions."
            )
        losses = matrix[(matrix @ np.exp(joint - joint.max(axis=0))).argmin(axis=0), held.codes]
        mean = np.average(losses, weights=weights)
        shares = weights / weights.sum()
        # Having seen no mistake leaves room for about one.
        each = shares**2 / held.row_weights
        return Risk.of(
            mean,
            np.sqrt(each @ (losses - mean) ** 2 + (np.ptp(matrix) * each.sum()) ** 2),
            "out-of-fold",
        )
    densities = model.densities("The Bayes risk")
    if len(densities) == 1 and len(densities[0][0]) == 1:
        members = [each.single() for each in densities[0][1]]
        if all(isinstance(each, Univariate) and each.name != "von_mises" for each in members):
            return Risk.of(_by_regions(members, matrix * model.priors), 0, "quadrature")
    rows, _ = sample(model, draws, seed)
    risks = loss.decide(model.posterior(model.schema.read(rows)), model.classes).risk
    return Risk.of(risks.mean(), risks.std() / np.sqrt(draws), "Monte Carlo")


def _by_regions(members: list[Any], costs: Floats) -> float:
    """Find where the best action changes; the cdfs then integrate each region exactly."""

    def action(x: Floats) -> Any:
        logs = np.array([each.logpdf(np.floor(x) if each.discrete else x) for each in members])
        return (costs @ np.exp(np.nan_to_num(logs - logs.max(axis=0), nan=0, posinf=0))).argmin(
            axis=0
        )

    with np.errstate(all="ignore"):
        levels = 1 / (1 + np.exp(np.linspace(-28, 28, 2001)))
        grid = np.unique([each.quantile(levels) for each in members])
        actions = action(grid)
        changes = np.flatnonzero(np.diff(actions))
        cuts = first_reaching(
            lambda x: action(x) != actions[changes], grid[changes], grid[changes + 1], False
        )
    below = np.array([[0, *each.cdf(np.nextafter(cuts, -np.inf)), 1] for each in members])
    return float((costs[actions[[0, *changes + 1]]].T * np.diff(below)).sum())
