"""Why a row got its class: the share of the log-odds that each column gave."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from textwrap import shorten
from typing import TYPE_CHECKING

import numpy as np

from likeliest._data.columns import Labels
from likeliest._data.features import Features
from likeliest._numerics.arrays import Floats, Integers
from likeliest._numerics.runner import map_blocks, row_blocks, thread_count
from likeliest.classify.attribution import Contrast, shares
from likeliest.classify.likelihoods.base import column_names
from likeliest.classify.model import Model
from likeliest.wording import HasSummary, Page, Table

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from likeliest.plotting.canvas import PlotAxes, PlotPath

_BLOCK_ROWS = 500  # enough to pay for the factorizations that each block repeats
_IMPORTANCE_ROWS = 2000
_MOST_SPARSE_CELLS = 20_000_000  # beyond this, the columns of a sparse matrix are one part


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(HasSummary):
    """The log-odds of two classes in each row, split among the prior, the columns and the bias.

    Attributes
    ----------
    parts : list of str
        "prior", the columns in their order, and "bias".
    shares : ndarray of shape (rows, parts)
        `shares[i]` adds up to log P(of[i] | row i) - log P(against[i] | row i).
    of, against : ndarray of shape (rows,)
        The classes that are compared. A share above 0 speaks for `of`.
    probabilities : ndarray of shape (rows, 2)
        The posterior probabilities of those two.

    Examples
    --------
    >>> from likeliest import NaiveBayes
    >>> model = NaiveBayes("normal", smoothing=0, calibrate=False)
    >>> why = model.fit([[1.0], [3.0], [7.0], [9.0]], ["a", "a", "b", "b"]).explain([[4.0]])
    >>> why.of.tolist(), why.parts, why.shares.round(6).tolist()
    (['a'], ['prior', 'x0', 'bias'], [[0.0, 6.0, 0.0]])
    """

    parts: Sequence[str]
    shares: Floats
    of: Labels
    against: Labels
    probabilities: Floats
    _features: Features | None  # if the parts are its columns

    @property
    def log_odds(self) -> Floats:
        """The sum of each row's shares."""
        total: Floats = self.shares.sum(axis=1)
        return total

    def table(self) -> "pl.DataFrame":
        """Give a line per row: the two classes, their log-odds, and the share of each part.

        Returns
        -------
        polars.DataFrame
            A column of X that has the name of another column here gets " (column)" after it.
        """
        import polars as pl

        columns = {
            "of": self.of.tolist(),
            "against": self.against.tolist(),
            "log_odds": self.log_odds,
            "prior": self.shares[:, 0],
        }
        for name, own in zip(self.parts[1:-1], self.shares.T[1:-1], strict=True):
            while name in columns or name == "bias":
                name += " (column)"
            columns[name] = own
        return pl.DataFrame(columns | {"bias": self.shares[:, -1]}, strict=False)

    def largest(self, row: int = 0, most: int = 12) -> list[tuple[str, float]]:
        """Give one row's largest shares.

        Parameters
        ----------
        row : int
            Its position, from 0.
        most : int
            How many parts to name. The rest follow as one.

        Returns
        -------
        list of (str, float)
        """
        return [(name, share) for name, _, share in self._largest(row, most)]

    def summary(self, rows: int = 3) -> Page:
        """Give the first few rows in words.

        Parameters
        ----------
        rows : int, default 3
            How many.

        Returns
        -------
        Page
        """
        parts: list[str | Table] = []
        for row in range(min(rows, len(self.shares))):
            first, second = self._chances(row)
            parts.append(
                f"Row {row + 1}: {self.of[row]} ({first}) against {self.against[row]} ({second}), "
                f"log-odds {self.log_odds[row]:.3f}"
            )
            parts.append(Table(["evidence", "value", "share"], self._largest(row)))
        if len(self.shares) > rows:
            parts.append(f"See table() for all {len(self.shares)} rows.")
        return Page.of(*parts)

    def plot(self, row: int = 0, path: "PlotPath" = None, ax: "PlotAxes" = None) -> "Figure":
        """Draw one row's shares as bars, with its values and its probability.

        Parameters
        ----------
        row : int
            Its position, from 0.
        path : path-like, optional
            Where to save the figure.
        ax : matplotlib.axes.Axes, optional
            Axes to draw on.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from likeliest.plotting.bars import explanation_figure

        classes = self.of[row], self.against[row]
        return explanation_figure(self._largest(row), *classes, self._chances(row), path, ax)

    def _chances(self, row: int) -> list[str]:
        """Rounding never makes a probability look like certainty."""
        percents = 100 * self.probabilities[row]
        return [
            "over 99.9%" if it > 99.9 else "under 0.1%" if it < 0.1 else f"{it:.1f}%"
            for it in percents
        ]

    def _largest(self, row: int, most: int = 12) -> list[tuple[str, str, float]]:
        """Names, values and shares."""
        if not -len(self.shares) <= row < len(self.shares):
            raise IndexError(f"There is no row {row}: the rows are 0 to {len(self.shares) - 1}.")
        own = self.shares[row]
        cells = {} if self._features is None else _cells(self._features, row % len(self.shares))
        order = np.argsort(-np.abs(own), kind="stable").tolist()
        named = [(self.parts[i], cells.get(i - 1, ""), float(own[i])) for i in order[:most]]
        if len(order) > most:
            named.append((f"{len(order) - most} others", "", float(own[order[most:]].sum())))
        return named


def explain(
    model: Model, features: Features, of: Hashable = None, against: Hashable = None
) -> Explanation:
    """By default, each row's most probable class is set against its runner-up."""
    logs = _log_posterior(model, features)
    pair = first, second = _compared(model, logs, of, against)
    names = column_names(model.schema, np.arange(len(model.schema.names)))
    as_one = features.sparse and len(features) * len(names) > _MOST_SPARSE_CELLS
    if as_one:
        odds = np.subtract(*np.take_along_axis(logs, np.transpose(pair), 1).T)
        prior = np.log(model.priors[first] / model.priors[second])
        names, found = ["all columns"], np.transpose([prior, odds - prior, 0 * prior])
    else:
        found = np.concatenate(list(shares_by_block(model, features, first, second)))
    return Explanation(
        ["prior", *names, "bias"],
        found,
        model.classes[first],
        model.classes[second],
        np.exp(np.take_along_axis(logs, np.transpose(pair), 1)),
        None if as_one else features,
    )


