"""A saved fit as `likeliest predict` uses it: each row's mean, quantiles and chances."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from likeliest.cli.fit_questions import check_probability
from likeliest.fitting.regression.result import RegressionFit
from likeliest.io.tables import CellKind, TableFile


@dataclass(frozen=True)
class SavedFit:
    """A regression, and what is asked of each row's distribution."""

    fit: RegressionFit
    quantiles: list[float]
    exceeding: list[float]

    def __post_init__(self) -> None:
        for p in self.quantiles:
            check_probability(p, "--quantile")

    @property
    def names(self) -> list[str]:
        """The columns that it expects in a file's header."""
        return list(map(str, self.fit.covariates))

    def features(self, table: TableFile) -> dict[str, tuple[str, CellKind]]:
        """The column and kind of cell to read for each covariate."""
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
        it = self.fit.at(rows)
        found: dict[str, Any] = {"mean": it.mean}
        found |= {f"quantile_{p:.15g}": it.quantile(p) for p in self.quantiles}
        found |= {f"exceeding_{x:.15g}": it.sf(x) for x in self.exceeding}
        known = ~np.isnan(list(it.params.values())).any(axis=0)
        return {
            name: pl.Series(np.where(known, values, np.nan), nan_to_null=True)
            for name, values in found.items()
        }


def _has(table: TableFile, name: str) -> bool:
    try:
        return bool(table.find(name))
    except ValueError:
        return False
