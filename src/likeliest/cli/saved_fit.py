"""A saved fit as `likeliest predict` uses it: each row's mean, quantiles and chances."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from likeliest.cli.amounts import LINE
from likeliest.cli.fit_questions import check_probability
from likeliest.fitting.regression.result import RegressionFit
from likeliest.fitting.result import Fit
from likeliest.fitting.sample.description import PER_ROW
from likeliest.io.tables import CellKind, TableFile


@dataclass(frozen=True)
class SavedFit:
    """A fit, and what is asked of each row's distribution."""

    fit: Fit
    quantiles: list[float]
    exceeding: list[float]

    def __post_init__(self) -> None:
        for p in self.quantiles:
            check_probability(p, "--quantile")
        if not hasattr(self.fit.distribution, "quantile"):
            raise ValueError(f"A {self.fit.family} fit is not of one number, so it predicts none.")
        threshold: Any = self.fit.data.truncation[0]
        if self.fit.share_above is not None and min(self.exceeding, default=np.inf) < threshold:
            raise ValueError(f"The fit says nothing of values below its threshold, {threshold:g}.")

    @property
    def names(self) -> list[str]:
        """The columns that it expects in a file's header."""
        return list(map(str, getattr(self.fit, "covariates", ())))

    def features(self, table: TableFile) -> dict[str, tuple[str, CellKind]]:
        """The column and kind of cell to read for each covariate."""
        if self.fit.data.truncation != (None, None) and self.fit.share_above is None:
            seen = " Those that begin with seen_ are for what could be seen."
            table.say(
                "The results include the values that the truncation hides."
                + seen * (PER_ROW not in self.fit.data.truncation)
            )
        if not isinstance(self.fit, RegressionFit):
            table.say("The fit has no covariates, so every row has the same results.")
            return {LINE: (table.names[0], "line")}
        columns: dict[str, tuple[str, CellKind]] = {}
        model = self.fit.distribution.model
        for name, kind in model.kinds.items():
            if name == model.exposure and name not in self.fit.covariates and not _has(table, name):
                table.say(f"There is no column {name!r}, so each row has an exposure of 1.")
                continue
            fitted, given = self.fit.units.get(name), table.unit(name)
            if kind != "label" and None not in (fitted, given) and fitted != given:
                raise ValueError(
                    f"Column {name!r} was fitted in {fitted or 'plain numbers'}, and is now in "
                    f"{given or 'plain numbers'}. Write it as it was."
                )
            columns[name] = name, "label" if kind in ("prose", "identifier") else kind
        return columns

    def predictions(self, rows: pl.DataFrame) -> dict[str, pl.Series]:
        """The columns of results. A row that lacks a covariate has none."""
        fit, it = self.fit, self.fit.distribution
        known: Any = np.ones(len(rows), bool)
        if isinstance(fit, RegressionFit):
            known = ~np.isnan(list(fit.at(rows).params.values())).any(axis=0)
            rows = rows.filter(pl.Series(known))
            it = fit.at(rows) if len(rows) else fit._typical  # for the names of the results
        truncation, share = fit.data.truncation, fit.share_above
        if share is not None:
            chance = share.at(rows).p if isinstance(share, Fit) else share
            found = self._of_peaks(it.truncated(*truncation), chance)
        else:
            found = self._of(it)
            if truncation != (None, None) and PER_ROW not in truncation:
                seen = self._of(it.truncated(*truncation))
                found |= {f"seen_{name}": values for name, values in seen.items()}
        columns = np.full((len(found), len(known)), np.nan)
        for column, values in zip(columns, found.values(), strict=True):
            column[known] = values
        return {
            name: pl.Series(column, nan_to_null=True)
            for name, column in zip(found, columns, strict=True)
        }

    def _of(self, it: Any) -> dict[str, Any]:
        found = {"mean": it.mean}
        found |= {f"quantile_{p:.15g}": it.quantile(p) for p in self.quantiles}
        return found | {f"exceeding_{x:.15g}": it.sf(x) for x in self.exceeding}

    def _of_peaks(self, peaks: Any, share: Any) -> dict[str, Any]:
        """Quantiles and chances refer to all the values. One below the threshold is unknown."""
        found = {f"mean_above_{self.fit.data.truncation[0]:.15g}": peaks.mean}
        for p in self.quantiles:
            level = np.maximum(1 - (1 - p) / share, 0)
            found[f"quantile_{p:.15g}"] = np.where(level > 0, peaks.quantile(level), np.nan)
        return found | {f"exceeding_{x:.15g}": share * peaks.sf(x) for x in self.exceeding}


def _has(table: TableFile, name: str) -> bool:
    try:
        return bool(table.find(name))
    except ValueError:
        return False