def importance(model: Model, features: Features) -> dict[Hashable, float]:
    """Each column's mean absolute share, largest first."""
    if len(features) > _IMPORTANCE_ROWS:
        drawn = np.random.default_rng(0).choice(len(features), _IMPORTANCE_ROWS, replace=False)
        features = features.cut(np.sort(drawn))
    pair = _compared(model, _log_posterior(model, features), None, None)
    totals = sum(np.abs(it[:, 1:-1]).sum(axis=0) for it in shares_by_block(model, features, *pair))
    means = np.asarray(totals) / len(features)
    names = column_names(model.schema, order := np.argsort(-means, kind="stable"))
    return dict(zip(names, means[order].tolist(), strict=True))


def shares_by_block(
    model: Model, features: Features, of: Integers, against: Integers
) -> Iterator[Floats]:
    """The shares as [row, part] in the log-odds of two classes for each row, a block at a time."""
    width = len(model.schema.names)

    def of_block(part: slice) -> Floats:
        rows = Contrast(features.cut(part), of[part], against[part])
        found = np.zeros((width + 2, len(rows.block)))
        found[0] = rows.odds(np.log(model.priors)[:, None])
        for likelihood, weights in zip(model.likelihoods, model.weights, strict=True):
            if weights.any():
                places, own, rest = shares(likelihood, weights, rows)
                found[places + 1] += own
                found[-1] += rest
        if model.calibration is not None:
            found[-1] += rows.odds(model.bias(rows.block))
        return found.T

    cells = width * len(model.classes)
    parts = row_blocks(len(features), cells, min(_BLOCK_ROWS * cells, 4_000_000))
    for some in row_blocks(len(parts), 1, 4 * thread_count()):
        with np.errstate(all="ignore"):
            done = map_blocks(of_block, parts[some])
        yield from done


def _log_posterior(model: Model, features: Features) -> Floats:
    if len(model.classes) < 2 or not len(features):
        raise ValueError("An explanation needs two classes, and at least one row.")
    return model.log_posterior(features)


def _compared(
    model: Model, logs: Floats, of: Hashable, against: Hashable
) -> tuple[Integers, Integers]:
    """The codes of each row's two classes. One that is not given is the likeliest other class."""
    ranked = np.argsort(-logs, axis=1, kind="stable")

    def code(label: Hashable) -> Integers:
        return np.full(len(logs), -1 if label is None else model.code_of(label))

    def other_than(taken: Integers) -> Integers:
        return np.where(ranked[:, 0] == taken, ranked[:, 1], ranked[:, 0])

    first = other_than(code(against)) if of is None else code(of)
    return first, other_than(first) if against is None else code(against)


def _cells(features: Features, row: int) -> dict[int, str]:
    """One row's values in words, by place."""
    block, schema = features.cut(np.array([row])), features.schema
    cells = {}
    for place, value in zip(schema.numeric.tolist(), block.columns[:, 0].tolist(), strict=True):
        kind = schema.times.get(place) if np.isfinite(value) else None
        if kind == "date":
            moment = np.datetime64(round(value * 86_400), "s")
            cells[place] = str(moment).removesuffix("T00:00:00").replace("T", " ")
        elif kind == "duration":
            cells[place] = str(timedelta(seconds=round(value * 86_400)))
        else:
            cells[place] = f"{value:,.0f}" if 1e6 <= abs(value) < 1e12 else f"{value:g}"
    if block.coded is not None:
        codes = block.coded.slots()[0] - block.coded.starts[:-1] - 1
        for place, labels, code in zip(schema.categorical, block.coded.labels, codes, strict=True):
            cells[place] = str(labels[code]) if code >= 0 else ""
    for place, texts in zip(schema.texts, block.texts, strict=True):
        cells[place] = shorten(texts[0], 40, placeholder="...")
    return cells | dict.fromkeys(np.flatnonzero(block.blank).tolist(), "blank")
