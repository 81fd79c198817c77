"""`--threshold`: the values above it are fitted, and the rest only counted."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from likeliest._data.formulas.formula import Formula
from likeliest.errors import FitError
from likeliest.fitting.dispatch import fit
from likeliest.fitting.result import Fit

_IS_PEAK = "\x00is peak"


@dataclass
class Peaks:
    """The weight of the rows, by group, as the batches go by."""

    threshold: float
    above: Counter[Any] = field(default_factory=Counter)
    rows: Counter[Any] = field(default_factory=Counter)
    covariates: str | None = None  # on which the chance of a peak depends too
    batches: list[pl.DataFrame] = field(default_factory=list)  # for its regression
    regressions: Any = field(default_factory=dict)  # by group

    def depend_on(self, covariates: Any) -> None:
        """Take every term that a parameter has, from the argument of `fit`."""
        formulas = covariates.values() if isinstance(covariates, dict) else [covariates]
        texts = (it if isinstance(it, str) else f"`{'` + `'.join(it)}`" for it in formulas)
        self.covariates = " + ".join(f"({text})" for text in texts)

    def kept(
        self, values: str, weights: str | None, by: list[str], batch: pl.DataFrame
    ) -> pl.DataFrame:
        """A batch's peaks, and its rows with no value, which the fit counts as missing."""
        x = pl.col(values).fill_nan(None)
        weight = pl.col(weights) if weights else pl.repeat(1.0, pl.len())
        sums = [weight.filter(x > self.threshold).sum().alias("\x00above")]
        sums.append(weight.filter(x.is_not_null()).sum().alias("\x00rows"))
        for *labels, above, rows in (
            batch.group_by(by).agg(sums) if by else batch.select(sums)
        ).rows():
            group = tuple(labels) if len(labels) > 1 else next(iter(labels), None)
            self.above[group] += above
            self.rows[group] += rows
        if self.covariates:
            names = dict.fromkeys([*Formula.of(self.covariates).columns, *by, weights])
            is_peak = (x > self.threshold).cast(pl.Float32).alias(_IS_PEAK)
            self.batches.append(batch.select(pl.selectors.by_name(*filter(None, names)), is_peak))
        return batch.filter((x > self.threshold).fill_null(True))

    def regress(self, weights: str | None, by: str | list[str] | None) -> None:
        """Once all rows have gone by, fit the chance of a peak by logistic regression."""
        if not self.covariates:
            return
        settings: dict[str, Any] = {"weights": weights, "by": by, "covariates": self.covariates}
        with suppress(FitError):  # as when every value is a peak; `in_words` tells which was used
            found = fit(_IS_PEAK, "bernoulli", table=pl.concat(self.batches), **settings)
            self.regressions = {None: found} if isinstance(found, Fit) else found
        self.batches.clear()

    def share(self, group: Any, at: dict[str, Any] | None = None) -> float:
        """Of a group's values, or those at some covariates, the share above the threshold."""
        regression = self.regressions.get(group)
        if regression is not None and at and at.keys() >= set(regression.covariates):
            return float(regression.at(at).p)
        return self.above[group] / self.rows[group]

    def in_words(self, group: Any, where: str, per_year: float | None) -> str:
        """What the fit and its answers refer to."""
        how = "follows the covariates" if group in self.regressions else "is taken as constant"
        rate = f" That is {per_year * self.share(group):,.4g} a year." if per_year else ""
        return (
            f"{self.above[group]:,.12g} of {self.rows[group]:,.12g} values{where} exceed "
            f"{self.threshold:g}, and were fitted.{rate} Quantiles and chances refer to all the "
            "values."
        ) + f" The chance of a peak {how}." * bool(self.covariates)
