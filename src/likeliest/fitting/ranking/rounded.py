"""Rounded values as the cells that they stand for, on which masses and densities compare."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from likeliest._data.columns import Labels
from likeliest._data.observations import Columns, DataSpec, censored
from likeliest._data.sources import InMemory, subsample_rows
from likeliest._numerics.arrays import Real, ones_unless
from likeliest._numerics.caching import cached
from likeliest.distributions.univariate import Univariate
from likeliest.fitting.options import FitOptions
from likeliest.fitting.regression.result import RegressionFit
from likeliest.fitting.result import Fit
from likeliest.fitting.sample.rounding import (
    as_rows,
    exact_rows,
    rounding_step,
    tallied,
    value_counts,
)

_TIED = 0.2  # the share of the values that are on their group's mode
_PROBED_ROWS = 2000
_SCORED_ROWS = 2000
_MOST_STREAMED_ROWS = 1_000_000  # distinct ones; a stream with more is too fine to be rounded


@dataclass(frozen=True, eq=False)
class Rounded:
    """The distinct rows of a sample whose exact values lie on the grid origin + k step."""

    rows: Columns
    labels: Labels | None
    step: float
    origin: float

    @classmethod
    def of(cls, options: FitOptions) -> "Rounded | None":
        """The tally of values that are whole or mostly tied, and None for any others."""
        data_spec, source = options.data_spec, options.source
        if isinstance(source, InMemory):
            data, labels = data_spec.columns(source.data, 0)
            probe = data.take(subsample_rows(len(data), _PROBED_ROWS))
        else:
            probe, labels = data_spec.columns(source.subsample(_PROBED_ROWS), 0)
        seen, counts = value_counts(probe)
        if (seen % 1).any() and 2 * len(seen) > counts.sum():
            return None
        rows = source.total(partial(_Tally.of, data_spec)).rows
        if rows is None or not exact_rows(rows).any():
            return None
        values, counts = value_counts(rows)
        step = rounding_step(as_rows(values, counts)) if np.ptp(values) else None
        if not (values % 1).any():
            step = max(step or 1.0, 1.0)
        return None if step is None else cls(rows, labels, step, float(values.min()))

    def as_tally(self, options: FitOptions) -> FitOptions:
        """The same request with each distinct row once, and its count as its weight."""
        return self._request(options, self.rows)

    def on_cells(self, options: FitOptions) -> FitOptions:
        """The same request with each value censored to its cell."""
        return self._request(options, self._cells(self.rows))

    def loglik(self, fit: Fit, group: int) -> tuple[float, float]:
        """The log probability of the cells under a fit to the values as they stand.

        With it comes the sum of the squared errors that the rows' densities make in that, which
        is at least about twice what a fit to the cells themselves could gain.
        """
        distribution = fit.distribution
        if isinstance(fit, RegressionFit):  # whose rows cannot be tallied
            rows, exact_weight = fit.observations(), fit.n - fit.data.censored
            weights = ones_unless(rows.weights, len(rows))
            rows = replace(rows, weights=weights * (fit.n / weights.sum()))
            cells, distribution = self._cells(rows), distribution._given(rows.design)
        else:
            rows, cells, exact_weight = self._scored(group)
        assert rows.weights is not None
        errors = _log_likelihoods(distribution, cells)
        errors -= _log_likelihoods(distribution, rows) + exact_rows(rows) * np.log(self.step)
        loglik = fit.loglik + exact_weight * np.log(self.step) + rows.weights @ errors
        return float(np.fmax(loglik, -np.inf)), float(rows.weights @ errors**2)

    @cached
    def is_coarse(self) -> bool:
        """Whether so many values are tied that a density fitted to them may run off to a spike."""
        groups = [self._scored(i)[0] for i in range(1 if self.labels is None else len(self.labels))]
        weights = [ones_unless(it.weights, len(it)) * exact_rows(it) for it in groups]
        heaviest = sum(each.max(initial=0) for each in weights)
        return bool(heaviest > _TIED * sum(each.sum() for each in weights))

    def distinct_rows(self, group: int) -> int:
        """About how many different rows a group has."""
        return len(self._scored(group)[0])

    def _scored(self, group: int) -> tuple[Columns, Columns, float]:
        """A group's heaviest rows and a sample of the others, their cells, and its exact weight."""
        if group not in self._groups:
            rows = self.rows.of_group(group)
            weights = ones_unless(rows.weights, 0)
            exact_weight = float(weights[exact_rows(rows)].sum())
            if (stride := len(weights) // _SCORED_ROWS) > 1:
                order = np.argsort(-weights, kind="stable")
                heavy, light = order[:_SCORED_ROWS], order[_SCORED_ROWS:]
                some = light[stride // 2 :: stride]
                scaled = weights[some] * (weights[light].sum() / weights[some].sum())
                rows = rows.take(np.append(heavy, some))
                rows = replace(rows, weights=np.append(weights[heavy], scaled))
            self._groups[group] = rows, self._cells(rows), exact_weight
        return self._groups[group]

    @cached
    def _groups(self) -> dict[int, tuple[Columns, Columns, float]]:
        return {}

    def _cells(self, rows: Columns) -> Columns:
        """Limits apply to the rounded value, as for a count: above 7 means from 7.5 up."""

        def edge(places: Any) -> Any:
            return self.origin + (places + 0.5) * self.step

        def place(x: Any) -> Any:
            # A limit this close to the grid is on it, but for the error of storing it.
            places = (x - self.origin) / self.step
            return np.where(np.abs(places - np.rint(places)) < 0.01, np.rint(places), places)

        exact, nearest = exact_rows(rows), np.rint(place(rows.lower))
        given = rows.lower if rows.upper is None else rows.upper
        lower = edge(np.where(exact, nearest - 1, np.floor(place(rows.lower))))
        upper = edge(np.where(exact, nearest, np.floor(place(given))))
        # A range that holds no point of the grid was not rounded.
        lower, upper = np.where(lower == upper, [rows.lower, given], [lower, upper])
        truncation = rows.truncation
        if truncation is not None:
            truncation = (
                edge(np.ceil(place(truncation[0])) - 1),
                edge(np.floor(place(truncation[1]))),
            )
        return replace(rows, lower=lower, upper=upper, truncation=truncation)

    def _request(self, options: FitOptions, rows: Columns) -> FitOptions:
        x = rows.lower if rows.upper is None else censored(rows.lower, rows.upper)
        low, high = rows.truncation or (None, None)
        by = None if self.labels is None else self.labels[rows.groups]
        data_spec = _Named(
            x, rows.weights, low, high, by, self.labels, name=options.data_spec.subject
        )
        return replace(options, data_spec=data_spec, source=InMemory(None), _samples={})


@dataclass(frozen=True, eq=False, kw_only=True)
class _Named(DataSpec):
    """Rows made from a column, which keep its name."""

    name: str

    @property
    def subject(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class _Tally:
    """Distinct rows with their weights, or None once there are too many."""

    rows: Columns | None

    @classmethod
    def of(cls, data_spec: DataSpec, chunk: Any, first_row: int) -> "_Tally":
        return cls(_distinct([data_spec.columns(chunk, first_row)[0]]))

    def __add__(self, other: "_Tally") -> "_Tally":
        if self.rows is None or other.rows is None:
            return _Tally(None)
        rows = _distinct([self.rows, other.rows])
        return _Tally(rows if len(rows) <= _MOST_STREAMED_ROWS else None)


def _distinct(parts: list[Columns]) -> Columns:
    """Each distinct row that is not missing, with the sum of its weights."""
    data = Columns.joined(parts)
    used = ~np.isnan(data.lower)
    if data.upper is not None:
        lower, upper = np.fmax(data.lower, -np.inf), np.fmin(data.upper, np.inf)
        data, used = replace(data, lower=lower, upper=upper), (lower > -np.inf) | (upper < np.inf)
    used &= ones_unless(data.weights, len(data)) > 0
    codes = [each.groups for each in parts if each.groups is not None]
    if not codes:
        return tallied(data.take(used))
    groups = np.concatenate(codes)
    used &= groups >= 0
    return tallied(replace(data.take(used), groups=groups[used]))


def _log_likelihoods(distribution: Univariate, rows: Columns) -> Real:
    """What each row adds to the log-likelihood."""
    low, high = rows.truncation or (-np.inf, np.inf)
    low = distribution._just_below(low)
    terms = distribution.logpdf(rows.lower)
    if rows.upper is not None:
        lower, upper = np.maximum(rows.lower, low), np.minimum(rows.upper, high)
        terms = np.where(exact_rows(rows), terms, distribution._log_between(lower, upper))
    return terms if rows.truncation is None else terms - distribution._log_between(low, high)
