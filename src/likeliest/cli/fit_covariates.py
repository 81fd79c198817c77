"""`--covariates`, `--exposure`, `--at`, and a column in `--fixed`."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from likeliest._data.formulas.formula import Formula
from likeliest.cli.options import number
from likeliest.errors import unknown
from likeliest.fitting.regression.result import RegressionFit
from likeliest.fitting.result import Fit
from likeliest.io.tables import CellKind, TableFile

_FOR_PARAMETER = re.compile(r"\s*(\w+)\s*=(?!=)(.*)", re.DOTALL)
_MOST_POINTS = 1000


@dataclass(frozen=True)
class Predictors:
    """The options as they were typed. `per_row` are the columns in `--fixed`."""

    covariates: list[str]
    exposure: str | None
    per_row: list[str]
    units: dict[str, str | None] = field(default_factory=dict)  # as `read` finds them

    def read(self, table: TableFile) -> tuple[dict[str, Any], dict[str, tuple[str, CellKind]]]:
        """The arguments of `fit`, and the column and kind of cell to read for each name in them."""
        texts: dict[str | None, list[str]] = {}
        for text in self.covariates:
            named = None if text in table.names else _FOR_PARAMETER.fullmatch(text)
            texts.setdefault(named and named[1], []).append(named[2].strip() if named else text)
        # A column's own name needs no quoting, whatever is in it.
        formulas = {
            parameter: terms if set(terms) <= set(table.names) else " + ".join(terms)
            for parameter, terms in texts.items()
        }
        names = [name for each in formulas.values() for name in Formula.of(each).columns]
        names += [*filter(None, [self.exposure]), *self.per_row]
        columns = {name: (table.find(name), _kind(table, table.find(name))) for name in names}
        self.units.update({name: table.unit(name) for name in names})
        covariates = (formulas if formulas.keys() - {None} else formulas.get(None)) or None
        return {"covariates": covariates, "exposure": self.exposure}, columns


def points(given: list[str], fit: Fit) -> Iterator[dict[str, Any]]:
    """Every combination of the values in the `--at` options, each like `load=3,supplier=b`."""
    if not isinstance(fit, RegressionFit):
        raise ValueError("--at gives values of covariates. Name those with --covariates.")
    kinds, values = fit.distribution.model.kinds, dict[str, list[Any]]()
    before_a_name = rf",\s*(?=(?:{'|'.join(re.escape(str(name)) for name in kinds)})\s*=)"
    for pair in (pair for text in given for pair in re.split(before_a_name, text)):
        name, _, text = map(str.strip, pair.partition("="))
        if name not in kinds:
            raise unknown("covariate", name, kinds)
        is_number = kinds[name] == "number"
        values.setdefault(name, []).append(number(text, f"--at {name}") if is_number else text)
    combinations = itertools.product(*map(dict.fromkeys, values.values()))
    for count, point in enumerate(combinations):
        if count == _MOST_POINTS:
            raise ValueError(f"--at may give {_MOST_POINTS:,} points. For more, use predict.")
        yield dict(zip(values, point, strict=True))


def _kind(table: TableFile, name: str) -> CellKind:
    return "label" if table.holds_numbers(name) and table.holds_codes(name) else table.kind(name)
