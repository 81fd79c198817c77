"""A saved fit as `likeliest predict` uses it: each row's mean, quantiles and chances."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from likeliest._data.formulas.formula import level_name
from likeliest._numerics.arrays import Floats
from likeliest.cli.amounts import LINE
from likeliest.cli.fit_questions import check_probability
from likeliest.errors import unknown
from likeliest.fitting.groups import Fits
from likeliest.fitting.regression.result import RegressionFit
from likeliest.fitting.result import Fit
from likeliest.fitting.sample.description import PER_ROW
from likeliest.io.tables import CellKind, TableFile
from likeliest.wording import counted, group_name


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

    def features(self, table: TableFile, alone: bool = True) -> dict[str, tuple[str, CellKind]]:
        """The column and kind of cell to read for each covariate. A group is not `alone`."""
        if self.fit.data.truncation != (None, None) and self.fit.share_above is None:
            seen = " Those that begin with seen_ are for what could be seen."
            table.say(
                "The results include the values that the truncation hides."
                + seen * (PER_ROW not in self.fit.data.truncation)
            )
        if not isinstance(self.fit, RegressionFit):
            if alone:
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

    @property
    def labels(self) -> dict[str, list[str]]:
        """The spellings that it expects in some columns."""
        return {}

    def predictions(self, rows: pl.DataFrame) -> dict[str, Floats]:
        """The columns of results. A row that lacks a covariate has NaN."""
        fit, it = self.fit, self.fit.distribution
        known: Any = np.ones(len(rows), bool)
        if isinstance(fit, RegressionFit):
            it = fit.at(rows)
            if not (known := ~np.isnan(list(it.params.values())).any(axis=0)).all():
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
        return dict(zip(found, columns, strict=True))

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


class SavedFits:
    """The fits of groups, of which each row is given its own group's."""

    def __init__(
        self, saved: Any, by: list[str] | None, quantiles: list[float], exceeding: list[float]
    ) -> None:
        """`saved` is a `Fits` or a dict of rankings. `by` overrides the groups' columns."""
        if isinstance(saved, Fits):
            fits, failures = dict(saved), saved.failures
            by = by or [str(name) for name in saved.by or [saved.column] if name is not None]
        else:
            fits = {label: ranking.best for label, ranking in saved.items() if ranking.fits}
            failures = {label: "no family fits it." for label in saved if label not in fits}
        self._fits = {_key(it): SavedFit(fit, quantiles, exceeding) for it, fit in fits.items()}
        self._failures = {_key(label): reason for label, reason in failures.items()}
        if not fits:
            raise ValueError("No group of the saved fit has an estimate, so it predicts nothing.")
        key, self._first = next(iter(self._fits.items()))
        if not by or len(by) != len(key):
            raise ValueError(
                f"The fit is by groups, such as {group_name(key)!r}. Name their "
                f"{counted(len(key), 'column')} with --by."
            )
        self._by = {f"\x00by {place}": name for place, name in enumerate(by)}
        self.names = [*by, *self._first.names]
        spellings = zip(*self._fits, *self._failures, strict=True)
        self.labels = {it: list(set(seen)) for it, seen in zip(self._by, spellings, strict=True)}

    def features(self, table: TableFile) -> dict[str, tuple[str, CellKind]]:
        """The column and kind of cell to read for the groups and for each covariate."""
        groups: dict[str, tuple[str, CellKind]] = {it: (by, "label") for it, by in self._by.items()}
        return self._first.features(table, alone=False) | groups

    def predictions(self, rows: pl.DataFrame) -> dict[str, Floats]:
        """The columns of results. A row that lacks a group or a covariate has NaN."""
        found = {name: np.full(len(rows), np.nan) for name in self._first.predictions(rows.clear())}
        groups = rows[list(self._by)].cast(pl.String).with_row_index().drop_nulls()
        for *key, places in groups.group_by(list(self._by), maintain_order=True).all().iter_rows():
            for name, values in self._fit_of(tuple(key)).predictions(rows[places]).items():
                found[name][places] = values
        return found

    def _fit_of(self, key: tuple[str, ...]) -> SavedFit:
        if key in self._failures:
            raise ValueError(
                f"Group {group_name(key)!r} has no estimate, so leave out its rows. "
                f"Its fit failed: {self._failures[key]}"
            )
        if key not in self._fits:
            raise unknown("fitted group", group_name(key), map(group_name, self._fits))
        return self._fits[key]


def _key(label: Any) -> tuple[str, ...]:
    """A group's labels as a file has them."""
    return tuple(map(level_name, label if isinstance(label, tuple) else [label]))


def _has(table: TableFile, name: str) -> bool:
    try:
        return bool(table.find(name))
    except ValueError:
        return False
