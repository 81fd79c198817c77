"""The arguments that make a fit a regression, checked before any data are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from likeliest._data.formulas.formula import Formula
from likeliest.distributions.family import Family
from likeliest.errors import FitError, unknown

Terms: TypeAlias = str | Sequence[str]  # a formula, or the names of columns
CovariatesLike: TypeAlias = Terms | Mapping[str, Terms]


@dataclass(frozen=True, eq=False)
class Covariates:
    """What varies from row to row, for any family. Columns are known by their `variables` key."""

    formulas: Mapping[str | None, Formula]  # by parameter; None stands for the main one
    exposure: Any
    per_row: Mapping[str, Any]  # the column of each parameter that is fixed row by row
    variables: Mapping[Any, Any]  # the data of each column, or its name in the table

    @classmethod
    def of(
        cls, covariates: CovariatesLike | None, exposure: Any, fixed: Any, families: Sequence[Any]
    ) -> "Covariates | None":
        """From the arguments of `fit`. None if nothing varies."""
        univariate = all(isinstance(it, type) and issubclass(it, Family) for it in families)
        stated = fixed.items() if univariate and isinstance(fixed, Mapping) else ()
        varying = {name: it for name, it in stated if isinstance(it, str) or np.ndim(it)}
        given: Any = covariates if isinstance(covariates, Mapping) else {None: covariates}
        formulas = {name: Formula.of(terms) for name, terms in given.items() if terms is not None}
        if not formulas and not varying and exposure is None:
            return None
        if not univariate:
            raise ValueError(
                "Covariates and exposure need a family of one number, and not a mixture or a "
                "kernel density. For a fit to each group, give by=."
            )
        variables = {name: name for formula in formulas.values() for name in formula.columns}

        def column(role: str, argument: Any) -> str:
            name = argument if isinstance(argument, str) else role
            while variables.setdefault(name, argument) is not argument and name == role:
                name = role = f"{role}_"
            return name

        per_row = {name: column(name, argument) for name, argument in varying.items()}
        exposed = None if exposure is None else column("exposure", exposure)
        return cls(formulas, exposed, per_row, variables)

    def with_only(self, fixed: Mapping[str, Any]) -> "Covariates | None":
        """These, for a family of a ranking that takes only some of the fixed parameters."""
        per_row = {name: column for name, column in self.per_row.items() if name in fixed}
        varies = per_row or self.formulas or self.exposure is not None
        return replace(self, per_row=per_row) if varies else None

    def suits(self, family: type[Family]) -> bool:
        """Whether a family has the parameters that the formulas and the exposure are for."""
        try:
            replace(self, per_row={}).for_family(family)
        except ValueError:
            return False
        return True

    def for_family(self, family: type[Family]) -> tuple[type[Family], dict[str, Formula]]:
        """The form of the family whose parameters the formulas are for, and those by name."""
        form = family._regression_family()
        if all(name in family.parameters() for name in self.formulas):
            form = family
        specs, formulas = form.parameters(), {}
        for key, formula in self.formulas.items():
            if (name := key or family._main_parameter()) is None:
                raise ValueError(
                    f"Say which parameter of {family.name} has the covariates, as in "
                    f"covariates={{{next(iter(specs))!r}: ...}}."
                )
            if name not in specs:
                raise unknown(f"{family.name} parameter", name, specs | family.parameters())
            if name in formulas:
                raise ValueError(f"The {name} of {family.name} has two formulas. Give it one.")
            if specs[name].kind == "given" or name in self.per_row:
                raise ValueError(f"The {name} of {family.name} is fixed, and takes no covariates.")
            if specs[name].kind != "smooth":
                raise FitError(_not_smooth(family, name))
            formulas[name] = formula
        for name in self.per_row:
            if name not in specs:
                raise unknown(f"{family.name} parameter", name, specs)
        main = specs.get(family._main_parameter() or "")
        is_rate = family.discrete and main and (main.domain.low, main.domain.high) == (0, np.inf)
        if self.exposure is not None and not is_rate:
            raise ValueError(
                f"An exposure multiplies the rate or the mean of a count, and {family.name} has "
                "none. To scale a parameter, add offset(log(column)) to its formula."
            )
        return form, formulas


def _not_smooth(family: type[Family], name: str) -> str:
    specs = family.parameters()
    cause = "is an end of the support" if specs[name].kind == "end" else "has a kink at each value"
    others = [each for each, spec in specs.items() if spec.kind == "smooth"]
    way_out = f"Give covariates={{{others[0]!r}: ...}}, or choose" if others else "Choose"
    return (
        f"The {name} of {family.name} {cause}, and covariates need a likelihood that is smooth in "
        f"their parameter. {way_out} another family."
    )
