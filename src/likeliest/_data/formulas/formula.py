"""From a formula or a list of columns to terms, and from terms to the columns of a design."""

import itertools
import keyword
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from likeliest._data.columns import positions
from likeliest._data.formulas.expressions import Coded, Factor
from likeliest._data.formulas.rows import CovariateRows
from likeliest._numerics.arrays import Floats
from likeliest._numerics.caching import cached
from likeliest._stored import Stored
from likeliest.errors import unknown

INTERCEPT = "Intercept"
MOST_COEFFICIENTS = 1000
_KEYWORD = re.compile(f"`({'|'.join(keyword.kwlist)})`")

Term = tuple[int, ...]  # a product of factors, by their places. That of none is the intercept
_Part = dict[int, bool]  # categorical factors, and whether each has a column for its first level


@dataclass(frozen=True, eq=False)
class Formula(Stored):
    """The terms of one parameter's linear predictor (Wilkinson and Rogers, 1973)."""

    factors: tuple[Factor, ...]
    terms: tuple[Term, ...]

    _state_keys = ("factors", "terms")

    @classmethod
    def of(cls, given: str | Sequence[Any]) -> "Formula":
        """From a formula, or from a list of columns, which has an intercept too."""
        if isinstance(given, str):
            return _parsed(given)
        if not isinstance(given, Sequence) or not all(isinstance(it, str | int) for it in given):
            raise ValueError(
                "Give covariates as a formula, a list of column names, or a dict of those by "
                "parameter. The columns themselves go in table=, as a data frame or a dict."
            )
        factors = tuple(Factor(name, True) for name in dict.fromkeys(given))
        return cls(factors, ((), *((place,) for place in range(len(factors)))))

    @property
    def columns(self) -> list[Any]:
        """The names of the columns that it reads."""
        return [name for factor in self.factors for name in factor.parsed.columns]

    @cached
    def offsets(self) -> list[int]:
        """The places of the factors that are added as they are, with no coefficient."""
        return [i for i, factor in enumerate(self.factors) if factor.parsed.wrapper == "offset"]

    def with_bases(self, rows: CovariateRows) -> "Formula":
        """With the knots and polynomials that suit these rows."""
        pairs = zip(self.factors, self._arguments(rows), strict=True)
        factors = (it if isinstance(x, Coded) else it.with_basis(x) for it, x in pairs)
        return replace(self, factors=tuple(factors))

    def design(self, rows: CovariateRows) -> tuple[dict[str, Floats], Floats | None]:
        """The columns of the design by name, and the offset. A level that is new is refused."""
        arguments = self._arguments(rows)

        @cache
        def made(i: int, every_level: bool = True) -> dict[str, Any]:
            return _columns(self.factors[i], arguments[i], every_level)

        columns: dict[str, Floats] = {}
        for term, part in self._parts:
            used = [i for i in term if i in part or self.factors[i].levels is None]
            choices = [made(i, part.get(i, True)) for i in used]
            if len(columns) + math.prod(map(len, choices)) > MOST_COEFFICIENTS:
                raise _too_many()
            for names in itertools.product(*choices):
                first, *others = [it[name] for it, name in zip(choices, names, strict=True)] or [1]
                columns[":".join(names) or INTERCEPT] = math.prod(others, start=first)
        offsets = [x for i in self.offsets for x in made(i).values()]
        return columns, np.sum(offsets, axis=0) if offsets else None

    def _arguments(self, rows: CovariateRows) -> list[Floats | Coded]:
        arguments = [factor.argument(rows.variables) for factor in self.factors]
        for factor, x in zip(self.factors, arguments, strict=True):
            if not isinstance(x, Coded) and not np.isfinite(x.sum()):
                rows.require(np.isfinite(x), f"the term {factor.text} must be finite", x)
        return arguments

    @cached
    def _parts(self) -> list[tuple[Term, _Part]]:
        """Each term as parts that span what earlier terms do not, so that none is redundant.

        A term spans the product of contrasts for each subset of its categorical factors. Two
        such parts that differ by one factor are joined, and that factor keeps all its levels.
        """
        spanned, parts = set(), []
        for term in self.terms:
            if set(term) & set(self.offsets):
                continue
            labeled = [i for i in term if self.factors[i].levels is not None]
            if 2 ** len(labeled) > MOST_COEFFICIENTS:
                raise _too_many()
            numeric = frozenset(term).difference(labeled)
            new: list[_Part] = []
            for size in range(len(labeled) + 1):
                for subset in itertools.combinations(labeled, size):
                    if (numeric, frozenset(subset)) not in spanned:
                        spanned.add((numeric, frozenset(subset)))
                        new.append(dict.fromkeys(subset, False))
            for i in labeled:
                for part in [it for it in new if i not in it and it | {i: False} in new]:
                    new[new.index(part | {i: False})] = part | {i: True}
                    new.remove(part)
            parts += [(term, part) for part in new]
        return parts


@lru_cache(maxsize=64)
def _parsed(text: str) -> Formula:
    """Formulaic only splits the text into terms here. It evaluates none of them."""
    import formulaic  # and with it pandas, which no other fit should wait for

    try:
        # It takes `yield` for Python's own word, unless a sign is added to the name.
        found = formulaic.Formula(_KEYWORD.sub(r"`\1\0`", text))
    except (formulaic.errors.FormulaicError, SyntaxError) as problem:
        reason = re.split(r"(?<=\.)\s|\n", str(problem))[0]
        raise ValueError(
            f"Cannot read the formula {text!r}: {reason} A name with spaces or signs goes between "
            "backticks, or in a list."
        ) from None
    if not isinstance(found, formulaic.SimpleFormula):
        raise ValueError(f"Give only the terms to the right of ~, and no |, in {text!r}.")
    places: dict[tuple[str, bool], int] = {}
    terms = []
    for term in found:
        factors = [it for it in term.factors if it != "1"]
        keys = [(it.expr.replace("\0", ""), it.eval_method.value == "lookup") for it in factors]
        terms.append(tuple(places.setdefault(key, len(places)) for key in keys))
    formula = Formula(tuple(Factor(*key) for key in places), tuple(terms))
    if any(len(term) > 1 and set(term) & set(formula.offsets) for term in terms):
        raise ValueError(f"An offset cannot be part of an interaction, as it is in {text!r}.")
    if len(terms) == len(formula.offsets):
        raise ValueError(f"The formula {text!r} has no term to estimate.")
    return formula


def _too_many() -> ValueError:
    return ValueError(f"The formula has over {MOST_COEFFICIENTS:,} coefficients. Use fewer terms.")


def level_name(level: object) -> str:
    """A level as a coefficient's name shows it."""
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def _columns(factor: Factor, x: Floats | Coded, every_level: bool) -> dict[str, Any]:
    """A numeric factor's columns, an indicator for each level, or treatment contrasts."""
    if not isinstance(x, Coded):
        return factor.numeric_columns(x)
    assert factor.levels is not None
    codes = positions(x.labels, factor.levels)[x.codes]
    if codes.min(initial=0) < 0:
        (stranger,) = x.labels[x.codes[[codes.argmin()]]].tolist()
        raise unknown(f"level of {factor.text}:", stranger, map(level_name, factor.levels))
    names = list(enumerate(map(level_name, factor.levels.tolist())))
    if every_level:
        return {f"{factor.text}[{name}]": codes == place for place, name in names}
    return {f"{factor.text}[T.{name}]": codes == place for place, name in names[1:]}
