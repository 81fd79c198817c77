"""Why a row got its class: the share of the log-odds that each piece of evidence gave."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from likeliest._data.columns import Labels
from likeliest._data.features import Features
from likeliest._numerics.arrays import Floats, Integers
from likeliest._numerics.runner import row_blocks
from likeliest.classify.model import Model
from likeliest.wording import HasSummary, Page, Table

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from likeliest.plotting.canvas import PlotAxes, PlotPath


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(HasSummary):
    """`shares[i]` adds up to log P(of[i] | row i) - log P(against[i] | row i)."""

    parts: Sequence[str]
    shares: Floats  # [row, part]
    of: Labels
    against: Labels

    @property
    def log_odds(self) -> Floats:
        """The sum of each row's shares."""
        total: Floats = self.shares.sum(axis=1)
        return total

    def table(self) -> "pl.DataFrame":
        """A line per row: the two classes, their log-odds, and a column per part."""
        import polars as pl

        columns = {
            "of": self.of.tolist(),
            "against": self.against.tolist(),
            "log_odds": self.log_odds,
        }
        for name, shares in zip(self.parts, self.shares.T, strict=True):
            columns[f"{name} (column)" if name in columns else name] = shares
        return pl.DataFrame(columns, strict=False)

    def largest(self, row: int = 0, most: int = 12) -> list[tuple[str, float]]:
        """One row's largest shares, and then the rest as one."""
        order = np.argsort(-np.abs(self.shares[row]), kind="stable")
        named = [(self.parts[i], float(self.shares[row, i])) for i in order[:most]]
        if len(order) > most:
            rest = float(self.shares[row, order[most:]].sum())
            named.append((f"{len(order) - most} others", rest))
        return named

    def summary(self, rows: int = 3) -> Page:
        """The first few rows in words."""
        parts: list[str | Table] = []
        for row in range(min(rows, len(self.shares))):
            contest = f"{self.of[row]} against {self.against[row]}"
            parts.append(f"Row {row + 1}: {contest}, log-odds {self.log_odds[row]:.3f}")
            parts.append(Table(["evidence", "share"], self.largest(row)))
        if len(self.shares) > rows:
            parts.append(f"See table() for all {len(self.shares)} rows.")
        return Page.of(*parts)

    def plot(self, row: int = 0, path: "PlotPath" = None, ax: "PlotAxes" = None) -> "Figure":
        """One row's shares as bars, saved to `path` if one is given."""
        from likeliest.plotting.bars import explanation_figure

        return explanation_figure(self.largest(row), self.of[row], self.against[row], path, ax)


def explain(model: Model, features: Features, of: Any = None, against: Any = None) -> Explanation:
    """By default, each row's most probable class is set against its runner-up."""
    if len(model.classes) < 2 or not len(features):
        raise ValueError("An explanation needs two classes, and at least one row.")
    logs = model.log_posterior(features)
    rows = np.arange(len(features))
    if against is not None:
        logs[:, model.code_of(against)] = np.nan
    first = np.nanargmax(logs, axis=1) if of is None else np.full(len(rows), model.code_of(of))
    logs[rows, first] = np.nan
    if against is None:
        second = np.argsort(-logs, axis=1)[:, 0]
    else:
        second = np.full(len(rows), model.code_of(against))
    width = 1 if features.sparse else len(model.schema.names)
    blocks = row_blocks(len(rows), width * len(model.classes))
    with np.errstate(all="ignore"):
        found = [
            _shares(model, features.cut(part), first[part], second[part], len(rows))
            for part in blocks
        ]
    names, _ = found[0]
    shares = np.concatenate([np.array(of_block).T for _, of_block in found])
    return Explanation(names, shares, model.classes[first], model.classes[second])


def _shares(
    model: Model, block: Features, first: Integers, second: Integers, all_rows: int
) -> tuple[list[str], list[Floats]]:
    """The name of each part, and its share in the log-odds of each row of a block."""
    rows = np.arange(len(block))

    def odds(scores: Floats) -> Floats:
        full = np.broadcast_to(scores, (*scores.shape[:-1], len(rows)))
        return full[..., first, rows] - full[..., second, rows]

    names, shares = ["prior"], [odds(np.log(model.priors)[:, None])]
    for likelihood, weights in zip(model.likelihoods, model.weights, strict=True):
        parts, own = likelihood.log_odds(block, weights, first, second, all_rows)
        names += parts
        shares += list(own)
    if model.calibration is not None:
        names.append("calibration")
        shares.append(odds(model.bias(block)))
    return names, shares
